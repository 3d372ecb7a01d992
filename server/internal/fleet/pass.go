package fleet

import (
	"net"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/team"
)

const maxStreams = 256 // for each member

// Pass is one caller's admission to a machine, and a stream to its daemon.
type Pass struct {
	// Stream has had nothing written to it; Opening must be first.
	Stream  net.Conn
	Opening proto.Opening
	// RevokedAt can be read once Revoked is closed.
	RevokedAt time.Time

	fleet   *Fleet
	machine *machine
	cut     func()
	revoked chan struct{}
}

// Admit opens a stream to the machine with a name or id, or says why not. It reads nothing from the
// store. cut must break the caller's connection at once, without waiting.
func (f *Fleet) Admit(who team.Caller, ref string, cut func()) (*Pass, error) {
	p, mux, err := f.admit(who, ref, cut)
	if err != nil {
		return nil, err
	}
	return p.open(mux, offline(ref))
}

// open gives the pass its stream, or gives the pass back and returns failure.
func (p *Pass) open(mux *link.Mux, failure error) (_ *Pass, err error) {
	if p.Stream, err = mux.Open(); err != nil {
		p.release()
		return nil, failure
	}
	return p, nil
}

// admit decides and registers under one hold of the lock, so no revocation can fall between.
func (f *Fleet) admit(who team.Caller, ref string, cut func()) (*Pass, *link.Mux, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	who, err := f.roster.Standing(who)
	if err != nil {
		return nil, nil, err
	}
	now := f.clock.Now()
	m, err := f.find(who, ref, now)
	switch {
	case err != nil:
		return nil, nil, err
	case !m.policy.Reaches(who.Principal(), now):
		return nil, nil, proto.Errorf(proto.CodeDenied, "you hold no grant on %s; ask its custodian, %s, for one with `%s`",
			m.Name, m.CustodianName, access.Ask(m.Name, access.AllPanes, access.Observe))
	case !m.online:
		return nil, nil, offline(m.Name)
	case !f.streams.take(who.ID, maxStreams):
		return nil, nil, proto.Errorf(proto.CodeTooLarge, "you have %d streams open through the server, which is the limit; close some", maxStreams)
	}
	return f.issue(m, who.Principal(), cut), m.link.mux, nil
}

func (f *Fleet) issue(m *machine, who access.Principal, cut func()) *Pass {
	p := &Pass{Opening: proto.Opening{Caller: who, Version: m.PolicyVersion}, fleet: f, machine: m, cut: cut, revoked: make(chan struct{})}
	m.admitted[p], f.passes[p] = struct{}{}, struct{}{}
	return p
}

func offline(name string) error {
	return proto.Errorf(proto.CodeUnreachable, "%s is offline; check that it is on and connected, and run `purser daemon start` there", name)
}

// Revoked is closed when the caller no longer holds anything on the machine. A later grant does
// not undo that.
func (p *Pass) Revoked() <-chan struct{} { return p.revoked }

// revoke is called under the fleet's lock, any number of times.
func (p *Pass) revoke() {
	if _, admitted := p.machine.admitted[p]; admitted {
		delete(p.machine.admitted, p)
		p.RevokedAt = p.fleet.clock.Now()
		close(p.revoked)
	}
}

// Close ends the stream and gives the pass back. Call it once.
func (p *Pass) Close() error {
	defer p.release()
	return p.Stream.Close()
}

func (p *Pass) release() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	delete(p.machine.admitted, p)
	delete(p.fleet.passes, p)
	if who := p.Opening.Caller; who.Guest {
		p.fleet.releaseBrowser(who)
	} else {
		p.fleet.streams.release(who.ID)
	}
}
