package server

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// model is a team as the docs describe it, in a few maps and without package access's decision.
type model struct {
	*fixture
	random   *rand.Rand
	people   map[string]*modelMember // by name
	groups   map[string]map[string]bool
	machines []*modelMachine
	grants   map[string]*modelGrant // by id
}

type modelMember struct {
	person
	admin, deactivated bool
	picture            *picture
}

type modelMachine struct {
	*host
	id, custodian string
	ceiling       access.Caps
	panes         []access.Target
}

type modelGrant struct {
	machine *modelMachine
	to      string
	caps    access.Caps
	on      access.Target
	ends    time.Time
}

// ladder has, for each capability that the model grants, all that it gives.
var ladder = map[access.Caps]access.Caps{
	access.View:    access.View,
	access.Observe: access.View | access.Observe,
	access.Control: access.View | access.Observe | access.Interact | access.Control,
	access.Operate: access.View | access.Observe | access.Interact | access.Control | access.Files | access.Ports | access.Operate,
}

var (
	modelNames  = []string{"bob", "cam", "cy", "dee"} // those who come and go; ann stays, and owns
	modelGroups = []string{"group:dev", "group:ops"}
)

func pick[T any](m *model, list ...T) T { return list[m.random.IntN(len(list))] }

func (m *model) live(g *modelGrant) bool { return g.ends.IsZero() || m.clock.Now().Before(g.ends) }

func (m *model) holds(name string, g *modelGrant) bool {
	return m.live(g) && !m.people[name].deactivated && (g.to == "user:"+name || m.groups[g.to][name])
}

func (m *model) held(name string, machine *modelMachine, pane access.Target) (caps access.Caps) {
	if machine.custodian == name {
		caps = ladder[access.Operate]
	}
	for _, g := range m.grants {
		if g.machine == machine && m.holds(name, g) && (g.on == pane || g.on == access.AllPanes || g.on == access.Machine) {
			caps |= ladder[g.caps]
		}
	}
	return caps & ladder[machine.ceiling]
}

func (m *model) reaches(name string, machine *modelMachine) bool {
	return machine.custodian == name || slices.ContainsFunc(slices.Collect(maps.Values(m.grants)), func(g *modelGrant) bool {
		return g.machine == machine && m.holds(name, g)
	})
}

func (m *model) drop(doomed func(*modelGrant) bool) {
	maps.DeleteFunc(m.grants, func(_ string, g *modelGrant) bool { return doomed(g) })
}

// expect fails unless a change succeeded exactly if it should have, and returns whether it did.
func (m *model) expect(allowed bool, err error) bool {
	m.t.Helper()
	if allowed != (err == nil) || proto.CodeOf(err) == proto.CodeFailed || err != nil && strings.Contains(err.Error(), "its database") {
		m.t.Fatalf("allowed is %v, and the answer %v", allowed, err)
	}
	return allowed
}

func (m *model) capsFor(on access.Target) access.Caps {
	if on == access.Machine {
		return pick(m, access.View, access.Operate)
	}
	return pick(m, access.View, access.Observe, access.Control)
}

func (m *model) lifetime() (proto.Lifetime, time.Time) {
	if d := pick(m, 0, 10*time.Minute, 30*time.Minute, 2*time.Hour); d != 0 {
		return lasting(d), m.clock.Now().Add(d)
	}
	return proto.Lifetime{Forever: true}, time.Time{}
}

// step makes one change, as someone who may or may not be allowed to. ids has each grant ever made, in order.
func (m *model) step(ids *[]string) {
	name, group, machine := pick(m, modelNames...), pick(m, modelGroups...), pick(m, m.machines...)
	id := pick(m, (*ids)[max(len(*ids)-8, 0):]...)
	old := m.grants[id]
	byName := pick(m, "ann", machine.custodian, machine.custodian, pick(m, modelNames...))
	by, them := m.people[byName], m.people[name]
	switch roll := m.random.IntN(100); {
	case roll < 35:
		g := &modelGrant{machine: machine, to: pick(m, "user:"+name, group), on: pick(m, machine.panes[0], machine.panes[1], access.AllPanes, access.Machine)}
		req := proto.GrantRequest{Machine: machine.id, To: g.to, On: g.on, Caps: m.capsFor(g.on)}
		g.caps = req.Caps
		req.Lifetime, g.ends = m.lifetime()
		made, err := by.grant(req)
		if m.expect(!by.deactivated && byName == machine.custodian && (g.to == group || name != byName && !them.deactivated), err) {
			m.grants[made.ID], *ids = g, append(*ids, made.ID)
		}
	case roll < 45 && old != nil:
		change := proto.GrantChange{Caps: m.capsFor(old.on)}
		var ends time.Time
		change.Lifetime, ends = m.lifetime()
		if m.expect(!by.deactivated && m.live(old) && byName == old.machine.custodian, failure(by.changeGrant(id, change))) {
			old.caps, old.ends = change.Caps, ends
		}
	case roll < 55:
		may := old != nil && m.live(old) && !by.deactivated && (by.admin || byName == old.machine.custodian || old.to == "user:"+byName)
		if m.expect(may, failure(by.revoke(id))) {
			delete(m.grants, id)
		}
	case roll < 58:
		if machine.say(proto.Report{Revoked: []string{id}}); old != nil && old.machine == machine {
			delete(m.grants, id)
		}
	case roll < 67:
		m.clock.skip(pick(m, 10*time.Minute, 20*time.Minute))
	case roll < 81:
		change := proto.GroupChange{Add: []string{name}}
		if m.groups[group][name] {
			change = proto.GroupChange{Remove: change.Add}
		}
		if m.expect(by.admin && !by.deactivated, failure(by.changeGroup(group, change))) {
			m.groups[group][name] = !m.groups[group][name]
		}
	case roll < 83:
		must(remove[proto.Group](m.ann, proto.RouteGroups, group))
		must(m.ann.addGroup(strings.TrimPrefix(group, "group:"), name))
		m.groups[group] = map[string]bool{name: true}
		m.drop(func(g *modelGrant) bool { return g.to == group })
	case roll < 89:
		for _, other := range modelNames { // one at a time is out, or little else would happen
			out := other == name && !them.deactivated
			must(m.ann.setActive(other, !out))
			if m.people[other].deactivated = out; out {
				them.picture = nil
				m.drop(func(g *modelGrant) bool { return g.to == "user:"+name })
			}
		}
	case roll < 92:
		them.admin = !them.admin
		must(m.ann.changeMember(name, proto.MemberChange{Role: map[bool]proto.Role{true: proto.RoleAdmin, false: proto.RoleMember}[them.admin]}))
	case roll < 95:
		if m.expect(!slices.ContainsFunc(m.machines, func(x *modelMachine) bool { return x.custodian == name }), failure(m.ann.removeMember(name))) {
			m.people[name] = &modelMember{person: m.add(name, proto.RoleMember)} // someone else, of the same name
			m.drop(func(g *modelGrant) bool { return g.to == "user:"+name })
			for _, members := range m.groups {
				delete(members, name)
			}
		}
	case roll < 98:
		machine.ceiling = pick(m, access.View, access.Observe, access.Operate, access.Operate)
		machine.say(proto.Report{Facts: &proto.Facts{Ceiling: machine.ceiling}})
	default:
		if m.expect(name != machine.custodian && !them.deactivated, failure(m.ann.transfer(machine.id, name))) {
			machine.say(proto.Report{Confirm: machine.latest().Transfer.ID})
			machine.custodian = name
			m.drop(func(g *modelGrant) bool { return g.machine == machine })
		}
	}
}

// agreeOnMachine compares the model with what a machine was pushed, and with what /access says of it.
func (m *model) agreeOnMachine(machine *modelMachine) {
	policy := access.NewPolicy(machine.latest().Policy, machine.ceiling)
	for _, pane := range machine.panes {
		listed := map[string]access.Caps{}
		for _, r := range must(m.ann.access("machine=" + machine.id + "&on=" + string(pane))) {
			listed[r.Who] |= r.Caps
		}
		for name, p := range m.people {
			want := m.held(name, machine, pane)
			same(m.t, access.Decide(policy, access.Principal{ID: p.Member.ID}, access.View, pane, m.clock.Now()).Held, want)
			if p.deactivated { // a custodian still, whom the server alone keeps out
				want = 0
			}
			same(m.t, listed[name], want)
		}
	}
}

// agreeOnMember compares the model with what a member can list, watch and open.
func (m *model) agreeOnMember(name string) {
	p := m.people[name]
	if p.deactivated {
		refused(m.t, failure(p.relay(m.machines[0].id)), proto.CodeUnauthenticated)
		return
	}
	var machines, panes, grants []string
	for _, machine := range m.machines {
		reaches := m.reaches(name, machine)
		if conn, err := p.relay(machine.id); m.expect(reaches, err) {
			far, opening := machine.accept()
			same(m.t, opening.Caller.ID, p.Member.ID)
			_, _ = conn.Close(), far.Close()
		}
		if reaches || p.admin {
			machines = append(machines, machine.id)
		}
		for _, pane := range machine.panes {
			if held := m.held(name, machine, pane); held != 0 {
				panes = append(panes, fmt.Sprint(pane, "=", held))
			}
		}
	}
	for id, g := range m.grants {
		if m.holds(name, g) || m.live(g) && (p.admin || g.machine.custodian == name) {
			grants = append(grants, fmt.Sprint(id, "=", g.caps))
		}
	}
	want := sorted(slices.Concat(machines, panes, grants), func(s string) string { return s })
	same(m.t, sight(p.machines(), p.panes(), p.grants()), want)
	if p.picture == nil {
		p.picture = p.watch()
	}
	p.picture.until(func() bool {
		var panes []proto.Pane
		for _, set := range p.picture.panes {
			panes = append(panes, set.List()...)
		}
		return sight(slices.Collect(maps.Values(p.picture.machines)), panes, p.picture.grants) == want
	})
}

func sight(machines []proto.Machine, panes []proto.Pane, grants []proto.Grant) string {
	all := names(machines, func(m proto.Machine) string { return m.ID }) + " " +
		names(panes, func(p proto.Pane) string { return fmt.Sprint(access.Pane(p.ID), "=", p.Caps) }) + " " +
		names(grants, func(g proto.Grant) string { return fmt.Sprint(g.ID, "=", g.Caps) })
	return sorted(strings.Fields(all), func(s string) string { return s })
}

func TestNobodyGetsMoreOrLessThanTheModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			f := newStillFixture(t)
			m := &model{
				fixture: f, random: rand.New(rand.NewPCG(seed, 0)), groups: map[string]map[string]bool{}, grants: map[string]*modelGrant{},
				people: map[string]*modelMember{"ann": {person: f.ann, admin: true}, "cam": {person: f.keeper("cam", "lab")}},
			}
			for _, name := range modelNames {
				if m.people[name] == nil {
					m.people[name] = &modelMember{person: f.add(name, proto.RoleMember)}
				}
			}
			for _, group := range modelGroups {
				must(f.ann.addGroup(strings.TrimPrefix(group, "group:")))
				m.groups[group] = map[string]bool{}
			}
			for _, name := range []string{"ann", "cam"} {
				p, panes := m.people[name], newPanes("one", "two")
				m.machines = append(m.machines, &modelMachine{
					host: p.host(panes...), id: p.Machine.ID, custodian: name, ceiling: access.Operate,
					panes: []access.Target{access.Pane(panes[0].ID), access.Pane(panes[1].ID)},
				})
			}
			ids := []string{proto.NewID('g')}
			for range 300 {
				m.step(&ids)
				for _, machine := range m.machines {
					m.agreeOnMachine(machine)
				}
				m.agreeOnMember(pick(m, append(modelNames, "ann")...))
			}
			if head := f.ann.verify(); len(ids) < 30 || head.Seq < 150 {
				t.Errorf("only %d grants and %d entries were made", len(ids), head.Seq)
			}
		})
	}
}
