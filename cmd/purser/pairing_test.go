package main

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const prefix = "\x1d"

func hasSize(cols, rows int) func(proto.Pane) bool {
	return func(p proto.Pane) bool { return p.Cols == cols && p.Rows == rows }
}

// From watching to typing and back, by keyboard alone. Cases 26 and 27.
func TestPairing(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	team.Add("abe")
	alice.WriteFile("state/config.toml", "[attach]\nkeyboard_idle = \"1h\"\n")
	alice.Run("daemon", "restart")
	probe := alice.Probe("p", "")
	owner := alice.Terminal(160, 45, "attach", "p")
	owner.Wait("probing")

	owner.Type(prefix + "s")
	owner.Wait("Share with", "> abe", "Watch only, 1h")
	owner.Type("\x14")
	owner.Wait("a shell as this user", "member's credential")
	owner.Type("\x14b\r")
	owner.Wait("bob can watch here for 1h")
	guest := bob.Terminal(70, 20, "attach", "alpha/p")
	guest.Wait("Watching", "cropped")
	owner.Wait("bob joined")

	guest.Type("x")
	guest.Wait("t asks for control")
	guest.Type(prefix + "t")
	owner.Wait("bob asks for control on pane:p for 1h", "credential", "A approves")
	if queue := alice.Run("attention"); !strings.Contains(queue, "bob asks for control") {
		t.Errorf("the queue is:\n%s", queue)
	}
	owner.Type(prefix + "A")
	guest.WaitFor("that bob is waiting", func(s string) bool { return strings.Contains(s, "waiting for the keyboard") })
	guest.Type("x")
	guest.Wait("was not typed")
	owner.Type("a")
	probe.Expect("a")
	owner.Wait("bob asks for it")
	if p := alice.WaitPane("p", "listed", func(proto.Pane) bool { return true }); !hasSize(160, 45)(p) || p.Keyboard != "alice" {
		t.Errorf("before the handover: %+v", p)
	}

	owner.Type(prefix + "t")
	guest.Wait("You have the keyboard")
	alice.WaitPane("p", "bob's size", hasSize(70, 20))
	guest.Type("b")
	probe.Expect("b")
	guest.Wait("alice, bob (keyboard)", "left")
	owner.Type("x")
	owner.Wait("bob has the keyboard.", "t takes it")
	alice.Run("send", "p", "s", "--force")
	probe.Expect("s")
	guest.Wait("alice sent input")

	owner.Type(prefix + "t")
	guest.Wait("alice has the keyboard")
	owner.Type("c")
	probe.Expect("c")
	guest.Type(prefix + "t")
	owner.Wait("bob asks for it")
	owner.Type(prefix + "t")
	alice.WaitPane("p", "bob's size", hasSize(70, 20))

	owner.Type(prefix + "!")
	guest.Wait("suspended")
	guest.Type("x")
	guest.Wait("was not typed")
	owner.Type(prefix + "!")
	guest.Wait("You have the keyboard")
	guest.Type("d")
	probe.Expect("d")
	leave(t, guest)
	alice.WaitPane("p", "alice's size again", hasSize(160, 45))
	owner.Type(prefix + "sb")
	owner.Wait("holds control, which this replaces")
	owner.Type("\r" + prefix + "d")
	owner.WaitRaw("Still shared with bob (observe, until")
	bob.Fails(4, "needs control", "send", "alpha/p", "x")
}

func TestKeysMeantForALostPaneGoNowhereElse(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Probe("p", "")
	id := alice.Run("share", "p", "--to", "bob")
	shell := bob.Command()
	shell.Path, shell.Args = "/bin/sh", []string{"sh", "-c", `purser attach alpha/p; printf 'back:'; read line; echo "<$line>"`}
	x := fleettest.NewTerminal(t, 80, 24, shell)
	x.Wait("Watching")
	x.Type("seq") // whose q is no wish to leave
	x.Wait("not typed")
	stop := make(chan struct{})
	var typing sync.WaitGroup
	typing.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
				x.Type("rm ")
			}
		}
	})
	alice.Run("revoke", id)
	x.Wait("Keys go nowhere")
	close(stop)
	typing.Wait()
	x.Wait("revoked", "back:")
	x.Type("mine\r")
	x.Wait("<mine>")
}

func TestPresenceHidesNoRowOfAFullScreen(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Shell("p", "seq -f row%g. 23; printf last; sleep 600")
	team.Alice.Run("share", "p", "--to", "bob")
	team.Alice.Terminal(80, 24, "attach", "p").Wait("row1.", "last", "bob has 1h left")
	team.Bob.Terminal(80, 24, "attach", "alpha/p").Wait("row1.", "last", "Watching", "alice (keyboard), bob", "1h left")
	team.Bob.Terminal(34, 10, "attach", "alpha/p").Wait("Watching", "cropped", "1h left")
}

func TestBothSidesAreWarnedBeforeAGrantEnds(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Probe("p", "")
	id := alice.Run("share", "p", "--to", "bob")
	owner, guest := alice.Terminal(100, 24, "attach", "p"), bob.Terminal(100, 30, "attach", "alpha/p")
	owner.Wait("bob has 1h left")
	guest.Wait("1h left")
	alice.Run("extend", id, "--ttl", "4m")
	owner.Wait("bob's access ends in 4m")
	guest.Wait("Your access ends in 4m")

	guest.Type(prefix + "e")
	owner.Wait("bob asks for observe")
	owner.Type(prefix + "D")
	guest.Wait("not approved")
	owner.Type(prefix + "e")
	guest.Wait("1h left")

	alice.Run("share", "p", "--to", "bob", "--ttl", "2m") // which ends nothing, since the hour stands
	alice.Run("share", "p", "--to", "bob", "--control", "--ttl", "3m")
	owner.Wait("bob's control ends in 3m")
	guest.Wait("control ends in 3m")
}

func TestSuspendingSurvivesARestartAndNeedsNoServer(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	probe := alice.Probe("p", "")
	id := alice.Run("share", "p", "--to", "bob")
	bob.Fails(4, "`purser request alpha/p --caps control`", "title", "alpha/p", "mine")
	bob.Fails(4, "needs control", "suspend", "alpha/p")
	alice.Run("extend", id, "--caps", "control")
	bob.Run("title", "alpha/p", "mine")

	team.Server.Kill()
	alice.Run("suspend", "p")
	alice.Kill(alice.Status().PID)
	team.Server.Start()
	probe.Print(" still")
	bob.WaitScreen("alpha/p", "still")
	bob.Fails(5, "alice has suspended p", "send", "alpha/p", "x")
	bob.Fails(4, "ask alice", "resume", "alpha/p")
	if panes := fleettest.JSON[[]proto.Pane](bob, "ls", "--machine", "alpha"); !panes[0].Suspended {
		t.Errorf("it is listed as %+v", panes[0])
	}
	alice.Run("resume", "p", "--input", "over to you", "--enter")
	bob.Run("send", "alpha/p", "b")
	probe.Expect("over to you\rb")
	alice.Fails(5, "nothing was typed", "resume", "p", "--input", "x")
}
