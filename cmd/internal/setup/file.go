package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

const (
	// maxFile allows for Claude Code, which keeps its state beside its servers.
	maxFile  = 32 << 20
	maxLinks = 40
)

// contents are a file's, if it exists.
type contents struct {
	text   string
	exists bool
}

func read(path string) (contents, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return contents{}, nil
	case err != nil:
		return contents{}, err
	case !info.Mode().IsRegular() || info.Size() > maxFile:
		return contents{}, fmt.Errorf("%s is not a file of at most %d MiB, so it was left alone", path, maxFile>>20)
	}
	data, err := os.ReadFile(path)
	if strings.ContainsRune(string(data), 0) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return contents{string(data), true}, err
}

// write replaces, or removes, the file that path leads to. Links, the mode and the owner stay.
func write(path string, c contents) error {
	path = follow(path)
	if !c.exists {
		return os.Remove(path)
	} else if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("%s cannot be replaced (`--print` shows what to change in it): %w", path, err)
	}
	defer func() { _ = next.Cleanup() }()
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = next.Chown(int(owner.Uid), int(owner.Gid)) // only root can give a file away
	}
	if _, err := next.WriteString(c.text); err != nil {
		return err
	}
	return next.CloseAtomicallyReplace()
}

// follow resolves links, even to a file that is not there yet.
func follow(path string) string {
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}
