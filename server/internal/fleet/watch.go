package fleet

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/team"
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
	cut   func()
	wake  signal

	// These are under the fleet's lock.
	who   team.Caller
	stale map[*machine]struct{}

	// What has been sent.
	machines map[string]shownMachine
	grants   joinedList[proto.Grant]
	requests joinedList[proto.AccessRequest]
	roster   *team.Roster
}

type shownMachine struct {
	proto.Machine
	panes map[string]heldPane
	chats []proto.Chat
}

// Watch starts to note changes for who. The caller must Close the watcher. cut must end the context
// of Run, and break the caller's connection, without waiting.
func (f *Fleet) Watch(who team.Caller, cut func()) (*Watcher, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	who, err := f.roster.Standing(who)
	if err != nil {
		return nil, err
	}
	if !f.watches.take(who.ID, maxWatchers) {
		return nil, proto.Errorf(proto.CodeTooLarge, "you are watching the fleet from %d places, which is the limit; close a console", maxWatchers)
	}
	w := &Watcher{
		fleet: f, who: who, cut: cut, wake: newSignal(), stale: make(map[*machine]struct{}, len(f.machines)), machines: map[string]shownMachine{},
		grants:   joinedList[proto.Grant]{parts: map[string][]proto.Grant{}},
		requests: joinedList[proto.AccessRequest]{parts: map[string][]proto.AccessRequest{}},
	}
	w.markAll()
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

func (w *Watcher) markAll() {
	for _, m := range w.fleet.machines {
		w.mark(m)
	}
}

// Run sends the whole picture and then each change, until ctx ends or send fails.
func (w *Watcher) Run(ctx context.Context, send func(proto.FleetUpdate) error) {
	if send(w.catchUp()) != nil {
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
		u := w.catchUp()
		if len(u.Machines)+len(u.Gone)+len(u.Panes)+len(u.Chats) == 0 && u.Grants == nil && u.Requests == nil && u.Members == nil && u.Groups == nil {
			continue
		}
		if send(u) != nil || !clock.Wait(w.fleet.clock, w.fleet.clock.Now().Add(watchPause), ctx.Done()) {
			return
		}
	}
}

// catchUp returns what has changed, and counts it as sent.
func (w *Watcher) catchUp() proto.FleetUpdate {
	w.fleet.mu.Lock()
	views, now := make([]view, 0, len(w.stale)), w.fleet.clock.Now()
	for m := range w.stale {
		views = append(views, view{m.state, w.who, now})
	}
	w.stale = map[*machine]struct{}{} // a cleared map would keep the fleet's size, and cost that to range over
	roster := w.fleet.roster
	w.fleet.mu.Unlock()

	u := proto.FleetUpdate{Panes: map[string]proto.PaneUpdate{}, Chats: map[string][]proto.Chat{}}
	for _, v := range views {
		if v.visible() {
			w.show(v, &u)
		} else if _, shown := w.machines[v.ID]; shown {
			delete(w.machines, v.ID)
			u.Gone = append(u.Gone, v.ID)
		}
		w.grants.set(v.ID, v.grants())
		w.requests.set(v.ID, v.requests())
	}
	slices.SortFunc(u.Machines, machineOrder)
	u.Grants, u.Requests = w.grants.news(grantOrder), w.requests.news(requestOrder)
	if old := w.roster; roster != old {
		if old == nil || !slices.Equal(old.Members, roster.Members) {
			u.Members = &roster.Members
		}
		if old == nil || !reflect.DeepEqual(old.Groups, roster.Groups) {
			u.Groups = &roster.Groups
		}
		w.roster = roster
	}
	return u
}

// joinedList is a list that is sent whole, and made of a part from each machine.
type joinedList[T any] struct {
	parts map[string][]T
	sent  bool
}

func (l *joinedList[T]) set(machineID string, part []T) {
	l.sent = l.sent && reflect.DeepEqual(part, l.parts[machineID])
	if l.parts[machineID] = part; part == nil {
		delete(l.parts, machineID)
	}
}

// news returns the whole list, unless it has been sent as it is.
func (l *joinedList[T]) news(order func(a, b T) int) *[]T {
	if l.sent {
		return nil
	}
	all := []T{}
	for _, part := range l.parts {
		all = append(all, part...)
	}
	slices.SortFunc(all, order)
	l.sent = true
	return &all
}

// show adds to u whatever differs between a machine and what was last sent of it.
func (w *Watcher) show(v view, u *proto.FleetUpdate) {
	before, known := w.machines[v.ID]
	after := shownMachine{v.machine(), v.visiblePanes(), v.chats()}
	w.machines[v.ID] = after
	if !reflect.DeepEqual(after.Machine, before.Machine) {
		u.Machines = append(u.Machines, after.Machine)
	}
	if len(after.chats)+len(before.chats) > 0 && !reflect.DeepEqual(after.chats, before.chats) {
		u.Chats[v.ID] = after.chats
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
