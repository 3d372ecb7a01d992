// Package fleet is the server's live picture: each machine's link, policy, panes and anchors, and
// the callers who watch or use them. The store is the truth about the team; the fleet is told of
// each change after it is committed. No I/O happens under its lock.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"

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

	saveSoon, anchorSoon, expireSoon signal
	stop                             chan struct{}
	chores                           sync.WaitGroup
	anchoring                        sync.Mutex // held while anchors are written

	mu       sync.Mutex
	closed   bool
	roster   *team.Roster
	machines map[string]*machine // by id
	named    map[string]*machine
	watchers map[*Watcher]struct{}
	// passes holds every pass until it is closed, revoked ones too.
	passes              map[*Pass]struct{}
	unsaved, unanchored map[*machine]struct{}
	streams, watches    quota
	// browsers counts, by a guest's id, the streams of each of their browsers.
	browsers map[string]quota
}

// state is a machine at one moment. What it points to is never changed, so a copy can be read
// without the lock.
type state struct {
	store.Record
	store.Presence
	// policy is the Record under the machine's ceiling, indexed once for every question until either changes.
	policy          *access.Policy
	online, removed bool
	vitals          proto.Vitals
	panes           summary
	anchors         []store.Anchor
}

type machine struct {
	state
	link *uplink // nil while there is none
	// admitted holds the passes that have not been revoked.
	admitted   map[*Pass]struct{}
	stopExpiry func()
	// What the store holds: saved is the saver's alone, and anchored is under Fleet.anchoring.
	saved    summary
	anchored []store.Anchor
}

// Open loads the fleet from the store, with every machine offline, and follows the team from then on.
func Open(ctx context.Context, s *store.Store, t *team.Team, c clock.Clock, log *slog.Logger) (*Fleet, error) {
	f := &Fleet{
		store: s, team: t, clock: c, log: log,
		saveSoon: newSignal(), anchorSoon: newSignal(), expireSoon: newSignal(), stop: make(chan struct{}),
		machines: map[string]*machine{}, named: map[string]*machine{}, watchers: map[*Watcher]struct{}{}, passes: map[*Pass]struct{}{},
		unsaved: map[*machine]struct{}{}, unanchored: map[*machine]struct{}{}, streams: quota{}, watches: quota{}, browsers: map[string]quota{},
	}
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
	f.chores.Go(func() { f.repeat(f.saveSoon, saveDelay, 0, f.saveSummaries) })
	f.chores.Go(func() { f.repeat(f.anchorSoon, 0, anchorPause, f.saveAnchors) })
	f.chores.Go(func() { f.repeat(f.expireSoon, 0, 0, func() error { return t.Expire(context.Background()) }) })
	return f, nil
}

func (f *Fleet) add(id string) *machine {
	m := &machine{admitted: map[*Pass]struct{}{}, stopExpiry: func() {}}
	m.Ceiling = access.Operate
	f.machines[id] = m
	return m
}

// Close saves what is unsaved. Every link, watcher and pass must have ended first.
func (f *Fleet) Close() error {
	close(f.stop)
	f.chores.Wait()
	f.mu.Lock()
	f.closed = true
	for _, m := range f.machines {
		m.stopExpiry()
	}
	f.mu.Unlock()
	return errors.Join(f.saveAnchors(), f.saveSummaries())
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
