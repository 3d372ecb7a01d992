package fleet

import (
	"net"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

const maxStreams = 256 // for each member

// Pass is one caller's admission to a machine, and a stream to its daemon.
type Pass struct {
	// Stream has had nothing written to it; Opening must be first.
	Stream  net.Conn
	Opening proto.Opening

	fleet   *Fleet
	machine *machine
	who     proto.Member
	revoked chan struct{}
}

// Admit opens a stream to a machine that who can see, or says why not.
func (f *Fleet) Admit(who proto.Member, record store.Machine) (*Pass, error) {
	p, mux, err := f.admit(who, record)
	if err != nil {
		return nil, err
	}
	if p.Stream, err = mux.Open(); err != nil {
		p.release()
		return nil, offline(record)
	}
	return p, nil
}

// admit decides and registers under one hold of the lock, so no revocation can fall between.
func (f *Fleet) admit(who proto.Member, record store.Machine) (*Pass, *link.Mux, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.put(record)
	switch {
	case !team.Reaches(who, m.Machine, f.clock.Now()):
		return nil, nil, proto.Errorf(proto.CodeDenied, "you hold no grant on %s; ask its custodian, %s, for one", m.Name, m.CustodianName)
	case !m.online:
		return nil, nil, offline(record)
	case !f.streams.take(who.ID, maxStreams):
		return nil, nil, proto.Errorf(proto.CodeTooLarge, "you have %d streams open through the server, which is the limit; close some", maxStreams)
	}
	p := &Pass{
		Opening: proto.Opening{Caller: team.Principal(who), Version: m.PolicyVersion},
		fleet:   f, machine: m, who: who, revoked: make(chan struct{}),
	}
	m.passes[p] = struct{}{}
	return p, m.link.mux, nil
}

func offline(m store.Machine) error {
	return proto.Errorf(proto.CodeUnreachable, "%s is offline; check that it is on and connected, and run `purser daemon start` there", m.Name)
}

// Revoked is closed when the caller no longer holds anything on the machine. A later grant does
// not undo that.
func (p *Pass) Revoked() <-chan struct{} { return p.revoked }

// Close ends the stream and gives the pass back. Call it once.
func (p *Pass) Close() error {
	defer p.release()
	return p.Stream.Close()
}

func (p *Pass) release() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	delete(p.machine.passes, p)
	p.fleet.streams.release(p.who.ID)
}
