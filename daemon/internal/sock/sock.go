// Package sock lets one process own a socket that only its user can reach. The daemon and the
// keeper each own one. Like the keeper, it uses only the standard library and x/sys.
package sock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLocked says that another process owns the socket.
var ErrLocked = errors.New("already running")

// Lock makes this process the owner until the file is closed. The lock is the kind that names its
// holder, and closing any descriptor of the file drops it: the owner must not call Owner.
func Lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		f.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return f, nil
}

// Owner returns the pid of the process that holds a lock, or 0.
func Owner(lock string) int {
	f, err := os.Open(lock)
	if err != nil {
		return 0
	}
	defer f.Close()
	held := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &held) != nil || held.Type == unix.F_UNLCK {
		return 0
	}
	return max(int(held.Pid), 0)
}

// Listener accepts this user's connections. If its socket is deleted, SIGUSR1 makes it anew.
type Listener struct {
	path    string
	prepare func() error
	current *net.UnixListener
	file    os.FileInfo
}

// Listen binds path, after prepare has made its directory. The caller holds the lock.
func Listen(path string, prepare func() error) (*Listener, error) {
	l := &Listener{path: path, prepare: prepare}
	return l, l.bind()
}

func (l *Listener) bind() error {
	if err := l.prepare(); err != nil {
		return err
	}
	_ = os.Remove(l.path) // a dead owner's; if it stays, binding says why
	next, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: l.path})
	if err != nil {
		return err
	}
	next.SetUnlinkOnClose(false)
	if err = os.Chmod(l.path, 0o600); err != nil {
		next.Close()
		return err
	}
	l.current = next
	l.file, _ = os.Stat(l.path) // nil matches no file, so the next signal binds again
	return nil
}

// Serve passes each connection to accept, which must not block, until ctx ends.
func (l *Listener) Serve(ctx context.Context, accept func(*net.UnixConn)) {
	rebind := make(chan os.Signal, 1)
	signal.Notify(rebind, syscall.SIGUSR1)
	defer signal.Stop(rebind)
	var loops sync.WaitGroup
	defer loops.Wait()
	for {
		serving := l.current
		loops.Go(func() { acceptAll(serving, accept) })
		for l.current == serving {
			select {
			case <-ctx.Done():
				serving.Close()
				_ = os.Remove(l.path) // a stale socket only refuses connections
				return
			case <-rebind:
				if now, err := os.Stat(l.path); err != nil || !os.SameFile(now, l.file) {
					_ = l.bind() // whoever signalled will do so again
				}
			}
		}
		serving.Close()
	}
}

func acceptAll(l *net.UnixListener, accept func(*net.UnixConn)) {
	for {
		conn, err := l.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, for now
			time.Sleep(50 * time.Millisecond)
		case !sameUser(conn):
			conn.Close()
		default:
			accept(conn)
		}
	}
}

func sameUser(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	uid := -1
	return raw.Control(func(fd uintptr) { uid = peerUID(int(fd)) }) == nil && uid == os.Getuid()
}

// Await returns once the socket answers. If no process holds the lock it calls start, which
// launches one and returns a channel that yields when that process ends; if one does, it asks that
// process to make its socket again.
func Await(ctx context.Context, path, lock string, start func() (<-chan error, error)) error {
	var ended <-chan error
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 50*time.Millisecond) {
		if conn, err := net.Dial("unix", path); err == nil {
			return conn.Close()
		}
		if pid := Owner(lock); pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGUSR1) // a Go program that is not yet listening for it ignores it
		} else if ended == nil {
			var err error
			if ended, err = start(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("nothing answers on %s", path)
		case err := <-ended:
			if ended = nil; err != nil && Owner(lock) == 0 { // else it only lost a race to start
				return err
			}
		case <-time.After(pause):
		}
	}
}
