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
	"sync"
	"syscall"
)

// Read reads a non-blocking descriptor once. It returns syscall.EAGAIN if there is nothing to read.
func Read(fd uintptr, p []byte) (int, error) { return retry(read, fd, p) }

// ReadTerminal is Read for a terminal. On Linux, reading an empty one waits for a kernel worker that
// may be queued behind a busy program, so this asks first. It can miss bytes that are still with
// that worker, but the poller then reports them.
func ReadTerminal(fd uintptr, p []byte) (int, error) {
	if empty(fd) {
		return 0, syscall.EAGAIN
	}
	return Read(fd, p)
}

// Write writes a non-blocking descriptor once. It returns syscall.EAGAIN if there is no room.
func Write(fd uintptr, p []byte) (int, error) { return retry(write, fd, p) }

func retry(call func(uintptr, []byte) (int, error), fd uintptr, p []byte) (int, error) {
	for {
		if n, err := call(fd, p); !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

// File reads and writes a descriptor that Go's poller watches, honouring its deadlines and its
// Close. It allocates nothing: touching fresh memory costs a sleeping process more than the call.
type File struct {
	raw           syscall.RawConn
	reads, writes operation
	once          func(fd uintptr)
}

// operation is the state of a call, kept between calls so that try need not capture any.
type operation struct {
	sync.Mutex
	try func(fd uintptr) bool
	p   []byte
	n   int
	err error
}

// NewFile returns a File for a non-blocking descriptor that nobody else can make blocking. read is
// Read or ReadTerminal.
func NewFile(raw syscall.RawConn, read func(uintptr, []byte) (int, error)) *File {
	f := &File{raw: raw}
	r, w := &f.reads, &f.writes
	r.try = func(fd uintptr) bool {
		if r.n, r.err = read(fd, r.p); r.n == 0 && r.err == nil && len(r.p) > 0 {
			r.err = io.EOF
		}
		return !errors.Is(r.err, syscall.EAGAIN)
	}
	w.try = func(fd uintptr) bool {
		for w.err = nil; w.err == nil && w.n < len(w.p); {
			var n int
			n, w.err = Write(fd, w.p[w.n:])
			w.n += n
		}
		return !errors.Is(w.err, syscall.EAGAIN)
	}
	f.once = func(fd uintptr) { w.try(fd) }
	return f
}

func (f *File) Read(p []byte) (int, error) { return f.reads.run(syscall.RawConn.Read, f.raw, p) }

func (f *File) Write(p []byte) (int, error) { return f.writes.run(syscall.RawConn.Write, f.raw, p) }

func (o *operation) run(wait func(syscall.RawConn, func(uintptr) bool) error, raw syscall.RawConn, p []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	o.p, o.n = p, 0
	err := wait(raw, o.try)
	if o.p = nil; err == nil {
		err = o.err
	}
	return o.n, err
}

// Offer writes p only if that needs no waiting, and reports whether it did. p is short enough for
// a socket to take whole or not at all; if one takes a part, Offer reports that as an error.
func (f *File) Offer(p []byte) (bool, error) {
	w := &f.writes
	if !w.TryLock() {
		return false, nil
	}
	defer w.Unlock()
	w.p, w.n = p, 0
	_ = f.raw.Control(f.once) // a closed file takes nothing
	if w.p = nil; w.n > 0 && w.n < len(p) {
		return false, io.ErrShortWrite
	}
	return w.n > 0, nil
}

// Conn returns a socket with quick reads and writes, and with [File.Offer].
func Conn(c *net.UnixConn) net.Conn {
	raw, _ := c.SyscallConn() // fails only on a nil connection
	return conn{c, NewFile(raw, Read)}
}

type conn struct {
	net.Conn
	file *File
}

func (c conn) Read(p []byte) (int, error)   { return c.file.Read(p) }
func (c conn) Write(p []byte) (int, error)  { return c.file.Write(p) }
func (c conn) Offer(p []byte) (bool, error) { return c.file.Offer(p) }
