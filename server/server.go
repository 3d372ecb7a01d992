// Package server is a team's server. It keeps members, groups, machines, grants, sessions and their log, holds each
// machine's link, and relays callers to machines. [New] makes an http.Handler of it, and [Listen] also
// binds an address and sees to TLS. The routes and their messages are in package proto.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/catalog"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/cluster"
	"github.com/purserhq/purser/server/internal/delegate"
	"github.com/purserhq/purser/server/internal/fleet"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
	"github.com/purserhq/purser/server/internal/throttle"
)

// Settings describes a server.
type Settings struct {
	// Data is the data folder. It is made if need be, and made private.
	Data string
	// Database is the URL of a PostgreSQL database to keep the team in. If it is empty, SQLite keeps it in Data.
	Database string
	// Peer is how other servers of that database reach this one, and no other. It is Public if it is empty.
	Peer proto.Endpoint
	// Public is how others reach the server, and goes into every code. If its URL has a path, the
	// routes are served both with and without that prefix.
	Public proto.Endpoint
	// TrustedProxies are believed, as loopback is, about whom a request is from (X-Forwarded-For).
	TrustedProxies []netip.Prefix
	// Clock is the system's if it is nil.
	Clock Clock
	// Log is silent if it is nil. It is never given a secret.
	Log *slog.Logger
}

// Clock tells the time and sets timers.
type Clock interface {
	Now() time.Time
	// At calls f on a goroutine of its own once Now reaches t, unless stop is called first.
	At(t time.Time, f func()) (stop func())
}

// Server is one team's server.
type Server struct {
	clock   Clock
	log     *slog.Logger
	folder  *folder
	store   *store.Store
	team    *team.Team
	fleet   *fleet.Fleet
	catalog *catalog.Catalog
	// cluster is nil with SQLite.
	cluster *cluster.Cluster
	// reports has a slot for each body of telemetry that is being read.
	reports chan struct{}
	// encoding has a slot for each page of a watcher's first picture that is being encoded.
	encoding     chan struct{}
	boundStreams atomic.Int64
	// delegates is nil until the public URL is known.
	delegates *delegate.Door
	routes    []route
	public    publicURL
	ownerCode string

	proxies  []netip.Prefix
	throttle throttle.Throttle
	ended    *tally // nil unless there are metrics
	draining atomic.Bool

	// life ends when Close begins.
	life     context.Context
	end      context.CancelFunc
	requests sync.WaitGroup
	close    func() error

	mu sync.Mutex // orders the start of a request with the end of life
}

// New opens the data folder and returns its server. ctx bounds only the start. Every error is a
// *proto.Error.
func New(ctx context.Context, settings Settings) (*Server, error) {
	public, err := parsePublicURL(settings.Public.URL)
	if err != nil {
		return nil, err
	}
	public.Pin = settings.Public.Pin
	if settings.Peer.URL, err = parsePeerURL(settings.Peer.URL, settings.Database); err != nil {
		return nil, err
	}
	s, err := open(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := s.publish(ctx, public, cmp.Or(settings.Peer, public.Endpoint)); err != nil {
		_ = s.Close() // the first failure is the one to report
		return nil, err
	}
	s.settle(ctx)
	return s, nil
}

// open returns a server that has yet to be told its public URL.
func open(ctx context.Context, settings Settings) (_ *Server, err error) {
	s := &Server{clock: settings.Clock, log: cmp.Or(settings.Log, slog.New(slog.DiscardHandler)), proxies: settings.TrustedProxies}
	if s.clock == nil {
		s.clock = clock.System{}
	}
	if settings.Database != "" { // the folder then holds only the owner's code, and replicas may share it
		s.folder, err = makeFolder(settings.Data)
	} else {
		s.folder, err = openFolder(settings.Data)
	}
	if err != nil {
		return nil, err
	}
	if settings.Database != "" {
		s.store, err = store.OpenPostgres(ctx, settings.Database, store.Serving)
	} else if err = s.folder.checkNotMoved(); err == nil {
		s.store, err = store.Open(ctx, s.folder.path(databaseFile))
	}
	if err != nil {
		_ = s.folder.Close()
		return nil, err
	}
	var replica string
	if s.store.Shared {
		s.cluster = cluster.New(s.store, s.log)
		replica = s.cluster.ID()
	}
	if s.team, err = team.Open(ctx, s.store, s.clock, s.log); err == nil {
		s.fleet, err = fleet.Open(ctx, s.store, s.team, replica, s.clock, s.log)
	}
	if err != nil {
		_, _ = s.store.Close(), s.folder.Close()
		return nil, s.unusable(err)
	}
	s.catalog, s.reports = catalog.Open(s.store, s.team, s.clock, s.log), make(chan struct{}, maxReports)
	s.routes, s.encoding = s.routeTable(), make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	s.life, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValue(func() error {
		s.mu.Lock()
		s.end()
		s.mu.Unlock()
		if s.requests.Wait(); s.delegates != nil {
			s.delegates.Close()
		}
		if s.catalog.Close(); s.cluster != nil {
			s.cluster.Close()
		}
		return errors.Join(s.fleet.Close(), s.store.Close(), s.folder.Close())
	})
	return s, nil
}

// publish fixes the public URL, joins any other replicas, and offers the owner's code if the team has no owner.
func (s *Server) publish(ctx context.Context, public publicURL, peer proto.Endpoint) error {
	if s.public = public; s.cluster != nil {
		if err := s.cluster.Join(ctx, peer, public.URL, s.fleet.Mirror); err != nil {
			return s.unusable(err)
		}
	}
	if was, _ := s.team.Announced(ctx); was.URL != "" && was.URL != public.URL { // Announce reports a failure
		s.log.Warn("the address has changed, and whoever joined at the old one may be cut off; the old --listen, --public-url and TLS flags undo that", "was", was.URL, "is", public.URL)
	}
	secret, err := s.team.Announce(ctx, public.Endpoint, s.folder.ownerSecret())
	switch {
	case err != nil:
		return s.unusable(err)
	case secret == "":
		err = s.folder.removeOwnerCode()
	default:
		s.ownerCode = proto.JoinCode{Server: public.Endpoint, Secret: secret}.String()
		err = s.folder.writeOwnerCode(s.ownerCode)
	}
	if err != nil {
		return s.folder.unusable(err)
	}
	if s.delegates, err = delegate.Open(ctx, s.team, site(public.URL), s.store.Shared, s.clock, s.log); err != nil {
		return s.unusable(err)
	}
	if s.ownerCode != "" && s.cluster != nil {
		s.requests.Go(s.awaitOwner)
	}
	return nil
}

// unusable explains a failure of the store while the server starts.
func (s *Server) unusable(cause error) error {
	if s.store.Shared {
		return proto.Errorf(proto.CodeFailed, "cannot use the team's database (%s); read PostgreSQL's log, and start again", reason(cause))
	}
	return s.folder.unusable(cause)
}

// OwnerCode returns the code that makes its holder the first owner, or "" once there is one.
func (s *Server) OwnerCode() string {
	if len(s.fleet.Roster().Members) > 0 {
		return ""
	}
	return s.ownerCode
}

func (s *Server) retireOwnerCode() {
	if err := s.folder.removeOwnerCode(); err != nil {
		s.log.Warn("cannot remove the owner's spent code", "error", err)
	}
}

// Close ends every request, link and stream, waits for them, and releases the data folder. Later
// requests are refused.
func (s *Server) Close() error { return s.close() }
