// Package claws serves claws/1, the socket protocol of the Claws editor extension, on top of
// proto/client. A terminal is a pane of one machine. The package owns the number that each goes by,
// and the plain copy of a wrapped one's output; all else is the daemon's.
package claws

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

const (
	maxConnections = 512
	// maxExecs bounds those that are running or waiting their turn, over all connections.
	maxExecs = 256
	// acceptPause is how long to wait for a file descriptor to come free.
	acceptPause = 50 * time.Millisecond
)

// Config can change at any time. A request keeps the one that it began with.
type Config struct {
	// ExecTimeout is for an exec that names none.
	ExecTimeout time.Duration
	// PollLimit bounds the events in one reply, and MaxEvents how far back a poll reaches.
	PollLimit, MaxEvents int
	// MaxOutput bounds a command's output in a reply, and MaxCopy the file at a logPath, in bytes.
	MaxOutput int
	MaxCopy   int64
	// Problem says why these are not the latest settings, if they are not.
	Problem string
}

// DefaultConfig has the extension's own defaults.
func DefaultConfig() Config {
	return Config{ExecTimeout: 3 * time.Minute, PollLimit: 100, MaxEvents: 500, MaxOutput: 256 << 10, MaxCopy: 1 << 30}
}

// Settings are fixed for a server's life.
type Settings struct {
	Client *client.Client
	Home   home.Dir
	// Machine is the id of the machine whose panes are served, or empty for this one.
	Machine string
	// Workspace is an absolute path. Terminals on this machine start there, with the environment Env.
	Workspace string
	Env       []string
	Version   string
	// Warn is told of faults that belong to no request. It is called from many goroutines.
	Warn func(format string, args ...any)
}

// Server answers the clients of one socket.
type Server struct {
	Settings
	socket *Socket
	began  time.Time
	config atomic.Pointer[Config]
	ledger ledger
	copies *copies
	// active is the number of the terminal that was last shown.
	active atomic.Uint64
	execs  chan struct{}
}

// New checks that the machine can be reached, and takes up the copies where the last server left them.
// Close must follow.
func New(ctx context.Context, socket *Socket, settings Settings, config Config) (*Server, error) {
	s := &Server{
		Settings: settings, socket: socket, began: time.Now(), execs: make(chan struct{}, maxExecs),
		ledger: ledger{home: settings.Home, machine: settings.Machine},
	}
	s.Configure(config)
	s.copies = newCopies(ctx, s)
	if _, err := s.terminals(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Configure applies settings to the requests that follow.
func (s *Server) Configure(config Config) { s.config.Store(&config) }

// Close stops copying. The terminals run on.
func (s *Server) Close() { s.copies.close() }

// Serve answers requests until ctx ends. It then closes the socket, and waits for every connection.
func (s *Server) Serve(ctx context.Context) {
	defer context.AfterFunc(ctx, s.socket.Close)()
	var connections sync.WaitGroup
	defer connections.Wait()
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := s.socket.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c := &connection{server: s, conn: conn, queues: map[string]chan struct{}{}}
		select {
		case slots <- struct{}{}:
			connections.Go(func() {
				c.serve(ctx)
				<-slots
			})
		default:
			c.answer(request{}, nil, proto.Errorf(proto.CodeTooLarge, "too many connections: the limit is %d; close one", maxConnections))
			conn.Close()
		}
	}
}
