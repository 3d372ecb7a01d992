package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func commands(h *fleettest.Home, pane string) []proto.Event {
	return fleettest.JSON[[]proto.Event](h, "events", "--pane", pane, "--kind", "command")
}

// newShell starts a pane that runs a shell and is named after it.
func newShell(t *testing.T, h *fleettest.Home, shell string, flags ...string) string {
	fleettest.Need(t, shell)
	h.WriteFile(".zshrc", "")
	h.WriteFile(".bashrc", "PS1='ready> '")
	h.WriteFile(".local/share/fish/generated_completions/none", "") // or fish starts making them
	h.Run(append(append([]string{"new", shell}, flags...), "--", shell)...)
	return shell
}

func wantExec(t *testing.T, h *fleettest.Home, pane, command, output string, code int) {
	t.Helper()
	if got := h.Try("exec", pane, "--", command); got != (fleettest.Result{Stdout: output, Code: code}) {
		t.Errorf("exec %.80q: %.300q, %q and code %d; want %.300q and code %d", command, got.Stdout, got.Stderr, got.Code, output, code)
	}
}

func execJSON[T any](t *testing.T, h *fleettest.Home, code int, args ...string) (v T) {
	t.Helper()
	got := h.Try(append([]string{"exec", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(got.Stdout), &v); err != nil || got.Code != code {
		t.Fatalf("exec %q: %+v, %v; want code %d", args, got, err, code)
	}
	return v
}

func eachShell(t *testing.T, test func(t *testing.T, h *fleettest.Home, shell string)) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish", "dash"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			h := fleettest.NewHomeAt(t, "it's a state")
			test(t, h, newShell(t, h, shell))
		})
	}
}

func TestExecTakesWhateverTheShellsSyntaxAllows(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		long := strings.Repeat("x", 20_000)
		for _, c := range [][2]string{
			{"echo hi # note", "hi\n"}, {"sleep 30 &", ""}, {"echo hi;", "hi\n"}, {`echo "a!b"`, "a!b\n"}, {"printf abc", "abc"},
			{"echo out; echo err >&2", "out\nerr\n"}, {"echo " + long, long + "\n"}, {"echo one\necho 'it''s' \\\n two", "one\nits two\n"},
			{"cd /usr", ""}, {"export KEPT=yes", ""}, {"echo $PWD $KEPT", "/usr yes\n"},
			{`printf '\033[31m10%%\r100%%\033[m\t漢\n\377\000ok\n'`, "100%\t漢\n\ufffdok\n"},
			{`printf '\033]133;D;7\007\033]133;A\007\033]133;purser;end;X;7\007a\n'; echo b`, "a\nb\n"},
		} {
			wantExec(t, h, shell, c[0], c[1], 0)
		}
		if shell != "fish" {
			wantExec(t, h, shell, "cat <<E\nbody\nE", "body\n", 0)
			wantExec(t, h, shell, "plain=1; f() { echo $plain; }; return 3", "", 3)
			wantExec(t, h, shell, "f", "1\n", 0)
		}
		wantExec(t, h, shell, "sh -c 'exit 9'", "", 9)
		if got := h.Try("exec", shell, "--", "printf", "%s|", "a b", `it's \ $HOME`, ""); got.Stdout != `a b|it's \ $HOME||` {
			t.Errorf("several words: %+v", got)
		}
		for _, bad := range []string{"echo 'open", "no-such-command"} {
			if got := h.Try("exec", shell, "--", bad); got.Code == 0 || got.Code == 124 || got.Code == 125 || got.Stdout == "" || strings.Contains(got.Stdout, "/exec/") {
				t.Errorf("%s: %+v", bad, got)
			}
			wantExec(t, h, shell, "echo next", "next\n", 0)
		}
		h.WaitScreen(shell, "runs: echo next\nnext")

		var interrupted sync.WaitGroup
		interrupted.Go(func() {
			if got := h.Try("exec", shell, "--", "sh -c 'echo begun$0; exec sleep 600' 2; echo after"); got.Code != 130 || !strings.HasPrefix(got.Stdout, "begun2\n") {
				t.Errorf("after Ctrl-C: %+v", got)
			}
		})
		h.WaitScreen(shell, "begun2")
		h.Run("send", shell, "--key", "C-c")
		interrupted.Wait()
		if shell == "zsh" { // which does not leave a job behind unasked
			h.Run("exec", shell, "--", "kill $!; wait")
		}
		wantExec(t, h, shell, "echo bye; exit 4", "bye\n", 4)
		if left, _ := os.ReadDir(h.State.Path("exec")); len(left) > 0 {
			t.Errorf("files are left: %v", left)
		}
	})
}

func TestExecTypesOnlyAtAMarkedPrompt(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		h.Run("send", shell, "--enter", "echo 'open")
		h.Fails(125, "rest of a command", "exec", shell, "--", "true")
		h.Run("send", shell, "--enter", "'")

		h.Run("wait", shell, "--until", "idle")
		h.Run("send", shell, "--enter", "read answer")
		h.Fails(125, `is running "read answer"`, "exec", shell, "--", "true")
		h.Run("send", shell, "--enter", "mine")
		wantExec(t, h, shell, "echo $answer", "mine\n", 0)

		// A program that prints a prompt's marks is still not the shell.
		h.Run("send", shell, "--enter", `sh -c 'printf "\033]133;A\007fa%s\n" ke; exec cat >typed'`)
		h.WaitScreen(shell, "fake")
		h.Fails(125, "is running", "exec", shell, "--", "true")
		h.Run("send", shell, "--enter", "only this")
		fleettest.Until(t, "cat's input", func() (bool, any) { return h.ReadFile("typed") == "only this\n", h.ReadFile("typed") })
	})
}

func TestExecTimesOutAndLeavesTheCommandRunning(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		pane := r.Prefix + newShell(t, r.Host, "dash")
		wantExec(t, r.Viewer, pane, "mkfifo go", "", 0)
		got := execJSON[proto.Executed](t, r.Viewer, 124, pane, "--timeout", "3s", "--", "printf 'so\\nfar'; read x <go; echo ' and on'; return 6")
		if !got.TimedOut || got.ExitCode != nil || got.Output != "so\nfar" || got.Machine == "" {
			t.Errorf("at the timeout: %+v", got)
		}
		r.Host.Run("daemon", "restart")
		r.Host.WriteFile("go", "\n")
		r.Viewer.WaitPane(pane, "in reach", func(proto.Pane) bool { return true })
		if waited := fleettest.JSON[proto.Waited](r.Viewer, "wait", pane, "--until", "done,failed"); waited.State != proto.Failed || *waited.ExitCode != 6 {
			t.Errorf("its end: %+v", waited)
		}
		if e := commands(r.Viewer, pane); len(e) != 2 || e[1].Output != "so\nfar and on\n" || !strings.HasPrefix(e[1].Command, "printf") {
			t.Errorf("its event: %+v", e)
		}

		r.Host.Probe("raw", "")
		r.Viewer.Fails(125, "raw is running cat", "exec", r.Prefix+"raw", "--", "true")
		r.Viewer.Fails(125, "no pane", "exec", r.Prefix+"absent", "--", "true")
		r.Viewer.Fails(125, "limit", "exec", pane, "--file", r.Viewer.WriteFile("huge", strings.Repeat("#", 1<<20)))
		if got := r.Viewer.Run("exec", pane, "--file", r.Viewer.WriteFile("windows.sh", "\ufeffecho a\r\necho b\r\n")); got != "a\nb" {
			t.Errorf("from a file: %q", got)
		}
	})
}

func TestExecReturnsAllOfALongOutputFromAPaneWithNoLog(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	var want strings.Builder
	for n := range 200_000 {
		fmt.Fprintln(&want, n+1)
	}
	wantExec(t, h, newShell(t, h, "dash", "--no-log"), "seq 200000 # secret", want.String(), 0)
	if e := commands(h, "dash"); len(e) != 1 || e[0].Command != "" || e[0].Output != "" || strings.Contains(h.ReadFile("state/events.jsonl"), "secret") {
		t.Errorf("its events: %.300v", e)
	}
}

func TestExecReusesAWorkPane(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("work", "exec cat") // someone's own, of the same name
	first := execJSON[proto.Executed](t, h, 0, "--", "mkdir sub; cd sub")
	if again := execJSON[proto.Executed](t, h, 0, "--", "pwd"); again.Pane != first.Pane || again.Output != h.Dir+"/sub\n" || first.Name != "work-2" {
		t.Errorf("%+v, and then %+v", first, again)
	}
	execJSON[proto.Executed](t, h, 4, "--", "exit 4")
	if again := execJSON[proto.Executed](t, h, 124, "--timeout", "2s", "--", "sleep 600"); again.Pane != first.Pane {
		t.Errorf("after its shell ended: %+v", again)
	}
	other := execJSON[proto.Executed](t, h, 0, "--", "true")
	if other.Pane == first.Pane {
		t.Errorf("while it is busy: %+v", other)
	}
	var all sync.WaitGroup
	for n := range 8 { // callers of one pane take turns
		all.Go(func() { wantExec(t, h, other.Pane, fmt.Sprint("echo ", n), fmt.Sprintln(n), 0) })
	}
	all.Wait()
}

func TestExecFansOutUnderTheSameGrants(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	code := alice.Run("invite", "--machine", "--uses", "3")
	var webs []*fleettest.Home
	for n := range 3 {
		webs = append(webs, fleettest.NewHome(t))
		webs[n].Run("join", code, "--machine", fmt.Sprint("web-", n))
		webs[n].WriteFile("n", fmt.Sprintln(n))
	}
	got := alice.Try("exec", "--machine", "web-*", "--parallel", "1", "--", "cat n")
	if got.Code != 0 || got.Stdout != "web-0: 0\nweb-1: 1\nweb-2: 2\n" || !strings.Contains(got.Stderr, "[3/3] web-2: exit 0") {
		t.Errorf("on all: %+v", got)
	}
	webs[2].Run("daemon", "stop")
	type outcome struct {
		proto.Executed
		Error *proto.Error
	}
	all := execJSON[[]outcome](t, alice, 1, "--machine", "web-*", "--", "grep 0 n")
	if len(all) != 3 || all[0].Output != "0\n" || *all[1].ExitCode != 1 || all[2].Machine != "web-2" || all[2].Error.Code != proto.CodeUnreachable {
		t.Errorf("with one failing and one offline: %+v", all)
	}
	alice.Fails(125, "no machine", "exec", "--machine", "db-*", "--", "true")

	alice.Run("share", "web-0/work", "--to", "bob")
	bob.Fails(125, "control", "exec", "web-0/work", "--", "true")
	alice.Run("share", "web-0/work", "--to", "bob", "--control")
	bob.Fails(125, "operate", "exec", "--machine", "web-0", "--", "true")
	webs[0].Run("suspend", "work")
	bob.Fails(125, "suspended", "exec", "web-0/work", "--", "true")
	webs[0].Run("resume", "work")
	var running sync.WaitGroup
	running.Go(func() {
		if got := bob.Try("exec", "web-0/work", "--", "mkfifo go; read x <go; echo private"); got.Code != 125 || got.Stdout != "" || !strings.Contains(got.Stderr, "revoked") {
			t.Errorf("revoked meanwhile: %+v", got)
		}
	})
	webs[0].WaitScreen("work", "bob runs: mkfifo")
	alice.Run("revoke", "--to", "bob")
	running.Wait()
}
