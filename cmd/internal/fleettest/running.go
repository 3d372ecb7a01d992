package fleettest

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Running is a command that goes on until it is told to stop.
type Running struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr collected
	exited         chan struct{}
}

type collected struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (c *collected) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *collected) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// Background starts cmd. It is interrupted when the test ends, and killed if that does not end it.
func Background(t testing.TB, cmd *exec.Cmd) *Running {
	t.Helper()
	r := &Running{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &r.stdout, &r.stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(r.exited)
		_ = cmd.Wait() // the code says how it went
	}()
	t.Cleanup(func() { r.Signal(syscall.SIGTERM) })
	return r
}

// Output returns what the command has printed so far.
func (r *Running) Output() string { return r.stdout.String() }

// Line waits for the command's first line of output.
func (r *Running) Line() (line string) {
	r.t.Helper()
	Until(r.t, "a line from "+r.cmd.String(), func() (whole bool, _ any) {
		select {
		case <-r.exited:
			if !strings.Contains(r.stdout.String(), "\n") {
				r.t.Fatalf("%s ended, %s: %s", r.cmd, r.cmd.ProcessState, &r.stderr)
			}
		default:
		}
		line, _, whole = strings.Cut(r.stdout.String(), "\n")
		return whole, r.stderr.String()
	})
	return line
}

// Signal sends a signal, and waits for the command to end.
func (r *Running) Signal(signal os.Signal) Result {
	_ = r.cmd.Process.Signal(signal) // it may have ended
	return r.Wait()
}

// Wait waits for the command to end.
func (r *Running) Wait() Result {
	defer time.AfterFunc(Patience, func() { _ = r.cmd.Process.Kill() }).Stop()
	<-r.exited
	return Result{r.stdout.String(), r.stderr.String(), r.cmd.ProcessState.ExitCode()}
}
