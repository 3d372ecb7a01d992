package tmux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
)

// patience is how long tmux has to answer.
const patience = 5 * time.Second

// Address is one run of a tmux server. A later one on the same socket gives the same ids to other panes.
type Address struct {
	Program string `json:"program"`
	Socket  string `json:"socket"`
	PID     int    `json:"pid"`
	Started int64  `json:"started"`
}

// Find returns the server that is on a socket now.
func Find(ctx context.Context, program, socket string) (a Address, err error) {
	a.Socket = socket
	if a.Program, err = exec.LookPath(cmp.Or(program, "tmux")); err != nil {
		return a, proto.Errorf(proto.CodeNotFound, "tmux is not on the PATH; install it, or add its folder")
	} else if err := a.dial(); err != nil {
		return a, proto.Errorf(proto.CodeNotFound, "no tmux server answers at %s; start one, or name its socket with --socket, as for tmux -L or -S", a.Socket)
	}
	said, err := a.once(ctx, "display-message", "-p", "#{pid} #{start_time}")
	if err == nil {
		_, err = fmt.Sscan(said, &a.PID, &a.Started)
	}
	if err != nil {
		return a, proto.Errorf(proto.CodeFailed, "cannot ask the tmux at %s: %v; it takes tmux 3.2 or later, of the same version as %s", a.Socket, err, a.Program)
	}
	return a, nil
}

func (a Address) dial() error {
	conn, err := net.DialTimeout("unix", a.Socket, patience)
	if err == nil {
		conn.Close()
	}
	return err
}

// once runs a command in a client of its own.
func (a Address) once(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := a.command(ctx, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if first, _, _ := strings.Cut(string(out), "\n"); err != nil && first != "" {
		err = errors.New(proto.Clean(first, proto.MaxTitle))
	}
	return string(out), err
}

// ended reports whether the server is known to have gone, and is not merely out of reach.
func (a Address) ended() bool {
	return syscall.Kill(a.PID, 0) != nil || errors.Is(a.dial(), syscall.ECONNREFUSED)
}
