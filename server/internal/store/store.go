// Package store keeps all of the server's durable state, in SQLite or PostgreSQL. It knows no rules. Its SQL
// is the part that the two share; what differs is behind an engine.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// mode is what a transaction may do.
type mode int

const (
	// reading sees one picture of the store.
	reading mode = iota
	// writing goes on while no other writer does.
	writing
	// besideWriters changes rows that no rule reads, each in one statement.
	besideWriters
)

// engine is what the databases do differently.
type engine interface {
	// watch returns a context for a transaction, which ends if the database is too long about one step. Call step before each.
	watch(ctx context.Context) (watched context.Context, step, stop func())
	begin(ctx context.Context, db *sql.DB, m mode) (*sql.Tx, error)
	// writable returns an error if the database takes no changes.
	writable(t Tx) error
	// announce has other servers told of the topics, if the transaction is committed.
	announce(t Tx, topics []string) error
	// storable returns a statement's arguments as the database can take them.
	storable(args []any) []any
	// document returns the SQL that makes a row of the search index from words with spaces between.
	document(words string) string
	// match returns the condition that a row of the index has a term of every set.
	match(q *statement, sets [][]term) string
}

// Store is an open database.
type Store struct {
	db     *sql.DB
	engine engine
	// Shared says that other servers may be changing the store.
	Shared bool
	// release gives up what OpenPostgres holds.
	release func()
	// writer and readers are queues in which nobody holds a connection. They are fair, as the pool's is not, and
	// leave connections over, so that a crowd of readers delays neither a revocation nor the news of one.
	writer, readers chan struct{}
	listeners       listeners
}

func newStore(db *sql.DB, e engine, connections, readers int) *Store {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &Store{db: db, engine: e, writer: make(chan struct{}, 1), readers: make(chan struct{}, readers)}
}

// Close closes the database.
func (s *Store) Close() error {
	if s.release != nil {
		s.release()
	}
	return s.db.Close()
}

// Tx is a transaction. It is valid only inside the function that it was passed to.
type Tx struct {
	tx     *sql.Tx
	engine engine
	ctx    context.Context
	step   func()
	topics *[]string
}

// View runs read against one consistent picture of the store.
func (s *Store) View(ctx context.Context, read func(Tx) error) error {
	return s.inTurn(ctx, reading, read)
}

// Glance is View without the queue, for the few short reads that keep a server up to date.
func (s *Store) Glance(ctx context.Context, read func(Tx) error) error {
	return s.transact(ctx, reading, read)
}

// Probe returns nil if the database answers, and would take a change.
func (s *Store) Probe(ctx context.Context) error {
	return s.Glance(ctx, func(t Tx) error {
		if _, _, err := t.Revisions(); err != nil {
			return err
		}
		return s.engine.writable(t)
	})
}

// Update runs change and commits it, unless it fails. The change is on disk when Update returns
// nil. Cancelling ctx does not interrupt it, so only a lost connection leaves the outcome in doubt.
func (s *Store) Update(ctx context.Context, change func(Tx) error) error {
	return s.inTurn(ctx, writing, change)
}

func (s *Store) inTurn(ctx context.Context, m mode, run func(Tx) error) error {
	queue := s.readers
	if m == writing {
		queue = s.writer
	}
	select {
	case queue <- struct{}{}:
		defer func() { <-queue }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	} else if m == writing {
		ctx = context.WithoutCancel(ctx)
	}
	return s.transact(ctx, m, run)
}

func (s *Store) transact(ctx context.Context, m mode, run func(Tx) error) (err error) {
	watched, step, stop := s.engine.watch(ctx)
	defer stop()
	defer func() {
		if err != nil && watched.Err() != nil && ctx.Err() == nil {
			err = context.Cause(watched)
		}
	}()
	tx, err := s.engine.begin(watched, s.db, m)
	if err != nil {
		return fmt.Errorf("starting a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	var topics []string
	t := Tx{tx, s.engine, watched, step, &topics}
	if err := run(t); err != nil {
		return err
	}
	if err := s.engine.announce(t, topics); err != nil {
		return err
	}
	step()
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	s.listeners.tell(topics)
	return nil
}

// Full reports whether err says that the database's disk is.
func Full(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "53100" || errors.Is(err, sqlite3.FULL) || errors.Is(err, syscall.ENOSPC)
}
