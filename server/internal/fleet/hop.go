package fleet

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// hopTimeout bounds the wait for another replica to take a stream.
const hopTimeout = 10 * time.Second

// PeerCall is the first line of a stream between replicas. Without a Hop it asks for a feed.
type PeerCall struct {
	Hop *Hop `json:"hop,omitempty"`
}

// Hop asks the replica that has a machine's link to carry a caller the rest of the way. The answer is the byte hopTaken, and
// then the daemon's stream; or any other byte, and a line with a *proto.Error.
type Hop struct {
	Machine string           `json:"machine"`
	Caller  access.Principal `json:"caller"`
	// Revision is the one that the caller was admitted under.
	Revision store.Revision `json:"revision"`
}

const hopTaken, hopRefused = '+', '-'

// ask opens the hop on a new stream.
func (h Hop) ask(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(hopTimeout)) // cannot fail on a link's stream
	stream, answer := link.NewStream(conn), []byte{0}
	if err := stream.WriteLine(PeerCall{Hop: &h}); err != nil {
		return err
	} else if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	} else if answer[0] == hopTaken {
		return conn.SetDeadline(time.Time{})
	}
	refusal := new(proto.Error)
	if err := stream.ReadLine(refusal, proto.MaxRequest); err != nil {
		return err
	}
	return refusal
}

// TakeHop decides about a hop again, and answers it on conn. It returns nil if that was a refusal. The caller has a pass
// here too, so either replica can end their stream without the other.
func (f *Fleet) TakeHop(ctx context.Context, h Hop, conn net.Conn, cut func()) *Pass {
	p, err := f.admitHop(ctx, h, cut)
	if err != nil {
		if _, failed := conn.Write([]byte{hopRefused}); failed == nil {
			_ = link.NewStream(conn).WriteLine(err) // the other replica may have gone
		}
		return nil
	}
	_, _ = conn.Write([]byte{hopTaken}) // if it has, the relay finds out
	return p
}

func (f *Fleet) admitHop(ctx context.Context, h Hop, cut func()) (*Pass, error) {
	if (f.stale() || h.Revision > f.team.Revision()) && f.confirm(ctx, f.team.Refresh) != nil {
		return nil, ErrLapsed
	}
	f.mu.Lock()
	var p *Pass
	var err error
	switch m := f.machines[h.Machine]; {
	case m == nil || !f.stands(h.Caller) || !m.policy.Reaches(h.Caller, f.clock.Now()):
		err = errJustEnded
	case m.link == nil || !m.online:
		err = offline(m.Name, h.Caller)
	default:
		// Every stream of a guest's comes through here, so this is where their browsers are all counted.
		if h.Caller.Guest {
			err = f.takeBrowser(h.Caller)
		}
		if err == nil {
			p = f.issue(m, h.Caller, cut)
			p.hopped = true
		}
	}
	if f.mu.Unlock(); err != nil {
		return nil, err
	}
	return p.open()
}

// locate asks the store where a machine's link is, if no feed has said. A feed can be behind, as in the moment after a link comes up.
func (f *Fleet) locate(ctx context.Context, ref string) (at *peer) {
	f.mu.Lock()
	m := f.lookUp(ref)
	if m == nil || m.online || len(f.peers) == 0 {
		f.mu.Unlock()
		return nil
	}
	id := m.ID
	f.mu.Unlock()
	_ = f.store.View(ctx, func(tx store.Tx) error { // failing that, the machine is offline
		replicaID, _, err := tx.Link(id)
		f.mu.Lock()
		defer f.mu.Unlock()
		at = f.peers[replicaID]
		return err
	})
	return at
}
