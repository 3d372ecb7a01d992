package server

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	databaseFile  = "team.db"
	lockFile      = "server.lock"
	ownerCodeFile = "owner.invite"
	// movedFile is the database of a team that has moved to PostgreSQL.
	movedFile = "team.moved.db"
)

// folder is a data folder.
type folder struct {
	dir  string
	lock *os.File // nil if others may be using it
}

func makeFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, proto.Errorf(proto.CodeInvalid, "the server needs a data folder; name one with --data")
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, (&folder{dir: dir}).unusable(err)
	}
	f := &folder{dir: abs}
	if err := f.makePrivate(); err != nil {
		return nil, f.unusable(err)
	}
	return f, nil
}

// openFolder returns a folder that this process alone is using.
func openFolder(dir string) (*folder, error) {
	f, err := makeFolder(dir)
	if err != nil {
		return nil, err
	}
	if f.lock, err = os.OpenFile(f.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, f.unusable(err)
	}
	locked, err := tryLock(f.lock)
	if locked {
		return f, nil
	}
	_ = f.lock.Close()
	if err != nil {
		return nil, f.unusable(err)
	}
	return nil, proto.Errorf(proto.CodeExists, "another server is using the data folder %s; stop it, or name another folder with --data", f.dir)
}

func (f *folder) makePrivate() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(f.dir)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSticky != 0: // as /tmp is: closing it would break everyone else
		return errors.New("it is shared with other users")
	case info.Mode().Perm()&0o077 != 0:
		return os.Chmod(f.dir, info.Mode().Perm()&0o700)
	}
	return nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// findTeam returns a data folder that holds a team, without its lock, which a running server has.
func findTeam(dir string) (*folder, error) {
	abs, err := filepath.Abs(dir)
	f := &folder{dir: abs}
	found := false
	if err == nil && dir != "" {
		found, err = store.Exists(f.path(databaseFile))
	}
	if err != nil {
		return nil, f.unusable(err)
	} else if !found {
		return nil, cmp.Or(f.checkNotMoved(), error(proto.Errorf(proto.CodeNotFound, "there is no team in %s; run this on the server's host, and name its data folder with --data", abs)))
	}
	return f, nil
}

// checkNotMoved keeps a forgotten --db from founding an empty team where one has left.
func (f *folder) checkNotMoved() error {
	moved, _ := store.Exists(f.path(movedFile))
	if here, _ := store.Exists(f.path(databaseFile)); moved && !here {
		return proto.Errorf(proto.CodeRefused, "the team in %s has moved to PostgreSQL; serve it with `purser serve --db URL` and back it up with pg_dump, or lose what has changed since and go back with `purser serve restore %s`", f.dir, f.path(movedFile))
	}
	return nil
}

func (f *folder) unusable(cause error) error {
	return proto.Errorf(proto.CodeFailed, "cannot use the data folder %s (%s); name a folder of your own that you can write, with --data", f.dir, reason(cause))
}

// reason is an error without the path that its message names anyway.
func reason(err error) string {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return proto.Clean(err.Error(), 300)
}

// ownerSecret returns the secret in the owner's file, or "" if that is missing or damaged.
func (f *folder) ownerSecret() string {
	text, _ := os.ReadFile(f.path(ownerCodeFile))
	code, _ := proto.ParseJoinCode(string(text))
	return code.Secret
}

func (f *folder) writeOwnerCode(code string) error {
	return renameio.WriteFile(f.path(ownerCodeFile), []byte(code+"\n"), 0o600, renameio.WithTempDir(f.dir), renameio.WithStaticPermissions(0o600))
}

func (f *folder) removeOwnerCode() error {
	if err := os.Remove(f.path(ownerCodeFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close lets another server have the folder.
func (f *folder) Close() error {
	if f.lock == nil {
		return nil
	}
	return errors.Join(unlock(f.lock), f.lock.Close())
}
