package fleet

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
)

const (
	maxWatchers = 64 // for each member
	// watchPause follows each update, so that a burst of changes becomes a few.
	watchPause = 25 * time.Millisecond
)

// Watcher keeps one member's picture of the fleet up to date. It queues nothing: it remembers what
// it has sent and which machines have changed since, so a slow one costs no more than a quick one.
type Watcher struct {
	fleet *Fleet
	who   proto.Member
	wake  signal
	stale map[*machine]struct{} // under the fleet's lock

	// What has been sent, by machine id.
	machines map[string]shownMachine
	grants   map[string][]proto.Grant
	members  []proto.Member
}

type shownMachine struct {
	proto.Machine
	panes map[string]heldPane
}

// Watch starts to note changes for who. The caller must Close the watcher.
func (f *Fleet) Watch(who proto.Member) (*Watcher, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.watches.take(who.ID, maxWatchers) {
		return nil, proto.Errorf(proto.CodeTooLarge, "you are watching the fleet from %d places, which is the limit; close a console", maxWatchers)
	}
	w := &Watcher{
		fleet: f, who: who, wake: newSignal(), stale: make(map[*machine]struct{}, len(f.machines)),
		machines: map[string]shownMachine{}, grants: map[string][]proto.Grant{},
	}
	for _, m := range f.machines {
		w.stale[m] = struct{}{}
	}
	f.watchers[w] = struct{}{}
	return w, nil
}

// Close stops the watcher. Call it once.
func (w *Watcher) Close() error {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	delete(w.fleet.watchers, w)
	w.fleet.watches.release(w.who.ID)
	return nil
}

func (w *Watcher) mark(m *machine) {
	w.stale[m] = struct{}{}
	w.wake.raise()
}

// Run sends the whole picture and then each change, until ctx ends or send fails.
func (w *Watcher) Run(ctx context.Context, send func(proto.FleetUpdate) error) {
	if send(w.catchUp(true)) != nil {
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
		u := w.catchUp(false)
		if len(u.Machines)+len(u.Gone)+len(u.Panes) == 0 && u.Grants == nil && u.Members == nil {
			continue
		}
		if send(u) != nil || !clock.Wait(w.fleet.clock, w.fleet.clock.Now().Add(watchPause), ctx.Done()) {
			return
		}
	}
}

// catchUp returns what has changed, and counts it as sent.
func (w *Watcher) catchUp(first bool) proto.FleetUpdate {
	w.fleet.mu.Lock()
	states := make([]state, 0, len(w.stale))
	for m := range w.stale {
		states = append(states, m.state)
	}
	w.stale = map[*machine]struct{}{} // a cleared map would keep the fleet's size, and cost that to range over
	members := w.fleet.members
	w.fleet.mu.Unlock()

	u := proto.FleetUpdate{Panes: map[string]proto.PaneUpdate{}}
	now, grantsChanged := w.fleet.clock.Now(), first
	for _, s := range states {
		var grants []proto.Grant
		if v, visible := s.seenBy(w.who, now); visible {
			w.show(v, &u)
			grants = v.grants()
		} else if _, shown := w.machines[s.ID]; shown {
			delete(w.machines, s.ID)
			u.Gone = append(u.Gone, s.ID)
		}
		grantsChanged = grantsChanged || !reflect.DeepEqual(grants, w.grants[s.ID])
		if w.grants[s.ID] = grants; grants == nil {
			delete(w.grants, s.ID)
		}
	}
	slices.SortFunc(u.Machines, machineOrder)
	if grantsChanged {
		all := []proto.Grant{}
		for _, grants := range w.grants {
			all = append(all, grants...)
		}
		slices.SortFunc(all, grantOrder)
		u.Grants = &all
	}
	// The list is replaced at each change, so its first element's address tells whether it has been.
	if first || len(members) != len(w.members) || len(members) > 0 && &members[0] != &w.members[0] {
		w.members, u.Members = members, &members
	}
	return u
}

// show adds to u whatever differs between a machine and what was last sent of it.
func (w *Watcher) show(v view, u *proto.FleetUpdate) {
	before, known := w.machines[v.ID]
	after := shownMachine{v.machine(), v.visiblePanes()}
	w.machines[v.ID] = after
	if !reflect.DeepEqual(after.Machine, before.Machine) {
		u.Machines = append(u.Machines, after.Machine)
	}
	panes := proto.PaneUpdate{Reset: !known}
	for id, p := range after.panes {
		old, had := before.panes[id]
		if had && old == p && before.Name == after.Name {
			continue
		}
		// A change to a field that this member cannot see is no change to them.
		if shown := p.on(after.Machine); !had || !reflect.DeepEqual(shown, old.on(before.Machine)) {
			panes.Set = append(panes.Set, shown)
		}
	}
	for id := range before.panes {
		if _, still := after.panes[id]; !still {
			panes.Gone = append(panes.Gone, id)
		}
	}
	if !panes.Empty() {
		slices.SortFunc(panes.Set, paneOrder)
		u.Panes[v.ID] = panes
	}
}
