// Package quick reads and writes non-blocking descriptors without telling the Go scheduler.
//
// A key's echo crosses three processes that are otherwise asleep. An ordinary system call in a
// sleeping Go process first wakes the runtime's monitor thread, and that wake costs more than the
// call. A call that cannot block has no need of it. The package uses only the standard library,
// so the keeper may import it.
package quick

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// Read reads a non-blocking descriptor once. It returns syscall.EAGAIN if there is nothing to read.
func Read(fd uintptr, p []byte) (int, error) { return retry(read, fd, p) }

// Write writes a non-blocking descriptor once. It returns syscall.EAGAIN if there is no room.
func Write(fd uintptr, p []byte) (int, error) { return retry(write, fd, p) }

func retry(call func(uintptr, []byte) (int, error), fd uintptr, p []byte) (int, error) {
	for {
		if n, err := call(fd, p); !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

// File reads and writes a descriptor that Go's poller watches, honouring its deadlines and its Close.
type File struct{ Raw syscall.RawConn }

func (f File) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if waitErr := f.Raw.Read(func(fd uintptr) bool {
		n, err = Read(fd, p)
		return !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
		return 0, waitErr
	}
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (f File) Write(p []byte) (total int, err error) {
	if waitErr := f.Raw.Write(func(fd uintptr) bool {
		for err = nil; err == nil && total < len(p); {
			var n int
			n, err = Write(fd, p[total:])
			total += n
		}
		return !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
		return total, waitErr
	}
	return total, err
}

// Conn returns c with quick reads and writes, if it is a socket.
func Conn(c net.Conn) net.Conn {
	if socket, ok := c.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return conn{c, File{raw}}
		}
	}
	return c
}

type conn struct {
	net.Conn
	file File
}

func (c conn) Read(p []byte) (int, error)  { return c.file.Read(p) }
func (c conn) Write(p []byte) (int, error) { return c.file.Write(p) }
