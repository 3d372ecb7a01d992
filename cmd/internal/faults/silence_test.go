package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

// One wire carries alpha's link, through which bob and carol type, and dave's view of beta. It holds all that they
// type, and hands it on when it is far too late. The pings that notice run in real time, so the test mostly waits.
func TestASilentWire(t *testing.T) {
	t.Parallel()
	ctx, team := t.Context(), newTeam(t)
	wire := newWire(t, team.address)
	alpha, beta := team.enrol(newMachine(t).serveHere(), "alpha", wire.address), team.enrol(newMachine(t).serveHere(), "beta", team.address)
	grants := map[string]string{}
	join := func(name, address string, on *machine) *typist {
		who, r := team.member(name, address), on.recorder(name)
		grants[name] = must(r.share(name)).ID
		p := r.typist(who)
		p.say(20)
		return p
	}
	bob, carol, dave := join("bob", team.address, alpha), join("carol", team.address, alpha), join("dave", wire.address, beta)

	wire.silence()
	for _, p := range []*typist{bob, carol, dave} {
		p.mutter(20)
	}

	// The policy lapses while the link still seems up, and with it go the streams that rested on it.
	alpha.ahead.Store(int64(proto.PolicyLapse + time.Second))
	check(t, bob.pane.send(alpha.Client, "local"))
	bob.arrived = append(bob.arrived, "local")
	bob.pane.awaitNoViewer()
	fleettest.Until(t, "the lapse to be what detached bob", func() (bool, any) {
		entries := must(alpha.Audit(ctx, "", audit.Query{Who: "bob"}))
		return slices.ContainsFunc(entries, func(e audit.Entry) bool {
			return e.Event == audit.Detached && e.Detail == string(proto.CodeUnreachable)
		}), entries
	})

	must(team.owner.Revoke(ctx, grants["carol"]))
	fleettest.Until(t, "alpha to be offline", func() (bool, any) { return !online(t, bob.who, "alpha"), nil })
	if err := bob.pane.send(bob.who, "offline"); proto.CodeOf(err) != proto.CodeUnreachable {
		t.Fatalf("with the machine offline, bob was told %v", err)
	}
	fleettest.Until(t, "alpha to notice", func() (bool, any) { return !alpha.status().Linked, nil })
	bob.awaitLoss()
	dave.awaitLoss()
	dave.pane.awaitNoViewer()
	if !online(t, dave.pane.m.Client, "beta") {
		t.Error("a silent viewer took its machine offline")
	}

	wire.mend()
	alpha.awaitLink()
	if carol.pane.send(carol.who, "revoked") == nil || slices.ContainsFunc(must(alpha.LocalAccess(ctx)).Grants, func(g proto.Grant) bool { return g.ID == grants["carol"] }) {
		t.Error("a revocation that was made in the silence does not hold")
	}
	for _, p := range []*typist{bob, dave} {
		p.attach()
		p.say(20)
	}
	for _, p := range []*typist{bob, carol, dave} {
		p.pane.expect(p.arrived...)
	}
	alpha.checkAudit()
}
