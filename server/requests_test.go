package server

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// newAsker returns bob, who for an hour can watch the first of two panes.
func newAsker(t *testing.T) (f *fixture, bob person, h *host, panes []proto.Pane) {
	f = newStillFixture(t)
	bob, panes = f.add("bob", proto.RoleMember), newPanes("seen", "hidden")
	h = f.ann.host(panes...)
	f.ann.share("bob", access.Observe, access.Pane(panes[0].ID))
	return f, bob, h, panes
}

func TestTheClockStartsAtApproval(t *testing.T) {
	f, bob, h, panes := newAsker(t)
	his, hers := bob.watch(), f.ann.watch()
	same(t, len(his.last.Requests), 0)
	r := must(bob.request(proto.GrantRequest{Machine: "desk", Caps: access.Control, On: access.Pane(panes[0].ID), Lifetime: lasting(10 * time.Minute), Note: "a\x1b\nfix"}))
	same(t, r.String()+"; "+r.Note, "bob asks for control on pane:seen for 10m; a fix")
	for _, shown := range [][]proto.AccessRequest{h.latest().Requests, his.next().Requests[f.ann.Machine.ID], hers.next().Requests[f.ann.Machine.ID], bob.requests(), f.ann.requests()} {
		same(t, shown[0], r)
	}

	f.clock.skip(2 * time.Hour) // by which bob's own grant has run out
	same(t, len(bob.requests()), 1)
	before := h.latest().Version
	g := must(f.ann.approve(r.ID, nil))
	same(t, g.To == "user:bob" && g.Caps == access.Control && g.ExpiresAt.Sub(f.clock.Now()) == 10*time.Minute, true)
	push := h.latest()
	same(t, push.Version == before+1 && push.Requests == nil && push.Policy.Grants[0].ID == g.ID, true)
	his.until(func() bool { return len(his.requests) == 0 && len(his.grants) == 1 && his.grants[0].ID == g.ID })
	refused(t, failure(f.ann.approve(r.ID, nil)), proto.CodeNotFound)
	says(t, bob.logged("request"), "bob control on pane:seen for 10m", `"a fix"`)
	says(t, bob.logged("request.approve"), "ann: bob", r.ID)
}

func TestApprovalCanChangeTheTerms(t *testing.T) {
	f, bob, _, _ := newAsker(t)
	r := must(bob.request(proto.GrantRequest{Machine: "desk", Caps: access.Control, On: access.AllPanes, Lifetime: proto.Lifetime{Forever: true}, History: true}))
	same(t, bob.requests()[0].String(), "bob asks for control on pane:* with no end, with history")
	refused(t, failure(f.ann.approve(r.ID, proto.GrantChange{Caps: access.Files})), proto.CodeInvalid)
	g := must(f.ann.approve(r.ID, proto.GrantChange{Caps: access.Observe, Lifetime: lasting(time.Minute), History: new(false)}))
	same(t, g.Caps == access.Observe && !g.History && g.ExpiresAt.Sub(g.CreatedAt) == time.Minute, true)
}

func TestWhatCanBeAskedFor(t *testing.T) {
	f, bob, h, panes := newAsker(t)
	seen, hidden, missing := access.Pane(panes[0].ID), panes[1].ID, proto.NewID('p')
	err := failure(bob.wish(access.View, access.Pane(hidden)))
	refused(t, err, proto.CodeNotFound)
	same(t, strings.Replace(err.Error(), hidden, missing, 1), failure(bob.wish(access.View, access.Pane(missing))).Error())
	refused(t, failure(bob.wish(access.View, seen)), proto.CodeExists, "another 1h")
	refused(t, failure(bob.wish(access.Files, seen)), proto.CodeInvalid)
	refused(t, failure(bob.request(proto.GrantRequest{Machine: "desk", To: "cy", Caps: access.Control, On: seen})), proto.CodeInvalid, "yourself")
	refused(t, failure(bob.request(proto.GrantRequest{Machine: "desk", Caps: access.Control, On: seen, Note: strings.Repeat("x", 257)})), proto.CodeTooLarge)
	same(t, len(f.ann.requests()), 0)

	// Each asks for more than bob has, and takes the place of the one before.
	for _, req := range []proto.GrantRequest{{History: true}, {Lifetime: lasting(61 * time.Minute)}, {Lifetime: proto.Lifetime{Forever: true}}} {
		req.Machine, req.Caps, req.On = "desk", access.Observe, seen
		id := must(bob.request(req)).ID
		same(t, names(f.ann.requests(), func(r proto.AccessRequest) string { return r.ID }), id)
	}
	must(bob.wish(access.Operate, access.Machine))
	must(bob.wish(access.Files, "root:/srv"))
	must(f.ann.addGroup("ops", "bob"))
	must(f.ann.grant(proto.GrantRequest{Machine: "desk", To: "ops", Caps: access.Ports, On: "port:*", Lifetime: proto.Lifetime{Forever: true}}))
	refused(t, failure(bob.wish(access.Ports, access.Port(hidden, 80))), proto.CodeExists, "no end")
	h.say(proto.Report{Facts: &proto.Facts{Ceiling: access.Observe}})
	refused(t, failure(bob.wish(access.Control, seen)), proto.CodeDenied, "remote.ceiling")
}

func TestHowARequestEnds(t *testing.T) {
	f, bob, h, panes := newAsker(t)
	f.ann.share("bob", access.View, access.Machine)
	w := f.ann.watch()
	for _, c := range []struct {
		end  func(id string)
		says string
	}{
		{func(id string) { must(remove[proto.AccessRequest](f.ann, proto.RouteRequests, id)) }, "request.deny"},
		{func(id string) { must(remove[proto.AccessRequest](bob, proto.RouteRequests, id)) }, "request.withdraw"},
		{func(string) { h.report(proto.Report{Panes: &proto.PaneUpdate{Gone: []string{panes[0].ID}}}) }, "pane was closed"},
		{func(string) { f.clock.skip(proto.RequestTTL) }, "nobody answered"},
	} {
		r := must(bob.wish(access.Control, access.Pane(panes[0].ID)))
		w.until(func() bool { return len(w.requests) == 1 })
		before := h.latest().Version
		c.end(r.ID)
		w.until(func() bool { return len(w.requests) == 0 })
		refused(t, failure(f.ann.approve(r.ID, nil)), proto.CodeNotFound)
		same(t, h.after(before).Requests == nil, true)
		last := bob.audit("limit=1")[0]
		says(t, []string{string(last.Event) + last.Summary()}, c.says, r.ID)
	}
}

// The sweep that clears such things away may be late, or unable to write.
func TestWhatExpiredBeforeTheSweepIsAlreadyOver(t *testing.T) {
	f, bob, h, _ := newAsker(t)
	r := store.Request{AccessRequest: proto.AccessRequest{
		ID: proto.NewID('r'), MachineID: f.ann.Machine.ID, FromID: bob.Member.ID, Caps: access.Control, On: access.AllPanes,
		CreatedAt: f.clock.Now().Add(-proto.RequestTTL),
	}}
	x := store.Transfer{MachineID: r.MachineID, ToID: r.FromID, ByID: f.ann.Member.ID, Expires: f.clock.Now()}
	x.ID = proto.NewID('x')
	f.seed(1, func(tx store.Tx, _ int) error { return errors.Join(tx.AddRequest(r), tx.AddTransfer(x)) })
	refused(t, failure(f.ann.approve(r.ID, nil)), proto.CodeNotFound)
	h.say(proto.Report{Confirm: x.ID})
	same(t, h.latest().Custodian, "ann")
}
