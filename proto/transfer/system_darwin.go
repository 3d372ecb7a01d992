package transfer

import (
	"os"

	"golang.org/x/sys/unix"
)

func beginFlush(*os.File, int64, int64) {}

func renameNew(from *os.File, old string, to *os.File, name string) error {
	return unix.RenameatxNp(int(from.Fd()), old, int(to.Fd()), name, unix.RENAME_EXCL)
}
