package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// lockWait lets PostgreSQL notice that the last holder has gone.
	lockWait       = 2 * time.Second
	reconnectPause = 250 * time.Millisecond
	// A connection that has heard nothing for quietLimit is asked a question, and has as long again to answer.
	quietLimit = 5 * time.Second
)

var errInUse = errors.New("the database is in use")

// session is a process's one standing connection. Its lock keeps the schema from changing under a server, and servers from a
// database that is being filled. It also hears what the other servers notify.
type session struct {
	*pgx.Conn
	config *pgx.ConnConfig
}

func openSession(ctx context.Context, config *pgx.ConnConfig) (*session, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &session{conn, config}
	// The keepalives free the locks of a server whose host has vanished.
	if _, err = conn.Exec(ctx, `SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 6`); err != nil {
		s.hangUp(ctx)
		return nil, err
	}
	return s, nil
}

// lock calls one of PostgreSQL's functions that wait for an advisory lock.
func (s *session) lock(ctx context.Context, function, name string, wait time.Duration) error {
	_, err := s.Exec(ctx, fmt.Sprintf(`SET lock_timeout = %d; SELECT %s(%s)`, wait.Milliseconds(), function, name))
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "55P03" {
		return errInUse
	}
	return err
}

// join takes a server's place in the database, and begins to hear the others.
func (s *session) join(ctx context.Context, channel string) error {
	if err := s.lock(ctx, "pg_advisory_lock_shared", serverLock, lockWait); err != nil {
		return err
	}
	_, err := s.Exec(ctx, `LISTEN `+channel)
	return err
}

func (s *session) hangUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.Close(ctx) // it is closed whatever this returns
}

// hear passes on what other servers notify, until ctx ends or a later release takes the database. Whatever was notified
// while there was no connection is lost, so after a reconnect every listener is told.
func (p *postgres) hear(ctx context.Context, s *session, to *listeners) {
	for s != nil {
		if s.next(ctx, p.sender, to) == nil {
			continue
		}
		s.hangUp(ctx)
		if s = p.rejoin(ctx, s.config); s != nil {
			to.tellAll()
		}
	}
}

func (s *session) next(ctx context.Context, self string, to *listeners) error {
	wait, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	heard, err := s.WaitForNotification(wait)
	if err == nil {
		if words := strings.Fields(heard.Payload); len(words) > 0 && words[0] != self {
			to.tell(words[1:])
		}
		return nil
	} else if ctx.Err() != nil || wait.Err() == nil {
		return err
	}
	wait, cancel = context.WithTimeout(ctx, quietLimit)
	defer cancel()
	return s.Ping(wait)
}

func (p *postgres) rejoin(ctx context.Context, config *pgx.ConnConfig) *session {
	for ctx.Err() == nil && !p.outdated.Load() {
		if s, err := p.tryRejoin(ctx, config); err == nil {
			return s
		}
		select {
		case <-ctx.Done():
		case <-time.After(reconnectPause):
		}
	}
	return nil
}

func (p *postgres) tryRejoin(ctx context.Context, config *pgx.ConnConfig) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	s, err := openSession(ctx, config)
	if err != nil {
		return nil, err
	}
	var schema int64
	if err = s.join(ctx, p.channel); err == nil {
		err = s.QueryRow(ctx, `SELECT MAX(version_id) FROM goose_db_version`).Scan(&schema)
	}
	if err == nil && schema > p.schema {
		p.outdated.Store(true)
		err = errOutdated
	}
	if err != nil {
		s.hangUp(ctx)
		return nil, err
	}
	return s, nil
}
