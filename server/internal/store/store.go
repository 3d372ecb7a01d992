// Package store keeps all of the server's durable state. It knows no rules. Its SQL is the part
// that SQLite and PostgreSQL share, apart from opening the database.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

//go:embed migrations/*.sql
var migrations embed.FS

// connections lets requests authenticate while a write waits for the disk.
const connections = 4

// Store is an open database.
type Store struct {
	db *sql.DB
	// writing queues writers here, where SQLite would have them sleep and retry.
	writing   sync.Mutex
	listeners listeners
}

// Open opens the SQLite file at an absolute path, creating it if need be, and brings its schema up
// to date. Every error is a *proto.Error.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if _, explained := errors.AsType[*proto.Error](err); err != nil && !explained {
		return nil, proto.Errorf(proto.CodeFailed, "cannot open the database %s (%s); check its permissions and the disk, or restore it from a backup",
			path, proto.Clean(err.Error(), 300))
	}
	return s, err
}

// Exists reports whether there is a database at path, which Open would otherwise create.
func Exists(path string) (bool, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.Size() > 0, err
}

func open(ctx context.Context, path string) (*Store, error) {
	// SQLite would create these with the umask's mode; "modeof" sees only to the log.
	for _, name := range []string{path, path + "-shm"} {
		file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(file.Chmod(0o600), file.Close()); err != nil {
			return nil, err
		}
	}
	options := url.Values{
		"_pragma": {"busy_timeout(10000)", "journal_mode(wal)", "synchronous(full)", "foreign_keys(on)"},
		"_txlock": {"immediate"},
		"modeof":  {path},
	}
	// SQLite does not read "+" as a space.
	source := url.URL{Scheme: "file", Path: path, RawQuery: strings.ReplaceAll(options.Encode(), "+", "%20")}
	db, err := driver.Open(source.String(), fts5.Register)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	if err := migrate(ctx, db, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db: db}, nil
}

func migrate(ctx context.Context, db *sql.DB, path string) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if have > want {
		return proto.Errorf(proto.CodeProtocol, "the database %s has schema %d, and this release reads up to %d; upgrade purser", path, have, want)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Tx is a transaction. It is valid only inside the function that it was passed to.
type Tx struct {
	tx     *sql.Tx
	topics *[]string
}

// View runs read against one consistent picture of the store.
func (s *Store) View(ctx context.Context, read func(Tx) error) error {
	return s.transact(ctx, &sql.TxOptions{ReadOnly: true}, read)
}

// Update runs change and commits it, unless it fails. The change is on disk when Update returns
// nil. Cancelling ctx does not interrupt it, so the outcome is never in doubt.
func (s *Store) Update(ctx context.Context, change func(Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.transact(context.WithoutCancel(ctx), nil, change)
}

func (s *Store) transact(ctx context.Context, options *sql.TxOptions, run func(Tx) error) error {
	tx, err := s.db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("starting a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	var topics []string
	if err := run(Tx{tx, &topics}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	s.listeners.tell(topics)
	return nil
}
