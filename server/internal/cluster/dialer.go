package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// dialer keeps the connection to one other replica. One that is up outlasts that replica's registration, which lapses
// whenever the database is away.
type dialer struct {
	to  store.Replica
	log *slog.Logger
	// tried is closed when the first attempt has been heard from, or has failed.
	tried chan struct{}

	mu           sync.Mutex
	wanted, done bool
}

// stay says whether to dial again, and reports whether the dialer is still running.
func (d *dialer) stay(wanted bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = wanted
	return !d.done
}

func (d *dialer) goesOn() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.done = !d.wanted
	return d.wanted
}

func (d *dialer) run(ctx context.Context, server *link.Server, follow Follow) {
	tried := sync.OnceFunc(func() { close(d.tried) })
	for pause, warned := minPause, false; ; pause = min(2*pause, maxPause) {
		err := d.hold(ctx, server, follow, func() {
			d.log.Info("replica up")
			pause, warned = minPause, false
			tried()
		})
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if !d.goesOn() {
			d.log.Info("replica gone")
			return
		} else if !warned && pause == maxPause {
			warned = true
			d.log.Warn("cannot reach another replica, whose machines show as offline here; if it is running, check its --peer-url", "error", err)
		}
	}
}

func (d *dialer) hold(ctx context.Context, server *link.Server, follow Follow, heard func()) error {
	conn, err := server.Dial(ctx, Route)
	if err != nil {
		return err
	}
	defer conn.Close()
	mux, err := link.DialMux(conn)
	if err != nil {
		return err
	}
	defer mux.Close()
	defer context.AfterFunc(ctx, func() { mux.Close() })()
	return follow(ctx, d.to.ID, mux, heard)
}
