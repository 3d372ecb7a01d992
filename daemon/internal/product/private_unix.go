//go:build unix

package product

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

var errIrregular = errors.New("it is not a regular file; write the receipt itself there")

// openPrivate opens a regular file that no other user can have read or written. It never waits, as for a FIFO.
func openPrivate(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errIrregular
	} else if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		switch stat, ok := info.Sys().(*syscall.Stat_t); {
		case !info.Mode().IsRegular():
			err = errIrregular
		case !ok || int(stat.Uid) != os.Getuid():
			err = errors.New("it is another user's; run the product as the daemon's user")
		case info.Mode().Perm()&0o077 != 0:
			err = fmt.Errorf("its mode, %04o, opens its token to others; write it with a new token and mode 0600", info.Mode().Perm())
		default:
			return f, nil
		}
	}
	f.Close()
	return nil, err
}
