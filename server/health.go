package server

import (
	"context"
	"net/http"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/fleet"
)

const (
	// readyTimeout is how long the database has to answer a probe.
	readyTimeout = 2 * time.Second
	// finishTimeout is how long Drain waits for requests that are under way.
	finishTimeout = 5 * time.Second
)

func (s *Server) health(c *call) error {
	c.write(http.StatusOK, struct{}{})
	return nil
}

func (s *Server) ready(c *call) error {
	if s.draining.Load() {
		return errStopping()
	} else if s.fleet.Lapsed() {
		return fleet.ErrLapsed
	}
	s.settle(c.ctx)
	if err := s.probe(c.ctx); err != nil {
		s.log.Warn("not ready", "error", err)
		return proto.Errorf(proto.CodeUnreachable, "the server cannot use its database; its log says why")
	}
	return s.health(c)
}

func (s *Server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return s.store.Probe(ctx)
}

// Drain readies the server for Close. For the time of notice it serves as before but says that it is not ready, so that a
// load balancer stops choosing it. It then takes no more connections, and lets requests that are under way finish.
// Ending ctx cuts both short.
func (l *Listener) Drain(ctx context.Context, notice time.Duration) {
	l.server.draining.Store(true)
	l.server.log.Info("draining", "for", notice.String())
	select {
	case <-ctx.Done():
	case <-time.After(notice):
	}
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	_ = l.http.Shutdown(ctx) // Close ends what is left
}
