package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// TestTheWholeStory goes from an empty console to a colleague being cut off, by keyboard.
func TestTheWholeStory(t *testing.T) {
	t.Parallel()
	alice, bob := fleettest.NewHome(t), fleettest.NewHome(t)

	// Alone: n starts a shell, Enter attaches, Ctrl-] d returns, q quits, and the pane lives on.
	console := alice.Terminal(120, 30)
	console.Wait("No panes")
	console.Type("n")
	console.Wait("ready>")
	console.Type("\r")
	console.Wait("Ctrl-] d detaches")
	console.Type("echo hello from $((6*7))\r")
	console.Wait("hello from 42")
	console.Type(detach)
	console.Wait("Detached from sh", "Machines", "hello from 42")
	if console.Type("q"); console.Exit() != 0 {
		t.Fatalf("quitting failed:\n%s", console.Screen())
	}
	console.CheckRestored()
	alice.WaitScreen("sh", "hello from 42")

	// A team: bob sees nothing of alice's until she grants it.
	server := fleettest.NewServer(t, "--tls", "self")
	alice.Run("join", server.OwnerCode, "--as", "alice", "--machine", "alpha")
	bob.Run("join", alice.Run("invite", "bob"), "--machine", "beta")
	guest := bob.Terminal(120, 30)
	guest.Wait("No panes", "bob")
	grant := alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe, control", "--on", "pane:sh")
	guest.Wait("alpha", "hello from 42")

	// He attaches through the server, and both see what he types.
	guest.Type("\r")
	guest.Wait("Ctrl-] d detaches")
	guest.Type("echo bob was $((1+1))nd\r")
	guest.Wait("bob was 2nd")
	console = alice.Terminal(120, 30)
	console.Wait("bob was 2nd")

	// She revokes it in her console. He is cut off, and the pane is hers alone again.
	console.Type("4")
	console.Wait("bob", "control")
	console.Type("x")
	console.Wait("Revoke")
	console.Type("y")
	guest.Wait("revoked", "No panes")
	bob.Fails(3, "alpha", "send", "alpha/sh", "intruder", "--enter")
	alice.Fails(3, grant, "revoke", grant)
	alice.Run("send", "sh", "echo still $((2+2))", "--enter")
	if screen := alice.WaitScreen("sh", "still 4"); strings.Contains(screen, "intruder") {
		t.Errorf("the pane shows:\n%s", screen)
	}
	if guest.Type("q"); guest.Exit() != 0 {
		t.Errorf("quitting failed:\n%s", guest.Screen())
	}
	guest.CheckRestored()
}

func TestAShareOpensOnePaneFromNowOn(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	probe := alice.Probe("shared", "earlier"+strings.Repeat(`\r\n`, 30))
	alice.Probe("private", "")
	bob.Fails(3, "alpha", "ls", "--machine", "alpha")
	alice.Run("share", "shared", "--to", "bob")
	probe.Print(" later")
	bob.WaitScreen("alpha/shared", "probing later")

	if listed := bob.Run("ls", "--fleet", "--json") + bob.Run("ls", "--machine", "alpha", "--json"); strings.Contains(listed, "private") || strings.Contains(listed, "mkfifo") {
		t.Errorf("bob sees %s", listed)
	}
	hidden, missing := bob.Try("screen", "alpha/private"), bob.Try("screen", "alpha/missing")
	if hidden.Code != 3 || strings.ReplaceAll(hidden.Stderr, "private", "missing") != missing.Stderr {
		t.Errorf("a hidden pane gives %+v, and a missing one %+v", hidden, missing)
	}
	bob.Fails(4, "needs control", "send", "alpha/shared", "x")
	bob.Fails(4, "needs operate", "close", "alpha/shared")
	bob.Fails(4, "needs operate", "new", "--machine", "alpha")
	bob.Fails(4, "custodian", "share", "alpha/shared", "--to", "alice")
	past := func() string {
		return bob.Run("screen", "alpha/shared", "--history", "100") + bob.Run("read", "alpha/shared")
	}
	if seen := past(); strings.Contains(seen, "earlier") || !strings.Contains(seen, "later") {
		t.Errorf("without --history bob sees %q", seen)
	}
	// Where the grant began is kept, not taken afresh, across a restart.
	alice.Run("daemon", "restart")
	bob.WaitScreen("alpha/shared", "later")
	if got := bob.Run("read", "alpha/shared"); got != "later" {
		t.Errorf("after a restart bob reads %q", got)
	}

	// The daemon, not the client, is what keeps a watcher from typing.
	forged, err := bob.Client().Attach(t.Context(), "alpha/shared", proto.AttachArgs{Size: proto.Size{Cols: 30, Rows: 10}})
	if err == nil {
		defer forged.Close()
		err = errors.Join(forged.Type([]byte("rm -rf\r")), forged.Resize(proto.Size{Cols: 20, Rows: 5}), forged.Detach())
	}
	for err == nil {
		_, err = forged.Next()
	}
	if probe.ExpectNothing(); proto.CodeOf(err) != proto.CodeDetached || forged.Status.Pane.Cols != 80 {
		t.Errorf("a watcher's attachment ended with %v, at %+v", err, forged.Status)
	}

	// Control comes and goes in place.
	x := bob.Terminal(80, 25, "attach", "alpha/shared")
	x.Wait("Watching", "left")
	control := alice.Run("share", "shared", "--to", "bob", "--control", "--history")
	x.WaitGone("Watching")
	x.Type("k")
	probe.Expect("k")
	if !strings.Contains(past(), "earlier") {
		t.Error("--history did not open the past")
	}
	owner := alice.Terminal(200, 24, "attach", "shared")
	owner.Wait("later")
	if leave(t, owner); !strings.Contains(owner.Screen(), "bob (observe,control, until ") || !strings.Contains(alice.Run("ls"), "bob (observe,control, until ") {
		t.Errorf("leaving does not say who still has access:\n%s", owner.Screen())
	}
	alice.Run("revoke", control)
	x.Wait("no longer type")
	x.Type("z")
	x.Wait("only watching")
	probe.ExpectNothing()
}

func TestAGrantExpiresUnderItsViewer(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Probe("p", "")
	// The long grant lets the attachment open however slow the machine is; the short one then holds it.
	long := team.Alice.Run("share", "p", "--to", "bob")
	x := team.Bob.Terminal(80, 24, "attach", "alpha/p")
	x.Wait("probing")
	team.Alice.Run("share", "p", "--to", "bob", "--ttl", "2s")
	team.Alice.Run("revoke", long)
	if x.Exit() != 4 || !strings.Contains(x.Screen(), "expired") {
		t.Errorf("the viewer was told:\n%s", x.Screen())
	}
	if x.CheckRestored(); team.Alice.Run("grants", "--json") != "[]" {
		t.Error("the grant is still listed")
	}
}

func TestCodes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	carol := fleettest.NewHome(t)
	invite := team.Alice.Try("invite", "carol")
	code := strings.TrimSpace(invite.Stdout)
	if !strings.Contains(invite.Stderr, "loopback") {
		t.Errorf("invite did not warn: %q", invite.Stderr)
	}
	team.Bob.Fails(4, "admin", "invite", "mallory")
	carol.Fails(2, "mistyped", "join", code[:20]+code[21:])
	carol.Fails(4, "used", "join", team.Server.OwnerCode)
	carol.Fails(1, "--machine", "join", code, "--machine", "alpha")
	team.Bob.Fails(1, "already in the team", "join", code)
	team.Server.Kill()
	carol.Fails(6, "cannot reach the server", "join", code)
	team.Server.Start()
	carol.Run("join", ` "`+strings.ToUpper(code[:30])+"\r\n", code[30:]+`"`, "--no-machine") // none of that spent it
	if members := carol.Run("members"); !strings.Contains(members, "carol") {
		t.Errorf("the members are:\n%s", members)
	}

	worker := fleettest.NewHome(t)
	worker.Run("join", team.Bob.Run("invite", "--machine"), "--machine", "worker")
	worker.Fails(1, "no member's credential", "machines")
	team.Bob.Run("new", "worker/job")
	if info, err := os.Stat(team.Bob.State.Path("contexts.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the credential is not private: %v", err)
	}
}

func TestWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	probe := alice.Probe("p", "")
	alice.Run("share", "p", "--to", "bob", "--control")
	x := bob.Terminal(80, 24, "attach", "alpha/p")
	x.Wait("probing")
	team.Server.Kill()
	x.Wait("Reconnecting")
	x.Type("typed offline\x1d")
	x.Wait("d detach ")
	x.Type("\x1b")
	for _, args := range [][]string{{"machines"}, {"ls", "--fleet"}, {"screen", "alpha/p"}, {"requests"}, {"invite", "carol"}} {
		bob.Fails(6, "cannot reach the server", args...)
	}
	alice.WaitScreen("alpha/p", "probing") // her own machine needs no server
	team.Server.Start()
	probe.Print(" again")
	x.Wait("again")
	x.Type("k")
	probe.Expect("k")

	alice.Run("daemon", "stop")
	fleettest.Until(t, "the machine to be offline", func() (bool, any) {
		machines := bob.Run("machines")
		return strings.Contains(machines, "offline"), machines
	})
	bob.Fails(6, "offline", "screen", "alpha/p")
}

func TestHostingInTheDaemon(t *testing.T) {
	t.Parallel()
	alice, bob := fleettest.NewHome(t), fleettest.NewHome(t)
	alice.Fails(2, "name", "host", "--listen", "127.0.0.1:0", "--as", "a b")
	alice.Run("host", "--listen", "127.0.0.1:0", "--as", "alice", "--machine", "alpha")
	bob.Run("join", alice.Run("invite", "bob"), "--machine", "beta")
	bob.Fails(1, "already in the team", "host", "--listen", "127.0.0.1:0")
	alice.Probe("p", "")
	alice.Run("share", "p", "--to", "bob")
	alice.Kill(alice.Status().PID)
	bob.WaitScreen("alpha/p", "probing")

	alice.Run("daemon", "stop")
	if grants := alice.Run("grants"); !strings.Contains(grants, "pane:p") { // starts the daemon, and so the server
		t.Errorf("the grants are:\n%s", grants)
	}
	address := strings.TrimPrefix(alice.Status().Hosting, "http://")
	fleettest.NewHome(t).Fails(1, "in use", "serve", "--listen", address)
	alice.Run("host", "--stop")
	bob.Fails(6, "cannot reach", "machines")
	alice.Fails(6, "`purser host` brings it back", "machines")
	alice.Fails(1, "already alice", "host", "--as", "carol")
	alice.Run("daemon", "restart")
	alice.Run("host") // where it was
	bob.WaitScreen("alpha/p", "probing")

	alice.Run("host", "--listen", "127.0.0.1:0", "--tls", "self") // the owner follows the server when it moves
	if status := alice.Status(); !status.Linked || !strings.HasPrefix(status.Server, "https://") || !strings.Contains(alice.Run("members"), "bob") {
		t.Errorf("after moving: %+v", status)
	}
}
