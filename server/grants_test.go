package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func TestEveryFormOfTarget(t *testing.T) {
	f := newStillFixture(t)
	f.add("bob", proto.RoleMember)
	must(f.ann.addGroup("ops"))
	h, pane, chat := f.ann.host(), proto.NewID('p'), access.Target("runtime:"+proto.NewID('c'))
	for _, c := range []struct {
		req  proto.GrantRequest
		says string
	}{
		{proto.GrantRequest{On: access.Pane(pane), Caps: access.Control}, ""},
		{proto.GrantRequest{On: chat, Caps: access.Interact, Conversation: "c-1"}, ""},
		{proto.GrantRequest{On: "runtime:*", Caps: access.View}, ""},
		{proto.GrantRequest{On: "root:/srv/a b", Caps: access.Files}, ""},
		{proto.GrantRequest{On: access.Port(pane, 80), Caps: access.Ports}, ""},
		{proto.GrantRequest{On: "port:*", Caps: access.Ports}, ""},
		{proto.GrantRequest{On: "browser-profile:work", Caps: access.Control}, ""},
		{proto.GrantRequest{On: "root:/srv/../etc", Caps: access.Files}, `as "root:/etc"`},
		{proto.GrantRequest{On: "Pane:*", Caps: access.View}, `as "pane:*"`},
		{proto.GrantRequest{On: "panes:*", Caps: access.View}, `did you mean "pane:*"?`},
		{proto.GrantRequest{On: "port:web/80", Caps: access.Ports}, "port:ID/80"},
		{proto.GrantRequest{On: "runtime:helper", Caps: access.View}, "runtime:ID"},
		{proto.GrantRequest{On: "runtime:*", Caps: access.Observe}, "use view"},
		{proto.GrantRequest{On: "pane:*", Caps: access.View, Conversation: "c-1"}, "only a grant on one chat"},
		{proto.GrantRequest{On: chat, Caps: access.View, Conversation: "c\x1b"}, "printable"},
	} {
		c.req.Machine, c.req.To = "desk", "bob"
		g, err := f.ann.grant(c.req)
		if c.says != "" {
			refused(t, err, proto.CodeInvalid, c.says)
			continue
		}
		check(t, err)
		pushed := h.latest().Policy.Grants[0]
		same(t, pushed.On == c.req.On && pushed.Caps == c.req.Caps && pushed.Conversation == c.req.Conversation, true)
		same(t, must(f.ann.access("as=bob&machine=desk&on=" + strings.ReplaceAll(string(g.On), " ", "+")))[0].Grant, g.ID)
		must(f.ann.revoke(g.ID))
	}
	for to, advice := range map[string]string{"opps": "did you mean ops?", "group:opps": "did you mean ops?", "user:ops": "its members are", "group:bob": "its groups are"} {
		refused(t, failure(f.ann.grant(proto.GrantRequest{Machine: "desk", To: to, Caps: access.View, On: access.Machine})), proto.CodeNotFound, advice)
	}
}

func TestAPortsGrantDoesNotNameItsPane(t *testing.T) {
	f := newStillFixture(t)
	bob, panes := f.add("bob", proto.RoleMember), newPanes("secret")
	f.ann.host(panes...)
	same(t, f.ann.share("bob", access.Ports, access.Port(panes[0].ID, 80)).PaneName, "secret")
	must(bob.wish(access.Ports, access.Port(panes[0].ID, 81)))
	seen := fmt.Sprint(bob.grants(), []any{bob.requests()[0].PaneName}, must(bob.access("as=bob")), bob.audit(""))
	same(t, strings.Contains(seen, "secret"), false)
}

func TestAGrantChangesInPlace(t *testing.T) {
	f := newStillFixture(t)
	bob, h := f.add("bob", proto.RoleMember), f.ann.host()
	g := f.ann.share("bob", access.Observe, access.AllPanes)
	refused(t, failure(bob.changeGrant(g.ID, proto.GrantChange{Caps: access.Control})), proto.CodeDenied, "purser request desk --on 'pane:*' --caps control")
	refused(t, failure(f.ann.changeGrant(g.ID, proto.GrantChange{Caps: access.Operate})), proto.CodeInvalid, "only on '*'")
	refused(t, failure(f.ann.changeGrant(g.ID, proto.GrantChange{Lifetime: lasting(-1 * time.Second)})), proto.CodeInvalid)

	f.clock.skip(50 * time.Minute)
	wider := must(f.ann.changeGrant(g.ID, proto.GrantChange{Caps: access.Control, History: new(true)}))
	same(t, wider.ID == g.ID && wider.ExpiresAt.Equal(*g.ExpiresAt) && wider.CreatedAt.Equal(g.CreatedAt), true)
	must(f.ann.changeGrant(g.ID, proto.GrantChange{Lifetime: lasting(time.Hour)}))
	same(t, h.latest().Policy.Grants[0], access.Grant{
		ID: g.ID, To: bob.Member.ID, ToName: "user:bob", Caps: access.Control, On: access.AllPanes, History: true, Expires: f.clock.Now().Add(time.Hour),
	})
	says(t, bob.logged(audit.GrantChanged), "control", "with history, was observe")

	f.clock.skip(59 * time.Minute)
	same(t, len(bob.grants()), 1)
	f.clock.skip(time.Minute)
	refused(t, failure(f.ann.changeGrant(g.ID, proto.GrantChange{Lifetime: proto.Lifetime{Forever: true}})), proto.CodeNotFound, "no live grant")
}

func TestAMachineRevokesOnlyItsOwnGrants(t *testing.T) {
	f := newStillFixture(t)
	cam, h := f.keeper("cam", "lab"), f.ann.host()
	own, kept := f.ann.share("cam", access.Control, access.AllPanes), f.ann.share("cam", access.View, access.Machine)
	other := must(cam.grant(proto.GrantRequest{Machine: "lab", To: "ann", Caps: access.View, On: access.Machine}))
	h.say(proto.Report{Revoked: []string{other.ID, own.ID, "unknown", own.ID}})
	same(t, sorted(cam.grants(), grantID), sorted([]proto.Grant{kept, other}, grantID))
	same(t, len(h.latest().Policy.Grants), 1)
	same(t, len(f.ann.logged(audit.Revoked)), 1)
	says(t, f.ann.logged(audit.Revoked), own.ID, "on the machine")
}

func TestAccessSaysWhoThroughWhatAndUntilWhen(t *testing.T) {
	f := newStillFixture(t)
	bob, ada := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin)
	f.add("cy", proto.RoleMember)
	panes := newPanes("one", "two")
	f.ann.host(panes...)
	must(ada.addGroup("ops", "cy", "bob"))
	g := f.ann.share("cy", access.Control, access.Pane(panes[0].ID))
	f.clock.skip(time.Minute)
	f.ann.share("ops", access.View, access.AllPanes)
	ways := func(p person, query string) string {
		return names(must(p.access(query)), func(r proto.Reach) string { return r.Who + "/" + r.Through + "/" + r.Caps.Strongest().String() })
	}
	one := "machine=desk&on=" + string(g.On)
	same(t, ways(f.ann, one), "ann/custodian/operate cy/user:cy/control bob/group:ops/view cy/group:ops/view")
	same(t, ways(ada, one), ways(f.ann, one))
	same(t, ways(bob, one), "ann/custodian/operate bob/group:ops/view")
	same(t, ways(f.ann, "machine=desk&on=root:/"), "ann/custodian/operate")
	same(t, ways(f.ann, "as=cy"), "cy/user:cy/control cy/group:ops/view")
	same(t, ways(bob, "as=cy"), "")
	r := must(f.ann.access(one + "&as=cy"))[0]
	same(t, r.Grant == g.ID && r.PaneName == "one" && r.Machine == "desk" && r.ExpiresAt.Equal(*g.ExpiresAt), true)
	same(t, must(ada.access(one + "&as=cy"))[0].PaneName, "")

	refused(t, failure(bob.access(one+"&as=cy")), proto.CodeDenied)
	refused(t, failure(f.ann.access(one+"&as=bbo")), proto.CodeNotFound, "did you mean bob?")
	refused(t, failure(f.ann.access("machine=desk&on=pane:one")), proto.CodeInvalid)
	refused(t, failure(f.ann.access("")), proto.CodeInvalid)

	preview := func(p person) string {
		return names(must(get[[]proto.Pane](p, proto.RoutePanes+"?as=cy")), func(p proto.Pane) string { return p.Name + "/" + p.Caps.Strongest().String() })
	}
	same(t, preview(f.ann), "one/control two/view")
	same(t, preview(ada)+preview(bob), "")
}
