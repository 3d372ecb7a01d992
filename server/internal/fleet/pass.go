package fleet

import (
	"context"
	"errors"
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
	// Stream is ready for the caller's request.
	Stream net.Conn
	// RevokedAt can be read once Revoked is closed.
	RevokedAt time.Time

	fleet   *Fleet
	machine *machine
	// at is the machine when the pass was issued, and mux leads to it: its link or, with a hop, the replica that has that.
	at  *state
	mux *link.Mux
	hop *Hop
	who access.Principal
	// hopped says that the caller came through another replica.
	hopped  bool
	cut     func()
	revoked chan struct{}
}

// Admit opens a stream to the machine with a name or id, or says why not. cut must break the caller's connection at
// once, without waiting.
func (f *Fleet) Admit(ctx context.Context, who team.Caller, ref string, cut func()) (*Pass, error) {
	p, err := f.admit(who, ref, f.locate(ctx, ref), cut)
	if err != nil {
		return nil, err
	}
	return p.open()
}

// admit decides and registers under one hold of the lock, so no revocation can fall between.
func (f *Fleet) admit(who team.Caller, ref string, located *peer, cut func()) (*Pass, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	who, err := f.roster.Standing(who)
	if err != nil {
		return nil, err
	}
	now := f.clock.Now()
	m, err := f.find(who, ref, now)
	switch {
	case err != nil:
		return nil, err
	case !m.policy.Reaches(who.Principal(), now):
		return nil, proto.Errorf(proto.CodeDenied, "you hold no grant on %s; ask its custodian, %s, for one with `%s`",
			m.Name, m.CustodianName, access.Ask(m.Name, access.AllPanes, access.Observe))
	case !m.online && located == nil:
		return nil, offline(m.Name, who.Principal())
	case !f.streams.take(who.ID, maxStreams):
		return nil, proto.Errorf(proto.CodeTooLarge, "you have %d streams open through the server, which is the limit; close some", maxStreams)
	case !m.online:
		return f.issueVia(located, m, who.Principal(), cut), nil
	}
	return f.issue(m, who.Principal(), cut), nil
}

// issue makes a pass to a machine that is online.
func (f *Fleet) issue(m *machine, who access.Principal, cut func()) *Pass {
	return f.issueVia(m.via, m, who, cut)
}

func (f *Fleet) issueVia(via *peer, m *machine, who access.Principal, cut func()) *Pass {
	p := &Pass{fleet: f, machine: m, at: m.snapshot(), who: who, cut: cut, revoked: make(chan struct{})}
	if via != nil {
		p.mux, p.hop = via.mux, &Hop{Machine: m.ID, Caller: who, Revision: f.revision}
	} else {
		p.mux = m.link.mux
	}
	m.admitted[p], f.passes[p] = struct{}{}, struct{}{}
	return p
}

// open gives the pass its stream, or gives the pass back.
func (p *Pass) open() (_ *Pass, err error) {
	if p.Stream, err = p.mux.Open(); err != nil {
		p.release()
		return nil, offline(p.at.Name, p.who)
	}
	if p.hop != nil {
		err = p.hop.ask(p.Stream)
	} else {
		err = link.NewStream(p.Stream).WriteLine(proto.Opening{Caller: p.who, Version: p.at.PolicyVersion})
	}
	if err == nil {
		return p, nil
	} else if _, explained := errors.AsType[*proto.Error](err); !explained {
		err = offline(p.at.Name, p.who)
	}
	_ = p.Close() // the first failure is the one to report
	return nil, err
}

// offline tells each kind of caller what they can use.
func offline(name string, who access.Principal) error {
	switch {
	case who.Guest:
		return proto.Errorf(proto.CodeUnreachable, "the machine %s is offline", name)
	case who.Delegate:
		return proto.Errorf(proto.CodeUnreachable, "the session's machine is offline, so nothing was sent; try again when it is back")
	}
	return proto.Errorf(proto.CodeUnreachable, "%s is offline; check that it is on and connected, and run `purser daemon start` there", name)
}

// stands reports whether the roster still admits someone. Guests and workplaces have no device in it.
func (f *Fleet) stands(who access.Principal) bool {
	if who.Delegate && !who.Guest {
		member := f.roster.ByID(who.ID)
		return member.ID != "" && !member.Deactivated
	}
	_, err := f.roster.Standing(team.Caller{Device: who.Device})
	return err == nil || who.Guest
}

// AwaitOutput reports true once the daemon's bytes may be passed on, or false if done is closed first.
func (p *Pass) AwaitOutput(done <-chan struct{}) bool { return p.fleet.awaitCurrent(done) }

// AwaitInput is the same for the caller's, and false once the pass is revoked. They wait for the machine to apply its
// policy too, or what was typed after a narrowing could overtake it.
func (p *Pass) AwaitInput(done <-chan struct{}) bool {
	if !p.fleet.awaitCurrent(done) || !p.fleet.awaitEnd(p.machine.lagging.Load, &p.fleet.progress, done) {
		return false
	}
	select {
	case <-p.revoked:
		return false
	default:
		return true
	}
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
	if p.who.Guest {
		p.fleet.releaseBrowser(p.who)
	} else if !p.hopped {
		p.fleet.streams.release(p.who.ID)
	}
}
