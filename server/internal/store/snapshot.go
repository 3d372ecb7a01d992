package store

import (
	"context"
	"errors"
	"net/url"
	"os"

	"github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// Snapshot writes one moment of the SQLite file from into the empty file to, and checks it. Others may
// be writing to from, whose schema is left as it is. Both paths are absolute.
func Snapshot(ctx context.Context, from, to string) (err error) {
	db, err := driver.Open(fileURL(from, url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(10000)"}}), fts5.Register)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var teams int
	if err := db.QueryRowContext(ctx, `SELECT COUNT(*) FROM team`).Scan(&teams); err != nil {
		return err
	} else if teams != 1 {
		return errors.New("it holds no team")
	}
	if _, err := db.ExecContext(ctx, `VACUUM INTO $1`, fileURL(to, nil)); err != nil {
		return err
	}
	if err := verify(ctx, to); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func verify(ctx context.Context, path string) error {
	db, err := driver.Open(fileURL(path, url.Values{"mode": {"ro"}}), fts5.Register)
	if err != nil {
		return err
	}
	var verdict string
	if err = db.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err == nil && verdict != "ok" {
		err = errors.New(verdict)
	}
	return errors.Join(err, db.Close())
}
