// Package uplink holds a machine's one outbound link to its server, and brings it back when it drops.
package uplink

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
)

const (
	// refusedPause keeps a machine whose credential is refused from using up its address's attempts.
	refusedPause   = time.Minute
	partingTimeout = 500 * time.Millisecond
)

// Machine is what the link needs of the daemon.
type Machine interface {
	// ApplyPolicy returns once the policy is enforced.
	ApplyPolicy(id string, push proto.PolicyPush) error
	// LastPolicy returns the newest that was applied.
	LastPolicy(id string) (epoch, version uint64)
	// Report calls send with every pane, and again with whatever changes, until ctx ends or it fails.
	Report(ctx context.Context, send func(proto.Report) error) error
	// Vitals leaves the latency to the link.
	Vitals() proto.Vitals
	// Removed says that the server has put the machine out of the team, and that l has given up.
	Removed(l *Link)
	// Sync sends the catalog what it may have, on streams that it opens, until ctx ends.
	Sync(ctx context.Context, enrolment proto.Enrolment, open func() (net.Conn, error))
	// ServeRelayed serves one caller's stream, and closes it.
	ServeRelayed(ctx context.Context, conn net.Conn)
}

// Link is a link that is kept up.
type Link struct {
	enrolment proto.Enrolment
	version   string
	machine   Machine
	log       *slog.Logger
	stop      context.CancelFunc
	done      sync.WaitGroup

	mu    sync.Mutex
	fault error
	// control is the present link's control stream, and anchors what the server said it had as that came up.
	mux     *link.Mux
	control *link.Stream
	anchors []audit.Head
	// up is closed once the server has this machine's panes and the machine has its policy.
	up chan struct{}
}

var errConnecting = errors.New("connecting")

// Start begins keeping a link up, until Close.
func Start(enrolment proto.Enrolment, version string, machine Machine, log *slog.Logger) *Link {
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{enrolment: enrolment, version: version, machine: machine, log: log, stop: stop, fault: errConnecting, up: make(chan struct{})}
	l.done.Go(func() { l.keep(ctx) })
	return l
}

// Close ends the link and waits for its streams.
func (l *Link) Close() {
	l.stop()
	l.done.Wait()
}

// Part is Close after some last words, which are given a moment to arrive.
func (l *Link) Part(report proto.Report) {
	defer time.AfterFunc(partingTimeout, l.stop).Stop()
	l.mu.Lock()
	mux := l.mux
	l.mu.Unlock()
	if l.Send(report) == nil {
		_ = mux.Ping() // its answer says that all before it has arrived
	}
	l.Close()
}

// Fault returns why the link is down, or nil if it is up.
func (l *Link) Fault() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

// Send tells the server something, if the link is up.
func (l *Link) Send(report proto.Report) error {
	l.mu.Lock()
	control, fault := l.control, l.fault
	l.mu.Unlock()
	if fault != nil {
		return fault
	}
	return control.WriteLine(report)
}

// While returns a context that also ends when the link does, or says why that is down. A link that has only
// just been started is given a moment.
func (l *Link) While(ctx context.Context) (context.Context, context.CancelFunc, error) {
	select {
	case <-l.up:
	case <-time.After(2 * time.Second):
	}
	l.mu.Lock()
	mux, fault := l.mux, l.fault
	if l.mu.Unlock(); fault != nil {
		return nil, nil, fault
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-mux.Done():
			cancel(proto.Errorf(proto.CodeUnreachable, "the link to the server was lost; try again when `purser status` shows it up"))
		case <-ctx.Done():
		}
	})
	return ctx, func() { cancel(nil); watching.Wait() }, nil
}

// Anchors returns the heads of the machine's audit log that the server had when the link last came up.
func (l *Link) Anchors() []audit.Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.anchors
}

// Up is closed when the link has first come up.
func (l *Link) Up() <-chan struct{} { return l.up }

func (l *Link) setFault(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil && l.fault != nil:
		l.log.Info("linked", "server", l.enrolment.Server.URL)
		select {
		case <-l.up:
		default:
			close(l.up)
		}
	case err != nil && (l.fault == nil || l.fault.Error() != err.Error()):
		l.log.Warn("the link is down", "error", err)
	}
	l.fault = err
}

func (l *Link) keep(ctx context.Context) {
	server := link.NewServer(l.enrolment.Server, l.enrolment.Token)
	for failures := 0; ; failures++ {
		began := time.Now()
		err := l.hold(ctx, server)
		if ctx.Err() != nil {
			return
		}
		if l.Fault() == nil && time.Since(began) > time.Second {
			failures = 0
		}
		pause := proto.RelinkPause(failures)
		switch l.setFault(err); proto.CodeOf(err) {
		case proto.CodeRemoved:
			l.machine.Removed(l)
			return
		case proto.CodeUnauthenticated, proto.CodeRateLimited:
			pause = refusedPause/4 + rand.N(refusedPause*3/4)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// hold runs one link until it fails.
func (l *Link) hold(ctx context.Context, server *link.Server) error {
	conn, err := server.Dial(ctx, proto.RouteLink)
	if err != nil {
		return err
	}
	defer conn.Close()
	mux, err := link.DialMux(conn)
	if err != nil {
		return err
	}
	defer mux.Close()
	first, err := mux.Open()
	if err != nil {
		return err
	}
	control := link.NewStream(first)
	hello := proto.Hello{Protocol: proto.Level, Version: l.version, OS: runtime.GOOS + "/" + runtime.GOARCH}
	hello.Epoch, hello.Policy = l.machine.LastPolicy(l.enrolment.ID)
	if err := control.WriteLine(proto.Report{Hello: &hello}); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { mux.Close() })()
	reported := make(chan struct{})
	markReported := sync.OnceFunc(func() { close(reported) })
	group.Go(func() error {
		defer markReported()
		return l.machine.Report(ctx, func(r proto.Report) error {
			defer markReported()
			return control.WriteLine(r)
		})
	})
	group.Go(func() error {
		<-reported
		return l.takePolicies(mux, control)
	})
	group.Go(func() error {
		<-reported
		return l.reportVitals(ctx, mux, control)
	})
	group.Go(func() error {
		l.machine.Sync(ctx, l.enrolment, mux.Open)
		return nil
	})
	group.Go(func() error {
		for {
			stream, err := mux.Accept()
			if err != nil {
				return errors.New("the server closed the link, or stopped answering")
			}
			group.Go(func() error {
				l.machine.ServeRelayed(ctx, stream)
				return nil
			})
		}
	})
	return group.Wait()
}

// reportVitals runs until ctx ends. If the link fails, its reader says why.
func (l *Link) reportVitals(ctx context.Context, mux *link.Mux, control *link.Stream) error {
	for ticks := time.Tick(proto.PolicyRenewal); ; {
		vitals, began := l.machine.Vitals(), time.Now()
		if mux.Ping() == nil {
			vitals.LatencyMS = float64(time.Since(began).Microseconds()) / 1000
			_ = control.WriteLine(proto.Report{Vitals: &vitals})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func (l *Link) takePolicies(mux *link.Mux, control *link.Stream) error {
	for first := true; ; first = false {
		var push proto.PolicyPush
		if err := control.ReadLine(&push, proto.MaxMessage); err != nil {
			return errors.New("the server closed the link, or stopped answering")
		}
		if push.Error != nil {
			return push.Error
		}
		if err := l.machine.ApplyPolicy(l.enrolment.ID, push); err != nil {
			return err
		}
		if err := control.WriteLine(proto.Report{Applied: push.Version}); err != nil {
			return err
		}
		if first {
			l.mu.Lock()
			l.mux, l.control, l.anchors = mux, control, push.Anchors
			l.mu.Unlock()
		}
		l.setFault(nil)
	}
}
