package server

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func TestRenamingAMachine(t *testing.T) {
	f := newStillFixture(t)
	f.keeper("cam", "lab")
	h := f.ann.host(newPanes("one")...)
	rename := func(ref, name string) error {
		return failure(patch[proto.Machine](f.ann, proto.RouteMachines, ref, proto.MachineChange{Name: name}))
	}
	refused(t, rename("desk", "LAB"), proto.CodeExists)
	refused(t, rename("desk", "a/b"), proto.CodeInvalid)
	refused(t, rename("Desk", "x"), proto.CodeNotFound, "did you mean desk?")
	w := f.ann.watch()
	check(t, rename("desk", "Desk"))
	same(t, h.latest().Name+" "+w.next().Panes[f.ann.Machine.ID].Set[0].Machine, "Desk Desk")
	refused(t, failure(f.ann.relay("desk")), proto.CodeNotFound)
	must(f.ann.relay("Desk"))
	says(t, f.ann.logged(audit.Renamed), "was desk")
}

func TestRemovingAMachineEndsItsStreamsAndItsLink(t *testing.T) {
	f := newStillFixture(t)
	d, w := f.ann.online(newPanes("one")...), f.ann.watch()
	caller := must(f.ann.relay("desk"))
	stream, _ := d.accept()
	answered := make(chan error, 1)
	go func() { answered <- failure(remove[proto.Machine](f.ann, proto.RouteMachines, "desk")) }()
	push := d.policy()
	for push.Error == nil {
		push = d.policy()
	}
	refused(t, push.Error, proto.CodeRemoved, "desk was removed")
	same(t, w.next().Gone[0], f.ann.Machine.ID)

	// A daemon that takes no notice gets no more input, is not listened to, and is hung up on.
	d.set(newPanes("two")...)
	same(t, len(answered), 0)
	f.cutOff(caller, stream)
	check(t, <-answered)
	same(t, len(f.ann.machines())+len(f.ann.panes()), 0)
}

func TestARemovedMachineIsToldWhenItReturns(t *testing.T) {
	f := newStillFixture(t)
	must(remove[proto.Machine](f.ann, proto.RouteMachines, "desk"))
	f.stop()
	f.start()
	for range 20 { // which is no failed guess
		same(t, f.raw(proto.RouteLink, f.ann.Machine.Token, nil).Code, http.StatusGone)
	}
	refused(t, failure(dial(t, f.as(f.ann.Machine.Token), proto.RouteLink)), proto.CodeRemoved, "purser join")
}

func TestAMachineRemovedDuringItsHelloIsTold(t *testing.T) {
	f := newStillFixture(t)
	d := dialLink(t, f.as(f.ann.Machine.Token))
	must(remove[proto.Machine](f.ann, proto.RouteMachines, "desk"))
	d.hello()
	refused(t, d.policy().Error, proto.CodeRemoved)
}

func TestAMachineCanLeave(t *testing.T) {
	f := newStillFixture(t)
	h := f.ann.host(newPanes("unsaved")...)
	h.report(proto.Report{Anchor: new(head(1, "a")), Leave: true})
	<-h.mux.Done()
	refused(t, h.latest().Error, proto.CodeRemoved)
	same(t, len(f.ann.machines()), 0)
	says(t, f.ann.logged(audit.Removed), "on the machine")
}

func TestATransferIsConfirmedOnTheMachine(t *testing.T) {
	f := newStillFixture(t)
	cam, bob, cy := f.keeper("cam", "lab"), f.add("bob", proto.RoleMember), f.add("cy", proto.RoleMember)
	h, other := cam.host(), f.ann.host()
	must(cam.grant(proto.GrantRequest{Machine: "lab", To: "cy", Caps: access.View, On: access.Machine}))
	must(cy.request(proto.GrantRequest{Machine: "lab", Caps: access.Observe, On: access.AllPanes}))
	refused(t, failure(cam.transfer("lab", "cam")), proto.CodeInvalid, "already keeps")
	refused(t, failure(cam.transfer("lab", "bbo")), proto.CodeNotFound, "did you mean bob?")

	must(cam.transfer("lab", "cy"))
	replaced := h.latest().Transfer.ID
	same(t, must(f.ann.transfer("lab", "bob")).TransferTo, "bob")
	proposal := *h.latest().Transfer
	same(t, proposal.To+" "+proposal.By, "bob ann")
	h.say(proto.Report{Confirm: replaced})
	other.say(proto.Report{Confirm: proposal.ID})
	same(t, h.latest().Custodian+" "+other.latest().Custodian, "cam ann")
	same(t, len(bob.machines()), 0)

	old := must(cam.relay("lab"))
	far, _ := h.accept()
	h.say(proto.Report{Confirm: proposal.ID})
	push := h.latest()
	same(t, push.Custodian == "bob" && push.Policy.Custodian == bob.Member.ID && push.Transfer == nil, true)
	same(t, len(push.Policy.Grants)+len(push.Requests)+len(cam.machines())+len(cy.machines()), 0)
	same(t, bob.machines()[0].Mine, true)
	f.cutOff(old, far)
	says(t, bob.logged(audit.Transferred), "bob from cam, proposed by ann")
}

func TestATransferLapses(t *testing.T) {
	f := newStillFixture(t)
	f.add("bob", proto.RoleMember)
	f.add("ada", proto.RoleAdmin)
	h := f.ann.host()
	for _, lapse := range []func(){
		func() { must(f.ann.transfer("desk", "")) },
		func() { f.clock.skip(24 * time.Hour) },
		func() { must(f.ann.setActive("bob", false)) },
	} {
		must(f.ann.transfer("desk", "bob"))
		id := h.latest().Transfer.ID
		lapse()
		h.say(proto.Report{Confirm: id})
		same(t, h.latest().Transfer == nil && h.latest().Custodian == "ann" && f.ann.machines()[0].TransferTo == "", true)
	}
	refused(t, failure(f.ann.transfer("desk", "bob")), proto.CodeRefused, "deactivated")
}

func TestFactsAreCleanedKeptAndApplied(t *testing.T) {
	f := newStillFixture(t)
	bob, h := f.add("bob", proto.RoleMember), f.ann.host(newPanes("one")...)
	f.ann.share("bob", access.Control, access.AllPanes)
	same(t, bob.machines()[0].Ceiling, access.Operate.Implied())
	kinds := []string{"vm", "pane", "", "Bad\x1b", "a:b", "browser-profile", "vm"}
	for i := range 100 {
		kinds = append(kinds, "z"+strconv.Itoa(i))
	}
	w := bob.watch()
	h.report(proto.Report{Facts: &proto.Facts{Ceiling: access.Observe, HoldsCredential: true, Kinds: kinds}})
	const watching = access.Observe | access.View
	same(t, w.next().Panes[f.ann.Machine.ID].Set[0].Caps, watching)
	f.stop()
	f.start()

	mine, his := f.ann.machines()[0], bob.machines()[0]
	same(t, mine.HoldsCredential && !his.HoldsCredential && mine.Caps == watching && his.Ceiling == watching, true)
	same(t, strings.Join(his.Kinds[:3], " "), "browser-profile vm z0")
	same(t, len(his.Kinds), 59)
	same(t, f.ann.panes()[0].Dir, "")
	same(t, names(must(f.ann.access("machine=desk&on=pane:*")), func(r proto.Reach) string { return r.Caps.String() }), "view,observe view,observe")

	f.ann.host(newPanes("one")...).say(proto.Report{Facts: &proto.Facts{}})
	f.stop()
	f.start()
	same(t, len(f.ann.panes())+len(bob.panes()), 0)
}
