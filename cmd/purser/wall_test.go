package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestWallTypesWithoutResizingOrSeeing(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		calm := r.Host.Probe("calm", "", "--size", "90x30")
		loud := r.Host.Probe("loud", `\033[?2004h\033[?1h`, "--size", "90x30")
		loud.Print(blockedOn("Go on?"))
		r.Host.WaitPane("loud", "its question", func(p proto.Pane) bool { return p.Attention })
		x := r.Viewer.Terminal(170, 30, "wall", r.Prefix+"calm", r.Prefix+"loud")
		shown := x.WaitFor("both screens", func(s string) bool { return strings.Count(s, "probing") == 2 && strings.Contains(s, "1 waiting") })
		if strings.Index(shown, "/loud") > strings.Index(shown, "/calm") {
			t.Errorf("the pane that waits is not first:\n%s", shown)
		}
		if p := r.Host.WaitPane("loud", "a listing", func(proto.Pane) bool { return true }); !p.Attention || p.Cols != 90 || len(p.Viewers) > 0 {
			t.Errorf("watching changed the pane: %+v", p)
		}

		x.Type("giq\x03\x1b[A\x1d\x1d\x1b[200~a\x1dd\x1b[201~")
		loud.Expect("q\x03\x1bOA\x1d\x1b[200~a\x1dd\x1b[201~")
		x.Type("\x1dz")
		x.WaitGone("/calm")
		x.Type("\x1dnhi\x1ddz")
		calm.Expect("hi")
		x.Wait("/loud", "/calm", "q leave")
		x.Type("\r")
		x.Wait("d detaches")
		r.Host.WaitPane("calm", "the terminal's size", func(p proto.Pane) bool { return p.Cols == 170 })
		x.Type(detach)
		x.Wait("Detached from", "/loud")
		loud.ExpectNothing()
		quitConsole(t, x)
	})
}

func TestWallTypesInMarkedPanesOnlyAfterAsking(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	a, b, c := h.Probe("a", ""), h.Probe("b", ""), h.Probe("c", "")
	x := h.With("NO_COLOR=1", "LANG=C").Terminal(120, 30, "wall")
	x.Wait("/a ", "/b ", "/c ")
	x.Resize(50, 12)
	x.Wait("page 1 of 3", "probing")
	x.Type(" ]] Ino")
	x.Wait("2 marked", "Nothing here needs you")
	x.Type("I")
	x.Wait("TYPE IN 2 PANES AT ONCE?", "/a ", "/c")
	x.Type("\ryls\r")
	a.Expect("ls\r")
	c.Expect("ls\r")
	x.Wait("EVERY KEY GOES TO 2 PANES")
	h.Run("close", "c")
	x.Wait("NOT TYPING")
	x.Type("q")
	a.Expect("q")
	b.ExpectNothing()
	x.Type(detach)
	quitConsole(t, x)
	if raw := x.Raw(); strings.ContainsFunc(raw, func(r rune) bool { return r > 0x7f }) || strings.Contains(raw, "\x1b[31m") {
		t.Errorf("the wall used colour, or more than ASCII: %q", raw)
	}
}

func TestWallKeepsKeysFromBecomingCommandsWhenAccessEnds(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	probe := team.Alice.Probe("job", "")
	team.Alice.Run("share", "job", "--to", "bob")
	y := team.Bob.Terminal(100, 20, "wall")
	y.Wait("probing")
	y.Type("i")
	y.Wait("typing needs control")
	y.Type("\x1b")
	y.WaitGone("needs control")
	quitConsole(t, y)

	team.Alice.Run("share", "job", "--to", "bob", "--control")
	y = team.Bob.Terminal(100, 20, "wall")
	y.Wait("probing")
	y.Type("ia")
	probe.Expect("a")
	team.Alice.Run("daemon", "stop")
	y.Wait("- offline", "NOT TYPING", "probing")
	team.Alice.Run("daemon", "start")
	probe.Print(" again")
	y.Wait("probing again", " typing ")
	y.Type("b")
	probe.Expect("b")
	team.Alice.Run("revoke", "--to", "bob")
	y.Wait("your access ended")
	y.WaitGone("probing")
	y.Type("q\r\x1d")
	y.Wait("TYPING IN alpha/job", "Ctrl-]  d stop typing")
	probe.ExpectNothing()
	if err := y.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	y.Exit()
	y.CheckRestored()
}

func TestWallFromTheConsoleAndFromAPane(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Probe("one", "")
	two := h.Probe("two", "")
	h.Probe("three", "")
	x := openConsole(h)
	x.Type("  w")
	x.Wait("Wall  2 panes", "/one", "/two")
	x.Type("\x1b[<0;90;25M\x1b[<0;90;25mi!\x1dd")
	two.Expect("!")
	x.Type("q")
	x.Wait("2 Panes", "q quit")
	x.Type("\r")
	x.Wait("d detaches")
	x.Type("\x1dw")
	x.Wait("Wall  3 panes")
	x.Type("q")
	x.Wait("q quit")
	quitConsole(t, x)
	h.Fails(2, "needs a terminal", "wall")
	h.Fails(3, "nowhere", "wall", "nowhere")
}

func TestWallAndAttachFollowReboundKeys(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("job", "")
	if err := os.WriteFile(h.State.Path("config.toml"), []byte("[keys]\ntype = \"T\"\nstop-typing = \"x\"\ndetach = \"X\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	x := h.Terminal(100, 20, "wall")
	x.Wait("T type", "probing")
	x.Type("Ta")
	probe.Expect("a")
	x.Wait("Ctrl-] x stop typing")
	x.Type("\x1dx\r")
	x.Wait("Ctrl-] X detaches")
	x.Type("\x1dX")
	x.Wait("Detached from")
	quitConsole(t, x)
}

func TestAlertsReachTheTerminalWhoeverHasIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args        []string
		keys, shown string
		leave       string
	}{
		"console":        {nil, "", "q quit", "q"},
		"wall":           {nil, "w", "q leave", "q"},
		"attached":       {nil, "\r", "d detaches", detach},
		"attach command": {[]string{"attach", "here"}, "", "d detaches", detach},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := fleettest.NewHome(t)
			h.Probe("here", "")
			h.Probe("old", "").Print(blockedOn("Stale?"))
			h.WaitPane("old", "its question", func(p proto.Pane) bool { return p.Attention })
			other := h.Probe("other", "")
			x := h.Terminal(100, 30, c.args...)
			x.WaitRaw("\x1b[22;2t\x1b]2;(1) Purser")
			x.Type(c.keys)
			x.Wait(c.shown)
			other.Print(blockedOn("Fresh?"))
			x.WaitRaw("/other: Fresh?\x1b\\")
			x.WaitRaw("\x1b]2;(2) Purser")
			if x.Type(c.leave); c.keys != "" {
				x.Wait("q quit")
				x.Type("q")
			}
			x.Exit()
			if raw := x.Raw(); strings.Count(raw, "\a\x1b]9;") != 1 || strings.Count(raw, "\x1b[22;2t") != 1 || strings.Count(raw, "\x1b[23;2t") != 1 {
				t.Errorf("there was not one alert, and one push and pop of the title: %q", raw)
			}
		})
	}
}
