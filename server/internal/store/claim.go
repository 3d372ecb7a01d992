package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// claimWait lets PostgreSQL notice that the last holder has gone.
	claimWait    = 2 * time.Second
	reclaimPause = 250 * time.Millisecond
)

var errClaimed = errors.New("another server is using the database")

// claim keeps a second server off the database, since each enforces the policies that it has in memory. The lock ends with
// its connection, and is taken again when that is lost. If another server has it by then, this one's transactions all fail.
func (p *postgres) claim(ctx context.Context, config *pgx.ConnConfig) (release func(), err error) {
	conn, err := lock(ctx, config)
	if err != nil {
		return nil, err
	}
	held, end := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for conn != nil {
			_, _ = conn.WaitForNotification(held) // none comes: this waits for the connection's end
			hangUp(held, conn)
			conn = p.reclaim(held, config)
		}
	}()
	return func() { end(); <-done }, nil
}

func (p *postgres) reclaim(ctx context.Context, config *pgx.ConnConfig) *pgx.Conn {
	for ctx.Err() == nil {
		conn, err := lock(ctx, config)
		if errors.Is(err, errClaimed) {
			p.displaced.Store(true)
			return nil
		} else if err == nil {
			return conn
		}
		select {
		case <-ctx.Done():
		case <-time.After(reclaimPause):
		}
	}
	return nil
}

func lock(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	// The keepalives free the lock of a server whose host has vanished.
	_, err = conn.Exec(ctx, `SET lock_timeout = '`+claimWait.String()+`'; SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 6;
		SELECT pg_advisory_lock(`+serverLock+`)`)
	if err == nil {
		return conn, nil
	}
	hangUp(ctx, conn)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "55P03" {
		return nil, errClaimed
	}
	return nil, err
}

func hangUp(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // it is closed whatever this returns
}
