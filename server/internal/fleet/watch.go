package fleet

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/team"
)

const (
	maxWatchers = 64 // for each member
	// watchPause follows each update, so that a burst of changes becomes a few.
	// Where there are many watchers it is pausePerWatcher for each, which bounds the updates that a server writes in a second.
	watchPause      = 25 * time.Millisecond
	pausePerWatcher = time.Millisecond
	// vitalsPause is the same for machines' vitals, which a large fleet reports all the time.
	vitalsPause = time.Second
	// An update ends with the machine that takes it past pageSize machines, panes, chats and grants.
	pageSize = 200
)

// Watcher keeps one member's picture of the fleet up to date. It queues nothing: it remembers which state of each machine
// it has sent and which machines have changed since, so a slow one costs no more than a quick one.
type Watcher struct {
	fleet *Fleet
	cut   func()
	wake  signal

	// These are under the fleet's lock.
	who   team.Caller
	stale map[*machine]struct{}

	// What has been sent.
	shown  map[*machine]sighting
	roster *team.Roster
}

// sighting is all that it takes to work out again what was sent of a machine. The state is shared with other watchers.
type sighting struct {
	*state
	now     time.Time
	manages bool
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
	w := &Watcher{fleet: f, who: who, cut: cut, wake: newSignal(), stale: map[*machine]struct{}{}, shown: map[*machine]sighting{}}
	for _, m := range f.machines {
		if m.audience.has(who) {
			w.mark(m)
		}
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

// audience is all who may be shown anything of a machine from some time on, under one record. The zero value is nobody.
type audience struct {
	policy *access.Policy
	since  time.Time
	// asked says that it has requests, which those who made them see whatever they hold.
	asked bool
}

func (a audience) has(who team.Caller) bool {
	return a.asked || a.policy != nil && team.Sees(who, a.policy, a.since)
}

func (w *Watcher) mark(m *machine) {
	w.stale[m] = struct{}{}
	w.wake.raise()
}

func (f *Fleet) tellWatchers(m *machine) {
	now := f.clock.Now()
	for w := range f.watchers {
		if team.Sees(w.who, m.policy, now) {
			w.mark(m)
		}
	}
}

// vitalsChanged leaves the telling to tellVitals.
func (f *Fleet) vitalsChanged(m *machine) {
	f.untold[m] = struct{}{}
	f.vitalsSoon.raise()
}

func (f *Fleet) tellVitals() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for m := range f.untold {
		f.tellWatchers(m)
	}
	f.untold = map[*machine]struct{}{}
	return nil
}

// Run sends the whole picture and then each change, until ctx ends or send fails.
func (w *Watcher) Run(ctx context.Context, send func(proto.FleetUpdate) error) {
	for first := true; ; first = false {
		if sent, err := w.catchUp(first, send); err != nil || sent && !first && !w.fleet.pause(ctx) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
	}
}

// pause reports false if ctx ended it.
func (f *Fleet) pause(ctx context.Context) bool {
	f.mu.Lock()
	pause := max(watchPause, time.Duration(len(f.watchers))*pausePerWatcher)
	f.mu.Unlock()
	return clock.Wait(f.clock, f.clock.Now().Add(pause), ctx.Done())
}

// catchUp sends what has changed, in pages, and reports whether that was anything.
func (w *Watcher) catchUp(first bool, send func(proto.FleetUpdate) error) (sent bool, _ error) {
	f := w.fleet
	f.mu.Lock()
	states, who, roster, now := snapshots(w.stale), w.who, f.roster, f.clock.Now()
	w.stale = map[*machine]struct{}{} // a cleared map would keep the fleet's size, and cost that to range over
	f.mu.Unlock()

	p := newPage()
	if old := w.roster; roster != old {
		if old == nil || !slices.Equal(old.Members, roster.Members) {
			p.Members, p.size = &roster.Members, 1
		}
		if old == nil || !reflect.DeepEqual(old.Groups, roster.Groups) {
			p.Groups, p.size = &roster.Groups, 1
		}
		w.roster = roster
	}
	for _, m := range slices.SortedFunc(maps.Keys(states), func(a, b *machine) int { return byName(states[a], states[b]) }) {
		if p.size >= pageSize {
			p.More, sent = true, true
			if err := send(p.FleetUpdate); err != nil {
				return sent, err
			}
			p = newPage()
		}
		after, before := view{states[m], who, now}, view{f.nowhere, who, now}
		if last, ok := w.shown[m]; ok {
			if before.state, before.now, before.who.Role = last.state, last.now, proto.RoleMember; last.manages {
				before.who.Role = proto.RoleAdmin
			}
		}
		if p.add(before, after); after.visible() || len(after.Requests) > 0 {
			w.shown[m] = sighting{after.state, now, who.Role.Manages()}
		} else {
			delete(w.shown, m)
		}
	}
	if p.size == 0 && !sent && !first {
		return false, nil
	}
	return true, send(p.FleetUpdate)
}
