package main

import (
	"os"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func TestChangesToTheTeamEndTheStreamsThatDependedOnThem(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, admin := team.Alice, team.Bob, team.Add("ada", "--role", "admin")
	alice.Probe("p", "")
	admin.Run("groups", "add", "ops")
	alice.Run("share", "p", "--to", "ops")
	admin.Fails(4, "alpha", "screen", "alpha/p") // the role opens no machine
	bob.Fails(4, "admin", "groups", "add", "ops", "bob")
	admin.Fails(3, "did you mean ops?", "groups", "add", "osp", "bob")
	admin.Fails(3, "did you mean bob?", "groups", "add", "ops", "ada", "bbo")

	admin.Run("groups", "add", "ops", "bob")
	cut := watching(t, bob, "alpha/p")
	admin.Run("groups", "remove", "ops", "bob")
	cut("revoked")

	admin.Run("groups", "add", "ops", "bob")
	cut = watching(t, bob, "alpha/p")
	admin.Run("members", "deactivate", "bob")
	cut("detached from alpha/p")
	bob.Fails(4, "deactivated", "machines")
	admin.Run("members", "reactivate", "bob")

	phone := fleettest.NewHome(t)
	device := fleettest.JSON[client.Membership](phone, "join", bob.Run("devices", "add"), "--no-machine").Device
	cutPhone, cut := watching(t, phone, "alpha/p"), watching(t, bob, "alpha/p")
	bob.Run("devices", "revoke", device)
	cutPhone("detached from alpha/p")
	phone.Fails(4, "", "machines")
	alice.WaitPane("p", "watched once", func(p proto.Pane) bool { return len(p.Viewers) == 1 })
	admin.Fails(2, "groups delete ops", "groups", "remove", "ops", "")
	admin.Run("groups", "delete", "ops")
	cut("revoked")

	alice.Run("share", "p", "--to", "bob")
	cut = watching(t, bob, "alpha/p")
	admin.Run("machines", "remove", "alpha")
	cut("detached from alpha/p")
	fleettest.Until(t, "the machine to know", func() (bool, any) {
		status := alice.Status()
		return status.Team == "", status
	})
	alice.Run("join", alice.Run("invite", "--machine"), "--machine", "alpha")
	alice.WaitScreen("alpha/p", "probing")
	bob.Fails(3, "no machine", "screen", "alpha/p")
}

func TestRenamingAndTransferringAMachine(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, cy := team.Alice, team.Bob, team.Add("cy")
	box := fleettest.NewHome(t)
	box.Run("join", alice.Run("invite", "--machine"), "--machine", "box")
	box.Probe("p", "")
	alice.Run("share", "box/p", "--to", "cy")
	cutGuest, cutCustodian := watching(t, cy, "box/p"), watching(t, alice, "box/p")
	cy.Fails(4, "alice", "machines", "rename", "box", "mine")
	alice.Run("machines", "rename", "box", "build")
	box.WaitScreen("build/p", "probing")

	box.Fails(3, "no transfer", "machines", "transfer", "--confirm")
	alice.Run("machines", "transfer", "build", "--to", "bob")
	alice.Fails(4, "on the machine itself", "machines", "transfer", "build", "--confirm")
	bob.Fails(3, "no machine", "screen", "build/p")
	if err := box.Client().ConfirmTransfer(t.Context(), "x_anotherone22"); proto.CodeOf(err) != proto.CodeNotFound {
		t.Errorf("confirming what was not shown: %v", err)
	}
	asked := box.Terminal(200, 24, "machines", "transfer", "--confirm")
	asked.Wait("Make bob the custodian of build, as alice proposed?")
	if asked.Type("y\r"); asked.Exit() != 0 {
		t.Fatal(asked.Screen())
	}
	cutGuest("revoked")
	cutCustodian("revoked")
	bob.Run("send", "build/p", "k")
	if grants := bob.Run("grants", "--json"); grants != "[]" {
		t.Errorf("the old grants stand: %s", grants)
	}
	box.Run("leave")
	bob.Fails(3, "no machine", "screen", "build/p")
	box.WaitScreen("p", "probing")
}

func TestLeaving(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	bob.Probe("p", "")
	fleettest.NewHome(t).Run("join", bob.Run("invite", "--machine"), "--machine", "other")
	for h, why := range map[*fleettest.Home]string{alice: "owner", bob: "other"} {
		if r := h.Try("leave"); r.Code == 0 || !strings.Contains(r.Stderr, why) || !h.Status().Linked {
			t.Errorf("leaving gave %+v", r)
		}
	}
	asked := bob.Terminal(200, 24, "leave", "--machines")
	asked.Wait("[y/N]")
	if asked.Type("\r"); asked.Exit() != 1 {
		t.Fatal(asked.Screen())
	}
	bob.Run("leave", "--machines")
	bob.Fails(1, "no team", "members")
	bob.WaitScreen("p", "probing")
	if left := alice.Run("members") + alice.Run("machines"); strings.Contains(left, "bob") {
		t.Errorf("the team still has:\n%s", left)
	}
	bob.Run("join", alice.Run("invite", "bob"), "--machine", "beta")
	alice.Run("members", "deactivate", "bob")
	if r := bob.Try("leave"); !strings.Contains(r.Stderr, "you are a member until") || bob.Status().Team != "" {
		t.Errorf("leaving with a dead credential gave %+v, and %+v", r, bob.Status())
	}
	bob.Run("join", alice.Run("invite", "robert"), "--machine", "beta")
	team.Server.Kill()
	bob.Fails(6, "cannot reach", "leave")
	if bob.Run("leave", "--force"); bob.Status().Team != "" {
		t.Error("the machine is still enrolled")
	}
}

func TestAnOwnerWhoLostEveryDeviceGetsBackIn(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Probe("p", "")
	team.Bob.Fails(3, "no team in", "serve", "recover")
	fresh := fleettest.NewHome(t)
	fresh.Run("join", team.Server.Host().Run("serve", "recover"), "--no-machine")
	fresh.WaitScreen("alpha/p", "probing")
	team.Alice.Fails(4, "", "members")
	team.Alice.Run("join", fresh.Run("invite", "--device")) // the lost one turns up
	if contexts := fleettest.JSON[[]client.Membership](team.Alice, "context"); len(contexts) != 1 || contexts[0].Machine != "alpha" {
		t.Errorf("its contexts are %+v", contexts)
	}
	if log := team.Alice.Run("audit", "--team"); !strings.Contains(log, "recover") {
		t.Errorf("the team's log is:\n%s", log)
	}
}

func TestOnePersonInTwoTeams(t *testing.T) {
	t.Parallel()
	work, club := fleettest.NewTeam(t), fleettest.NewTeam(t)
	me := work.Bob
	me.Run("context", "rename", "127.0.0.1", "work")
	code := work.Alice.Run("invite", "cy")
	me.Fails(1, "already in the team", "join", code)
	fleettest.NewHome(t).Run("join", code, "--no-machine") // it is unspent
	me.Fails(1, "one team", "join", club.Alice.Run("invite", "zed"), "--machine", "again")
	me.Run("join", club.Alice.Run("invite", "robert"), "--context", "club")
	club.Bob.Probe("theirs", "")
	club.Bob.Run("share", "theirs", "--to", "robert")
	me.Probe("mine", "")

	me.WaitScreen("beta/theirs", "probing") // here, beta is not this machine
	me.Fails(3, "purser context", "share", "mine", "--to", "alice")
	me.Run("--context", "work", "share", "mine", "--to", "alice")
	me.With("PURSER_CONTEXT=work").WaitScreen("beta/mine", "probing")
	work.Alice.WaitScreen("beta/mine", "probing")
	me.Run("revoke", "--all")
	work.Alice.Fails(4, "no grant", "screen", "beta/mine")
	me.Fails(3, "did you mean work?", "context", "worc")
	me.Run("context", "work")
	me.Fails(3, "no pane", "screen", "beta/theirs")
	me.Run("context", "remove", "club")
	if devices := club.Alice.Run("devices", "--member", "robert", "--json"); devices != "[]" || !strings.Contains(me.Run("context"), "work") {
		t.Errorf("after signing out, robert has %s", devices)
	}
}

func TestDescribePinsTheHostKey(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	bob.Fails(3, "no machine", "describe", "alpha")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "view", "--on", "*")
	own, first := fleettest.JSON[client.Described](alice, "describe"), fleettest.JSON[client.Described](bob, "describe", "alpha")
	alice.Run("machines", "rename", "alpha", "omega")
	alice.Run("daemon", "restart")
	waitLinked(t, alice)
	second := fleettest.JSON[client.Described](bob, "describe", "omega")
	if first.Known || !second.Known || first.Fingerprint != own.Fingerprint || first.Nonce == second.Nonce || second.Name != "omega" || second.Version != "test" {
		t.Errorf("got %+v, and then %+v", first, second)
	}
	if _, err := first.Signed.Verify(second.Nonce); err == nil {
		t.Error("an old answer passes for a new one")
	}
	first.Signed.Statement = second.Signed.Statement
	if _, err := first.Signed.Verify(second.Nonce); err == nil {
		t.Error("a statement passes under another's signature")
	}

	if err := os.Remove(alice.State.Path("host-key.json")); err != nil {
		t.Fatal(err)
	}
	alice.Run("daemon", "restart")
	waitLinked(t, alice)
	bob.Fails(1, "has changed", "describe", "omega")
	bob.Fails(1, "not the one that you gave", "describe", "omega", "--trust", own.Fingerprint)
	bob.Run("describe", "omega", "--trust", fleettest.JSON[client.Described](alice, "describe").Fingerprint)
	bob.Run("describe", "omega")

	alice.Run("machines", "remove", "omega") // another machine takes the name
	fleettest.NewHome(t).Run("join", alice.Run("invite", "--machine"), "--machine", "omega")
	alice.Run("grant", "omega", "--to", "bob", "--caps", "view", "--on", "*")
	bob.Fails(1, "has changed", "describe", "omega")
}
