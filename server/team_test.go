package server

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestJoinIsWholeOrNothing(t *testing.T) {
	f := newFixture(t)
	code := must(f.ann.invite(proto.InviteRequest{Name: "bob"})).Code
	for _, c := range []struct {
		req  proto.JoinRequest
		code proto.Code
		says string
	}{
		{proto.JoinRequest{Machine: "DESK"}, proto.CodeExists, "--machine NAME"},
		{proto.JoinRequest{Machine: "a/b"}, proto.CodeInvalid, "cannot name a machine"},
		{proto.JoinRequest{As: "eve"}, proto.CodeInvalid, "is for bob"},
	} {
		_, err := f.join(code, c.req)
		refused(t, err, c.code, c.says)
	}
	same(t, len(f.ann.members()), 1)

	bob := f.mustJoin(code, proto.JoinRequest{DefaultName: "root", Machine: "desk", AnyMachineName: true})
	same(t, *bob.Member, proto.Member{ID: bob.Member.ID, Name: "bob", Role: proto.RoleMember})
	same(t, bob.Machine.Name, "desk-2")
	same(t, bob.Team, f.ann.Team)
	same(t, names(bob.members(), func(m proto.Member) string { return m.Name }), "ann bob")
	same(t, names(bob.machines(), machineName), "desk-2")
}

func TestDeadCodesSayWhy(t *testing.T) {
	f := newFixture(t)
	used := must(f.ann.invite(proto.InviteRequest{Name: "bob"})).Code
	f.mustJoin(used, proto.JoinRequest{})
	expired := must(f.ann.invite(proto.InviteRequest{Name: "cy", TTLSeconds: 60})).Code
	f.clock.skip(time.Hour)
	for code, says := range map[string]string{used: "already been used", expired: "expired 59m ago", proto.JoinCode{Secret: "x"}.String(): "unknown"} {
		_, err := f.join(code, proto.JoinRequest{})
		refused(t, err, proto.CodeUnauthenticated, says)
	}
}

func TestAnUnnamedCodeLetsItsHolderChoose(t *testing.T) {
	f := newFixture(t)
	code := must(f.ann.invite(proto.InviteRequest{})).Code
	_, err := f.join(code, proto.JoinRequest{})
	refused(t, err, proto.CodeInvalid, "--as NAME")
	_, err = f.join(code, proto.JoinRequest{DefaultName: "ANN"})
	refused(t, err, proto.CodeExists, "--as NAME")
	same(t, f.mustJoin(code, proto.JoinRequest{As: "dee", DefaultName: "root"}).Member.Name, "dee")
}

func TestAMachineCodeEnrolsOnlyItsNumberOfMachines(t *testing.T) {
	f := newFixture(t)
	bob := f.add("bob", proto.RoleMember)
	code := must(bob.invite(proto.InviteRequest{Machine: true, Uses: 3})).Code
	_, err := f.join(code, proto.JoinRequest{})
	refused(t, err, proto.CodeInvalid, "only enrols a machine")

	var enrolled atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			joined, err := f.join(code, proto.JoinRequest{Machine: strings.Repeat("é", proto.MaxName), AnyMachineName: true})
			switch {
			case proto.CodeOf(err) == proto.CodeUnauthenticated:
			case err != nil || joined.Member != nil || joined.Token != "" || proto.CheckName("machine", joined.Machine.Name) != nil:
				t.Errorf("got %+v, %v", joined.Joined, err)
			default:
				enrolled.Add(1)
			}
		})
	}
	racers.Wait()
	same(t, enrolled.Load(), 3)
	same(t, names(bob.machines(), func(m proto.Machine) string { return m.Custodian }), "bob bob bob")
}

func TestInviteRules(t *testing.T) {
	f := newFixture(t)
	bob, ada := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin)
	for _, c := range []struct {
		by   person
		req  proto.InviteRequest
		code proto.Code
	}{
		{bob, proto.InviteRequest{Name: "x"}, proto.CodeDenied},
		{ada, proto.InviteRequest{Name: "x", Role: proto.RoleOwner}, proto.CodeDenied},
		{bob, proto.InviteRequest{Machine: true, Role: proto.RoleOwner}, proto.CodeInvalid},
		{ada, proto.InviteRequest{Name: "x", Role: "king"}, proto.CodeInvalid},
		{ada, proto.InviteRequest{Name: "x y"}, proto.CodeInvalid},
		{ada, proto.InviteRequest{Name: "Bob"}, proto.CodeExists},
		{ada, proto.InviteRequest{Name: "x", Uses: 2}, proto.CodeInvalid},
		{ada, proto.InviteRequest{Machine: true, Uses: -1}, proto.CodeInvalid},
		{ada, proto.InviteRequest{Machine: true, Uses: 10_001}, proto.CodeTooLarge},
		{ada, proto.InviteRequest{TTLSeconds: -1}, proto.CodeInvalid},
		{ada, proto.InviteRequest{TTLSeconds: 1e300}, proto.CodeTooLarge},
	} {
		_, err := c.by.invite(c.req)
		refused(t, err, c.code)
	}
	same(t, must(ada.invite(proto.InviteRequest{Role: proto.RoleAdmin})).Role, proto.RoleAdmin)
	invite := must(f.ann.invite(proto.InviteRequest{Name: "olga", Role: proto.RoleOwner}))
	same(t, time.Until(invite.ExpiresAt).Round(time.Hour), proto.DefaultInviteTTL)
	same(t, must(proto.ParseJoinCode(invite.Code)).Server.URL, f.http.URL)
	same(t, f.mustJoin(invite.Code, proto.JoinRequest{}).Member.Role, proto.RoleOwner)
}

func TestGrantRules(t *testing.T) {
	f := newFixture(t)
	bob, ada := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin)
	type request = proto.GrantRequest
	good := request{Machine: "desk", To: "user:bob", Caps: access.Observe, On: access.Pane(proto.NewID('p'))}
	for _, c := range []struct {
		by     person
		change func(*request)
		code   proto.Code
		says   string
	}{
		{bob, func(*request) {}, proto.CodeNotFound, "no machine"},
		{ada, func(*request) {}, proto.CodeDenied, "ask ann"},
		{f.ann, func(r *request) { r.Machine = "dsk" }, proto.CodeNotFound, "did you mean desk?"},
		{f.ann, func(r *request) { r.Machine = "" }, proto.CodeInvalid, "needs a machine"},
		{f.ann, func(r *request) { r.To = "bbo" }, proto.CodeNotFound, "bob"},
		{f.ann, func(r *request) { r.To = "zachary" }, proto.CodeNotFound, "ada, ann, bob"},
		{f.ann, func(r *request) { r.To = "ann" }, proto.CodeInvalid, "custodian"},
		{f.ann, func(r *request) { r.To = "team:ops" }, proto.CodeInvalid, "user:NAME"},
		{f.ann, func(r *request) { r.On = "pane:build" }, proto.CodeInvalid, "pane:ID"},
		{f.ann, func(r *request) { r.On = "" }, proto.CodeInvalid, "not a target"},
		{f.ann, func(r *request) { r.On = access.Machine }, proto.CodeInvalid, "view, operate"},
		{f.ann, func(r *request) { r.Caps = 0 }, proto.CodeInvalid, "capability"},
		{f.ann, func(r *request) { r.Forever, r.TTLSeconds = true, 5 }, proto.CodeInvalid, "one lifetime"},
	} {
		req := good
		c.change(&req)
		_, err := c.by.grant(req)
		refused(t, err, c.code, c.says)
	}
	same(t, len(f.ann.grants()), 0)

	g := must(f.ann.grant(good))
	same(t, g.ExpiresAt.Sub(g.CreatedAt), proto.DefaultGrantTTL)
	same(t, g.To+" "+g.By+" "+g.Machine, "user:bob ann desk")
	g = must(f.ann.grant(request{Machine: f.ann.Machine.ID, To: "BOB", Caps: access.Operate, On: access.Machine, Lifetime: proto.Lifetime{Forever: true}, History: true}))
	same(t, g.ExpiresAt == nil && g.History && g.To == "user:bob", true)
	_, err := bob.grant(request{Machine: "desk", To: "ada", Caps: access.View, On: access.Machine})
	refused(t, err, proto.CodeDenied, "custodian")
}

func TestHiddenLooksLikeMissing(t *testing.T) {
	f := newFixture(t)
	f.add("bob", proto.RoleMember)
	eve := f.add("eve", proto.RoleMember)
	g := f.ann.share("bob", access.View, access.Machine)
	alike := func(try func(string) error, hidden, missing string) {
		t.Helper()
		refused(t, try(hidden), proto.CodeNotFound)
		same(t, strings.Replace(try(hidden).Error(), hidden, missing, 1), try(missing).Error())
	}
	relay := func(ref string) error { _, err := eve.relay(ref); return err }
	alike(relay, "desk", "dusk")
	alike(relay, f.ann.Machine.ID, proto.NewID('m'))
	alike(func(id string) error { _, err := eve.revoke(id); return err }, g.ID, proto.NewID('g'))
	same(t, len(eve.machines())+len(eve.grants())+len(eve.panes()), 0)
}

func TestWhoMayRevoke(t *testing.T) {
	f := newFixture(t)
	bob, ada := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin)
	for _, by := range []person{f.ann, bob, ada} {
		g := f.ann.share("bob", access.Control, access.AllPanes)
		same(t, by.grants()[0].ID, g.ID)
		same(t, must(by.revoke(g.ID)).ID, g.ID)
		_, err := by.revoke(g.ID)
		refused(t, err, proto.CodeNotFound)
		same(t, len(bob.machines()), 0)
	}
}
