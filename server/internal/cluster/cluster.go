// Package cluster introduces a team's replicas to each other. Each registers in the store, and keeps one connection to every
// other. What they say on it is package fleet's.
package cluster

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// Route is a WebSocket on which one replica opens streams to another.
const Route = "/v1/peer"

const (
	// topic is notified when a replica comes or goes.
	topic = "replicas"
	// A replica registers again every renewEvery, and one that has not for forgetAfter is no longer dialled.
	renewEvery  = 5 * time.Second
	forgetAfter = 20 * time.Second
	// The pause before a new attempt doubles from minPause to maxPause.
	minPause = 50 * time.Millisecond
	maxPause = time.Second
	// settleLimit is how long a new replica waits to hear from the others before it is ready without them.
	settleLimit  = 2 * time.Second
	leaveTimeout = 2 * time.Second
)

// Follow uses the connection to another replica until either that or ctx ends. It calls heard once it has that replica's picture.
type Follow func(ctx context.Context, replicaID string, mux *link.Mux, heard func()) error

// Cluster is one replica's place among the others.
type Cluster struct {
	store *store.Store
	log   *slog.Logger
	self  store.Replica
	key   ed25519.PrivateKey

	stop    context.CancelFunc // nil until Join
	running sync.WaitGroup
	// settled is closed when each replica that was there at the start has answered, or has failed to.
	settled chan struct{}
	// known counts the other replicas that are registered.
	known atomic.Int64
}

// New makes a replica's identity.
func New(s *store.Store, log *slog.Logger) *Cluster {
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	return &Cluster{store: s, log: log, key: private, self: store.Replica{ID: proto.NewID('n'), PublicKey: public}, settled: make(chan struct{})}
}

// ID names this replica until it stops.
func (c *Cluster) ID() string { return c.self.ID }

// Join registers the replica, and from then on has every other followed. ctx bounds only the start.
func (c *Cluster) Join(ctx context.Context, peer proto.Endpoint, publicURL string, follow Follow) error {
	c.self.Peer, c.self.PublicURL = peer, publicURL
	changed, unlisten := c.store.Listen(topic)
	others, err := c.store.Register(ctx, c.self, forgetAfter, topic)
	if err != nil {
		unlisten()
		return err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	peers := map[string]*dialer{}
	first := c.meet(life, peers, others, follow)
	c.running.Go(func() {
		defer close(c.settled)
		limit, cancel := context.WithTimeout(life, settleLimit)
		defer cancel()
		for _, d := range first {
			select {
			case <-d.tried:
			case <-limit.Done():
			}
		}
	})
	c.running.Go(func() {
		defer unlisten()
		for ticks := time.Tick(renewEvery); ; {
			select {
			case <-life.Done():
				return
			case <-ticks:
			case <-changed:
			}
			// Without the store the others stay as they are. Package fleet logs that it is away.
			if others, err := c.store.Register(life, c.self, forgetAfter, topic); err == nil {
				c.meet(life, peers, others, follow)
			}
		}
	})
	return nil
}

// meet starts a dialer for each replica that has none, and returns those. The others' are told whether to go on.
func (c *Cluster) meet(ctx context.Context, peers map[string]*dialer, others []store.Replica, follow Follow) (started []*dialer) {
	registered := map[string]bool{}
	for _, r := range others {
		if registered[r.ID] = true; peers[r.ID] != nil && peers[r.ID].stay(true) {
			continue
		}
		if r.PublicURL != c.self.PublicURL {
			c.log.Warn("another replica has a different public URL; give them all the same --public-url", "ours", c.self.PublicURL, "theirs", r.PublicURL)
		}
		d := &dialer{to: r, log: c.log.With("replica", r.ID, "peer_url", r.Peer.URL), wanted: true, tried: make(chan struct{})}
		peers[r.ID], started = d, append(started, d)
		c.running.Go(func() { d.run(ctx, link.NewServer(r.Peer, c.token(r.ID)), follow) })
	}
	for id, d := range peers {
		if !registered[id] && !d.stay(false) {
			delete(peers, id)
		}
	}
	c.known.Store(int64(len(others)))
	return started
}

// Settled is closed once the replica has heard from those that were there before it, or has given up waiting.
func (c *Cluster) Settled() <-chan struct{} { return c.settled }

// Others counts the other replicas that are registered.
func (c *Cluster) Others() uint64 { return uint64(c.known.Load()) }

// Close hangs up on the others, and tells them that this one has gone.
func (c *Cluster) Close() {
	if c.stop == nil {
		return
	}
	c.stop()
	c.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_ = c.store.Deregister(ctx, c.self.ID, topic) // failing that, they forget it
}
