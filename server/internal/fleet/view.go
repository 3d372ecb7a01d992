package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// view is one machine as one member may see it at one moment. Listings and watchers both go
// through it, so they cannot disagree about what is hidden.
type view struct {
	state
	who    proto.Member
	policy *access.Policy
	now    time.Time
}

func (s state) seenBy(who proto.Member, now time.Time) (v view, visible bool) {
	return view{state: s, who: who, policy: team.PolicyFor(who, s.Machine), now: now}, team.Sees(who, s.Machine, now)
}

func (v view) held(target access.Target) access.Caps {
	return access.Decide(v.policy, team.Principal(v.who), access.View, target, v.now).Held
}

func (v view) machine() proto.Machine {
	return proto.Machine{
		ID: v.ID, Name: v.Name, Online: v.online, Custodian: v.CustodianName, Version: v.Version, OS: v.OS,
		LastSeen: v.LastSeen, Mine: v.CustodianID == v.who.ID, Caps: v.held(access.Machine),
	}
}

// heldPane is a pane and what the member holds on it.
type heldPane struct {
	*pane
	held access.Caps
}

// visiblePanes returns the panes on which the member holds anything, by id.
func (v view) visiblePanes() map[string]heldPane {
	if !v.policy.Reaches(team.Principal(v.who), v.now) {
		return nil
	}
	visible := map[string]heldPane{}
	for id, p := range v.panes.byID {
		if held := v.held(access.Pane(id)); held != 0 {
			visible[id] = heldPane{p, held}
		}
	}
	return visible
}

func (p heldPane) on(m proto.Machine) proto.Pane {
	shown := p.For(p.held)
	shown.Machine, shown.MachineID = m.Name, m.ID
	return shown
}

func (v view) grants() []proto.Grant {
	var grants []proto.Grant
	for _, g := range v.Grants {
		if team.SeesGrant(v.who, v.Machine, g, v.now) {
			grants = append(grants, v.grant(g))
		}
	}
	return grants
}

func (v view) grant(g store.Grant) proto.Grant {
	shown := proto.Grant{
		ID: g.ID, Machine: v.Name, MachineID: v.ID, To: "user:" + g.ToName, By: g.ByName,
		Caps: g.Caps, On: g.On, History: g.History, CreatedAt: g.Created,
	}
	if !g.Expires.IsZero() {
		shown.ExpiresAt = &g.Expires
	}
	if id, one := g.On.PaneID(); one && v.panes.byID[id] != nil && v.held(g.On) != 0 {
		shown.PaneName = v.panes.byID[id].Name
	}
	return shown
}

func machineOrder(a, b proto.Machine) int {
	return cmp.Compare(store.NameKey(a.Name), store.NameKey(b.Name))
}

func paneOrder(a, b proto.Pane) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

func grantOrder(a, b proto.Grant) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}

// views returns the machines that who can see, by name.
func (f *Fleet) views(who proto.Member) []view {
	f.mu.Lock()
	states := make([]state, 0, len(f.machines))
	for _, m := range f.machines {
		states = append(states, m.state)
	}
	f.mu.Unlock()
	var views []view
	now := f.clock.Now()
	for _, s := range states {
		if v, visible := s.seenBy(who, now); visible {
			views = append(views, v)
		}
	}
	slices.SortFunc(views, func(a, b view) int { return cmp.Compare(store.NameKey(a.Name), store.NameKey(b.Name)) })
	return views
}

// Members lists the team, by name. The caller must not change the list.
func (f *Fleet) Members() []proto.Member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members
}

// Machines lists the machines that who can see, by name.
func (f *Fleet) Machines(who proto.Member) []proto.Machine {
	machines := []proto.Machine{}
	for _, v := range f.views(who) {
		machines = append(machines, v.machine())
	}
	return machines
}

// Panes lists the panes that who can see, by machine and then oldest first.
func (f *Fleet) Panes(who proto.Member) []proto.Pane {
	panes := []proto.Pane{}
	for _, v := range f.views(who) {
		m, start := v.machine(), len(panes)
		for _, p := range v.visiblePanes() {
			panes = append(panes, p.on(m))
		}
		slices.SortFunc(panes[start:], paneOrder)
	}
	return panes
}

// Grants lists the live grants that who can see, oldest first.
func (f *Fleet) Grants(who proto.Member) []proto.Grant {
	grants := []proto.Grant{}
	for _, v := range f.views(who) {
		grants = append(grants, v.grants()...)
	}
	slices.SortFunc(grants, grantOrder)
	return grants
}

// Describe returns a grant, which need not be live, as who may see it. Its machine must have been put.
func (f *Fleet) Describe(who proto.Member, g store.Grant) proto.Grant {
	f.mu.Lock()
	s := f.machines[g.MachineID].state
	f.mu.Unlock()
	v, _ := s.seenBy(who, f.clock.Now())
	return v.grant(g)
}
