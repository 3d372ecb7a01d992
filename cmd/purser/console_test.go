package main

import (
	"encoding/base64"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// openConsole returns a console that has drawn its first list.
func openConsole(h *fleettest.Home) *fleettest.Terminal {
	x := h.Terminal(100, 30)
	x.Wait("2 Panes", "q quit")
	return x
}

func quitConsole(t *testing.T, x *fleettest.Terminal) {
	t.Helper()
	if x.Type("q"); x.Exit() != 0 {
		t.Errorf("the console failed:\n%s", x.Screen())
	}
	x.CheckRestored()
}

func TestConsoleNeedsATerminal(t *testing.T) {
	t.Parallel()
	fleettest.NewHome(t).Fails(2, "purser ls")
}

func TestConsoleStartsAShellThatOutlivesIt(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := openConsole(h.With("GREETING=hello"))
	x.Wait("Press n to start a shell")
	x.Type("n\recho $GREETING-$((6*7)) \"$PWD\"\r") // in one write, before the pane exists
	x.Wait("hello-42 "+h.Dir, "d detaches")
	x.Type(detach)
	x.Wait("Detached from", "1 of 1", "hello-42")
	quitConsole(t, x)
	if panes := fleettest.JSON[[]proto.Pane](h, "ls"); len(panes) != 1 || panes[0].ExitCode != nil || panes[0].Cols != 100 {
		t.Errorf("the panes are %+v", panes)
	}
}

func TestConsoleRestoresTheTerminalOnASignal(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("work", "exec cat")
	for _, attached := range []bool{false, true} {
		x := openConsole(h)
		if attached {
			x.Type("\r")
			x.Wait("d detaches")
		}
		if err := x.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		x.Exit()
		x.CheckRestored()
	}
}

func TestConsolePreviewIsLiveAndChangesNothing(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("work", "", "--size", "60x10")
	x := openConsole(h)
	probe.Print("\r\nfirst\a")
	x.Wait("first", "needs-you")

	h.Run("daemon", "stop")
	x.Wait("daemon down")
	h.Run("daemon", "start")
	probe.Print("\r\nsecond")
	x.Wait("second", "no team")

	if p := fleettest.JSON[[]proto.Pane](h, "ls")[0]; !p.Attention || len(p.Viewers) > 0 || p.Cols != 60 {
		t.Errorf("after a preview the pane is %+v", p)
	}
	probe.ExpectNothing()
}

func TestConsoleKeysOnAPane(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("other", "exec cat")
	h.Shell("ask", `read answer; echo "heard $answer"; exit 3`)
	x := openConsole(h)

	x.Type("jrother\r")
	x.Wait("✗", "Rename")
	x.Type("\x15job\ry")
	x.WaitRaw(base64.StdEncoding.EncodeToString([]byte(h.Status().Machine + "/job")))

	x.Type("iq1 yes\r")
	x.Wait("heard q1 yes", "✗ failed", "1 waiting")
	x.Type("3")
	x.Wait("exited with code 3", "SOURCE")
	x.Type("m")
	x.Wait("Nothing needs you")

	x.Type("2R")
	h.WaitPane("job", "running again", func(p proto.Pane) bool { return p.ExitCode == nil })
	x.Type("x\r")
	x.Wait("Press y to close it")
	x.Type("n")
	x.WaitGone("Press y to close it")
	h.Run("screen", "job")
	x.Type("xy")
	x.Wait("closed", "1 of 1")
	if panes := fleettest.JSON[[]proto.Pane](h, "ls"); len(panes) != 1 || panes[0].Name != "other" {
		t.Errorf("the panes are %+v", panes)
	}
}

func TestConsoleHostsInvitesSharesAndRevokes(t *testing.T) {
	t.Parallel()
	ada, bob := fleettest.NewHome(t), fleettest.NewHome(t)
	ada.Shell("work", "echo on-the-screen; exec cat")
	x := openConsole(ada)
	x.Type("4")
	x.Wait("Press h to host", "purser join CODE")
	x.Type("h\tada\tbox\t0\r") // port 0: any free one
	x.Wait("Press i to invite", "● connected")
	x.Type("ibob\r")
	bob.Run("join", codeOn(t, x, "It works once"), "--machine", "far")
	x.Type("q")
	x.Wait("No grants.")

	y := openConsole(bob)
	x.Type("2s\tc")
	x.Wait("control is a shell as this user")
	x.Type("o\tsoon\r")
	x.Wait("not a length of time")
	x.Type("\x152h\r")
	x.Wait("granted bob observe on box/work for 2h", "+bob")
	if g := fleettest.JSON[[]proto.Grant](ada, "grants"); len(g) != 1 || g[0].Caps != access.Observe || g[0].PaneName != "work" || g[0].History {
		t.Errorf("the grants are %+v", g)
	}

	y.Wait("box/work", "on-the-screen")
	y.Type("i")
	y.Wait("needs control on box/work", "press t to ask ada")
	y.Type("\r")
	y.WaitGone("2 Panes")
	y.Wait("on-the-screen")

	x.Type("4")
	x.Wait("box/work", "LEFT")
	x.Type("xy")
	x.Wait("revoked", "No grants.")
	if screen := y.Wait("No panes yet", "revoked"); strings.Contains(screen, "on-the-screen") {
		t.Errorf("the pane is still shown:\n%s", screen)
	}
}

func TestConsoleStartsAShellOnAnotherMachine(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*")
	x := openConsole(team.Bob.With("PRIVATE=leaked"))
	x.Wait("2 machines")
	x.Type("1j\rn\r")
	x.Wait("alpha/", "d detaches")
	x.Type("echo \"[$PRIVATE] $HOME\"\r")
	x.Wait("[] " + team.Alice.Dir)
	x.Type(detach)
	x.Wait("Panes on alpha", "Detached from")

	team.Server.Kill()
	x.Wait("server down", "- offline")
	team.Server.Start()
	x.Wait("● connected", "[] "+team.Alice.Dir)
}

func TestConsoleHonoursNoColor(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("red", `printf '\033[31mcoloured'; exit 1`)
	coloured := regexp.MustCompile(`\x1b\[([0-9]*;)*([349][0-8]|10[0-7])([;:][0-9;:]*)?m`)
	for env, want := range map[string]bool{"NO_COLOR=1": false, "NO_COLOR=": true} {
		x := openConsole(h.With(env))
		if x.Wait("✗ failed", "› red", "│coloured"); coloured.MatchString(x.Raw()) != want {
			t.Errorf("with %s the console wrote %q", env, x.Raw())
		}
	}
}
