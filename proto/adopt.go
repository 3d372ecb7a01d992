package proto

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// AdoptArgs has a machine list the panes of a running tmux server as its own.
type AdoptArgs struct {
	// Socket is as for [TmuxSocket], and Program is tmux itself; by default the one on the daemon's PATH.
	Socket  string `json:"socket,omitempty"`
	Program string `json:"program,omitempty"`
	// Stop lets go of them instead.
	Stop bool `json:"stop,omitempty"`
}

// TmuxSocket returns the path of a socket that is given by its path, by the name that tmux -L takes, or not at all.
func TmuxSocket(socket string) string {
	if !strings.Contains(socket, "/") {
		socket = filepath.Join(cmp.Or(os.Getenv("TMUX_TMPDIR"), "/tmp"), fmt.Sprint("tmux-", os.Getuid()), cmp.Or(socket, "default"))
	}
	if whole, err := filepath.Abs(socket); err == nil {
		socket = whole
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(socket)); err == nil {
		socket = filepath.Join(dir, filepath.Base(socket))
	}
	return socket
}

// TmuxAlias returns [Pane.Tmux] for a pane on this machine, from its server's process id and tmux's id for it.
func TmuxAlias(server int, pane string) string {
	host, _ := os.Hostname() // it only keeps machines apart
	return fmt.Sprintf("tmux:%s:%d:%s", host, server, pane)
}
