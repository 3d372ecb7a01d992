package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

const (
	helloTimeout = 10 * time.Second
	// refusalStays is how long a refused daemon has to read why.
	refusalStays = time.Second
)

// uplink is one link from a machine.
type uplink struct {
	mux           *link.Mux
	control       *link.Stream
	cut           func()
	policyChanged signal
}

// ServeLink runs a machine's link on conn until it ends, replacing any earlier one. cut must end
// ctx and break conn at once, from any goroutine. serve is given each further stream that the machine opens, one at a time.
func (f *Fleet) ServeLink(ctx context.Context, record store.Machine, conn net.Conn, cut func(), serve func(net.Conn)) {
	log := f.log.With("machine", record.Name)
	mux, err := link.AcceptMux(conn)
	if err != nil {
		log.Error("cannot start a link", "error", err)
		return
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer mux.Close()
	defer cut()
	tasks.Go(func() {
		<-mux.Done()
		cut() // a polite close would wait for a peer that has gone silent
	})

	l := &uplink{mux: mux, cut: cut, policyChanged: newSignal()}
	first, err := f.greet(l)
	if err == nil && first.Hello.Epoch == f.team.Epoch && first.Hello.Policy > record.PolicyVersion {
		err = f.team.CatchUp(ctx, record.ID, first.Hello.Policy)
	}
	var m *machine
	var anchors []store.Anchor
	if err == nil {
		m, anchors, err = f.attach(ctx, record, l)
	}
	if err == nil {
		log.Info("link up")
		tasks.Go(func() { f.pushPolicies(m, l, anchors) })
		tasks.Go(func() {
			for stream, err := mux.Accept(); err == nil; stream, err = mux.Accept() {
				serve(stream)
				stream.Close()
			}
		})
		err = f.readReports(ctx, m, l, first)
		f.detach(m, l)
	}
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		log.Warn("link refused", "reason", proto.Clean(refusal.Message, proto.MaxAlert))
		defer f.clock.At(f.clock.Now().Add(refusalStays), cut)()
		if l.control.WriteLine(proto.PolicyPush{Error: refusal}) == nil {
			<-mux.Done()
		}
		return
	}
	log.Info("link down", "reason", err)
}

// greet accepts the control stream and returns its first report, which holds a Hello.
func (f *Fleet) greet(l *uplink) (first report, err error) {
	defer f.clock.At(f.clock.Now().Add(helloTimeout), l.cut)()
	control, err := l.mux.Accept()
	if err != nil {
		return first, fmt.Errorf("waiting for the control stream: %w", err)
	}
	l.control = link.NewStream(control)
	switch err = l.control.ReadLine(&first, proto.MaxMessage); {
	case err != nil:
	case first.Hello == nil:
		err = proto.Errorf(proto.CodeInvalid, "a link must begin with a hello; upgrade purser on this machine")
	case first.Hello.Protocol < proto.MinLevel:
		err = proto.Errorf(proto.CodeProtocol, "this machine speaks protocol %d, and the server needs %d or later; upgrade purser on this machine",
			first.Hello.Protocol, proto.MinLevel)
	}
	return first, err
}

// attach makes l the machine's link, in place of any on this server or another. It returns the machine and its anchors so far.
func (f *Fleet) attach(ctx context.Context, record store.Machine, l *uplink) (m *machine, _ []store.Anchor, err error) {
	var epoch int64
	var stored []store.Anchor
	if f.store.Shared {
		if epoch, stored, err = f.store.TakeLink(ctx, record.ID, f.replica); err != nil {
			return nil, nil, fmt.Errorf("recording the link: %w", err)
		}
		f.anchoring.Lock()
		defer f.anchoring.Unlock()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch m = f.machines[record.ID]; {
	case m == nil || f.store.Shared && epoch == 0:
		return nil, nil, team.Removed(record.Name)
	case epoch < m.epoch:
		return nil, nil, errReplaced
	case m.link != nil:
		m.link.cut()
	}
	if f.store.Shared {
		if m.anchored = stored; newer(m.anchors, stored) { // the last replica may have died before it wrote them
			f.unanchored[m] = struct{}{}
			f.anchorSoon.raise()
		} else {
			m.anchors = stored
		}
	}
	m.link, m.via, m.own, m.linked, m.epoch, m.applied = l, nil, true, true, epoch, 0
	f.setOnline(m, false)
	f.changed(m)
	return m, m.anchors, nil
}

// detach first saves the link's last anchor, which may be the last that is ever heard from the machine.
func (f *Fleet) detach(m *machine, l *uplink) {
	if f.saveAnchors() != nil {
		f.anchorSoon.raise() // which tries again, and logs why
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.link == l {
		m.link, m.linked = nil, false
		delete(f.leaving, m.ID)
		f.setOnline(m, false)
		f.summaryChanged(m)
	}
}

func (f *Fleet) setOnline(m *machine, online bool) {
	if m.online != online {
		m.online, m.LastSeen, m.vitals = online, f.now(), proto.Vitals{}
		f.summaryChanged(m)
	}
}

// now is the time as the store will give it back.
func (f *Fleet) now() time.Time { return f.clock.Now().UTC().Truncate(store.Precision) }

// pushPolicies keeps a machine told of its policy, starting with the anchors that it must answer to.
// A policy that may be out of date is not renewed, and so lapses.
func (f *Fleet) pushPolicies(m *machine, l *uplink, anchors []store.Anchor) {
	for ; f.awaitCurrent(l.mux.Done()); anchors = nil {
		f.mu.Lock()
		s := m.snapshot()
		f.mu.Unlock()
		now := f.clock.Now()
		if l.control.WriteLine(s.push(f.team.Epoch, anchors, now)) != nil {
			l.cut()
			return
		} else if s.removed {
			return
		}
		renew, stop := clock.Alarm(f.clock, now.Add(proto.PolicyRenewal))
		select {
		case <-renew:
		case <-l.policyChanged:
			stop()
		case <-l.mux.Done():
			stop()
			return
		}
	}
}

func (s *state) push(epoch uint64, anchors []store.Anchor, now time.Time) proto.PolicyPush {
	if s.removed {
		return proto.PolicyPush{Error: team.Removed(s.Name)}
	}
	rules := team.Rules(s.Record, now)
	push := proto.PolicyPush{
		Epoch: epoch, Version: s.PolicyVersion, Name: s.Name, Custodian: s.CustodianName, Now: now.UTC(),
		Policy: rules, Actors: team.Actors(s.Record, rules, now), Anchors: heads(anchors),
	}
	for _, r := range s.Requests {
		if r.PaneName = s.nameIn(r.On); now.Before(r.Expires()) {
			push.Requests = append(push.Requests, r.AccessRequest)
		}
	}
	if s.Transfer.Open(now) {
		push.Transfer = &s.Transfer.Transfer
	}
	return push
}
