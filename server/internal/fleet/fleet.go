// Package fleet is the server's live picture: each machine's link, policy, panes and anchors, and
// the callers who watch or use them. The store is the truth about the team; the fleet is told of
// each change after it is committed. Other replicas tell it of the machines whose links they have. No I/O happens under its lock.
package fleet

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// Fleet is one team's machines.
type Fleet struct {
	store *store.Store
	team  *team.Team
	clock clock.Clock
	log   *slog.Logger
	// replica is this server's id among those that share the store, if any can.
	replica string
	// nowhere is the state of a machine that does not exist. It admits nobody.
	nowhere *state

	saveSoon, anchorSoon, expireSoon, revokeSoon, vitalsSoon, rereadSoon signal
	life                                                                 context.Context
	end                                                                  context.CancelFunc
	chores                                                               sync.WaitGroup
	anchoring                                                            sync.Mutex // held while anchors are written
	lapsed                                                               atomic.Bool

	mu       sync.Mutex
	closed   bool
	revision store.Revision
	roster   *team.Roster
	machines map[string]*machine // by id
	named    map[string]*machine
	// leaving holds, by id, the removed machines that have yet to hang up.
	leaving  map[string]*machine
	watchers map[*Watcher]struct{}
	// passes holds every pass until it is closed, revoked ones too.
	passes                      map[*Pass]struct{}
	unsaved, unanchored, untold map[*machine]struct{}
	streams, watches            quota
	// unrevoked holds, by a machine's id, the grants that it has revoked and the store has not.
	unrevoked map[string][]string
	// browsers counts, by a guest's id, the streams of each of their browsers.
	browsers map[string]quota
	peers    map[string]*peer // by their ids
	feeds    map[*feed]struct{}
	// progress fires when a machine or a peer may have caught up with a change.
	progress event
	// confirmed is when the picture was last known to be the store's. It can be read without the lock.
	confirmed    atomic.Pointer[time.Time]
	confirmation event
}

// state is a machine at one moment. What it points to is never changed, so a copy can be read
// without the lock.
type state struct {
	store.Record
	store.Presence
	nameKey string
	// policy is the Record under the machine's ceiling, indexed once for every question until either changes.
	policy *access.Policy
	// deadline is when something in the Record next runs out; zero if nothing does.
	deadline        time.Time
	online, removed bool
	// epoch is that of its latest link, and own says that the link is or was this server's, and linked that it still is.
	epoch       int64
	own, linked bool
	// applied is the version of the policy that it last said it enforces.
	applied uint64
	vitals  proto.Vitals
	panes   summary
	anchors []store.Anchor
}

type machine struct {
	state
	// copied is the state as it was handed out, until Fleet.changed.
	copied *state
	// At most one of these is set: its link, or the replica that has it.
	link   *uplink
	via    *peer
	wasOwn bool // when the feeds were last told
	// lagging says, without the lock, that its link is here and it has yet to apply its policy.
	lagging atomic.Bool
	// audience is who could see anything of it when its access last changed.
	audience audience
	// admitted holds the passes that have not been revoked.
	admitted   map[*Pass]struct{}
	stopExpiry func()
	// What the store holds: saved and savedEpoch are the saver's alone, and anchored is under Fleet.anchoring.
	saved      summary
	savedEpoch int64
	anchored   []store.Anchor
}

func (m *machine) snapshot() *state {
	if m.copied == nil {
		m.copied = new(m.state)
	}
	return m.copied
}

func snapshots(machines map[*machine]struct{}) map[*machine]*state {
	states := make(map[*machine]*state, len(machines))
	for m := range machines {
		states[m] = m.snapshot()
	}
	return states
}

// changed must follow every change to a machine's state, before the lock is released.
func (f *Fleet) changed(m *machine) {
	m.copied = nil
	m.lagging.Store(m.linked && m.applied < m.PolicyVersion)
	f.tellPeers(m)
	f.progress.fire()
}

// Open loads the fleet from the store, with every machine offline, and follows the team from then on.
// replica is needed only if the store is shared.
func Open(ctx context.Context, s *store.Store, t *team.Team, replica string, c clock.Clock, log *slog.Logger) (*Fleet, error) {
	f := &Fleet{
		store: s, team: t, clock: c, log: log, replica: replica, nowhere: &state{policy: new(access.Policy), removed: true},
		saveSoon: newSignal(), anchorSoon: newSignal(), expireSoon: newSignal(), revokeSoon: newSignal(), vitalsSoon: newSignal(), rereadSoon: newSignal(),
		machines: map[string]*machine{}, named: map[string]*machine{}, leaving: map[string]*machine{},
		watchers: map[*Watcher]struct{}{}, passes: map[*Pass]struct{}{}, peers: map[string]*peer{}, feeds: map[*feed]struct{}{},
		unsaved: map[*machine]struct{}{}, unanchored: map[*machine]struct{}{}, untold: map[*machine]struct{}{},
		streams: quota{}, watches: quota{}, browsers: map[string]quota{}, unrevoked: map[string][]string{},
	}
	f.confirmed.Store(new(c.Now()))
	err := s.View(ctx, func(tx store.Tx) error {
		summaries, err := tx.Summaries()
		for id, last := range summaries {
			m := f.add(id)
			m.panes, _ = m.panes.with(proto.PaneUpdate{Set: last.Panes})
			m.Presence, m.saved, m.anchors, m.anchored = last.Presence, m.panes, last.Anchors, last.Anchors
		}
		return err
	})
	if err == nil {
		err = t.Follow(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	f.life, f.end = context.WithCancel(context.WithoutCancel(ctx))
	f.chores.Go(func() { f.repeat(f.saveSoon, saveDelay, 0, f.saveSummaries) })
	f.chores.Go(func() { f.repeat(f.anchorSoon, 0, anchorPause, f.saveAnchors) })
	f.chores.Go(func() { f.repeat(f.revokeSoon, 0, 0, f.saveRevocations) })
	f.chores.Go(func() { f.repeat(f.vitalsSoon, 0, vitalsPause, f.tellVitals) })
	f.chores.Go(func() { f.repeat(f.expireSoon, 0, 0, func() error { return t.Expire(context.Background()) }) })
	if s.Shared {
		f.chores.Go(func() { f.keepCurrent(f.life) })
	}
	return f, nil
}

func (f *Fleet) add(id string) *machine {
	m := &machine{admitted: map[*Pass]struct{}{}, stopExpiry: func() {}}
	m.ID, m.Ceiling = id, access.Operate
	f.machines[id] = m
	return m
}

// Close saves what is unsaved. Every link, watcher and pass must have ended first.
func (f *Fleet) Close() error {
	f.end()
	f.chores.Wait()
	f.mu.Lock()
	f.closed = true
	for _, m := range f.machines {
		m.stopExpiry()
	}
	f.mu.Unlock()
	if err := f.saveAnchors(); err != nil {
		return err
	}
	return f.saveSummaries()
}

// event wakes all who wait for it. It is used under the fleet's lock.
type event struct{ waiting chan struct{} }

func (e *event) next() <-chan struct{} {
	if e.waiting == nil {
		e.waiting = make(chan struct{})
	}
	return e.waiting
}

func (e *event) fire() {
	if e.waiting != nil {
		close(e.waiting)
		e.waiting = nil
	}
}

// signal wakes one goroutine. Raising it never blocks, and raises that it has not yet seen merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// quota counts what each member holds open, by the member's id.
type quota map[string]int

func (q quota) take(id string, limit int) bool {
	if q[id] >= limit {
		return false
	}
	q[id]++
	return true
}

func (q quota) release(id string) {
	if q[id]--; q[id] == 0 {
		delete(q, id)
	}
}
