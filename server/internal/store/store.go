// Package store keeps all of the server's durable state, in SQLite or PostgreSQL. It knows no rules. Its SQL
// is the part that the two share; what differs is behind an engine.
package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

//go:embed migrations/*.sql
var migrations embed.FS

// engine is what the databases do differently.
type engine interface {
	// begin starts a transaction that reads one picture, or one that writes while no other does.
	begin(ctx context.Context, db *sql.DB, write bool) (*sql.Tx, error)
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
	// release gives up what OpenPostgres holds.
	release func()
	// writing queues writers here, where they hold no connection and SQLite does not have them sleep and retry.
	writing   sync.Mutex
	listeners listeners
}

// migrate brings the schema up to date. others matches the files that are for the other database.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, others, name string) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	excluded, err := fs.Glob(files, others)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithExcludeNames(excluded))
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if have > want {
		return proto.Errorf(proto.CodeProtocol, "the database %s has schema %d, and this release reads up to %d; upgrade purser", name, have, want)
	}
	_, err = provider.Up(ctx)
	return err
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
	topics *[]string
}

// View runs read against one consistent picture of the store.
func (s *Store) View(ctx context.Context, read func(Tx) error) error {
	return s.transact(ctx, false, read)
}

// Update runs change and commits it, unless it fails. The change is on disk when Update returns
// nil. Cancelling ctx does not interrupt it, so only a lost connection leaves the outcome in doubt.
func (s *Store) Update(ctx context.Context, change func(Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.transact(context.WithoutCancel(ctx), true, change)
}

func (s *Store) transact(ctx context.Context, write bool, run func(Tx) error) error {
	tx, err := s.engine.begin(ctx, s.db, write)
	if err != nil {
		return fmt.Errorf("starting a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	var topics []string
	if err := run(Tx{tx, s.engine, &topics}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	s.listeners.tell(topics)
	return nil
}
