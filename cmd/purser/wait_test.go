package main

import (
	"fmt"
	"sync"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// notYet shows that a wait does not end by what is already so.
func notYet(h *fleettest.Home, pane string, args ...string) {
	h.Fails(124, "has not happened", append([]string{"wait", pane, "--timeout", "500ms"}, args...)...)
}

func TestWaitIsAboutThisCommandAndNotItsEcho(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		wantExec(t, h, shell, "mkfifo go; echo FINISHED 1", "FINISHED 1\n", 0)
		sent := fleettest.JSON[proto.Sent](h, "send", shell, "--enter", "cat go; echo FINISHED 2; false")
		notYet(h, shell, "--match", "FINISHED", "--until", "idle,done,failed")
		notYet(h, shell, "--match", "FINISHED", "--from", fmt.Sprint(sent.Offset))
		var waiting sync.WaitGroup
		waiting.Go(func() {
			if got := h.Try("wait", shell, "--match", "FINISHED"); got.Stdout != "FINISHED 2\n" {
				t.Errorf("the match: %+v", got)
			}
		})
		h.WriteFile("go", "")
		waiting.Wait()
		if got := fleettest.JSON[proto.Waited](h, "wait", shell, "--until", "Done, failed"); got.State != proto.Failed || *got.ExitCode != 1 {
			t.Errorf("the end: %+v", got)
		}
		h.Run("wait", shell, "--until", "idle")
		if got := fleettest.JSON[proto.Waited](h, "wait", shell, "--match", `^FINISHED (\d)`, "--from", "0"); got.Groups[1] != "1" {
			t.Errorf("from the start: %+v", got)
		}
	})
}

func TestWaitIsAboutAnAgentsThisTurn(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		agent, pane, v := r.Host.Probe("agent", `\033]7501;state=done\007`), r.Prefix+"agent", r.Viewer
		v.Run("wait", pane, "--until", "done")
		v.Run("send", pane, "--enter", "say READY")
		agent.Print("> say READY\r\n")
		notYet(v, pane, "--until", "done", "--match", "READY")
		agent.Print("\x1b]7501;state=blocked\a\x1b[1mREA\x1b[0mDY? ")
		if got := v.Run("wait", pane, "--match", `READY\?`) + v.Run("wait", pane, "--until", "needs-you"); got != "READY?needs-you" {
			t.Errorf("a question with no end of line: %q", got)
		}
		v.Run("send", pane, "y")
		notYet(v, pane, "--until", "needs-you")

		// Someone who is attached sees a result at once, and the pane is idle before anyone else can look.
		r.Host.Terminal(80, 24, "attach", "agent").Wait("READY")
		agent.Print("\r\nall done\r\n\x1b]7501;state=working\a\x1b]7501;state=done\a")
		r.Host.WaitPane("agent", "seen", func(p proto.Pane) bool { return p.State == proto.Idle })
		v.Run("wait", pane, "--until", "done")

		v.Fails(2, "done", "wait", pane, "--until", "dne")
		v.Fails(2, "missing closing )", "wait", pane, "--match", "(")
		v.Fails(2, "nothing to wait for", "wait", pane)
		v.Fails(2, "not in the log", "wait", pane, "--match", "x", "--from", "99999")
		r.Host.Run("signal", "agent", "KILL")
		v.Run("wait", pane, "--until", "exited")
		v.Fails(1, "ended first, with code 137", "wait", pane, "--match", "never")
	})
}
