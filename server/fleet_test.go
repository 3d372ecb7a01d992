package server

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

func TestPolicyIsPushedAtOnceOnChangeAndOnRenewal(t *testing.T) {
	f := newFixture(t)
	bob := f.add("bob", proto.RoleMember)
	d := f.ann.link()
	push := d.policy()
	same(t, push.Epoch == 1 && push.Version == 1 && push.Name == "desk" && push.Policy.Custodian == f.ann.Member.ID, true)
	same(t, f.ann.machines()[0].Online, false) // no panes have been reported

	must(f.ann.grant(proto.GrantRequest{Machine: "desk", To: "bob", Caps: access.Observe, On: access.AllPanes, Lifetime: proto.Lifetime{TTLSeconds: 10}}))
	push = d.policy()
	same(t, push.Version, 2)
	same(t, push.Policy.Grants[0].To+push.Policy.Grants[0].ToName, bob.Member.ID+"user:bob")

	f.clock.skip(proto.PolicyRenewal)
	push = d.policy()
	same(t, push.Version, 2)
	same(t, access.Decide(access.NewPolicy(push.Policy, access.Operate), access.Principal{ID: bob.Member.ID}, access.Observe, access.Pane("p"), push.Now).Expired, true)
	f.clock.skip(time.Minute)
	same(t, len(d.policy().Policy.Grants), 0)
}

func TestGrantChangesWaitForTheDaemon(t *testing.T) {
	f := newFixture(t)
	bob, w, d := f.add("bob", proto.RoleMember), f.ann.watch(), f.ann.link()
	d.report(proto.Report{Applied: d.policy().Version, Panes: &proto.PaneUpdate{Reset: true}})
	w.until(func() bool { return w.machines[f.ann.Machine.ID].Online })

	answered := make(chan proto.Grant, 1)
	go func() { answered <- f.ann.share("bob", access.View, access.Machine) }()
	version := d.policy().Version
	same(t, len(bob.grants()), 1)
	same(t, len(answered), 0)
	d.report(proto.Report{Applied: version})
	g := <-answered

	// A daemon that never answers delays a revocation's answer, but not its effect.
	go func() { answered <- must(f.ann.revoke(g.ID)) }()
	same(t, d.policy().Version, version+1)
	same(t, len(bob.grants()), 0)
	same(t, len(answered), 0)
	f.clock.skip(2 * time.Second)
	same(t, (<-answered).ID, g.ID)
	f.stop()
	same(t, strings.Count(f.log.String(), "slow to apply"), 1)
}

func TestBadLinksAreToldWhy(t *testing.T) {
	f := newFixture(t)
	for line, code := range map[string]proto.Code{
		`{"hello":{"protocol":0}}`: proto.CodeProtocol,
		`{"applied":1}`:            proto.CodeInvalid,
		`{"hello":{"protocol":1},"anchor":{"seq":1,"hash":"x"}}`:                                          proto.CodeInvalid,
		`{"hello":{"protocol":1},"anchor":{"seq":9223372036854775808,"hash":"` + head(1, "").Hash + `"}}`: proto.CodeInvalid,
		`[]`: proto.CodeInvalid,
		`{"hello":{"protocol":1},"panes":{"set":[]}}`: proto.CodeInvalid,
		`{"hello":{"protocol":1},"panes":{"set":7}}`:  proto.CodeInvalid,
	} {
		d := dialLink(t, f.as(f.ann.Machine.Token))
		check(t, d.control.WriteLine(json.RawMessage(line)))
		push := d.policy()
		for push.Error == nil {
			push = d.policy()
		}
		refused(t, push.Error, code)
		f.clock.skip(time.Second)
		<-d.mux.Done()
	}
	same(t, f.ann.machines()[0].Online, false)
}

func TestANewLinkReplacesTheOld(t *testing.T) {
	f := newFixture(t)
	old, w := f.ann.online(newPanes("old")...), f.ann.watch()
	d := f.ann.link()
	<-old.mux.Done()
	d.report(proto.Report{Panes: &proto.PaneUpdate{Reset: true, Set: newPanes("new")}})
	w.until(func() bool { return names(w.panes[f.ann.Machine.ID].List(), paneName) == "new" })
	must(f.ann.relay("desk"))
	_, opening := d.accept()
	same(t, opening.Caller.Name, "ann")
}

func TestPanesAreFilteredForEachCaller(t *testing.T) {
	f := newFixture(t)
	bob, ada := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin)
	panes := newPanes("one", "two")
	f.ann.online(panes...)
	mine := f.ann.machines()[0]
	same(t, mine.Mine && mine.Caps.Has(access.Operate) && mine.Version == "1.2.3" && mine.OS == "linux" && !mine.LastSeen.IsZero(), true)
	same(t, f.ann.panes()[0].Dir, "/srv")

	same(t, f.ann.share("bob", access.Observe, access.Pane(panes[1].ID)).PaneName, "two")
	same(t, names(bob.panes(), paneName), "two")
	p := bob.panes()[0]
	same(t, p.Caps == access.Observe|access.View && p.Message == "ready" && p.Dir == "" && p.Command == nil, true)
	same(t, bob.machines()[0].Caps, 0)
	same(t, names(ada.machines(), machineName), "desk")
	same(t, len(ada.panes()), 0)
	same(t, ada.grants()[0].PaneName, "")

	f.ann.share("bob", access.View, access.Machine)
	same(t, names(bob.panes(), func(p proto.Pane) string { return p.Name + ":" + p.Message }), "one: two:ready")
}

func TestASummaryIsNotTrusted(t *testing.T) {
	f := newFixture(t)
	const dirty = "a\x1b\u202eb"
	panes := newPanes(dirty, "no id")
	panes[1].ID = "*"
	p := &panes[0]
	p.Machine, p.MachineID, p.State, p.Title = "bank", "m_x", "\x07", strings.Repeat("t", 1000)
	p.Message, p.Source, p.Dir, p.Command, p.Viewers, p.Shared = dirty, dirty, dirty, []string{dirty}, []string{dirty}, []proto.Share{{Name: dirty}}
	f.ann.online(panes...)
	listed := f.ann.panes()
	same(t, len(listed), 1)
	p = &listed[0]
	same(t, p.Name+p.Message+p.Source+p.Dir+p.Command[0]+p.Viewers[0]+p.Shared[0].Name, strings.Repeat("ab", 7))
	same(t, p.Machine == "desk" && p.MachineID == f.ann.Machine.ID && p.State == proto.Unknown && len(p.Title) == proto.MaxTitle, true)
}

func TestWatchSendsOnlyWhatChangedForItsMember(t *testing.T) {
	f := newFixture(t)
	bob, desk := f.add("bob", proto.RoleMember), f.ann.Machine.ID
	panes := newPanes("one", "two")
	d, all, w := f.ann.online(panes...), f.ann.watch(), bob.watch()
	same(t, all.last.Panes[desk].Reset && len(all.last.Panes[desk].Set) == 2, true)
	same(t, len(w.last.Grants) == 0 && len(*w.last.Members) == 2 && len(w.machines) == 0, true)

	g := f.ann.share("bob", access.View, access.Pane(panes[1].ID))
	u := w.next()
	same(t, names(u.Machines, machineName)+" "+names(u.Panes[desk].Set, paneName)+" "+w.grants[0].PaneName, "desk two two")
	same(t, u.Members, nil)

	panes[0].Title, panes[1].Message = "hidden pane", "hidden field"
	d.set(panes...)
	all.until(func() bool { return all.panes[desk].List()[0].Title != "" })
	panes[1].Title = "shown"
	d.set(panes[1])
	u = w.next()
	same(t, names(u.Panes[desk].Set, func(p proto.Pane) string { return p.Title }), "shown")
	same(t, u.Machines == nil && u.Grants == nil && !u.Panes[desk].Reset, true)

	f.add("cy", proto.RoleMember)
	same(t, len(*w.next().Members), 3)
	d.report(proto.Report{Panes: &proto.PaneUpdate{Gone: []string{panes[1].ID}}})
	same(t, slices.Equal(w.next().Panes[desk].Gone, []string{panes[1].ID}), true)
	check(t, d.mux.Close())
	same(t, w.next().Machines[0].Online, false)
	must(f.ann.revoke(g.ID))
	same(t, slices.Equal(w.next().Gone, []string{desk}) && len(w.grants) == 0, true)
}

func TestExpiryIsPushed(t *testing.T) {
	f := newFixture(t)
	bob := f.add("bob", proto.RoleMember)
	g := f.ann.share("bob", access.Operate, access.Machine)
	must(f.ann.grant(proto.GrantRequest{Machine: "desk", To: "bob", Caps: access.View, On: access.Machine, Lifetime: proto.Lifetime{TTLSeconds: 7200}}))
	w := bob.watch()
	f.clock.skip(time.Hour)
	same(t, w.next().Machines[0].Caps == access.View && len(w.grants) == 1, true)
	_, err := f.ann.revoke(g.ID)
	refused(t, err, proto.CodeNotFound)
	f.clock.skip(time.Hour)
	same(t, len(w.next().Gone) == 1 && len(w.grants) == 0, true)
	same(t, len(f.ann.grants())+len(bob.machines()), 0)
}

func TestABurstIsCoalesced(t *testing.T) {
	f := newFixture(t)
	pane := newPanes("busy")[0]
	d, w := f.ann.online(pane), f.ann.watch()
	const changes = 500
	for i := range changes {
		pane.Title = strconv.Itoa(i + 1)
		d.set(pane)
	}
	updates := 1
	for w.next().Panes[f.ann.Machine.ID].Set[0].Title != pane.Title {
		updates++
	}
	if updates > changes/2 {
		t.Errorf("%d changes came as %d updates", changes, updates)
	}
}

func TestARestartKeepsTheTeamAndTheLastPanes(t *testing.T) {
	f := newFixture(t)
	bob, panes := f.add("bob", proto.RoleMember), newPanes("kept", "closed")
	f.ann.online(panes...)
	g := must(f.ann.grant(proto.GrantRequest{Machine: "desk", To: "bob", Caps: access.Observe, On: access.AllPanes, History: true}))
	must(f.ann.revoke(f.ann.share("bob", access.Operate, access.Machine).ID))
	f.stop()
	f.start()

	m := bob.machines()[0]
	same(t, !m.Online && m.Version == "1.2.3" && !m.LastSeen.IsZero() && m.Caps == 0, true)
	same(t, names(bob.panes(), paneName), "kept closed")
	same(t, string(must(json.Marshal(bob.grants()))), string(must(json.Marshal([]proto.Grant{g}))))
	same(t, f.ann.online(panes[0]).policy().Version, 4)
	f.stop()
	f.start()

	same(t, names(bob.panes(), paneName), "kept")
	w := bob.watch()
	f.clock.skip(time.Hour)
	same(t, len(w.next().Gone), 1)
}

func TestALargeFleetComesInPages(t *testing.T) {
	f := newFixture(t)
	code, many := must(f.ann.invite(proto.InviteRequest{Machine: true, Uses: 3})).Code, make([]string, 600)
	for _, name := range []string{"b", "C", "a"} {
		m := f.mustJoin(code, proto.JoinRequest{Machine: name})
		m.Token = f.ann.Token
		m.online(newPanes(many...)...)
	}
	stream, pages := link.NewStream(must(dial(t, f.ann.api(), proto.RouteWatch))), ""
	for more := true; more; {
		var u proto.FleetUpdate
		check(t, stream.ReadLine(&u, proto.MaxMessage))
		pages, more = pages+names(u.Machines, machineName)+";", u.More
	}
	same(t, pages, "a;b;C;desk;")

	for query, want := range map[string]int{"": 1800, "limit=1": 600, "limit=601": 1200, "after=B": 600, "limit=9&after=c": 0} {
		same(t, len(must(get[[]proto.Pane](f.ann, proto.RoutePanes+"?"+query))), want)
	}
}
