package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// nextDaemon waits for the daemon that the keeper starts. The client that it uses cannot start one.
func nextDaemon(t *testing.T, h *fleettest.Home, old int) (status proto.DaemonStatus) {
	t.Helper()
	fleettest.Until(t, "the keeper to start a daemon", func() (bool, any) {
		var err error
		status, err = h.Client().Status(context.Background())
		return err == nil && status.PID != old, err
	})
	return status
}

func TestAHundredKillsLoseNoByte(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	const count = `i=0; until [ -e stop ]; do seq $((i+1)) $((i+500)); i=$((i+500)); sleep 0.01; done; echo last $i; read x; exit 7`
	h.Shell("logged", count)
	h.Shell("unlogged", count, "--no-log")
	before := fleettest.JSON[[]proto.Pane](h, "ls")
	x := h.Terminal(80, 24, "attach", "logged")
	x.Wait("00")
	status, random := h.Status(), rand.New(rand.NewPCG(1, 1))
	for range 100 {
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) // to vary where the kill falls
		h.Kill(status.PID)
		status = nextDaemon(t, h, status.PID)
	}
	h.WriteFile("stop", "")
	x.Wait("last")
	for i, p := range fleettest.JSON[[]proto.Pane](h, "ls") {
		if p.PID != before[i].PID || p.ExitCode != nil {
			t.Errorf("%s is now %+v", p.Name, p)
		}
	}
	// counted checks that text is consecutive numbers up to the last, and returns the first.
	counted := func(name, text string) int {
		lines := strings.Split(strings.TrimSpace(text), "\n")
		last, _ := strconv.Atoi(strings.TrimPrefix(lines[len(lines)-1], "last "))
		first := last - len(lines) + 2
		for i, line := range lines[:len(lines)-1] {
			if line != strconv.Itoa(first+i) {
				t.Fatalf("%s: line %d is %q, want %d", name, i, line, first+i)
			}
		}
		return first
	}
	raw := h.Run("read", "logged", "--raw")
	if first := counted("the log", strings.ReplaceAll(raw, "\r\n", "\n")); first != 1 {
		t.Errorf("the log starts at %d", first)
	}
	for _, name := range []string{"logged", "unlogged"} {
		h.WaitScreen(name, "last")
		rows := h.Run("screen", name, "--history", "99999")
		if counted(name, rows); strings.Count(rows, "\n") < 10000 {
			t.Errorf("%s has only %d rows", name, strings.Count(rows, "\n"))
		}
	}
	t.Logf("%d bytes came through whole", len(raw))
	x.Type("\r")
	if x.Exit(); h.WaitExit("logged") != 7 {
		t.Error("the exit code was lost")
	}
}

func TestAFloodWaitsForTheNextDaemon(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	const size = 24 << 20 // three times what the keeper holds
	h.Shell("p", fmt.Sprintf("stty raw; read x; head -c %d /dev/zero; exit 3", size))
	status := h.Status()
	h.Run("send", "p", "\n")
	for range 3 {
		h.Kill(status.PID)
		status = nextDaemon(t, h, status.PID)
	}
	if code := h.WaitExit("p"); code != 3 {
		t.Errorf("the exit code is %d", code)
	}
	for from := int64(0); from < size; from += 1 << 20 { // the keeper overwrites no less than 4 MiB
		err := h.Client().Read(t.Context(), "p", proto.ReadArgs{From: from, Limit: 8, Raw: true}, func(out proto.Output) error {
			if out.Gap || out.Total < size {
				return fmt.Errorf("at %d the log reads %+v", from, out)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestPanesComeThroughEveryKindOfRestart(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		h := r.Host
		const setup = `\033[1;31mred\r\n` + `\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n` +
			`\033]2;titled\a\033[?1049h\033[?1h\033[?2004h\033[3;9r\033[5;5H漢\033[6n`
		probes := map[string]*fleettest.Probe{"logged": h.Probe("logged", setup), "unlogged": h.Probe("unlogged", setup, "--no-log")}
		viewers := map[string]*fleettest.Terminal{}
		h.Shell("ended", "echo goodbye; exit 9")
		h.Shell("acknowledged", `printf '\a'; sleep 600`)
		h.WaitExit("ended")
		h.WaitPane("acknowledged", "ringing", func(p proto.Pane) bool { return p.Attention })
		h.Run("attention", "ack", "acknowledged")
		waitState(h, "acknowledged", proto.Working, proto.SourceKernel)
		for name, probe := range probes {
			probe.Expect("\x1b[5;7R")
			viewers[name] = attach(r, name)
			viewers[name].Resize(70, 20)
			h.WaitPane(name, "resized", func(p proto.Pane) bool { return p.Cols == 70 })
		}
		picture := func() (all string) {
			for _, p := range fleettest.JSON[[]proto.Pane](h, "ls") {
				all += fmt.Sprintf("%s %s %d %dx%d %q %s %v %s\n", p.ID, p.Name, p.PID, p.Cols, p.Rows, p.Title, p.State, p.Attention, p.Message)
				all += h.Run("screen", p.ID, "--history", "100", "--ansi") + "\n"
			}
			return all
		}
		for _, restart := range []func(){
			func() { old := h.Status().PID; h.Kill(old); nextDaemon(t, h, old) },
			func() { h.Run("daemon", "restart") },
		} {
			before, old := picture(), h.Status()
			if restart(); h.Status().PID == old.PID || h.Status().KeeperPID != old.KeeperPID {
				t.Fatalf("the daemon was %+v and is %+v", old, h.Status())
			}
			if after := picture(); after != before {
				t.Fatalf("before:\n%s\nafter:\n%s", before, after)
			}
			for name, probe := range probes {
				mark := fmt.Sprint("back", old.PID)
				probe.Print("\r\n" + mark)
				viewers[name].Wait(mark)
				viewers[name].Type("\x1b[A\x1b[200~x\x1b[201~")
				probe.Expect("\x1bOA\x1b[200~x\x1b[201~") // the modes hold, and the query is not answered again
			}
		}
	})
}

func TestAnUnloggedPaneLeavesNothingOnDisk(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("p", "yes SEC''RET | head -c 10000000; echo over; sleep 600", "--no-log")
	h.WaitScreen("p", "over")
	h.Run("daemon", "restart")
	h.WaitScreen("p", "SECRET\n")
	h.Fails(5, "not logged", "read", "p")
	if out, _ := exec.Command("grep", "-rl", "SECRET", string(h.State)).Output(); len(out) > 0 {
		t.Errorf("its output is in %s", out)
	}
}

func TestWithNoDaemonJobsRunOnAndTheGapIsMarked(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("p", "echo first; until [ -e go ]; do sleep 0.02; done; head -c 20000000 /dev/zero; echo last; : >done; exit 4")
	h.WaitScreen("p", "first")
	h.Run("daemon", "stop")
	h.Fails(6, "though its panes are", "daemon", "status")
	h.WriteFile("go", "")
	fleettest.Until(t, "the job to finish", func() (bool, any) {
		_, err := os.Stat(filepath.Join(h.Dir, "done"))
		return err == nil, err
	})
	h.WaitScreen("p", "first\nlast")
	if code := h.WaitExit("p"); code != 4 {
		t.Errorf("the exit code is %d", code)
	}
	first := fleettest.JSON[proto.Output](h, "read", "p")
	next := fleettest.JSON[proto.Output](h, "read", "p", "--from", fmt.Sprint(first.NextOffset))
	if first.Text != "first\n" || first.Gap || !next.Gap || next.Offset <= first.NextOffset || next.Total != 20000013 {
		t.Errorf("read gave %+v and then %.80v", first, fmt.Sprintf("%+v", next))
	}
	if r := h.Try("read", "p"); r.Stdout != "first\nlast\n" || !strings.Contains(r.Stderr, "is not available") {
		t.Errorf("read printed %+v", r)
	}
}

func TestAfterTheKeepersDeathPanesAreEndedAndRespawn(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	dir := filepath.Dir(h.WriteFile("project/x", ""))
	id := h.Shell("p", `echo "run in $PWD with $KEPT $CALLER"; exec cat`, "--cwd", "project", "--env", "KEPT=yes")
	h.WaitScreen("p", "run in")
	h.Fails(5, "still running", "respawn", "p")
	for run, reboot := range []bool{true, false} {
		status := h.Status()
		if reboot {
			h.Run("daemon", "stop")
		} else {
			h.Run("read", "p")
		}
		h.Kill(status.KeeperPID)
		fleettest.Until(t, "the pane to be listed as ended", func() (bool, any) {
			listed := h.Try("ls").Stdout
			return strings.Contains(listed, "lost"), listed
		})
		if got := strings.Count(h.Run("read", "p"), "run in"); got != run+1 {
			t.Errorf("the log holds %d runs", got)
		}
		h.With(fmt.Sprint("CALLER=", run)).Run("respawn", "p")
		h.WaitScreen(id, fmt.Sprintf("run in %s with yes %d", dir, run))
	}
	if rows := h.Run("screen", "p", "--history", "10"); strings.Count(rows, "run in") != 3 {
		t.Errorf("the scrollback lacks the earlier runs:\n%s", rows)
	}
}

func TestReplacingTheBinary(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Binary = filepath.Join(h.Dir, "purser")
	if err := errors.Join(fleettest.Build(h.Binary, "1.0"), fleettest.Build(h.Binary+".new", "2.0")); err != nil {
		t.Fatal(err)
	}
	probe := h.Probe("p", "")
	if err := os.Rename(h.Binary+".new", h.Binary); err != nil {
		t.Fatal(err)
	}
	x := attach(fleettest.Route{Viewer: h}, "p")
	x.Type("a")
	probe.Expect("a")
	if status := h.Run("daemon", "status"); !strings.Contains(status, "version 1.0") || !strings.Contains(status, "version 2.0; `purser daemon restart`") {
		t.Errorf("the status does not name both versions:\n%s", status)
	}
	if status := fleettest.JSON[proto.DaemonStatus](h, "daemon", "restart"); status.Version != "2.0" {
		t.Errorf("the daemon is now %+v", status)
	}
	probe.Print(" upgraded")
	x.Wait("probing upgraded")
	x.Type("b")
	probe.Expect("b")
	for request, remedy := range map[string]string{`{"op":"pane.list","protocol":-1}`: "upgrade the client", `{"op":"pane.teleport","protocol":99}`: "daemon restart"} {
		if reply := rawRequest(t, h, request+"\n"); reply.Error == nil || reply.Error.Code != proto.CodeProtocol ||
			!strings.Contains(reply.Error.Message, "(2.0)") || !strings.Contains(reply.Error.Message, remedy) {
			t.Errorf("%s was answered %+v", request, reply.Error)
		}
	}
	probe.ExpectNothing()
}

func TestAPaneGetsItsCallersEnvironment(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	h := team.Alice
	h.Run("daemon", "stop", "--panes")
	h.With("STALE=1", "NO_COLOR=1").Run("daemon", "start")
	h.WriteFile(".profile", "echo chatter; export FROM_PROFILE=1")
	h.With("FRESH=1", "TMUX=/none,1,1", "TMUX_PANE=%1", "CLAUDECODE=1", "TERM=vt100").Run("new", "local", "--", "env")
	h.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*")
	team.Bob.With("BOBS=1").Run("new", "alpha/remote", "--env", "ASKED=a b", "--", "env")
	for pane, c := range map[string]struct{ has, lacks []string }{
		"local":  {[]string{"FRESH=1"}, []string{"TMUX", "TMUX_PANE", "CLAUDECODE", "FROM_PROFILE"}},
		"remote": {[]string{"ASKED=a b", "FROM_PROFILE=1", "HOME=" + h.Dir}, []string{"BOBS", "FRESH"}},
	} {
		id := h.WaitPane(pane, "ended", func(p proto.Pane) bool { return p.ExitCode != nil }).ID
		env := "\n" + h.Run("read", pane) + "\n"
		for _, pair := range append(c.has, "TERM=xterm-256color", "COLORTERM=truecolor", "PURSER_PANE="+id, "PURSER_HOME="+string(h.State), "PWD="+h.Dir) {
			if !strings.Contains(env, "\n"+pair+"\n") {
				t.Errorf("%s lacks %s", pane, pair)
			}
		}
		for _, name := range append(c.lacks, "STALE", "NO_COLOR") {
			if strings.Contains(env, "\n"+name+"=") {
				t.Errorf("%s has %s", pane, name)
			}
		}
	}
}

func TestTheSSHAgentFollowsItsOwner(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		agent := func(name string) string {
			listener, err := net.Listen("unix", filepath.Join(r.Host.Dir, name))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { listener.Close() })
			return listener.Addr().String()
		}
		a, b := agent("a.sock"), agent("b.sock")
		r.Host.With("SSH_AUTH_SOCK="+a).Shell("p", `printf %s "$SSH_AUTH_SOCK" >agent; echo probing; sleep 600`)
		r.Host.WaitScreen("p", "probing")
		reaches := func(want string) {
			t.Helper()
			conn, err := net.Dial("unix", r.Host.ReadFile("agent"))
			if err != nil || conn.RemoteAddr().String() != want {
				t.Fatalf("the pane's agent is not %s: %v", want, err)
			}
			conn.Close()
		}
		reaches(a)
		if err := os.Remove(a); err != nil {
			t.Fatal(err)
		}
		attach(fleettest.Route{Viewer: r.Host.With("SSH_AUTH_SOCK=" + b)}, "p")
		reaches(b)
		if r.Prefix != "" {
			guest, err := r.Viewer.Client().Attach(t.Context(), "alpha/p", proto.AttachArgs{SSHAgent: agent("guest.sock")})
			if err != nil {
				t.Fatal(err)
			}
			defer guest.Close()
			reaches(b)
		}
	})
}

func TestADeletedSocketComesBack(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]string{"short": "state", "long": strings.Repeat("long-", 30)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := fleettest.NewHomeAt(t, state)
			pane := strings.Repeat("n", 60)
			h.Run("new", pane)
			before := h.Status()
			for path, mode := range map[string]os.FileMode{string(h.State): 0o700, filepath.Dir(before.Socket): 0o700, before.Socket: 0o600} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
					t.Errorf("%s is not private: %v", path, err)
				}
			}
			doomed, _ := filepath.Glob(filepath.Join(filepath.Dir(before.Socket), "*.sock"))
			if name == "long" {
				doomed = []string{filepath.Dir(before.Socket)}
			}
			for _, path := range doomed {
				if err := os.RemoveAll(path); err != nil {
					t.Fatal(err)
				}
			}
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(func() {
					if r := h.Try("ls"); !strings.Contains(r.Stdout, pane) {
						t.Errorf("ls gave %+v", r)
					}
				})
			}
			callers.Wait()
			h.Run("new", "second")
			if after := h.Status(); after.PID != before.PID || after.KeeperPID != before.KeeperPID {
				t.Errorf("the daemon was %+v and is %+v", before, after)
			}
		})
	}
}

func TestALongHomeWithNoSocketServesTheRelay(t *testing.T) {
	t.Parallel()
	server, h, owner := fleettest.NewServer(t), fleettest.NewHomeAt(t, strings.Repeat("long-", 30)), fleettest.NewHome(t)
	owner.Run("join", server.OwnerCode, "--no-machine")
	h.Run("join", owner.Run("invite", "--machine"), "--machine", "far")
	before := h.Status()
	if err := os.RemoveAll(filepath.Dir(before.Socket)); err != nil { // the keeper's socket too
		t.Fatal(err)
	}
	pane := "far/" + strings.Repeat("n", 60)
	owner.Shell(pane, `trap '' HUP TERM; sleep 999 & echo $! >child; echo up; wait`)
	owner.WaitScreen(pane, "up")
	owner.Run("close", pane)
	if pid, _ := strconv.Atoi(strings.TrimSpace(h.ReadFile("child"))); pid == 0 || fleettest.Alive(pid) {
		t.Errorf("the child, %d, outlived its pane", pid)
	}
	if after := h.Status(); after.PID != before.PID || after.KeeperPID != before.KeeperPID {
		t.Errorf("the daemon was %+v and is %+v", before, after)
	}
}

func TestRacingFirstUsesShareOneDaemon(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			if r := h.Try("new"); r.Code != 0 {
				t.Errorf("new gave %+v", r)
			}
		})
	}
	if callers.Wait(); h.Status().Panes != 6 {
		t.Errorf("the daemon has %d panes", h.Status().Panes)
	}
}

func TestPanesOutliveTheLoginThatStartedThem(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	login := exec.Command("sh", "-c", `trap '' INT; purser new p -- sh -c 'echo up; exec sleep 600' && echo started && exec sleep 600`)
	login.Env, login.Dir = h.Env, h.Dir
	x := fleettest.NewTerminal(t, 80, 24, login)
	x.Wait("started")
	h.WaitScreen("p", "up")
	before := h.Status()
	if err := syscall.Kill(-login.Process.Pid, syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	if x.Exit(); h.Status().PID != before.PID || h.Status().KeeperPID != before.KeeperPID {
		t.Error("the hang-up reached the daemon or the keeper")
	}
	// Nor does a pane inherit a signal that its launcher ignored.
	if h.Run("send", "p", "--key", "C-c"); h.WaitExit("p") != 130 {
		t.Error("Ctrl-C did not end it")
	}
}

func TestClosingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	status := h.Status()
	descriptors := func() (counts [2]int) {
		for i, pid := range []int{status.PID, status.KeeperPID} {
			entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
			counts[i] = len(entries)
		}
		return counts
	}
	cycle := func() {
		p, err := h.Client().NewPane(t.Context(), "", proto.NewArgs{Command: []string{"sh", "-c", "echo hi; exec cat"}, BaseEnv: h.Env})
		if err == nil {
			_, err = h.Client().ClosePane(t.Context(), p.ID)
		}
		if err != nil || syscall.Kill(p.PID, 0) == nil && fleettest.Alive(p.PID) {
			t.Fatalf("%+v is left: %v", p, err)
		}
	}
	cycle()
	base := descriptors()
	for range 100 {
		cycle()
	}
	h.Shell("stubborn", `trap '' HUP TERM; sleep 999 & echo $! >child; set -m; sleep 999 & echo $! >job; echo up; wait`)
	h.Shell("gone", `trap '' HUP; sleep 999 & echo $! >orphan`)
	h.WaitScreen("stubborn", "up")
	h.WaitExit("gone")
	h.Run("close", "stubborn")
	h.Run("close", "--exited")
	for _, name := range []string{"child", "job", "orphan"} {
		if pid, _ := strconv.Atoi(strings.TrimSpace(h.ReadFile(name))); pid == 0 || fleettest.Alive(pid) {
			t.Errorf("the %s, %d, outlived its pane", name, pid)
		}
	}
	fleettest.Until(t, "descriptors and children to be let go", func() (bool, any) {
		children, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", status.KeeperPID))
		for _, path := range children {
			if zombies, _ := os.ReadFile(path); len(zombies) > 0 {
				return false, string(zombies)
			}
		}
		now := descriptors()
		return now[0] <= base[0] && now[1] <= base[1], []any{now, base}
	})
	for _, p := range fleettest.JSON[[]proto.Pane](h, "ls", "--closed") {
		if _, err := h.Client().ForgetPane(t.Context(), p.ID); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(h.State.Path("panes")); len(left) > 0 {
		t.Errorf("%d panes left files", len(left))
	}
}

func TestRandomBytesStayInTheirPane(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe, before := h.Probe("calm", ""), h.Status()
	noise := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	h.WriteFile("noise", string(noise))
	h.Shell("wild", `stty raw -echo; cat noise; printf '\030\033cover'; sleep 600`)
	x := h.Terminal(80, 24, "attach", "wild")
	x.Wait("over")
	probe.ExpectNothing()
	if screen := h.Run("screen", "calm"); screen != "probing" || h.Status().PID != before.PID {
		t.Errorf("the other pane shows %q", screen)
	}
}

func TestLogsKeepToTheirSettings(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Status()
	configure := func(text string, problem string) {
		t.Helper()
		h.WriteFile("state/config.toml", text)
		fleettest.Until(t, "the daemon to read its settings", func() (bool, any) {
			problems := strings.Join(h.Status().Problems, "")
			return strings.Contains(problems, problem) && (problem != "" || problems == ""), problems
		})
	}
	configure("[log]\nmax_size = \"huge\"\n", "line 2")
	configure("\ufeff[Log]\r\n\r\nMax_Size = \"1 MiB\"\r\n[panes]\r\nscrollback = 50\r\n", "")
	configure("[panes]\nscrollbak = 5\n", "line 2") // the last good settings stay
	id := h.Shell("p", "seq 3000000; echo over; sleep 600")
	h.WaitScreen("p", "over")
	logs := func() (size int64, packed int) {
		files, _ := filepath.Glob(h.State.Path("panes", id, "*log"))
		for _, path := range files {
			if info, err := os.Stat(path); err == nil {
				if size += info.Size(); strings.HasSuffix(path, ".zlog") {
					packed++
				}
			}
		}
		return size, packed
	}
	fleettest.Until(t, "the log to be packed and trimmed", func() (bool, any) {
		size, packed := logs()
		return size <= 1<<20 && packed > 0, size
	})
	if out := fleettest.JSON[proto.Output](h, "read", "p", "--limit", "100"); !out.Gap || out.Offset == 0 {
		t.Errorf("the trimmed log reads %+v", out)
	}
	if tail := h.Run("read", "p", "--from", "-15"); tail != "3000000\nover" {
		t.Errorf("the log ends %q", tail)
	}
	screen := h.Run("screen", "p", "--history", "1000")
	if rows := strings.Count(screen, "\n") + 1; rows != 50+23 {
		t.Errorf("the pane keeps %d rows", rows)
	}
	configure("[log]\nmax_age = \"1s\"\n[panes]\nscrollback = 50", "")
	fleettest.Until(t, "the log to expire", func() (bool, any) {
		size, _ := logs()
		return size == 0, size
	})
	old := h.Status().PID
	h.Kill(old)
	if nextDaemon(t, h, old); h.Run("screen", "p", "--history", "1000") != screen {
		t.Error("the screen did not outlive its log")
	}
}

func TestReadFollowsUntilThePaneEnds(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		r.Host.Shell("p", `stty -echo; printf 'waiting\n\033[1;5r\033[5;1H'; read x; seq -f L%g 20; printf '\033[r\033[5H\033[31m1%%\r99%%\r\033[Kdone\033[m\n\377'`)
		x := r.Viewer.Terminal(80, 40, "read", r.Prefix+"p", "--follow")
		x.Wait("waiting")
		r.Host.Run("daemon", "restart")
		r.Host.Run("send", "p", "--enter")
		var want []string
		for i := 1; i <= 20; i++ {
			want = append(want, fmt.Sprint("L", i))
		}
		lines := strings.Join(want, "\n") + "\n"
		if x.Exit() != 0 || !strings.Contains(x.Screen(), lines+"done") || !strings.Contains(r.Viewer.Run("read", r.Prefix+"p"), lines+"done") {
			t.Errorf("following showed:\n%s", x.Screen())
		}
		if rows := r.Viewer.Run("screen", r.Prefix+"p", "--history", "100"); strings.Count(rows, "L") != 20 || !strings.Contains(rows, strings.Join(want[:16], "\n")) {
			t.Errorf("the scrollback is:\n%s", rows)
		}
		if raw := r.Viewer.Try("read", r.Prefix+"p", "--raw").Stdout; !strings.HasSuffix(raw, "\x1b[m\r\n\xff") {
			t.Errorf("the raw log is %q", raw)
		}
		if x = r.Viewer.Terminal(80, 24, "read", r.Prefix+"p", "--raw"); x.Exit() != 5 {
			t.Errorf("raw output went to a terminal:\n%s", x.Screen())
		}
	})
}

func TestPagesNeverSplitASequence(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("out", "\x1b[38;2;255;100;0mréd\x1b[0m \x1b]8;;https://example.com/aaaaaaaa\x1b\\漢\x1b]8;;\x1b\\\x1b]52;c;"+strings.Repeat("QUFB", 300<<10)+"\a!")
	h.Shell("p", "cat out")
	h.WaitExit("p")
	for _, limit := range []int{5, 16, 0} {
		var text string
		for out := (proto.Output{Total: 1}); out.NextOffset < out.Total; text += out.Text {
			out = fleettest.JSON[proto.Output](h, "read", "p", "--from", fmt.Sprint(out.NextOffset), "--limit", fmt.Sprint(limit))
		}
		if text != "réd 漢!" {
			t.Errorf("in pages of %d it reads %.80q", limit, text)
		}
	}
}

func TestAPasteCutByAKillIsEnded(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("p", `\033[?2004h`)
	x := attach(fleettest.Route{Viewer: h}, "p")
	x.Type("\x1b[200~one")
	probe.Expect("\x1b[200~one")
	probe.Print(" noted") // once this is shown, the daemon has finished with the paste's start
	x.Wait("noted")
	h.Kill(h.Status().PID)
	probe.Expect("\x1b[201~")
	probe.Print(" back")
	x.Wait("back")
	x.Type("two\r\x1b[201~k")
	probe.Expect("k")
}

func TestTheScreenOutlivesADiskThatTakesNoWrites(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("p", "")
	h.Run("daemon", "restart")
	// A directory in a file's place fails its writes, even for root.
	dir := h.State.Path("panes", probe.ID)
	segment := filepath.Join(dir, "0000000000000000.log")
	if err := errors.Join(os.Rename(segment, segment+".aside"), os.Mkdir(segment, 0o700), os.Mkdir(filepath.Join(dir, "checkpoint.new"), 0o700)); err != nil {
		t.Fatal(err)
	}
	probe.Print("\x1b[?1049h\x1b[?1hunwritten")
	fleettest.Until(t, "the fault to be reported", func() (bool, any) { return len(h.Status().Problems) > 0, nil })
	old := h.Status().PID
	if err := errors.Join(syscall.Kill(old, syscall.SIGSTOP), os.Remove(segment), os.Rename(segment+".aside", segment)); err != nil {
		t.Fatal(err)
	}
	h.Kill(old)
	nextDaemon(t, h, old)
	h.WaitScreen("p", "unwritten")
	h.Run("send", "p", "--key", "Up")
	probe.Expect("\x1bOA")
}

func TestSlowOutputIsNotReplayed(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("slow", strings.Repeat("漢\x1b[65535b", 100))
	id := h.Shell("p", "cat slow; echo over; sleep 600")
	h.WaitScreen("p", "over")
	fleettest.Until(t, "a checkpoint, though there was little output", func() (bool, any) {
		_, err := os.Stat(h.State.Path("panes", id, "checkpoint"))
		return err == nil, err
	})
}
