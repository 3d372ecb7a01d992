package server

import (
	"net"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/team"
)

func TestOnlyOwnersTouchOwners(t *testing.T) {
	f := newStillFixture(t)
	ada, olga := f.add("ada", proto.RoleAdmin), f.add("olga", proto.RoleOwner)
	for _, err := range []error{
		failure(ada.changeMember("olga", proto.MemberChange{Name: "x"})),
		failure(ada.changeMember("olga", proto.MemberChange{Role: proto.RoleMember})),
		failure(ada.changeMember("ada", proto.MemberChange{Role: proto.RoleOwner})),
		failure(ada.setActive("olga", false)),
		failure(ada.removeMember("olga")),
		failure(ada.revokeDevice(olga.Device.ID)),
		failure(get[[]proto.Device](ada, proto.RouteDevices+"?member=olga")),
	} {
		refused(t, err, proto.CodeDenied, "only an owner")
	}
	same(t, must(olga.changeMember("ada", proto.MemberChange{Role: "Owner"})).Role, proto.RoleOwner)
	must(ada.removeMember("olga"))
}

func TestTheLastActiveOwnerStays(t *testing.T) {
	f := newStillFixture(t)
	olga := f.add("olga", proto.RoleOwner)
	must(f.ann.setActive("olga", false))
	refused(t, failure(f.ann.changeMember("ann", proto.MemberChange{Role: proto.RoleAdmin})), proto.CodeRefused, "last active owner")
	refused(t, failure(f.ann.setActive("ann", false)), proto.CodeRefused, "last active owner")
	refused(t, failure(f.ann.removeMember("ann?machines=remove")), proto.CodeRefused, "last active owner")
	must(f.ann.changeMember("ann", proto.MemberChange{Name: "Ann"}))
	must(f.ann.setActive("olga", true))
	must(f.ann.removeMember("ann?machines=remove"))
	same(t, len(olga.members()), 1)
	says(t, olga.logged("member.leave"), "Ann: Ann")
}

func TestABadChangeToAMemberChangesNothing(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	refused(t, failure(f.ann.changeMember("bbo", proto.MemberChange{Name: "x"})), proto.CodeNotFound, "did you mean bob?")
	refused(t, failure(f.ann.changeMember("bob", proto.MemberChange{Name: "rob", Role: "admn"})), proto.CodeInvalid, "did you mean admin?")
	refused(t, failure(f.ann.changeMember("bob", proto.MemberChange{Name: "ANN"})), proto.CodeExists)
	refused(t, failure(f.ann.changeMember("bob", proto.MemberChange{Name: "a b"})), proto.CodeInvalid)
	same(t, must(bob.me()), *bob.Member)
}

func TestARenameReachesEveryPolicyThatNamesTheMember(t *testing.T) {
	f := newStillFixture(t)
	ada, h := f.add("ada", proto.RoleAdmin), f.ann.host()
	f.add("bob", proto.RoleMember)
	f.add("cy", proto.RoleMember)
	f.ann.share("bob", access.View, access.Machine)
	must(ada.wish(access.Observe, access.AllPanes))
	must(f.ann.transfer("desk", "cy"))
	for name, read := range map[string]func(proto.PolicyPush) string{
		"ann": func(p proto.PolicyPush) string { return p.Custodian },
		"bob": func(p proto.PolicyPush) string { return proto.Holder(p.Policy.Grants[0].ToName) },
		"ada": func(p proto.PolicyPush) string { return p.Requests[0].From },
		"cy":  func(p proto.PolicyPush) string { return p.Transfer.To },
	} {
		before := h.latest().Version
		must(f.ann.changeMember(name, proto.MemberChange{Name: name + "2"}))
		same(t, read(h.latest()), name+"2")
		same(t, h.latest().Version, before+1)
	}
	says(t, f.ann.logged("member.rename"), "bob2 was bob")
}

func (p person) rawWatch() net.Conn { return must(dial(p.f.t, p.api(), proto.RouteWatch)) }

func TestLosingOnesPlaceEndsAllThatIsOnesOwn(t *testing.T) {
	for name, lose := range map[string]func(ann person) error{
		"deactivated": func(ann person) error { return failure(ann.setActive("bob", false)) },
		"revoked":     func(ann person) error { return failure(ann.removeMember("bob")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newStillFixture(t)
			bob, h := f.add("bob", proto.RoleAdmin), f.ann.host()
			must(f.ann.addGroup("ops", "bob", "ann"))
			own := f.ann.share("bob", access.Observe, access.AllPanes)
			f.ann.share("ops", access.View, access.Machine)
			must(bob.wish(access.Control, access.AllPanes))
			must(f.ann.transfer("desk", "bob"))
			code := must(bob.invite(proto.InviteRequest{Name: "pal"})).Code
			stream, watch := must(bob.relay("desk")), bob.rawWatch()

			check(t, lose(f.ann))
			ended(t, stream)
			ended(t, watch)
			push := h.latest()
			same(t, len(push.Policy.Grants) == 1 && len(push.Policy.Groups[push.Policy.Grants[0].To]) == 1, true)
			same(t, push.Requests == nil && push.Transfer == nil && push.Actors[own.ID] == "ann", true)
			refused(t, failure(bob.me()), proto.CodeUnauthenticated, name)
			refused(t, failure(f.join(code, proto.JoinRequest{})), proto.CodeUnauthenticated, "cancelled")
			says(t, f.ann.logged(audit.Revoked), own.ID, "as bob was")
		})
	}
}

func TestReactivationBringsBackGroupsButNotGrants(t *testing.T) {
	f := newStillFixture(t)
	bob, h := f.add("bob", proto.RoleMember), f.ann.host()
	ops := must(f.ann.addGroup("ops", "bob"))
	f.ann.share("bob", access.Control, access.AllPanes)
	shared := f.ann.share("ops", access.View, access.Machine)
	must(f.ann.setActive("bob", false))
	same(t, len(h.latest().Policy.Groups[ops.ID]), 0)
	refused(t, failure(f.ann.grant(proto.GrantRequest{Machine: "desk", To: "bob", Caps: access.View, On: access.Machine})), proto.CodeRefused, "deactivated")
	must(f.ann.setActive("bob", true))
	same(t, h.latest().Policy.Groups[ops.ID][0], bob.Member.ID)
	same(t, names(bob.grants(), grantID), shared.ID)
}

func grantID(g proto.Grant) string { return g.ID }

func TestADeactivatedCustodianIsCutOffButTheirGrantsStay(t *testing.T) {
	f := newStillFixture(t)
	cam, bob := f.keeper("cam", "lab"), f.add("bob", proto.RoleMember)
	h := cam.host()
	g := must(cam.grant(proto.GrantRequest{Machine: "lab", To: "bob", Caps: access.View, On: access.Machine}))
	own := must(cam.relay("lab"))
	h.accept()
	guest := must(bob.relay("lab"))
	far, _ := h.accept()
	must(f.ann.setActive("cam", false))
	ended(t, own)
	passes(t, guest, far, "still here")
	same(t, names(must(f.ann.access("machine=lab&on=*")), func(r proto.Reach) string { return r.Who }), "bob")
	must(f.ann.revoke(g.ID))
}

func TestAMemberWhoKeepsMachinesIsRemovedOnlyWithThem(t *testing.T) {
	f := newStillFixture(t)
	cam := f.keeper("cam", "lab")
	h := cam.host()
	must(cam.grant(proto.GrantRequest{Machine: "lab", To: "ann", Caps: access.View, On: access.Machine}))
	for _, by := range []person{cam, f.ann} {
		refused(t, failure(by.removeMember("cam")), proto.CodeRefused, "keeps lab", "purser machines transfer", "--machines")
	}
	must(f.ann.removeMember("cam?machines=remove"))
	refused(t, h.latest().Error, proto.CodeRemoved)
	same(t, names(f.ann.machines(), machineName), "desk")
	same(t, len(f.ann.grants()), 0)
	f.keeper("cam", "lab") // both names are free again
}

func TestARoleChangeReachesOpenWatches(t *testing.T) {
	f := newStillFixture(t)
	w := f.add("bob", proto.RoleMember).watch()
	must(f.ann.changeMember("bob", proto.MemberChange{Role: proto.RoleAdmin}))
	same(t, names(w.next().Machines, machineName), "desk")
	must(f.ann.changeMember("bob", proto.MemberChange{Role: proto.RoleMember}))
	same(t, w.next().Gone[0], f.ann.Machine.ID)
}

func TestADemotionEndsWhatTheNewRoleCouldNotBegin(t *testing.T) {
	f := newStillFixture(t)
	olga := f.keeper("olga", "lab")
	must(f.ann.changeMember("olga", proto.MemberChange{Role: proto.RoleOwner}))
	for _, req := range []proto.InviteRequest{{Role: proto.RoleOwner}, {Role: proto.RoleAdmin}, {Machine: true}} {
		must(olga.invite(req))
	}
	must(olga.transfer("desk", "olga"))
	must(olga.transfer("lab", "ann"))
	left := func() string {
		return sorted(olga.invites(), func(i proto.Invite) string { return i.Kind + string(i.Role) }) + ";" +
			names(f.ann.machines(), func(m proto.Machine) string { return m.TransferTo })
	}
	must(f.ann.changeMember("olga", proto.MemberChange{Role: proto.RoleAdmin}))
	same(t, left(), "machine memberadmin;olga ann")
	must(f.ann.changeMember("olga", proto.MemberChange{Role: proto.RoleMember}))
	same(t, left(), "machine; ann")
}

// A request can wait between the gate and its work for as long as its body takes to arrive.
func TestStandingIsCheckedAgainAfterTheGate(t *testing.T) {
	f := newStillFixture(t)
	ada := f.add("ada", proto.RoleAdmin)
	f.ann.host()
	phone := f.ann.another("phone")
	gated := func(p person) team.Caller { return must(f.server.team.CallerByToken(t.Context(), p.Token)) }
	admin, lost := gated(ada), gated(phone)
	must(f.ann.changeMember("ada", proto.MemberChange{Role: proto.RoleMember}))
	must(f.ann.revokeDevice("phone"))

	refused(t, failure(f.server.team.Invite(t.Context(), admin, proto.InviteRequest{})), proto.CodeDenied)
	refused(t, failure(f.server.team.Invite(t.Context(), lost, proto.InviteRequest{Device: true})), proto.CodeUnauthenticated)
	refused(t, failure(f.server.fleet.Admit(t.Context(), lost, "desk", func() {})), proto.CodeUnauthenticated)
	refused(t, failure(f.server.fleet.Watch(lost, func() {})), proto.CodeUnauthenticated)
}
