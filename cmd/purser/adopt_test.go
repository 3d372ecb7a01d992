package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// tmuxServer is a real one, on a socket of its own, with a home's environment.
type tmuxServer struct {
	t      *testing.T
	h      *fleettest.Home
	socket string
}

func newTmux(t *testing.T, h *fleettest.Home) *tmuxServer {
	fleettest.Need(t, "tmux")
	x := &tmuxServer{t, h, filepath.Join(h.Dir, "tmux.sock")}
	t.Cleanup(func() { _ = x.command("kill-server").Run() })
	return x
}

func (x *tmuxServer) command(args ...string) *exec.Cmd {
	cmd := exec.Command("tmux", append([]string{"-u", "-S", x.socket, "-f", "/dev/null"}, args...)...)
	cmd.Env, cmd.Dir = x.h.Command().Env, x.h.Dir
	return cmd
}

func (x *tmuxServer) run(args ...string) string {
	x.t.Helper()
	out, err := x.command(args...).CombinedOutput()
	if err != nil {
		x.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

// session starts one whose script has printed some text.
func (x *tmuxServer) session(name, script, text string) {
	x.t.Helper()
	x.run("new-session", "-d", "-s", name, "-n", "main", "-x", "60", "-y", "12", "sh", "-c", script)
	x.shows(name, text)
}

func (x *tmuxServer) shows(target, text string) {
	x.t.Helper()
	fleettest.Until(x.t, "tmux to show "+text, func() (bool, any) {
		got := x.run("capture-pane", "-p", "-t", target)
		return strings.Contains(got, text), got
	})
}

func (x *tmuxServer) adopt(flags ...string) []proto.Pane {
	x.t.Helper()
	return fleettest.JSON[[]proto.Pane](x.h, append([]string{"adopt", "tmux", "--socket", x.socket}, flags...)...)
}

// agrees waits until a pane has tmux's screen, size and cursor.
func (x *tmuxServer) agrees(pane, target string) {
	x.t.Helper()
	fleettest.Until(x.t, pane+" to look as it does in tmux", func() (bool, any) {
		s := fleettest.JSON[struct {
			proto.Size
			Lines []string
			X     int `json:"cursor_x"`
			Y     int `json:"cursor_y"`
		}](x.h, "screen", pane)
		ours := fmt.Sprintf("%s\n%dx%d %d,%d", strings.Join(s.Lines, "\n"), s.Cols, s.Rows, s.X, s.Y)
		theirs := x.run("capture-pane", "-p", "-t", target, ";", "display", "-p", "-t", target, "#{pane_width}x#{pane_height} #{cursor_x},#{cursor_y}")
		return ours == theirs, "\n" + ours + "\n" + theirs
	})
}

func (x *tmuxServer) lists(want ...string) {
	x.t.Helper()
	fleettest.Until(x.t, fmt.Sprint("the panes ", want), func() (bool, any) {
		var names []string
		for _, p := range fleettest.JSON[[]proto.Pane](x.h, "ls") {
			names = append(names, p.Name)
		}
		return slices.Equal(slices.Sorted(slices.Values(names)), want), names
	})
}

func waitFile(t *testing.T, h *fleettest.Home, name, want string) {
	t.Helper()
	fleettest.Until(t, fmt.Sprintf("%s to hold %.80q", name, want), func() (bool, any) {
		got, _ := os.ReadFile(filepath.Join(h.Dir, name))
		return string(got) == want, fmt.Sprintf("%.200q", got)
	})
}

func TestAdoptedPanesStartAsTmuxShowsThemAndFollowIt(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "vim")
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	h.Fails(3, "no tmux server", "adopt", "tmux", "--socket", x.socket)
	h.Fails(2, "adopt tmux", "adopt", "screen")
	x.session("my work", `seq 100; printf '\033[31mred 漢字\033[m %090d\n%%end 1 1 1\n\033[2J\033[3Htop\033[1m\033[3' 7; read x; printf '2mgreen\033kname\033\\ on'; exec cat`, "top")
	x.session("edit", "echo before vim; seq 30 > f; vim -u NONE -n f; echo after vim; exec cat", `"f"`)
	const state = "#{pane_id} #{pane_pid} #{pane_width}x#{pane_height}"
	before := x.run("list-panes", "-a", "-F", state)
	if panes := x.adopt(); len(panes) != 2 || !strings.Contains(before, fmt.Sprint(" ", panes[0].PID, " 60x12")) || panes[0].Title != "main" {
		t.Fatalf("%+v, from %s", panes, before)
	}
	x.lists("edit.0.0", "my-work.0.0")
	x.agrees("my-work.0.0", "my work")
	x.agrees("edit.0.0", "edit")
	wantGrep(t, h, "17\nred 漢字 "+strings.Repeat("0", 89)+"7\n", "^17$|red", "my-work.0.0")

	small := h.Terminal(40, 8, "attach", "edit.0.0")
	small.Wait("1")
	small.Type("Gotyped\x1b")
	x.shows("edit", "typed")
	x.agrees("edit.0.0", "edit")
	if after := x.run("list-panes", "-a", "-F", state); after != before {
		t.Errorf("tmux had\n%s\nand now has\n%s", before, after)
	}
	small.Type(":q!\r")
	h.WaitScreen("edit.0.0", "after vim")
	x.agrees("edit.0.0", "edit")
	x.run("send-keys", "-t", "my work", "Enter")
	if h.WaitScreen("my-work.0.0", " on"); !strings.Contains(h.Run("screen", "my-work.0.0", "--ansi"), "32mgreen on") {
		t.Errorf("a sequence that the adoption cut: %q", h.Run("screen", "my-work.0.0", "--ansi"))
	}

	x.run("split-window", "-h", "-t", "edit", "echo right; exec cat")
	x.session("later", "echo new; exec cat", "new")
	x.lists("edit.0.0", "edit.0.1", "later.0.0", "my-work.0.0")
	x.agrees("edit.0.0", "edit:0.0")
	x.run("join-pane", "-s", "edit:0.1", "-t", "later", ";", "send-keys", "-t", "later:0.1", "moved")
	x.agrees("edit.0.1", "later:0.1")
	x.run("kill-session", "-t", "later")
	x.lists("edit.0.0", "my-work.0.0")
	wantGrep(t, h, "new\n", "^new", "later.0.0")
	x.run("kill-server")
	x.lists()
	if problems := h.Status().Problems; len(problems) > 0 {
		t.Error(problems)
	}
}

func TestAnAdoptedPaneTakesInputAloneAndExactly(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("s", `stty raw -echo; printf '\033[?2004hready'; head -c 1 >/dev/null; printf '\033[6nasked'; exec cat > first`, "ready")
	x.run("split-window", "-t", "s", "stty raw -echo; echo ready; exec cat > second")
	x.shows("s:0.1", "ready")
	x.adopt()
	h.Run("send", "s.0.0", "x")
	h.WaitScreen("s.0.0", "asked")
	h.Run("send", "s.0.0", "--key", "C-Space Home")
	h.Run("send", "s.0.0", "a\nb", "--key", "C-c Up")
	x.run("set", "-w", "-t", "s", "synchronize-panes", "on", ";", "copy-mode", "-t", "s:0.0")
	h.Run("send", "s.0.0", "--", `-q ; "#{pid}" $HOME ~ \ é;`)
	want := "\x1b[1;6R\x00\x1b[1~\x1b[200~a\nb\x1b[201~\x03\x1b[A" + `-q ; "#{pid}" $HOME ~ \ é;`
	if got := h.Try("send", "s.0.0", "c\nd"); got.Code == 0 { // this tmux says that the program wants brackets
		want += "\x1b[200~c\nd\x1b[201~"
	} else if !strings.Contains(got.Stderr, "copy mode") {
		t.Errorf("a paste in copy mode: %+v", got)
	}
	waitFile(t, h, "first", want)
	h.Fails(5, "NUL", "send", "s.0.0", "--key", "C-Space")

	var big []byte
	for i := 0; len(big) < 1<<20; i++ {
		big = fmt.Appendf(big, "%x\n", sha256.Sum256([]byte{byte(i), byte(i >> 8)}))
	}
	h.Run("send", "s.0.1", "--file", h.WriteFile("big", string(big))) // to a program that has not asked for brackets
	waitFile(t, h, "second", string(big))
	waitFile(t, h, "first", want)
	if buffers := x.run("list-buffers"); buffers != "" {
		t.Errorf("tmux is left with buffers: %s", buffers)
	}
	x.run("select-pane", "-d", "-t", "s:0.1")
	h.Fails(5, "select-pane -e", "send", "s.0.1", "x")
}

func TestAnAdoptedPaneRaisesAttentionAndSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("s", `printf 'Deploy? [y/n] '; read x; `+fleettest.Binary()+` notify "from tmux"; `+fleettest.Binary()+` attach s.0.0; read x; exec sleep 600`, "Deploy")
	x.run("set", "-g", "remain-on-exit", "on")
	id := x.adopt()[0].ID
	h.WaitPane(id, "asking", func(p proto.Pane) bool { return p.State == proto.NeedsYou && strings.Contains(p.Message, "Deploy?") })
	h.Run("send", id, "y", "--enter")
	h.WaitPane(id, "notified", func(p proto.Pane) bool { return p.Message == "from tmux" })
	h.WaitScreen(id, "you are inside")

	h.Fails(125, "adopted from tmux", "exec", id, "--", "true")
	h.Fails(5, "tmux respawn-pane", "respawn", id)
	const title = "-a #{pid} #(touch run) 漢;"
	h.Run("title", id, "--", title)
	if got := x.run("display", "-p", "-t", "s", "#{window_name}"); got != title {
		t.Errorf("the window is named %q", got)
	}
	x.run("rename-window", "-t", "s", "from there")
	h.WaitPane(id, "retitled", func(p proto.Pane) bool { return p.Title == "from there" })

	h.Run("signal", id, "KILL")
	if code := h.WaitExit(id); code != 137 {
		t.Errorf("it ended with %d", code)
	}
	x.run("respawn-pane", "-t", "s", "echo again; exec cat")
	h.WaitScreen(id, "again")
	h.Run("send", id, "alive")
	x.shows("s", "alive")
}

func TestAdoptionOutlivesTheDaemonAndClosingOnlyLetsGo(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("a", "echo first; exec cat", "first")
	x.session("b", "echo other; exec cat", "other")
	x.adopt()
	id := h.WaitPane("a.0.0", "listed", func(proto.Pane) bool { return true }).ID
	h.Run("close", "b.0.0")
	h.Run("daemon", "stop")
	if clients := x.run("list-clients"); clients != "" {
		t.Errorf("the daemon left clients: %s", clients)
	}
	x.run("send-keys", "-t", "a", "meanwhile")
	x.agrees(id, "a")
	first := fleettest.JSON[proto.Output](h, "read", id)
	rest := fleettest.JSON[proto.Output](h, "read", id, "--from", fmt.Sprint(first.NextOffset))
	if first.Gap || strings.Contains(first.Text, "meanwhile") || !rest.Gap || !strings.Contains(rest.Text, "meanwhile") {
		t.Errorf("%+v, then %+v", first, rest)
	}
	for _, upset := range []func(){func() { h.Kill(h.Status().PID) }, func() { x.run("detach-client", "-s", "a") }} {
		upset()
		x.run("send-keys", "-t", "a", " more")
		x.agrees(id, "a")
	}
	wantGrep(t, h, "first\n", "first", id)
	x.lists("a.0.0")
	x.shows("b", "other")
	if again := x.adopt(); len(again) != 2 || again[0].ID != id {
		t.Errorf("adopted again: %+v", again)
	}

	// Another run of the server has a %0 too, and it is not the same pane.
	h.Run("daemon", "stop")
	pid, _ := strconv.Atoi(x.run("display", "-p", "#{pid}"))
	x.run("kill-server")
	fleettest.Until(t, "tmux to end", func() (bool, any) { return !fleettest.Alive(pid), pid })
	x.session("a", "echo stranger; exec cat", "stranger")
	x.lists()
	if x.adopt()[0].ID == id || len(x.adopt("--stop")) != 1 {
		t.Error("the new server's pane has the old one's id, or was not let go of")
	}
	x.lists()
	h.Fails(3, "not adopted", "adopt", "tmux", "--stop", "--socket", x.socket)
	x.adopt()
	h.Run("daemon", "stop", "--panes")
	x.lists()
	x.shows("a", "stranger")
}

func TestAStalledDaemonDoesNotHoldUpAPersonInTmux(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("s", "echo ready; read x; seq 200000; sleep 6; seq -f later%g 5000; echo finished; exec cat", "ready")
	x.adopt()
	fleettest.NewTerminal(t, 60, 13, x.command("attach")).Wait("ready")
	daemon := h.Status().PID
	if err := syscall.Kill(daemon, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	resume := func() { _ = syscall.Kill(daemon, syscall.SIGCONT) }
	defer resume()
	x.run("send-keys", "-t", "s", "Enter")
	x.shows("s", "finished")
	resume()
	x.agrees("s.0.0", "s")
	if got := h.Try("read", "s.0.0"); !strings.Contains(got.Stderr, "not available") {
		t.Errorf("no gap is marked: %q", got.Stderr)
	}
}

func TestOneAdoptedPaneIsSharedWithoutItsPast(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	x := newTmux(t, alice)
	x.session("s", "echo secret; seq 40; exec cat", "40")
	x.run("split-window", "-t", "s", "cat")
	wide := alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "pane:*")
	bob.Fails(4, "operate", "adopt", "tmux", "--machine", "alpha", "--socket", x.socket)
	x.adopt()
	wantGrep(t, alice, "secret\n", "secret")
	wantGrep(t, bob, "", "secret", "--fleet")
	if screen := bob.Run("screen", "alpha/s.0.0", "--history", "100"); strings.Contains(screen, "secret") || !strings.Contains(screen, "40") {
		t.Errorf("with a grant from before the adoption:\n%s", screen)
	}
	alice.Run("revoke", wide)
	alice.Run("share", "s.0.0", "--to", "bob", "--control")
	guest := bob.Terminal(100, 30, "attach", "alpha/s.0.0")
	guest.Wait("40")
	guest.Type("from bob")
	x.shows("s:0.0", "from bob")
	bob.Fails(3, "no pane", "screen", "alpha/s.0.1")

	// A taller pane shows earlier rows again, whether it grows while it is followed or while it is not.
	x.run("kill-pane", "-t", "s:0.1", ";", "resize-window", "-t", "s", "-y", "20")
	x.agrees("s.0.0", "s")
	alice.Run("daemon", "stop")
	x.run("resize-window", "-t", "s", "-x", "50", "-y", "60", ";", "send-keys", "-t", "s", " meanwhile")
	alice.WaitScreen("s.0.0", "meanwhile")
	fleettest.Until(t, "the machine", func() (bool, any) {
		got := bob.Try("screen", "alpha/s.0.0")
		return strings.Contains(got.Stdout, "meanwhile"), got
	})
	for _, seen := range []string{bob.Run("screen", "alpha/s.0.0", "--history", "100"), bob.Run("read", "alpha/s.0.0"), bob.Run("replay", "alpha/s.0.0", "--cast", "-")} {
		if strings.Contains(seen, "secret") || strings.Contains(seen, "\n17") {
			t.Errorf("the guest sees the past:\n%s", seen)
		}
	}
}

func TestAnAdoptedPaneKeepsToTmuxThroughResizes(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("s", "seq 30; printf '%0150d\\n' 1 2; echo once; exec cat", "once")
	x.adopt()
	for _, size := range [][2]string{{"25", "12"}, {"25", "30"}, {"90", "6"}, {"60", "12"}} {
		x.run("resize-window", "-t", "s", "-x", size[0], "-y", size[1])
		h.WaitPane("s.0.0", "resized", func(p proto.Pane) bool { return fmt.Sprint(p.Cols, p.Rows) == size[0]+" "+size[1] })
		x.run("send-keys", "-t", "s", size[1])
		x.agrees("s.0.0", "s")
	}
	wantGrep(t, h, "once\n", "once")
}

// tmux itself crashes on this, if a control client was following the pane and nothing is done about it.
func TestAPaneThatWasAlreadyDeadLooksAsItDoesInTmux(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	for name, rows := range map[string]string{"few": "seq 3", "full": "seq 30; printf unended"} {
		x.session(name, "echo started; read x; "+rows+"; exit 7", "started")
		x.run("set", "-g", "remain-on-exit", "on", ";", "send-keys", "-t", name, "Enter")
		fleettest.Until(t, "its death", func() (bool, any) {
			got := x.run("run-shell", "true", ";", "capture-pane", "-p", "-t", name) // tmux can miss the signal, and sees it with the next
			return strings.Contains(got, "Pane is dead"), got
		})
	}
	x.adopt()
	x.agrees("few.0.0", "few")
	x.agrees("full.0.0", "full")
}

func TestRespawningADeadPaneDoesNotCrashTmux(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	x := newTmux(t, h)
	x.session("s", "echo started $$; read x; echo last words $x; exit 7", "started")
	x.run("set", "-g", "remain-on-exit", "on")
	x.adopt()
	fleettest.Until(t, "the guard", func() (bool, any) { got := x.run("show-hooks", "-gw"); return strings.Contains(got, "pause"), got })
	for round := range 12 {
		if round == 6 {
			x.run("set-hook", "-g", "pane-died[0]", "respawn-pane")
			x.adopt() // or it is noticed within a second
		}
		pid := x.run("display", "-p", "-t", "s", "#{pane_pid}")
		h.WaitScreen("s.0.0", "started "+pid)
		if h.Run("send", "s.0.0", fmt.Sprint(round), "--enter"); round < 6 {
			h.WaitExit("s.0.0")
			x.agrees("s.0.0", "s")
			x.run("respawn-pane", "-t", "s")
		}
		fleettest.Until(t, "another program", func() (bool, any) { return x.run("display", "-p", "-t", "s", "#{pane_pid}") != pid, pid })
	}
	if x.adopt("--stop"); strings.Contains(x.run("show-hooks", "-gw"), "pause") {
		t.Error("the hook is left behind")
	}
}
