package main

import (
	"encoding/base64"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// attach returns an 80x24 terminal that shows a probe.
func attach(r fleettest.Route, pane string, flags ...string) *fleettest.Terminal {
	x := r.Viewer.Terminal(80, 24, append([]string{"attach", r.Prefix + pane}, flags...)...)
	x.Wait("probing")
	return x
}

func leave(t *testing.T, x *fleettest.Terminal) {
	t.Helper()
	if x.Type(detach); x.Exit() != 0 {
		t.Fatalf("detaching failed:\n%s", x.Screen())
	}
}

func TestInputModesSurviveReattaching(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", `\033[?2004h\033[?1h`)
		leave(t, attach(r, "p"))
		x := attach(r, "p")
		x.WaitRaw("\x1b[?1h")
		x.Type("\x1b[200~one\ntwo\x1b[201~\x1b[A")
		probe.Expect("\x1b[200~one\ntwo\x1b[201~\x1bOA")
		probe.Print("\x1b[?2004l\x1b[?1l off")
		x.Wait("off")
		x.Type("\x1b[200~three\x1b[201~\x1bOA")
		probe.Expect("three\x1b[A")
	})
}

func TestMouseReachesOnlyAProgramThatAsked(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", `\033[?1049h\033[?1h\033[?1000h\033[?1006h`)
		x := attach(r, "p")
		x.Type("\x1b[<64;7;3M\x1b[<35;9;9M\x1b[<32;9;9M\x1b[<0;1;1m")
		probe.Expect("\x1b[<64;7;3M\x1b[<0;1;1m")
		r.Viewer.Run("send", r.Prefix+"p", "--key", "Up")
		probe.Expect("\x1bOA")
		probe.Print("\x1b[?1l\x1b[?1006l\x1b[?1003h any")
		x.Wait("any")
		x.WaitRaw("\x1b[?1003h")
		x.Type("\x1b[<35;9;9M")
		probe.Expect("\x1b[MC))")
		r.Viewer.Run("send", r.Prefix+"p", "--key", "up")
		probe.Expect("\x1b[A")
	})
}

func TestAttachingTypesNothing(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		for i := range 5 {
			x := attach(r, "p")
			x.Resize(90+i, 30)
			x.Type("\x1b[I\x1b[O\x1b[<0;3;3M\x1b[<0;3;3m")
			r.Host.WaitPane("p", "resized", func(p proto.Pane) bool { return p.Cols == 90+i && p.Rows == 30 })
			leave(t, x)
		}
		probe.ExpectNothing()
	})
}

func TestFocusReachesAProgramThatAsked(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", `\033[?1004h`)
		attach(r, "p").Type("\x1b[O\x1b[I")
		probe.Expect("\x1b[O\x1b[I")
	})
}

func TestEveryWayOutRestoresTheTerminal(t *testing.T) {
	type way struct {
		leave func(r fleettest.Route, x *fleettest.Terminal)
		says  string
		code  int
	}
	ways := map[string]way{
		"detach":  {func(_ fleettest.Route, x *fleettest.Terminal) { x.Type(detach) }, "Detached from", 0},
		"exit":    {func(r fleettest.Route, _ *fleettest.Terminal) { r.Host.Run("signal", "p", "KILL") }, "p exited with code 137", 0},
		"close":   {func(r fleettest.Route, _ *fleettest.Terminal) { r.Host.Run("close", "p") }, "p was closed", 0},
		"stop":    {func(r fleettest.Route, _ *fleettest.Terminal) { r.Host.Run("daemon", "stop") }, "the daemon was stopped", 6},
		"SIGTERM": {func(_ fleettest.Route, x *fleettest.Terminal) { _ = x.Cmd.Process.Signal(syscall.SIGTERM) }, "signal", 1},
		"death": {func(r fleettest.Route, _ *fleettest.Terminal) {
			status := r.Host.Status()
			r.Host.Kill(status.KeeperPID)
		}, "keeper's death", 0},
		"revoke": {func(r fleettest.Route, _ *fleettest.Terminal) { r.Host.Run("revoke", "--all") }, "revoked", 4},
	}
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		for _, name := range []string{"detach", "exit", "close", "SIGTERM", "stop", "death", "revoke"} {
			if name == "revoke" && r.Prefix == "" {
				continue
			}
			r.Host.Try("close", "p")
			r.Host.Shell("p", `stty raw -echo; printf '\033[?1003h\033[?1006h\033[?25l\033[>1u\033[?1h\033=\033[5 q\033[?5hprobing'; exec cat`)
			r.Viewer.WaitScreen(r.Prefix+"p", "probing")
			x := attach(r, "p")
			x.WaitRaw("\x1b[?1003h")
			ways[name].leave(r, x)
			code, screen := x.Exit(), strings.TrimSpace(x.Screen())
			if code != ways[name].code || !strings.Contains(strings.ReplaceAll(screen, "\n", ""), ways[name].says) || strings.Count(x.Raw()[strings.LastIndex(x.Raw(), "\x1b[?1049l"):], "\n") != 1 {
				t.Errorf("after %s: exit %d, saying %q", name, code, screen)
			}
			x.CheckRestored()
		}
	})
}

func TestAnAttachSurvivesBeingStopped(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", "[attach]\nmouse = maybe\n")
	probe := h.Probe("p", "")
	x := attach(fleettest.Route{Viewer: h}, "p")
	x.WaitRaw("Using the default settings: config.toml, line 2")
	for _, sig := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGSTOP, syscall.SIGCONT} {
		if err := x.Cmd.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
	}
	x.Type("k")
	probe.Expect("k")
	leave(t, x)
	x.CheckRestored()
}

func TestTheTerminalsLateRepliesAreNotTyped(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		x := attach(r, "p")
		for _, end := range []string{"\x1b\\", "\a"} {
			x.Answer("\x1b]11;rgb:1212/")
			time.Sleep(100 * time.Millisecond) // the slow link under test, not a wait
			x.Answer("3434/5656" + end + "\x1b[?62;22ck")
			probe.Expect("k")
		}
		probe.Print("\x1b]11;?\a")
		probe.Expect("\x1b]11;rgb:1212/3434/5656\a")
	})
}

func TestAQueryIsAnsweredOnce(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		attach(r, "p")
		attach(r, "p")
		attach(r, "p", "--watch")
		probe.Print("\x1b[5;9H\x1b[6n")
		probe.Expect("\x1b[5;9R")
		attach(r, "p")
		r.Host.Run("daemon", "restart")
		probe.ExpectNothing()
	})
}

func TestAProgramThatAsksWithoutReadingStallsNothing(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		other := r.Host.Probe("other", "")
		r.Host.WriteFile("queries", strings.Repeat("\x1b[6n", 30000))
		r.Host.Shell("p", "stty raw -echo; cat queries; echo END; sleep 600")
		r.Viewer.WaitScreen(r.Prefix+"p", "END")
		if !strings.Contains(r.Viewer.Run("read", r.Prefix+"p"), "END") {
			t.Error("read lacks the end")
		}
		other.ExpectNothing()
	})
}

func TestShiftEnter(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		for name, c := range map[string][2]string{"kitty": {`\033[>1u`, "\x1b[13;2u"}, "xterm": {`\033[>4;2m`, "\x1b[27;2;13~"}, "plain": {"", "\r"}} {
			probe := r.Host.Probe(name, c[0])
			for _, key := range []string{"\x1b[13;2u", "\x1b[27;2;13~"} { // from either kind of terminal, attaching afresh
				x := attach(r, name)
				if c[0] != "" {
					x.WaitRaw("\x1b[=1u\x1b[>4;2m")
				}
				x.Type(key)
				probe.Expect(c[1])
				leave(t, x)
			}
		}
	})
}

func TestThePrefixIsFoundWhereverItFalls(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		for _, keys := range []string{"ab\x1dd", "ab\x1b[93;5u\x1b[93;5:3ud", "ab\x1b[27;5;93~d"} {
			x := attach(r, "p")
			if x.Type(keys); x.Exit() != 0 {
				t.Fatalf("%q did not detach", keys)
			}
			probe.Expect("ab")
		}
		x := attach(r, "p")
		x.Type("\x1b[200~\x1dd\x1b[201~\x1d\x1d\x03")
		probe.Expect("\x1dd\x1d\x03")
		x.Type("\x1d")
		x.Wait("d detach", "[ scroll")
		x.Type("?")
		x.Wait("next pane that needs you", "search up")
		x.Type("x\x1b")
		probe.Expect("\x1b") // alone, with no key behind it
		x.Type("j")
		probe.Expect("j")
	})
}

func TestACopyGoesToTheTypistOnly(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		idle, typist, watcher := attach(r, "p"), attach(r, "p"), attach(r, "p", "--watch")
		long := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("0123456789abcdef", 4096)))
		probe.Print("\x1b]52;;b2s=\a\x1b]52;c;" + long + "\a copied")
		typist.WaitRaw("\x1b]52;c;b2s=\a")
		typist.WaitRaw("\x1b]52;c;" + long + "\a")
		late := attach(r, "p")
		probe.Print("\x1b]52;c;?\a asked")
		for name, x := range map[string]*fleettest.Terminal{"another viewer": idle, "a watcher": watcher, "a later viewer": late} {
			if x.Wait("asked"); strings.Contains(x.Raw(), "\x1b]52") {
				t.Errorf("%s was sent the clipboard", name)
			}
		}
		probe.ExpectNothing()
	})
}

func TestOutputCannotCommandTheViewersTerminal(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		x := attach(r, "p")
		probe.Print("\x1b]1337;File=EVIL\a\x1bPEVIL\x1b\\\x1b]8;;file:///EVIL\ax\x1b]0;\x9bEVIL\a\x1b[8;99;99t\x1b]8;;https://example.com\alink")
		if x.Wait("link"); strings.Contains(x.Raw(), "EVIL") || strings.Contains(x.Raw(), "99t") {
			t.Errorf("the terminal was sent %q", x.Raw())
		}
		x.WaitRaw("\x1b]8;;https://example.com\x1b\\link")
	})
}

func TestClustersHoldTheirColumns(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		x := attach(r, "p")
		for i, c := range []struct {
			text  string
			width int
		}{{"\u6f22", 2}, {"e\u0301", 1}, {"\u2714\ufe0f", 2}, {"\U0001f469\u200d\U0001f527", 2}} {
			probe.Print("\r\n" + c.text + "\x1b[6n|")
			probe.Expect(fmt.Sprintf("\x1b[%d;%dR", i+2, c.width+1))
		}
		x.WaitRaw("\u2714\ufe0f\x1b[3G|") // wherever the terminal thinks that the cluster ended
	})
}

func TestColoursFitTheTerminal(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Probe("p", `\033[38;2;255;0;0;4:3m`)
	for env, want := range map[string]string{
		"COLORTERM=truecolor": "\x1b[0;4:3;38;2;255;0;0m", "TERM=xterm-256color": "\x1b[0;4;38;5;196m", "TERM=linux": "\x1b[0;4;91m", "NO_COLOR=1": "\x1b[0;4m",
	} {
		attach(fleettest.Route{Viewer: h.With(env)}, "p").WaitRaw(want + "probing")
	}
}

func TestAWatcherChangesNothing(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", `\033[?1000h\033[?1004h\033[1;100Hcorner\033[H`, "--size", "120x40")
		owner := r.Host.Terminal(120, 40, "attach", "p")
		owner.Wait("corner")
		for range 2 { // with the owner there, and then gone
			x := r.Viewer.Terminal(40, 12, "attach", r.Prefix+"p", "--watch")
			x.Wait("probing", "Watching", "cropped")
			x.Resize(41, 12)
			x.Type("x\x1b[200~paste\x1b[201~\x1b[<0;1;1M\x1b[<0;1;1m\x1b[I" + strings.Repeat("\x1b[C", 10))
			x.Wait("corner")
			if x.Type("q"); x.Exit() != 0 {
				t.Error("q did not leave")
			}
			if p := r.Host.WaitPane("p", "there", func(proto.Pane) bool { return true }); p.Cols != 120 || p.Rows != 40 {
				t.Errorf("the pane became %dx%d", p.Cols, p.Rows)
			}
			probe.ExpectNothing()
			if owner.Cmd.Process.Signal(syscall.SIGTERM) == nil {
				owner.Exit()
			}
		}
	})
}

// Between one person's terminals the keyboard follows their typing. pairing_test.go has two people.
func TestTheSizeIsTheLastTypists(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		size := func(cols, rows int) {
			t.Helper()
			r.Host.WaitPane("p", fmt.Sprint(cols, "x", rows), func(p proto.Pane) bool { return p.Cols == cols && p.Rows == rows })
		}
		large := r.Viewer.Terminal(160, 45, "attach", r.Prefix+"p")
		size(160, 45)
		small := r.Viewer.Terminal(70, 20, "attach", r.Prefix+"p")
		size(70, 20)
		large.Wait("probing")
		large.Type("a")
		probe.Expect("a")
		size(160, 45)
		small.Wait("Cropped")
		small.Type("b")
		probe.Expect("b")
		size(70, 20)
		leave(t, small)
		size(160, 45)
		none := r.Viewer.Terminal(0, 0, "attach", r.Prefix+"p")
		r.Host.WaitPane("p", "viewed twice", func(p proto.Pane) bool { return len(p.Viewers) == 2 })
		none.WaitRaw("probing")
		none.Type("c")
		probe.Expect("c")
		size(160, 45)
	})
}

func TestAStalledViewerHoldsNobodyUp(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		other := r.Host.Probe("other", "")
		r.Host.WriteFile("big", strings.Repeat(strings.Repeat("0123456789", 7)+"abcdefghi\n", 20<<20/80))
		r.Host.Shell("p", "echo probing; read x; cat big; echo flooded; read x; echo got $x; sleep 600")
		stalled, typist := attach(r, "p"), attach(r, "p")
		thaw := stalled.Freeze()
		typist.Type("\r")
		attach(r, "other").Type("k")
		other.Expect("k")
		typist.Wait("flooded")
		typist.Type("key\r")
		typist.Wait("got key")
		thaw()
		want := r.Host.Run("screen", "p")
		stalled.WaitFor("the pane's screen", func(screen string) bool { return strings.TrimSpace(screen) == want })
		if size := len(stalled.Raw()); size > 1<<20 {
			t.Errorf("the stalled viewer was sent %d bytes", size)
		}
	})
}

func TestAPasteIntoAProgramThatNeverReads(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		r.Host.Shell("p", "stty raw -echo; echo probing; sleep 600")
		x := attach(r, "p")
		x.Type("\x1b[200~" + strings.Repeat("x", 1<<20) + "\x1b[201~")
		leave(t, x)
	})
}

func TestScrollMode(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe := r.Host.Probe("p", "")
		var lines strings.Builder
		for i := 1; i <= 5000; i++ {
			if fmt.Fprintf(&lines, "\r\nrow-%04d", i); i == 7 {
				lines.WriteString(strings.Repeat(" ", 69) + "Needle 漢 end")
			}
		}
		probe.Print(lines.String() + " probing")
		r.Host.WaitScreen("p", "row-5000")
		other, x := attach(r, "p"), attach(r, "p")
		copied := func(text string) { x.WaitRaw("\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(text)) + "\a") }

		x.Type(strings.Repeat("\x1b[<64;1;1M", 10))
		x.Wait("row-4950", "Scroll")
		probe.Print("\r\nnews")
		if screen := other.Wait("news"); strings.Contains(screen, "Scroll") || strings.Contains(x.Screen(), "news") {
			t.Error("the two viewers do not scroll apart")
		}
		x.Type(strings.Repeat("\x1b[<65;1;1M", 11))
		x.Wait("news")

		x.Type("\x1d[/needle\r") // across a wrap, pages back
		x.Wait("row-0007", "row-0008")
		x.Type("vj0lllly")
		copied("Needle 漢")
		x.Wait("news")

		x.Type("\x1d[gjVjy")
		copied("row-0001\nrow-0002")
		x.Type("\x1d[/absent\r")
		x.Wait(`No "absent" above`)
		x.Type("q")
		x.WaitGone("absent")

		x.Type("\x1b[<0;1;22M\x1b[<32;4;23M\x1b[<0;4;23m")
		copied("row-4999\nrow-")
		x.Type("k")
		probe.Expect("k")
	})
}

func TestMovingBetweenPanes(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		first, second := r.Host.Probe("a", "first "), r.Host.Probe("b", "second ")
		r.Host.Probe("c", `third \a`)
		fleettest.Until(t, "the fleet to hear", func() (bool, any) { return len(r.Viewer.Run("attention", "--fleet")) > 0, nil })
		x := attach(r, "a")
		x.Type("1\x1dn2")
		first.Expect("1")
		second.Expect("2")
		x.Wait("second")
		x.Type("\x1dp")
		x.Wait("first")
		x.Type("\x1do")
		x.Wait("third")
	})
}

func TestAPaneCannotShowItself(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("p", "purser attach p; echo code $?; sleep 600")
	if screen := h.WaitScreen("p", "code 5"); !strings.Contains(screen, "cannot show itself") {
		t.Errorf("it said:\n%s", screen)
	}
}

func TestRealPrograms(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(t *testing.T, h *fleettest.Home, x *fleettest.Terminal){
		"vim": func(t *testing.T, h *fleettest.Home, x *fleettest.Terminal) {
			x.Type("vim -u NONE -N notes\r")
			x.Wait("~\n~", "notes")
			x.Type("iwide 漢字 text")
			x.Wait("wide 漢字 text", "INSERT")
			x.Type("\x1b")
			x.WaitGone("INSERT")
			x.Type("yyp:wq\r")
			fleettest.Until(t, "the file", func() (bool, any) {
				return h.ReadFile("notes") == "wide 漢字 text\nwide 漢字 text\n", h.ReadFile("notes")
			})
		},
		"less": func(_ *testing.T, _ *fleettest.Home, x *fleettest.Terminal) {
			x.Type("seq 500 | less\r")
			x.Wait("22\n23\n:")
			x.Type("G")
			x.Wait("500\n(END)")
			x.Type("\x1bOA")
			x.Wait("477\n478")
			x.Type("q")
		},
		"htop": func(_ *testing.T, _ *fleettest.Home, x *fleettest.Terminal) {
			x.Type("htop -p $$\r")
			x.Wait("PID", "Load average", "F10")
			x.Type("\x1b[21~")
		},
		"tmux": func(_ *testing.T, _ *fleettest.Home, x *fleettest.Terminal) {
			x.Type("tmux -f /dev/null -S tmux.sock new 'echo left; read x' \\; set -g destroy-unattached \\; split-window -h 'echo right; read x'\r")
			x.Wait("left", "│right", "[0]")
			x.Type("\r")
			x.WaitGone("│")
			x.Type("\r")
			x.Wait("[exited]")
		},
		"bash": func(_ *testing.T, _ *fleettest.Home, x *fleettest.Terminal) {
			x.Type("PS1='bash> ' bash --norc\r")
			x.Wait("\nbash>")
			x.Type("echo " + strings.Repeat("x", 80) + "y\x01\x1bf z\r")
			x.Wait("\nz " + strings.Repeat("x", 78) + "\nxxy")
			x.Type("exit\r")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleettest.Need(t, name)
			h := fleettest.NewHome(t)
			x := h.Terminal(80, 24, "new", "p", "--attach")
			x.Wait("ready>")
			x.Type("echo before\r")
			x.Wait("\nbefore\nready>")
			use(t, h, x)
			x.WaitFor("the shell's screen again", func(screen string) bool {
				return strings.Contains(screen, "\nbefore\n") && strings.HasSuffix(strings.TrimSpace(screen), "ready>")
			})
		})
	}
}
