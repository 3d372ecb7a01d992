// Package daemon is the machine's daemon: one for each OS user. It owns the panes' screens, logs
// and attention, and the agent chats, and decides every request, whether that comes from its own socket or through the
// server. It needs no server.
package daemon

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/agents"
	"github.com/purserhq/purser/daemon/internal/alert"
	"github.com/purserhq/purser/daemon/internal/auditlog"
	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/gate"
	"github.com/purserhq/purser/daemon/internal/journal"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/product"
	"github.com/purserhq/purser/daemon/internal/sessions"
	"github.com/purserhq/purser/daemon/internal/sock"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link/quick"
)

// Settings are fixed for a daemon's life.
type Settings struct {
	Home    home.Dir
	Version string
	// ConfigFile is the absolute path of the user's settings, if they are in a file. Like Home, it is out
	// of every grant's reach.
	ConfigFile string
	// Keeper is the command of a process that calls [RunKeeper] for Home, and Self of one that runs
	// this daemon again. The keeper uses Self after a crash.
	Keeper, Self []string
	// Host starts a server in this process. If it is nil, the daemon cannot host a team.
	Host func(ctx context.Context, data string, args proto.HostArgs) (Server, error)
	// Now defaults to time.Now, and Log to slog.Default.
	Now func() time.Time
	Log *slog.Logger
}

// Server is a team's server, running in the daemon's process.
type Server interface {
	Hosting() proto.Hosting
	Close() error
}

// errRunning says that the home already has a daemon.
var errRunning = errors.New("a daemon is already running; `purser daemon status` describes it")

// ErrKeeperDied ends a daemon whose keeper has gone. The next daemon lists its panes as ended.
var ErrKeeperDied = errors.New("the keeper died, and its panes with it")

// Daemon serves one home.
type Daemon struct {
	settings Settings
	started  time.Time
	lock     *os.File
	listener *sock.Listener
	keeper   keeper.Client
	session  *keeper.Session
	local    *localStreams
	panes    *pane.Registry
	chats    *chat.Registry
	// restored is chats, for the gate, which is opened before them.
	restored atomic.Pointer[chat.Registry]
	agents   *agents.Registry
	sessions *sessions.Store
	turns    turns
	// hiring is held while an agent is started or removed, or its brief added to.
	hiring   sync.Mutex
	gate     *gate.Gate
	changes  signal
	config   atomic.Pointer[Config]
	team     team
	audit    *auditlog.Log
	alerts   *alert.Sender
	journal  *journal.Journal
	products *product.Registry
	attached attachments
	ports    portDesk
	// flooring is held while floors are taken from the panes, or a pane is given one.
	flooring sync.Mutex
	hostKey  func() (ed25519.PrivateKey, error)

	// stop ends Serve. Its cause is a stopRequest, or what went wrong.
	stop context.CancelCauseFunc
	// stopped is closed when all is stored and the lock is free.
	stopped chan struct{}
}

type stopRequest struct{ proto.StopArgs }

func (stopRequest) Error() string { return "asked to stop" }

// New takes the home, starts or finds its keeper, and restores the panes. Serve must follow.
func New(ctx context.Context, settings Settings, config Config) (_ *Daemon, err error) {
	if settings.Now == nil {
		settings.Now = time.Now
	}
	settings.Log = cmp.Or(settings.Log, slog.Default())
	d := &Daemon{settings: settings, started: settings.Now(), local: newLocalStreams(), stopped: make(chan struct{})}
	d.config.Store(&config)
	d.hostKey = keptOnSuccess(d.loadHostKey)
	dir := settings.Home
	d.products = product.New(dir.Path(proto.ReceiptDir), settings.Log, d.productChanged)
	if err := dir.Prepare(); err != nil {
		return nil, err
	}
	if d.lock, err = sock.Lock(dir.Path(daemonLock)); errors.Is(err, sock.ErrLocked) {
		return nil, errRunning
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			if d.audit != nil {
				d.audit.Close()
			}
			if d.session != nil {
				d.session.Leave()
			}
			d.lock.Close()
		}
	}()
	if d.audit, err = auditlog.Open(dir.Path("audit"), auditLimits(config), settings.Now, d.changes.raise); err != nil {
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	if d.alerts, err = alert.Open(dir.Path("alerts.json"), settings.Now, settings.Log); err != nil {
		return nil, err
	}
	if d.journal, err = journal.Open(dir.Path("events.jsonl"), config.EventsKeep, settings.Now); err != nil {
		return nil, err
	}
	if err = d.team.load(dir); err != nil {
		return nil, err
	}
	if err = d.greetKeeper(ctx); err != nil {
		return nil, err
	}
	d.panes, err = pane.Open(pane.Settings{Home: dir, Keeper: d.keeper, Now: settings.Now, Log: settings.Log, Changed: d.changes.raise, Record: d.journal.Record, Imported: d.imported},
		paneConfig(config), d.session.Panes)
	if err != nil {
		return nil, err
	}
	if d.gate, err = gate.Open(gate.Settings{Path: dir.Path("policy.json"), Private: d.private(), Now: settings.Now, Made: d.agentMade, Record: d.recordPolicy, Changed: d.changes.raise}, config.ceiling()); err != nil {
		d.panes.Shutdown(errRestarting)
		return nil, err
	}
	if d.listener, err = sock.Listen(dir.Socket(), dir.Prepare); err != nil {
		d.panes.Shutdown(errRestarting)
		d.gate.Close()
		return nil, fmt.Errorf("opening the daemon's socket: %w", err)
	}
	d.agents = agents.Open(agents.Settings{Home: dir, Now: settings.Now, Accept: d.acceptAgent, Changed: d.changes.raise})
	d.openChats()
	d.sessions = sessions.Open(sessions.Settings{Home: dir, Now: settings.Now, Log: settings.Log, Wrote: d.panes.LookForSessions}, prices(config))
	return d, nil
}

func (d *Daemon) agentMade(id string, target access.Target) bool { return d.agents.Made(id, target) }

func (d *Daemon) keepClosed() time.Duration { return d.config.Load().LogAge }

var (
	errRestarting = proto.Errorf(proto.CodeUnreachable, "the daemon is restarting; try again")
	errStopped    = proto.Errorf(proto.CodeStopped, "the daemon was stopped; the panes run on, and any command starts it again")
	errStoppedAll = proto.Errorf(proto.CodeStopped, "the daemon was stopped, and its panes with it")
)

// Serve serves until ctx ends or a caller stops the daemon, which leaves the panes running. It
// returns no error but [ErrKeeperDied].
func (d *Daemon) Serve(ctx context.Context) error {
	ctx, d.stop = context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		d.session.Wait()
		d.stop(ErrKeeperDied)
	})
	watching.Go(func() { d.sendAlerts(ctx) })
	watching.Go(func() { d.keepAgentRecords(ctx) })
	watching.Go(func() { d.linkSessions(ctx) })
	var indexing sync.WaitGroup
	indexing.Go(func() { d.sessions.Run(ctx) })
	watching.Go(func() { d.products.Watch(ctx) })
	d.panes.ResumeAdopted(ctx)
	d.resumeTeam(ctx)
	close(d.local.ready)
	d.listener.Serve(ctx, func(conn *net.UnixConn) {
		d.local.accept(conn, func(ctx context.Context) { d.serveLocal(ctx, quick.Conn(conn)) })
	})

	var asked stopRequest
	errors.As(context.Cause(ctx), &asked)
	orphaned := errors.Is(context.Cause(ctx), ErrKeeperDied)
	reason := errStopped
	if asked.Panes {
		reason = errStoppedAll
	} else if len(asked.Restart) > 0 || orphaned {
		reason = errRestarting
	}
	d.local.end(reason)
	d.agents.Close()
	d.team.drain(reason)
	if asked.Panes {
		d.closeAll()
	}
	d.dropLink()
	indexing.Wait()
	d.chats.Shutdown(asked.Panes)
	d.panes.Shutdown(reason)
	d.journal.Close()
	d.gate.Close()
	d.audit.Close()
	switch {
	case asked.Panes:
		d.quitKeeper()
	case len(asked.Restart) > 0:
		// To the keeper this is a crash of the next daemon: it starts that, and holds the output for it.
		next, err := d.keeper.Hello(asked.Restart)
		d.lock.Close()
		if d.session.Close(); err == nil {
			next.Close()
		}
	default:
		d.session.Leave()
	}
	d.lock.Close()
	close(d.stopped)
	d.local.serving.Wait()
	watching.Wait()
	if orphaned {
		return ErrKeeperDied
	}
	return nil
}

func (d *Daemon) closeAll() {
	if _, err := d.panes.Unadopt("", true); err != nil {
		d.settings.Log.Warn("letting go of tmux", "error", err)
	}
	var closing sync.WaitGroup
	for _, p := range d.panes.List() {
		closing.Go(func() {
			d.audit.Record(withProgram(d.entry(audit.Closed, access.Principal{Local: true}, p), p))
			if err := d.panes.Close(p); err != nil {
				d.settings.Log.Warn("closing a pane", "error", err)
			}
		})
	}
	closing.Wait()
}

// signal tells any number of waiters that something has changed. The zero signal is ready.
type signal struct {
	mu     sync.Mutex
	waiter chan struct{}
}

// next returns a channel that is closed at the next raise.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiter == nil {
		s.waiter = make(chan struct{})
	}
	return s.waiter
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiter != nil {
		close(s.waiter)
		s.waiter = nil
	}
}
