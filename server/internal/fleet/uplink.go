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
	// applyTimeout bounds the wait for a daemon to enforce a new policy.
	applyTimeout = 2 * time.Second
	// refusalStays is how long a refused daemon has to read why.
	refusalStays = time.Second
)

// uplink is one link from a machine.
type uplink struct {
	mux           *link.Mux
	control       *link.Stream
	cut           func()
	policyChanged signal

	// These are under the fleet's lock. progress is closed and replaced whenever applied rises.
	applied  uint64
	progress chan struct{}
}

// ServeLink runs a machine's link on conn until it ends, replacing any earlier one. cut must break
// conn at once, from any goroutine.
func (f *Fleet) ServeLink(record store.Machine, conn net.Conn, cut func()) {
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

	l := &uplink{mux: mux, cut: cut, policyChanged: newSignal(), progress: make(chan struct{})}
	first, err := f.greet(l)
	if err == nil {
		m := f.attach(record, l)
		log.Info("link up")
		tasks.Go(func() { f.pushPolicies(m, l) })
		err = f.readReports(m, l, first)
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

func (f *Fleet) attach(record store.Machine, l *uplink) *machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.put(record)
	if m.link != nil {
		m.link.cut()
		f.setOnline(m, false)
	}
	m.link = l
	return m
}

func (f *Fleet) detach(m *machine, l *uplink) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.link == l {
		m.link = nil
		f.setOnline(m, false)
	}
}

func (f *Fleet) setOnline(m *machine, online bool) {
	if m.online != online {
		m.online, m.LastSeen = online, f.clock.Now().UTC().Truncate(store.Precision)
		f.summaryChanged(m)
	}
}

func (f *Fleet) pushPolicies(m *machine, l *uplink) {
	for {
		f.mu.Lock()
		record := m.Machine
		f.mu.Unlock()
		now := f.clock.Now()
		push := proto.PolicyPush{Epoch: f.epoch, Version: record.PolicyVersion, Name: record.Name, Now: now.UTC(), Policy: team.Policy(record, now)}
		if l.control.WriteLine(push) != nil {
			l.cut()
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

var errReplaced = errors.New("a newer link replaced it")

// readReports takes in first and all that follow it.
func (f *Fleet) readReports(m *machine, l *uplink, first report) error {
	version, system := proto.Clean(first.Hello.Version, maxWordBytes), proto.Clean(first.Hello.OS, maxWordBytes)
	f.mu.Lock()
	panes, name := m.panes, m.Name
	f.mu.Unlock()
	reset, warned := false, false
	for r := first; ; {
		if r.Panes != nil {
			update := r.Panes.PaneUpdate
			update.Set = r.Panes.Set
			if reset = reset || update.Reset; !reset {
				return proto.Errorf(proto.CodeInvalid, "a link's first report of panes must be a reset; upgrade purser on this machine")
			}
			var dropped int
			if panes, dropped = panes.with(update); dropped > 0 && !warned {
				warned = true
				f.log.Warn("some panes are malformed or past the limits, and are not listed", "machine", name)
			}
		}
		f.mu.Lock()
		if m.link != l {
			f.mu.Unlock()
			return errReplaced
		}
		if r.Panes != nil {
			m.panes, m.Version, m.OS = panes, version, system
			f.setOnline(m, true)
			f.summaryChanged(m)
		}
		if r.Applied > l.applied {
			close(l.progress)
			l.applied, l.progress = r.Applied, make(chan struct{})
		}
		f.mu.Unlock()
		r = report{}
		if err := l.control.ReadLine(&r, proto.MaxMessage); err != nil {
			return err
		}
	}
}

// AwaitApplied waits, briefly, until a machine that is online enforces the policy in record.
func (f *Fleet) AwaitApplied(ctx context.Context, record store.Machine) {
	timeout, stop := clock.Alarm(f.clock, f.clock.Now().Add(applyTimeout))
	defer stop()
	for {
		f.mu.Lock()
		m := f.machines[record.ID]
		if m == nil || !m.online || m.link.applied >= record.PolicyVersion {
			f.mu.Unlock()
			return
		}
		progress, ended := m.link.progress, m.link.mux.Done()
		f.mu.Unlock()
		select {
		case <-progress:
		case <-ended:
			return
		case <-ctx.Done():
			return
		case <-timeout:
			f.log.Warn("a machine is slow to apply its policy", "machine", record.Name, "version", record.PolicyVersion)
			return
		}
	}
}
