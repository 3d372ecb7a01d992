package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// Home is one user on one machine: a scratch HOME and PURSER_HOME, and whatever runs in them.
type Home struct {
	// Dir is HOME and the working directory, and State is PURSER_HOME.
	Dir   string
	State home.Dir
	// Env is the whole environment of every command, and Binary the purser that they run.
	Env    []string
	Binary string

	t testing.TB
}

// NewHome makes a home. Its daemon starts on first use, and is stopped with its panes when the test ends.
func NewHome(t testing.TB) *Home { return NewHomeAt(t, "state") }

// NewHomeAt is NewHome with PURSER_HOME at that path under HOME.
func NewHomeAt(t testing.TB, state string) *Home {
	t.Helper()
	dir, err := os.MkdirTemp("", "pt") // not t.TempDir, whose long name would decide where the socket goes
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	h := &Home{Dir: dir, State: home.Dir(filepath.Join(dir, state)), Binary: binary, t: t}
	h.Env = []string{
		"HOME=" + dir, "PURSER_HOME=" + string(h.State), "TMPDIR=" + dir, "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"SHELL=/bin/sh", "PS1=ready> ", "TERM=xterm-256color", "LANG=C.UTF-8",
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(filepath.Dir(binary), "race"),
	}
	t.Cleanup(func() {
		if r := h.Try("daemon", "stop", "--panes"); r.Code != 0 {
			t.Errorf("stopping the daemon: %s", r.Stderr)
		}
		log, _ := os.ReadFile(h.State.Path("daemon.log")) // there is none if no daemon ran
		if bytes.Contains(log, []byte("goroutine ")) {
			t.Error("the daemon or the keeper panicked")
		}
		if t.Failed() && len(log) > 0 {
			t.Logf("%s:\n%s", h.State.Path("daemon.log"), log)
		}
		_ = os.RemoveAll(dir) // a scratch directory that stays harms nothing
	})
	return h
}

// At moves a home that has not been used to dir, which it makes and the caller removes.
func (h *Home) At(dir string) *Home {
	h.t.Helper()
	if err := os.Mkdir(dir, 0o700); err != nil {
		h.t.Fatal(err)
	}
	for i, pair := range h.Env {
		h.Env[i] = strings.Replace(pair, "="+h.Dir, "="+dir, 1)
	}
	h.Dir, h.State = dir, home.Dir(dir+strings.TrimPrefix(string(h.State), h.Dir))
	return h
}

// With returns the same home, with more variables in its commands' environment.
func (h *Home) With(env ...string) *Home {
	other := *h
	other.Env = slices.Concat(h.Env, env)
	return &other
}

// Command returns a purser command that has not been started.
func (h *Home) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.Binary, args...)
	cmd.Env, cmd.Dir = h.Env, h.Dir
	return cmd
}

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs a command to its end.
func (h *Home) Try(args ...string) Result {
	var stdout, stderr bytes.Buffer
	cmd := h.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return Result{Stderr: err.Error(), Code: -1}
	}
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the code says how it went
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its output without the space around it.
func (h *Home) Run(args ...string) string {
	h.t.Helper()
	r := h.Try(args...)
	if r.Code != 0 {
		h.t.Fatalf("purser %.200q: exit %d: %s%s", args, r.Code, r.Stderr, r.Stdout)
	}
	return strings.TrimSpace(r.Stdout)
}

// Fails runs a command that must exit with code, and say so in one line that holds text.
func (h *Home) Fails(code int, text string, args ...string) {
	h.t.Helper()
	if r := h.Try(args...); r.Code != code || !strings.Contains(r.Stderr, text) || strings.Count(r.Stderr, "\n") != 1 || r.Stdout != "" {
		h.t.Errorf("purser %.200q: exit %d, printing %q and %q; want exit %d and one line with %q", args, r.Code, r.Stdout, r.Stderr, code, text)
	}
}

// JSON runs a command with --json, and decodes what it prints.
func JSON[T any](h *Home, args ...string) (v T) {
	h.t.Helper()
	if err := json.Unmarshal([]byte(h.Run(append([]string{"--json"}, args...)...)), &v); err != nil {
		h.t.Fatalf("purser %q: %v", args, err)
	}
	return v
}

// Client returns a Go client for the home. It does not start the daemon.
func (h *Home) Client() *client.Client { return client.New(h.State, nil) }

// Status describes the daemon, starting it if need be.
func (h *Home) Status() proto.DaemonStatus {
	h.t.Helper()
	return JSON[proto.DaemonStatus](h, "daemon", "start")
}

// Shell starts a pane that runs a script in sh, and returns its id.
func (h *Home) Shell(name, script string, flags ...string) string {
	h.t.Helper()
	return h.Run(slices.Concat([]string{"new", name}, flags, []string{"--", "sh", "-c", script})...)
}

// WaitPane waits until a pane is as wanted, and returns it.
func (h *Home) WaitPane(pane, what string, wanted func(proto.Pane) bool) (p proto.Pane) {
	h.t.Helper()
	Until(h.t, pane+" to be "+what, func() (bool, any) {
		var err error
		if p, err = h.Client().Pane(context.Background(), pane); err != nil {
			return false, err
		}
		return wanted(p), p
	})
	return p
}

// WaitExit waits until a pane's program has ended, and returns its code.
func (h *Home) WaitExit(pane string) int {
	h.t.Helper()
	return *h.WaitPane(pane, "ended", func(p proto.Pane) bool { return p.ExitCode != nil }).ExitCode
}

// WaitScreen waits until a pane's screen holds text, and returns the screen.
func (h *Home) WaitScreen(pane, text string) (shown string) {
	h.t.Helper()
	Until(h.t, "the screen of "+pane+" to show "+text, func() (bool, any) {
		r := h.Try("screen", pane)
		shown = r.Stdout
		return strings.Contains(shown, text), shown + r.Stderr
	})
	return shown
}

// WriteFile writes a file under HOME, and returns its path.
func (h *Home) WriteFile(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		h.t.Fatal(err)
	}
	return path
}

// ReadFile returns a file under HOME, or "" if there is none.
func (h *Home) ReadFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.Dir, name))
	return string(content)
}

// Kill sends SIGKILL to a process of this home, and waits until it has gone.
func (h *Home) Kill(pid int) {
	h.t.Helper()
	if pid <= 1 {
		h.t.Fatalf("%d is no process of this home", pid)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		h.t.Fatal(err)
	}
	Until(h.t, "a killed process to end", func() (bool, any) { return !Alive(pid), pid })
}
