package transfer

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// beginFlush starts writing a part of a file out, without waiting. Sync reports what goes wrong.
func beginFlush(f *os.File, from, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), from, size, unix.SYNC_FILE_RANGE_WRITE)
}

func renameNew(from *os.File, old string, to *os.File, name string) error {
	err := unix.Renameat2(int(from.Fd()), old, int(to.Fd()), name, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // as NFS says; any other reason is met again by a plain rename
		return errors.ErrUnsupported
	}
	return err
}
