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

// Roster returns the team's members and groups.
func (f *Fleet) Roster() *team.Roster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.roster
}

// views returns who's view of every machine, hidden ones too, in no order.
func (f *Fleet) views(who team.Caller) []view {
	now := f.clock.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	views := make([]view, 0, len(f.machines))
	for _, m := range f.machines {
		views = append(views, view{m.snapshot(), who, now})
	}
	return views
}

func (f *Fleet) visible(who team.Caller) []view { return f.visibleAfter(who, "") }

// visibleAfter returns who's view of the machines that they can see, by name, from the one after that name.
func (f *Fleet) visibleAfter(who team.Caller, name string) []view {
	key := store.NameKey(name)
	views := slices.DeleteFunc(f.views(who), func(v view) bool { return v.nameKey <= key || !v.visible() })
	slices.SortFunc(views, func(a, b view) int { return byName(a.state, b.state) })
	return views
}

func (f *Fleet) viewOf(who team.Caller, machineID string) view {
	return view{f.stateOf(machineID), who, f.clock.Now()}
}

func (f *Fleet) lookUp(ref string) *machine { return cmp.Or(f.machines[ref], f.named[ref]) }

// find returns the machine with an id or an exact name, if who can see it. The caller holds the lock.
func (f *Fleet) find(who team.Caller, ref string, now time.Time) (*machine, error) {
	if m := f.lookUp(ref); m != nil && team.Sees(who, m.policy, now) {
		return m, nil
	}
	var names []string
	for name, m := range f.named {
		if team.Sees(who, m.policy, now) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, team.NameOrder)
	return nil, team.NoMachine(ref, names)
}

func (f *Fleet) findView(who team.Caller, ref string) (view, error) {
	now := f.clock.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(who, ref, now)
	if err != nil {
		return view{}, err
	}
	return view{m.snapshot(), who, now}, nil
}

// Machines lists the machines that who can see, by name.
func (f *Fleet) Machines(who team.Caller) []proto.Machine {
	machines := []proto.Machine{}
	for _, v := range f.visible(who) {
		machines = append(machines, v.machine())
	}
	return machines
}

// Panes lists the panes that who can see, by machine and then oldest first. If as names a member, it
// lists those of who's own machines as that member sees them. It begins after the machine with that name, if any, and
// with a limit it ends with the machine that reaches it.
func (f *Fleet) Panes(who team.Caller, as, after string, limit uint64) ([]proto.Pane, error) {
	views := f.visibleAfter(who, after)
	if as != "" {
		other, err := f.Roster().Member(as)
		if err != nil {
			return nil, err
		}
		views = slices.DeleteFunc(views, func(v view) bool { return !v.mine() })
		for i := range views {
			views[i].who = team.Caller{Member: other}
		}
	}
	panes := []proto.Pane{}
	for _, v := range views {
		if panes = append(panes, v.visiblePanes()...); limit > 0 && uint64(len(panes)) >= limit {
			break
		}
	}
	return panes, nil
}

// Chats lists the chats that who can see, by machine and then oldest first.
func (f *Fleet) Chats(who team.Caller) []proto.Chat {
	chats := []proto.Chat{}
	for _, v := range f.visible(who) {
		chats = append(chats, v.chats()...)
	}
	return chats
}

// Grants lists the live grants that who can see, oldest first.
func (f *Fleet) Grants(who team.Caller) []proto.Grant {
	grants := []proto.Grant{}
	for _, v := range f.visible(who) {
		grants = append(grants, v.grants()...)
	}
	slices.SortFunc(grants, grantOrder)
	return grants
}

// Requests lists the requests that who made or is to answer, oldest first.
func (f *Fleet) Requests(who team.Caller) []proto.AccessRequest {
	requests := []proto.AccessRequest{}
	for _, v := range f.views(who) {
		requests = append(requests, v.requests()...)
	}
	slices.SortFunc(requests, requestOrder)
	return requests
}

// ShowMachine returns a machine that who has just changed or removed, as they may see it.
func (f *Fleet) ShowMachine(who team.Caller, m store.Machine) proto.Machine {
	v := f.viewOf(who, m.ID)
	v.state = new(*v.state)
	v.Machine = m
	return v.machine()
}

// ShowGrant returns a grant that who has just made, changed or ended, as they may see it.
func (f *Fleet) ShowGrant(who team.Caller, g store.Grant) proto.Grant {
	return f.viewOf(who, g.MachineID).grant(g)
}

// ShowPaneName returns the name of the pane in a target, if who may see it.
func (f *Fleet) ShowPaneName(who team.Caller, machineID string, on access.Target) string {
	return f.viewOf(who, machineID).paneName(on)
}

// ShowRequest returns a request that who has just made or ended, as they may see it.
func (f *Fleet) ShowRequest(who team.Caller, r store.Request) proto.AccessRequest {
	return f.viewOf(who, r.MachineID).request(r)
}

// InUse reports whether a device has a stream or a watch open.
func (f *Fleet) InUse(deviceID string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for p := range f.passes {
		if !p.who.Guest && p.who.Device == deviceID {
			return true
		}
	}
	for w := range f.watchers {
		if w.who.Device == deviceID {
			return true
		}
	}
	return false
}
