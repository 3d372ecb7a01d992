package transfer

import (
	"context"
	"errors"
	"hash"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
)

// A transfer arrives in a stage: a hidden folder beside its destination, named after it. There, "new" is
// the file or folder being built, and "kept" holds the files that an earlier try left, by their keys.
// The digit is the version of that layout.
const (
	stagePrefix = ".purser-part1-"
	arriving    = "new"
	keptDir     = "kept"
)

// Only the files that take a while are resumed, and only so many as fit a request.
const (
	worthKeeping = 256 << 10
	maxKept      = 4096
)

// lockPatience lets a transfer that was just interrupted finish closing.
const lockPatience = 2 * time.Second

// A stage that no transfer has begun in for abandonedAfter is cleared away by the next transfer into its folder. Only the
// first maxSwept names there are looked at, so that a large folder slows no copy.
const (
	abandonedAfter = 7 * 24 * time.Hour
	maxSwept       = 1024
)

// IsStage reports whether name is that of the folder in which a transfer arrives.
func IsStage(name string) bool { return strings.HasPrefix(name, stagePrefix) }

type stage struct {
	// parent has it under name. lock is the stage again, and holds its lock.
	parent *os.Root
	name   string
	root   *os.Root
	lock   *os.File
	kept   map[string]start
}

// start is the first bytes of a file.
type start struct {
	size int64
	sum  hash.Hash
}

// openStage makes or takes over the stage for dest in parent.
func openStage(ctx context.Context, parent *os.Root, dest string) (*stage, error) {
	s := &stage{parent: parent, name: stagePrefix + key(dest)[:16], kept: map[string]start{}}
	sweep(parent, s.name)
	for giveUp := time.Now().Add(lockPatience); ; {
		err := s.take()
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Now().After(giveUp) {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// sweep removes the abandoned stages in parent, but for one. It takes each as a transfer would, and so leaves
// those that are in use or someone else's.
func sweep(parent *os.Root, except string) {
	dir, err := parent.Open(".")
	if err != nil {
		return // a folder that can only be written to
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxSwept) // what is missed stays
	for _, name := range names {
		if !IsStage(name) || len(name) != len(except) || name == except || strings.Trim(name[len(stagePrefix):], "0123456789abcdef") != "" {
			continue
		}
		if info, err := parent.Lstat(name); err == nil && info.IsDir() && time.Since(info.ModTime()) > abandonedAfter {
			if old := (&stage{parent: parent, name: name}); old.take() == nil {
				old.remove()
			}
		}
	}
}

func (s *stage) take() (err error) {
	err = s.parent.Mkdir(s.name, 0o700)
	found := errors.Is(err, fs.ErrExist)
	if err != nil && !found {
		return err
	}
	var info fs.FileInfo
	if s.root, info, err = Enter(s.parent, s.name); err != nil {
		return err
	}
	if found && !trusted(info, s.parent) { // in a folder such as /tmp, anyone can make it first
		return errors.Join(fs.ErrPermission, s.root.Close())
	}
	if s.lock, err = s.root.Open("."); err != nil {
		return errors.Join(err, s.root.Close())
	}
	if err = lock(s.lock); err == nil {
		if now, gone := s.parent.Lstat(s.name); gone != nil || !os.SameFile(now, info) { // its last holder removed it
			err = syscall.EWOULDBLOCK
		}
	}
	if err != nil {
		s.close()
	}
	return err
}

func (s *stage) close() { _, _ = s.lock.Close(), s.root.Close() }

// remove does what it can: a stage that stays is taken over by the next transfer.
func (s *stage) remove() {
	_ = s.parent.RemoveAll(s.name)
	s.close()
}

// salvage sets aside what an earlier try left that is worth resuming, hashes it, and clears the rest away.
func (s *stage) salvage(ctx context.Context, buf []byte) (list []proto.Kept, err error) {
	if err := s.root.Mkdir(keptDir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	s.setAside(s.root, arriving, ".", 0)
	if err := s.root.RemoveAll(arriving); err != nil {
		return nil, err
	}
	kept, _, err := Enter(s.root, keptDir)
	if err != nil {
		return nil, err
	}
	defer kept.Close()
	err = Names(kept, func(name string) error {
		f, info, err := Open(kept, name)
		if err != nil {
			return nil // it is sent again
		}
		defer f.Close()
		if len(list) < maxKept && len(name) == len(key(".")) {
			if sum, err := sumOf(ctx, f, info.Size(), buf); err == nil {
				s.kept[name] = start{info.Size(), sum}
				list = append(list, proto.Kept{Key: name, Size: info.Size(), Checksum: checksum(sum)})
			}
		}
		return context.Cause(ctx)
	})
	return list, err
}

// setAside does what it can, since whatever it misses is sent again.
func (s *stage) setAside(dir *os.Root, name, within string, depth int) {
	if sub, _, err := Enter(dir, name); err == nil {
		defer sub.Close()
		_ = Names(sub, func(name string) error {
			if depth < maxDepth {
				s.setAside(sub, name, join(within, name), depth+1)
			}
			return nil
		})
	} else if info, err := dir.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() >= worthKeeping {
		_ = dir.Chmod(name, 0o600)
		_ = s.root.Rename(join(arriving, within), join(keptDir, key(within)))
	}
}
