package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"reflect"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// Each replica tells every other of the machines whose latest link is its own. That goes around the database, which would
// otherwise be written for every title and every report of a load, and it says at once when a replica has died.

// bulletin is a line of a feed: a revision, or a machine, or the end of the first picture.
type bulletin struct {
	// Revision is the team's, as the sender now enforces it. It comes before any machine that it made.
	Revision *store.Revision `json:"revision,omitempty"`
	Whole    bool            `json:"whole,omitempty"`

	Machine string       `json:"machine,omitempty"`
	Epoch   int64        `json:"epoch,omitempty"`
	Online  bool         `json:"online,omitempty"`
	Applied uint64       `json:"applied,omitempty"`
	Vitals  proto.Vitals `json:"vitals,omitzero"`
	// These are absent if they are unchanged. The first for each epoch has them all, whole.
	Presence *store.Presence   `json:"presence,omitempty"`
	Panes    *proto.PaneUpdate `json:"panes,omitempty"`
	Anchors  *anchorUpdate     `json:"anchors,omitempty"`
}

// anchorUpdate replaces all of a machine's anchors but the first so many.
type anchorUpdate struct {
	Keep int            `json:"keep"`
	Then []store.Anchor `json:"then"`
}

// feed is one other replica's. Like a Watcher it queues nothing.
type feed struct {
	wake  signal
	stale map[*machine]struct{} // under the fleet's lock
	sent  map[*machine]*state
}

// Feed writes bulletins until ctx ends or the writing fails.
func (f *Fleet) Feed(ctx context.Context, to io.Writer) {
	fd := &feed{wake: newSignal(), stale: map[*machine]struct{}{}, sent: map[*machine]*state{}}
	f.mu.Lock()
	for _, m := range f.machines {
		fd.stale[m] = struct{}{}
	}
	f.feeds[fd] = struct{}{}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.feeds, fd)
	}()

	out := bufio.NewWriterSize(to, 64<<10)
	lines := json.NewEncoder(out) // which can encode all that a summary holds; Flush reports a failure to write
	for told := store.Beginning; ; {
		f.mu.Lock()
		states, revision := snapshots(fd.stale), f.revision
		fd.stale = map[*machine]struct{}{}
		f.mu.Unlock()
		if revision != told {
			_ = lines.Encode(bulletin{Revision: &revision})
		}
		for m, s := range states {
			if s.removed && (!s.own || !s.online) {
				_ = lines.Encode(bulletin{Machine: s.ID}) // it has hung up
			}
			if !s.own || s.removed {
				delete(fd.sent, m)
				continue
			}
			_ = lines.Encode(s.bulletin(fd.sent[m]))
			fd.sent[m] = s
		}
		if told == store.Beginning {
			_ = lines.Encode(bulletin{Whole: true})
		}
		if told = revision; out.Flush() != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-fd.wake:
		}
	}
}

func (s *state) bulletin(last *state) bulletin {
	b := bulletin{Machine: s.ID, Epoch: s.epoch, Online: s.online, Applied: s.applied, Vitals: s.vitals}
	panes := proto.PaneUpdate{Reset: last == nil || last.epoch != s.epoch}
	if panes.Reset {
		last = new(state)
	}
	if panes.Reset || !reflect.DeepEqual(s.Presence, last.Presence) {
		b.Presence = &s.Presence
	}
	if panes.Set, panes.Gone = s.panes.since(last.panes); !panes.Empty() {
		b.Panes = &panes
	}
	keep := 0
	for keep < min(len(s.anchors), len(last.anchors)) && s.anchors[keep] == last.anchors[keep] {
		keep++
	}
	if panes.Reset || keep < len(s.anchors) {
		b.Anchors = &anchorUpdate{keep, s.anchors[keep:]}
	}
	return b
}

// tellPeers acts on any change to a machine, or to whose link it has.
func (f *Fleet) tellPeers(m *machine) {
	for fd := range f.feeds {
		if m.own || m.removed || m.wasOwn {
			fd.stale[m] = struct{}{}
			fd.wake.raise()
		}
	}
	m.wasOwn = m.own
}
