//go:build unix

package transfer

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// trusted reports whether a folder is ours, or belongs to the owner of its parent, who can replace anything
// there anyway. On a file system without owners the second is always so.
func trusted(folder fs.FileInfo, parent *os.Root) bool {
	owner := func(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	above, err := parent.Stat(".")
	return owner(folder) == os.Geteuid() || err == nil && owner(folder) == owner(above)
}

// lock fails with EWOULDBLOCK if another has it. A file system without locks has to do without.
func lock(f *os.File) error {
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return err
	}
	return nil
}

// room returns how much more the file system that f is on can take, if it says.
func room(f *os.File) (bytes int64, known bool) {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	return int64(min(float64(stat.Bavail)*float64(stat.Bsize), 1<<62)), true
}

func rename(from *os.File, old string, to *os.File, name string) error {
	return unix.Renameat(int(from.Fd()), old, int(to.Fd()), name)
}
