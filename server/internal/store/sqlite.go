package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

// sqliteConnections lets requests authenticate while a write waits for the disk.
const sqliteConnections = 4

// Open opens the SQLite file at an absolute path, creating it if need be, and brings its schema up
// to date. Every error is a *proto.Error.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := openSQLite(ctx, path)
	if _, explained := errors.AsType[*proto.Error](err); err != nil && !explained {
		return nil, proto.Errorf(proto.CodeFailed, "cannot open the database %s (%s); check its permissions and the disk, or bring back a backup with `purser serve restore`",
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

func openSQLite(ctx context.Context, path string) (*Store, error) {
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
	db, err := driver.Open(fileURL(path, url.Values{
		"_pragma": {"busy_timeout(10000)", "journal_mode(wal)", "synchronous(full)", "foreign_keys(on)"},
		"_txlock": {"immediate"},
		"modeof":  {path},
	}), fts5.Register)
	if err != nil {
		return nil, err
	}
	s := newStore(db, sqlite{}, sqliteConnections, sqliteConnections-1)
	found, err := readSchema(ctx, db, goose.DialectSQLite3, "*.postgres.sql", path)
	if err == nil {
		err = found.upgrade(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func fileURL(path string, options url.Values) string {
	// SQLite does not read "+" as a space.
	return (&url.URL{Scheme: "file", Path: path, RawQuery: strings.ReplaceAll(options.Encode(), "+", "%20")}).String()
}

type sqlite struct{}

// watch sets no limit on a file, and spares the driver an interrupt to arm for each statement.
func (sqlite) watch(ctx context.Context) (context.Context, func(), func()) {
	return context.WithoutCancel(ctx), func() {}, func() {}
}

func (sqlite) begin(ctx context.Context, db *sql.DB, m mode) (*sql.Tx, error) {
	return db.BeginTx(ctx, &sql.TxOptions{ReadOnly: m == reading})
}

func (sqlite) writable(Tx) error { return nil }

func (sqlite) announce(Tx, []string) error { return nil }

func (sqlite) storable(args []any) []any { return args }

func (sqlite) document(words string) string { return words }

func (sqlite) match(q *statement, sets [][]term) string {
	return `session_index MATCH ` + q.arg(spell(sets, `"`, "*", " OR ", " AND "))
}
