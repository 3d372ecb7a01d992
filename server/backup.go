package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// Backup writes the team in a data folder to a new file, whole or not at all. The server may be running.
// Every error is a *proto.Error.
func Backup(ctx context.Context, data, file string) error {
	f, err := findTeam(data)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(file); err == nil {
		return proto.Errorf(proto.CodeExists, "%s exists, and a backup replaces nothing; name a new file", file)
	}
	draft, discard, err := snapshot(ctx, f.path(databaseFile), filepath.Dir(file))
	if err == nil {
		defer discard()
		err = rename(draft, file)
	}
	if err != nil {
		return proto.Errorf(proto.CodeFailed, "cannot back up to %s (%s); name a file in a folder that you can write, and that has room", file, reason(err))
	}
	return nil
}

// Restore makes a backup the team in a data folder, whose server must be stopped. A database that was there is
// kept, at the path that Restore returns. Every error is a *proto.Error.
func Restore(ctx context.Context, data, file string) (kept string, err error) {
	if file, err = filepath.Abs(file); err == nil {
		_, err = os.Stat(file)
	}
	if err != nil {
		return "", proto.Errorf(proto.CodeNotFound, "cannot read %s (%s); name a file that `purser serve backup` wrote", file, reason(err))
	}
	f, err := openFolder(data)
	if err != nil {
		return "", err
	}
	defer f.Close()
	draft, discard, err := snapshot(ctx, file, f.dir)
	if err != nil {
		return "", proto.Errorf(proto.CodeInvalid, "cannot restore %s (%s), and nothing was changed; name a whole file that `purser serve backup` wrote, and check that %s has room", file, reason(err), f.dir)
	}
	defer discard()
	now := time.Now()
	s, err := store.Open(ctx, draft)
	if proto.CodeOf(err) == proto.CodeProtocol {
		return "", proto.Errorf(proto.CodeProtocol, "%s is from a later release, and nothing was changed; upgrade purser", file)
	} else if err != nil {
		return "", err
	}
	if err = errors.Join(s.Update(ctx, func(tx store.Tx) error { return team.Restored(tx, now) }), s.Close()); err == nil {
		kept, err = f.setAside("team.replaced-" + now.UTC().Format("20060102-150405.000") + ".db")
	}
	if err == nil {
		err = rename(draft, f.path(databaseFile))
	}
	if err != nil {
		return kept, f.unusable(err)
	}
	return kept, nil
}

// Migrate moves the team in a data folder, whose server must be stopped, to a PostgreSQL database that has no members.
// It arrives whole or not at all, and the SQLite file is kept. It returns how many rows moved, which is none
// if it only finishes a move that was cut short. Every error is a *proto.Error, and has CodeRefused only if the team has moved already.
func Migrate(ctx context.Context, data, database string) (rows int, err error) {
	if _, err := findTeam(data); err != nil {
		return 0, err
	}
	f, err := openFolder(data)
	if proto.CodeOf(err) == proto.CodeExists {
		return 0, proto.Errorf(proto.CodeExists, "another server is using the data folder %s; stop it first, with `purser host --stop` if the team is hosted", data)
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	to, err := store.OpenPostgres(ctx, database, store.Alone)
	if err != nil {
		return 0, err
	}
	defer to.Close()
	from, err := store.Open(ctx, f.path(databaseFile))
	if err != nil {
		return 0, err
	}
	err = from.View(ctx, func(source store.Tx) error {
		return to.Update(ctx, func(tx store.Tx) error {
			if done, err := team.HasMoved(source, tx); done || err != nil {
				return err
			}
			members, err := tx.Members()
			if err == nil && len(members) > 0 {
				err = proto.Errorf(proto.CodeExists, "that database already holds a team, and nothing was moved; name an empty one")
			}
			if err == nil {
				rows, err = source.CopyTo(tx)
			}
			if err != nil {
				return err
			}
			return team.Moved(tx, time.Now())
		})
	})
	closeErr := from.Close()
	if _, explained := errors.AsType[*proto.Error](err); explained {
		return 0, err
	} else if err != nil {
		return 0, proto.Errorf(proto.CodeFailed, "cannot move the team (%s), which is still in %s; read PostgreSQL's log, and run this again", reason(err), f.dir)
	}
	if _, err = f.setAside(movedFile); errors.Join(err, closeErr) != nil {
		return rows, proto.Errorf(proto.CodeFailed, "the team has moved, but its old database was not set aside (%s); check that %s can be written, and run this again", reason(errors.Join(err, closeErr)), f.dir)
	}
	return rows, nil
}

// snapshot copies a database into a private folder of its own in dir, which discard removes.
func snapshot(ctx context.Context, from, dir string) (draft string, discard func(), err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = os.MkdirTemp(dir, ".purser-draft-")
	}
	if err != nil {
		return "", nil, err
	}
	draft, discard = filepath.Join(dir, databaseFile), func() { _ = os.RemoveAll(dir) }
	if err = os.WriteFile(draft, nil, 0o600); err == nil {
		err = store.Snapshot(ctx, from, draft)
	}
	if err != nil {
		discard()
		return "", nil, err
	}
	return draft, discard, nil
}

// setAside renames the database and its log, which may hold its latest changes. It returns "" if there is no database.
func (f *folder) setAside(name string) (kept string, err error) {
	for _, suffix := range [...]string{"", "-wal", "-shm"} {
		switch err := rename(f.path(databaseFile+suffix), f.path(name+suffix)); {
		case err == nil && suffix == "":
			kept = f.path(name)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return kept, err
		}
	}
	return kept, nil
}

// rename returns once the new name is on disk.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
