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
	"github.com/purserhq/purser/proto/link"
)

// The pause before a new attempt is drawn from below a bound that doubles from minPause to
// maxPause, so that a fleet does not return to a restarted server all at once.
const (
	minPause = 250 * time.Millisecond
	maxPause = 8 * time.Second
)

// Machine is what the link needs of the daemon.
type Machine interface {
	// ApplyPolicy returns once the policy is enforced.
	ApplyPolicy(id string, push proto.PolicyPush) error
	// WatchPanes calls report with every pane, and again on each change, until ctx ends or it fails.
	WatchPanes(ctx context.Context, report func(proto.PaneUpdate) error) error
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

// Fault returns why the link is down, or nil if it is up.
func (l *Link) Fault() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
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
	for bound := minPause; ; bound = min(2*bound, maxPause) {
		began := time.Now()
		err := l.hold(ctx, server)
		if ctx.Err() != nil {
			return
		}
		if l.Fault() == nil && time.Since(began) > time.Second {
			bound = minPause
		}
		l.setFault(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(bound/4 + rand.N(bound*3/4)):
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
	if err := control.WriteLine(proto.Report{Hello: &proto.Hello{Protocol: proto.Level, Version: l.version, OS: runtime.GOOS + "/" + runtime.GOARCH}}); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { mux.Close() })()
	reported := make(chan struct{})
	markReported := sync.OnceFunc(func() { close(reported) })
	group.Go(func() error {
		defer markReported()
		return l.machine.WatchPanes(ctx, func(u proto.PaneUpdate) error {
			defer markReported()
			return control.WriteLine(proto.Report{Panes: &u})
		})
	})
	group.Go(func() error {
		<-reported
		return l.takePolicies(control)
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

func (l *Link) takePolicies(control *link.Stream) error {
	for {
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
		l.setFault(nil)
	}
}
