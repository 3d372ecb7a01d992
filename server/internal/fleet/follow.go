package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// applyTimeout bounds the wait for daemons to enforce a change.
const applyTimeout = 2 * time.Second

// Publish takes in a change. By the time it returns, whoever lost their access can send no more through this server.
func (f *Fleet) Publish(news team.News) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.revision = news.Revision; news.Roster != nil {
		f.setRoster(news.Roster)
	}
	if news.Since == store.Beginning {
		gone := maps.Clone(f.machines)
		for _, record := range news.Machines {
			delete(gone, record.ID)
		}
		news.Removed = slices.Collect(maps.Keys(gone))
	}
	for _, id := range news.Removed {
		f.remove(id)
	}
	for _, record := range news.Machines {
		f.put(record)
	}
	for fd := range f.feeds {
		fd.wake.raise()
	}
}

// Await waits until every other replica has a change, and each machine in it that is online enforces it or, if it was removed, hangs up.
func (f *Fleet) Await(ctx context.Context, news team.News) {
	// All are at it already, so one deadline serves them all.
	timeout, stop := clock.Alarm(f.clock, f.clock.Now().Add(applyTimeout))
	defer stop()
	for {
		f.mu.Lock()
		behind, progress := f.behind(&news), f.progress.next()
		f.mu.Unlock()
		if behind == "" {
			return
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return
		case <-timeout:
			f.log.Warn("a machine or replica is slow to apply a change", "name", behind, "revision", news.Revision)
			return
		}
	}
}

// behind names a machine or replica that has yet to enforce news, and takes out of it those before that one.
func (f *Fleet) behind(news *team.News) string {
	for ; len(news.Machines) > 0; news.Machines = news.Machines[1:] {
		if m := f.machines[news.Machines[0].ID]; m != nil && m.online && m.applied < news.Machines[0].PolicyVersion {
			return m.Name
		}
	}
	for ; len(news.Removed) > 0; news.Removed = news.Removed[1:] {
		if m := f.leaving[news.Removed[0]]; m != nil && m.online {
			return m.Name
		}
	}
	for id, p := range f.peers {
		if p.revision < news.Revision {
			return id
		}
	}
	return ""
}

// setRoster cuts off callers who are no longer admitted. Their streams get no grace: a daemon is not
// told of devices, nor that its custodian is deactivated, and would go on sending.
func (f *Fleet) setRoster(roster *team.Roster) {
	f.roster = roster
	for p := range f.passes {
		if !f.stands(p.who) {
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
			for _, m := range f.machines {
				w.mark(m)
			}
		}
		w.who = who
		w.wake.raise()
	}
}

func (f *Fleet) put(record store.Record) {
	m := f.machines[record.ID]
	if m == nil {
		m = f.add(record.ID)
	}
	if f.named[m.Name] == m { // another may have taken the name in the same news
		delete(f.named, m.Name)
	}
	m.Record, m.nameKey, f.named[record.Name] = record, store.NameKey(record.Name), m
	if m.link != nil {
		m.link.policyChanged.raise()
	}
	f.index(m)
}

func (f *Fleet) remove(id string) {
	m := f.machines[id]
	if m == nil { // it came and went on another replica
		return
	}
	delete(f.machines, id)
	delete(f.named, m.Name)
	m.Record, m.policy, m.removed = store.Record{Machine: m.Machine}, new(access.Policy), true
	if m.link != nil {
		f.leaving[id] = m
		m.link.policyChanged.raise()
		f.clock.At(f.clock.Now().Add(refusalStays), m.link.cut)
	} else if m.via != nil && m.online {
		f.leaving[id] = m
	}
	f.accessChanged(m)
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
		if !m.policy.Reaches(p.who, now) {
			p.revoke()
		}
	}
	was := m.audience
	m.audience = audience{m.policy, now, len(m.Requests) > 0}
	for w := range f.watchers {
		if was.has(w.who) || m.audience.has(w.who) {
			w.mark(m)
		}
	}
	due, next := team.Deadlines(m.Record, now)
	m.deadline = next
	if f.changed(m); due {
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
	f.changed(m)
	if f.tellWatchers(m); m.own {
		f.unsaved[m] = struct{}{}
		f.saveSoon.raise()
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
func (f *Fleet) stateOf(machineID string) *state {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.machines[machineID]; m != nil {
		return m.snapshot()
	}
	return f.nowhere
}
