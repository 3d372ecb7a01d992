package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

//go:embed migrations/*.sql
var migrations embed.FS

// schema is the version that a database has, and the one that this release wants.
type schema struct {
	have, want int64
	provider   *goose.Provider
}

// readSchema refuses one from a later release. others matches the files that are for the other database.
func readSchema(ctx context.Context, db *sql.DB, dialect goose.Dialect, others, name string) (s schema, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return s, err
	}
	excluded, err := fs.Glob(files, others)
	if err != nil {
		return s, err
	}
	if s.provider, err = goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithExcludeNames(excluded)); err != nil {
		return s, err
	}
	if s.have, s.want, err = s.provider.GetVersions(ctx); err == nil && s.have > s.want {
		err = proto.Errorf(proto.CodeProtocol, "the database %s has schema %d, and this release reads up to %d; upgrade purser", name, s.have, s.want)
	}
	return s, err
}

func (s schema) upgrade(ctx context.Context) error {
	_, err := s.provider.Up(ctx)
	return err
}
