// Package home says where Purser keeps its state and sockets, and how a state file is stored.
package home

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Dir is the absolute path of a state directory.
type Dir string

// Default returns PURSER_HOME, else the Standard directory.
func Default() (Dir, error) {
	if dir := os.Getenv("PURSER_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		return Dir(dir), err
	}
	return Standard()
}

// Standard returns $XDG_STATE_HOME/purser, else ~/.local/state/purser.
func Standard() (Dir, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("there is nowhere to keep state; set HOME or PURSER_HOME")
		}
		base = filepath.Join(user, ".local", "state")
	}
	dir, err := filepath.Abs(filepath.Join(base, "purser"))
	return Dir(dir), err
}

// StandardConfig returns the folder for the config of the Standard directory: $XDG_CONFIG_HOME/purser, else ~/.config/purser.
func StandardConfig() string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if base == "" {
		base = filepath.Join(os.Getenv("HOME"), ".config")
	}
	return filepath.Join(base, "purser")
}

// Path returns the path of something in the directory.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(string(d), filepath.Join(elem...))
}

// maxSocketDir leaves room for a socket's name within macOS's 104-byte addresses, the smallest.
const maxSocketDir = 76

// SocketDir returns the directory for sockets: d itself, or if its path is too long for a socket
// address, one under /tmp named by the user and a hash of d.
func (d Dir) SocketDir() string {
	if len(d) <= maxSocketDir {
		return string(d)
	}
	sum := sha256.Sum256([]byte(d))
	return fmt.Sprintf("/tmp/purser-%d-%x", os.Getuid(), sum[:8])
}

// Socket returns the path of the daemon's socket.
func (d Dir) Socket() string { return filepath.Join(d.SocketDir(), "daemon.sock") }

// Prepare makes the directory and its socket directory, and sees that only this user can enter them.
func (d Dir) Prepare() error {
	if err := private(string(d), os.Stat); err != nil {
		return err
	}
	if dir := d.SocketDir(); dir != string(d) {
		return private(dir, os.Lstat) // anyone can plant a link in /tmp
	}
	return nil
}

func private(dir string, stat func(string) (fs.FileInfo, error)) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("%w; set PURSER_HOME to a directory that you can write", err)
	}
	info, err := stat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir() || !mine(info):
		return fmt.Errorf("%s is not a directory of yours; remove it, or set PURSER_HOME to one that is", dir)
	case info.Mode().Perm() != 0o700:
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// The state files that both a daemon and its clients know of. EnrolmentFile holds a proto.Enrolment
// and is the daemon's to write; ContextsFile holds the person's credentials, and exists only while there are any.
const (
	EnrolmentFile   = "machine.json"
	EnrolmentFormat = 1
	ContextsFile    = "contexts.json"
)

// Locked runs f while no other process is in Locked for this directory, which it first prepares.
func (d Dir) Locked(f func() error) error {
	if err := d.Prepare(); err != nil {
		return err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := lock(dir); err != nil {
		return fmt.Errorf("locking %s: %w", d, err)
	}
	return f()
}

// stateFile is the envelope of every JSON state file.
type stateFile[T any] struct {
	Format int `json:"format"`
	State  T   `json:"state"`
}

// Save replaces the file at path with v, marked with its format's version. The change is atomic,
// private to this user, and on disk when Save returns.
func Save[T any](path string, format int, v T) error {
	data, err := json.MarshalIndent(stateFile[T]{format, v}, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Load reads a file that Save wrote. It reports false if there is none, and refuses a newer format.
func Load[T any](path string, format int) (v T, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return v, false, nil
	} else if err != nil {
		return v, false, err
	}
	var file stateFile[json.RawMessage]
	if err = json.Unmarshal(data, &file); err == nil && file.Format > format {
		return v, false, fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade purser", path, file.Format, format)
	} else if err == nil {
		err = json.Unmarshal(file.State, &v)
	}
	if err != nil {
		return v, false, fmt.Errorf("%s is damaged (%w); restore it, or move it away", path, err)
	}
	return v, true, nil
}
