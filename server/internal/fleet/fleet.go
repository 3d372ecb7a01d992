// Package fleet is the server's live picture: each machine's link, policy and pane summary, and
// the callers who watch or use them. The store is the truth about members, machines and grants;
// the fleet is handed each record after it is committed. No I/O happens under its lock.
package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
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
	epoch uint64
	clock clock.Clock
	log   *slog.Logger

	saveSoon  signal
	stopSaver chan struct{}
	saver     sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	machines map[string]*machine
	members  []proto.Member // by name; replaced, never changed
	watchers map[*Watcher]struct{}
	unsaved  map[*machine]struct{}
	streams  quota
	watches  quota
}

// state is a machine at one moment. What it points to is never changed, so a copy can be read
// without the lock.
type state struct {
	store.Machine
	store.Presence
	online bool
	panes  summary
}

type machine struct {
	state
	link       *uplink // nil while there is none
	passes     map[*Pass]struct{}
	stopExpiry func()
	saved      summary // what the store holds; the saver's alone
}

// Open loads the fleet from the store, with every machine offline.
func Open(ctx context.Context, s *store.Store, epoch uint64, c clock.Clock, log *slog.Logger) (*Fleet, error) {
	f := &Fleet{
		store: s, epoch: epoch, clock: c, log: log,
		saveSoon: newSignal(), stopSaver: make(chan struct{}),
		machines: map[string]*machine{}, watchers: map[*Watcher]struct{}{}, unsaved: map[*machine]struct{}{},
		streams: quota{}, watches: quota{},
	}
	var records []store.Machine
	var summaries map[string]store.Summary
	err := s.View(ctx, func(tx store.Tx) (err error) {
		if f.members, err = tx.Members(); err != nil {
			return err
		}
		if records, err = tx.Machines(); err != nil {
			return err
		}
		summaries, err = tx.Summaries()
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(f.members, byName)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, record := range records {
		m, last := f.put(record), summaries[record.ID]
		m.Presence = last.Presence
		m.panes, _ = m.panes.with(proto.PaneUpdate{Set: last.Panes})
		m.saved = m.panes
	}
	f.saver.Go(f.saveLoop)
	return f, nil
}

// Close saves the summaries. Every link, watcher and pass must have ended first.
func (f *Fleet) Close() error {
	close(f.stopSaver)
	f.saver.Wait()
	f.mu.Lock()
	f.closed = true
	for _, m := range f.machines {
		m.stopExpiry()
	}
	f.mu.Unlock()
	return f.save()
}

// PutMember publishes a new or changed member.
func (f *Fleet) PutMember(member proto.Member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(f.members), func(m proto.Member) bool { return m.ID == member.ID })
	at, _ := slices.BinarySearchFunc(others, member, byName)
	f.members = slices.Insert(others, at, member)
	for w := range f.watchers {
		w.wake.raise()
	}
}

func byName(a, b proto.Member) int { return cmp.Compare(store.NameKey(a.Name), store.NameKey(b.Name)) }

// PutMachine publishes a new or changed machine. By the time it returns, the passes of callers who
// lost their access have been revoked. Records may arrive out of order; the newest policy wins.
func (f *Fleet) PutMachine(record store.Machine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.put(record)
}

func (f *Fleet) put(record store.Machine) *machine {
	m := f.machines[record.ID]
	if m == nil {
		m = &machine{passes: map[*Pass]struct{}{}, stopExpiry: func() {}}
		f.machines[record.ID] = m
	}
	if record.PolicyVersion > m.PolicyVersion {
		m.Machine = record
		if m.link != nil {
			m.link.policyChanged.raise()
		}
		f.accessChanged(m)
	}
	return m
}

// accessChanged acts on a new policy or an expiry, and sets a timer for the next expiry.
func (f *Fleet) accessChanged(m *machine) {
	now := f.clock.Now()
	for pass := range m.passes {
		if !team.Reaches(pass.who, m.Machine, now) {
			close(pass.revoked)
			delete(m.passes, pass)
		}
	}
	for w := range f.watchers {
		w.mark(m)
	}
	m.stopExpiry()
	if next := access.NewPolicy(team.Policy(m.Machine, now), access.Operate).NextExpiry(now); !next.IsZero() {
		m.stopExpiry = f.clock.At(next, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if !f.closed {
				f.accessChanged(m)
			}
		})
	}
}

// summaryChanged acts on a change to a machine's presence or panes.
func (f *Fleet) summaryChanged(m *machine) {
	now := f.clock.Now()
	for w := range f.watchers {
		if team.Sees(w.who, m.Machine, now) {
			w.mark(m)
		}
	}
	f.unsaved[m] = struct{}{}
	f.saveSoon.raise()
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
