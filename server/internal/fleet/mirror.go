package fleet

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// peer is a connection to another replica.
type peer struct {
	mux *link.Mux
	// revision is the last that it announced, and is under the fleet's lock.
	revision store.Revision
}

// Mirror keeps the machines of another replica in the picture, and lets callers hop to them, until its connection ends.
// They then show as offline. It is a cluster.Follow.
func (f *Fleet) Mirror(ctx context.Context, replicaID string, mux *link.Mux, heard func()) error {
	conn, err := mux.Open()
	if err != nil {
		return err
	}
	stream, p := link.NewStream(conn), &peer{mux: mux, revision: store.Beginning}
	defer stream.Close()
	f.mu.Lock()
	f.peers[replicaID] = p
	f.mu.Unlock()
	defer f.losePeer(replicaID, p)
	for err = stream.WriteLine(PeerCall{}); err == nil; {
		var b bulletin
		switch err = stream.ReadLine(&b, proto.MaxMessage); {
		case err != nil:
		case b.Revision != nil:
			err = f.keepUp(ctx, p, *b.Revision)
		case b.Whole:
			heard()
		case b.Machine != "":
			f.mirror(p, b)
		}
	}
	return err
}

// keepUp reads what another replica has read. Failing that, this one is known to be out of date, and does not wait to lapse.
func (f *Fleet) keepUp(ctx context.Context, p *peer, revision store.Revision) error {
	f.mu.Lock()
	p.revision = revision
	f.progress.fire()
	f.mu.Unlock()
	if revision <= f.team.Revision() {
		return nil
	}
	err := f.confirm(ctx, f.team.Refresh)
	if revision <= f.team.Revision() {
		return nil
	} else if err != nil && ctx.Err() == nil {
		f.lapse("another replica has a change that this one cannot read")
	}
	return err
}

func (f *Fleet) mirror(p *peer, b bulletin) {
	f.mu.Lock()
	m := f.machines[b.Machine]
	if m == nil {
		if m = f.leaving[b.Machine]; m != nil && m.via == p && !b.Online {
			delete(f.leaving, b.Machine)
			f.progress.fire()
		}
		f.mu.Unlock()
		return
	}
	panes := m.panes
	if b.Panes != nil {
		f.mu.Unlock()
		panes, _ = panes.with(*b.Panes)
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	// Only a later link could have changed the panes meanwhile.
	if m.removed || b.Epoch < m.epoch || b.Epoch == m.epoch && m.own {
		return
	}
	if m.link != nil {
		m.link.cut()
	}
	m.link, m.own, m.linked, m.via, m.epoch = nil, false, false, p, b.Epoch
	if m.vitals != b.Vitals {
		f.vitalsChanged(m)
	}
	shown := b.Presence != nil || b.Panes != nil || m.online != b.Online
	m.online, m.applied, m.vitals, m.panes = b.Online, b.Applied, b.Vitals, panes
	if a := b.Anchors; a != nil {
		m.anchors = slices.Concat(m.anchors[:max(0, min(a.Keep, len(m.anchors)))], a.Then)
	}
	if b.Presence != nil {
		old := m.Facts
		if m.Presence = *b.Presence; !reflect.DeepEqual(old, m.Facts) {
			f.index(m)
		}
	}
	if f.changed(m); shown {
		f.tellWatchers(m)
	}
}

func (f *Fleet) losePeer(replicaID string, p *peer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.peers[replicaID] == p {
		delete(f.peers, replicaID)
	}
	for _, m := range f.machines {
		if m.via == p {
			m.via = nil
			f.setOnline(m, false)
		}
	}
	maps.DeleteFunc(f.leaving, func(_ string, m *machine) bool { return m.via == p })
	f.progress.fire()
}
