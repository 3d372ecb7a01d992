package claws

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// DefaultSocket is where scripts look, under the workspace.
const DefaultSocket = ".claws/claws.sock"

// Socket is a listening socket that only this user can reach.
type Socket struct {
	// Path is absolute. Address is what to connect to: Path, or if that is too long for a socket's
	// address, the way there from the working directory.
	Path, Address string

	listener *net.UnixListener
	file     fs.FileInfo
	closing  sync.Once
}

// Listen makes a socket, in place of one that nothing answers on. It changes the process's umask for a
// moment, so it must be called before anything else can be making files.
func Listen(dir home.Dir, path string) (s *Socket, err error) {
	s = new(Socket)
	if s.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	} else if s.Address, err = address(s.Path); err != nil {
		return nil, err
	} else if err = os.MkdirAll(filepath.Dir(s.Path), 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose another place with --socket", err)
	}
	// Without the lock, a server that had bound and was not yet listening would look dead to a second.
	return s, dir.Locked(func() error {
		if err := s.removeStale(); err != nil {
			return err
		}
		if s.listener, err = listenPrivately(s.Address); err != nil {
			return fmt.Errorf("%w; choose another place with --socket", err)
		}
		s.listener.SetUnlinkOnClose(false)
		s.file, _ = os.Lstat(s.Path) // if it has gone already, there is nothing to remove later
		return nil
	})
}

func address(path string) (string, error) {
	if len(path) <= maxAddress {
		return path, nil
	}
	// The kernel takes .. from where the directory really is, which $PWD may not say.
	here, _ := os.Getwd()
	if near, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(near) && len("./"+near) <= maxAddress {
		return "./" + near, nil
	}
	return "", proto.Errorf(proto.CodeInvalid, "the socket's path has %d bytes, and a socket's address can have %d; give a shorter one with --socket", len(path), maxAddress)
}

func (s *Socket) removeStale() error {
	if info, err := os.Lstat(s.Path); err != nil {
		return nil // binding reports whatever is wrong
	} else if info.Mode().Type() != fs.ModeSocket {
		return proto.Errorf(proto.CodeExists, "%s is not a socket; move it away, or choose another path with --socket", s.Path)
	}
	conn, err := net.Dial("unix", s.Address)
	switch {
	case err == nil:
		conn.Close()
		return proto.Errorf(proto.CodeExists, "a server is already listening on %s; stop it, or choose another path with --socket", s.Path)
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(s.Path)
	}
	return fmt.Errorf("a socket is in the way (%w); remove it, or choose another path with --socket", err)
}

// Close stops listening, and removes the socket unless another has taken its place.
func (s *Socket) Close() {
	s.closing.Do(func() {
		if now, err := os.Lstat(s.Path); err == nil && os.SameFile(now, s.file) {
			_ = os.Remove(s.Path) // one that stays is replaced by the next server
		}
		s.listener.Close()
	})
}
