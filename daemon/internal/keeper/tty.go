package keeper

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto/link/quick"
)

// TTY is the daemon's handle on a pane's terminal, for everything but reading it. It stays out of
// Go's poller, where each byte of the pane's output would wake the daemon for nothing.
type TTY struct {
	mu sync.RWMutex
	fd int
}

func (t *TTY) use(f func(fd int) error) error {
	if t == nil {
		return os.ErrClosed
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.fd < 0 {
		return os.ErrClosed
	}
	return f(t.fd)
}

// Control calls f with the descriptor, which stays open meanwhile. f must not read from it.
func (t *TTY) Control(f func(fd int)) error {
	return t.use(func(fd int) error {
		f(fd)
		return nil
	})
}

// Close lets go of the terminal. A nil TTY is a closed one.
func (t *TTY) Close() error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fd := t.fd
	if t.fd = -1; fd < 0 {
		return nil
	}
	return unix.Close(fd)
}

// Write types as much of p as the terminal has room for, without waiting.
func (t *TTY) Write(p []byte) (n int, err error) {
	err = t.use(func(fd int) (err error) {
		n, err = quick.Write(uintptr(fd), p)
		return err
	})
	if errors.Is(err, syscall.EAGAIN) {
		err = nil
	}
	return n, err
}

// AwaitRoom waits until a write may succeed, or for limit.
func (t *TTY) AwaitRoom(limit time.Duration) {
	_ = t.use(func(fd int) error { // the next write reports any fault
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, int(limit.Milliseconds()))
		return err
	})
}

// Resize sets the size. The kernel signals the program only if it differs.
func (t *TTY) Resize(cols, rows int) error {
	return t.use(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	})
}

// Canonical reports whether the kernel is editing lines for the program, and so bounds them by MaxLine.
func (t *TTY) Canonical() (on bool) {
	_ = t.use(func(fd int) error { // a closed terminal edits nothing
		attrs, err := unix.IoctlGetTermios(fd, getTermios)
		on = err == nil && attrs.Lflag&unix.ICANON != 0
		return err
	})
	return on
}

// Signal sends sig to the job in the foreground.
func (t *TTY) Signal(sig syscall.Signal) error {
	return t.use(func(fd int) error {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		if err != nil || group <= 1 {
			return os.ErrClosed
		}
		return syscall.Kill(-group, sig)
	})
}
