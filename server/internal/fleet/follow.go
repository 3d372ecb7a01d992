package fleet

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// applyTimeout bounds the wait for daemons to enforce a change.
const applyTimeout = 2 * time.Second

// Publish takes in a change. By the time it returns, whoever lost their access can send no more.
func (f *Fleet) Publish(news team.News) (await func(context.Context)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if news.Roster != nil {
		f.setRoster(news.Roster)
	}
	awaited := map[*machine]uint64{}
	for _, record := range news.Machines {
		awaited[f.put(record)] = record.PolicyVersion
	}
	for _, id := range news.Removed {
		awaited[f.remove(id)] = 0
	}
	return func(ctx context.Context) {
		// Every link is pushing already, so one deadline serves them all.
		timeout, stop := clock.Alarm(f.clock, f.clock.Now().Add(applyTimeout))
		defer stop()
		for m, version := range awaited {
			f.awaitApplied(ctx, m, version, timeout)
		}
	}
}

// awaitApplied waits until a machine that is online enforces a version or, if it was removed, hangs up.
func (f *Fleet) awaitApplied(ctx context.Context, m *machine, version uint64, timeout <-chan struct{}) {
	for {
		f.mu.Lock()
		if !m.online || !m.removed && m.link.applied >= version {
			f.mu.Unlock()
			return
		}
		name, progress, ended := m.Name, m.link.progress, m.link.mux.Done()
		f.mu.Unlock()
		select {
		case <-progress:
		case <-ended:
			return
		case <-ctx.Done():
			return
		case <-timeout:
			f.log.Warn("a machine is slow to apply its policy", "machine", name, "version", version)
			return
		}
	}
}

// setRoster cuts off callers who are no longer admitted. Their streams get no grace: a daemon is not
// told of devices, nor that its custodian is deactivated, and would go on sending.
func (f *Fleet) setRoster(roster *team.Roster) {
	f.roster = roster
	for p := range f.passes {
		if _, err := roster.Standing(team.Caller{Device: p.Opening.Caller.Device}); err != nil && !p.Opening.Caller.Guest {
			p.revoke()
			p.cut()
		}
	}
	for w := range f.watchers {
		who, err := roster.Standing(w.who)
		if err != nil {
			w.cut()
			delete(f.watchers, w)
			continue
		}
		if who.Role != w.who.Role {
			w.markAll()
		}
		w.who = who
		w.wake.raise()
	}
}

func (f *Fleet) put(record store.Record) *machine {
	m := f.machines[record.ID]
	if m == nil {
		m = f.add(record.ID)
	}
	delete(f.named, m.Name)
	m.Record, f.named[record.Name] = record, m
	if m.link != nil {
		m.link.policyChanged.raise()
	}
	f.index(m)
	return m
}

func (f *Fleet) remove(id string) *machine {
	m := f.machines[id]
	delete(f.machines, id)
	delete(f.named, m.Name)
	m.Record, m.policy, m.removed = store.Record{Machine: m.Machine}, new(access.Policy), true
	if m.link != nil {
		m.link.policyChanged.raise()
		f.clock.At(f.clock.Now().Add(refusalStays), m.link.cut)
	}
	f.accessChanged(m)
	return m
}

// index acts on a new record or a new ceiling.
func (f *Fleet) index(m *machine) {
	rules := team.Rules(m.Record, f.clock.Now())
	rules.Private = m.Private
	m.policy = access.NewPolicy(rules, m.Ceiling)
	f.accessChanged(m)
}

// accessChanged acts on a new policy or an expiry, and sets a timer for the next expiry.
func (f *Fleet) accessChanged(m *machine) {
	now := f.clock.Now()
	for p := range m.admitted {
		if !m.policy.Reaches(p.Opening.Caller, now) {
			p.revoke()
		}
	}
	for w := range f.watchers {
		w.mark(m)
	}
	due, next := team.Deadlines(m.Record, now)
	if due {
		f.expireSoon.raise()
	}
	if m.stopExpiry(); !next.IsZero() {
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
	f.tellWatchers(m)
	f.unsaved[m] = struct{}{}
	f.saveSoon.raise()
}

func (f *Fleet) tellWatchers(m *machine) {
	now := f.clock.Now()
	for w := range f.watchers {
		if team.Sees(w.who, m.policy, now) {
			w.mark(m)
		}
	}
}

// Ceiling returns all that a machine lets a remote caller hold.
func (f *Fleet) Ceiling(machineID string) access.Caps { return f.stateOf(machineID).policy.Ceiling() }

// PaneName returns a pane's last known name, if there is one.
func (f *Fleet) PaneName(machineID, paneID string) string {
	return f.stateOf(machineID).nameIn(access.Pane(paneID))
}

// Chat returns the chat in a target as it was last known, or an empty one.
func (f *Fleet) Chat(machineID string, on access.Target) proto.Chat {
	return f.stateOf(machineID).chatIn(on)
}

// stateOf returns a machine's state, which is empty and admits nobody if it has been removed.
func (f *Fleet) stateOf(machineID string) state {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.machines[machineID]; m != nil {
		return m.state
	}
	return state{policy: new(access.Policy), removed: true}
}
