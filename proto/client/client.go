// Package client is Purser's Go client. The command line and the console are built on it, so a
// program can do whatever they can.
//
// A pane is named by a string, [MACHINE/]NAME or [MACHINE/]ID. With no machine, or this machine's
// own name, a call goes to the local daemon and needs no server; otherwise the team's server relays
// it. A refusal is a [*proto.Error], whose message says what to do.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/link/quick"
)

// Client acts for the user of one home. It is safe for concurrent use, and holds no connection between calls.
type Client struct {
	home   home.Dir
	launch func(context.Context) error
	// agentSocket, if it is set, is the only way in.
	agentSocket string

	// console marks this client's previews as one attachment.
	console string

	mu sync.Mutex
	// chosen is the context that was asked for. Without one, kept is the one that was current at first use.
	chosen, kept string
	// switched is closed when the client changes context.
	switched chan struct{}
	// server is made from joined, and kept so that TLS sessions are resumed.
	joined credential
	server *link.Server
}

// New returns a client for a home. launch, which may be nil, is called when the local daemon does
// not answer, and should return once it does.
//
// In a process that has [proto.EnvSocket] set, the client is that briefed agent's. It uses only that
// socket: never the home's, nor its credentials, and it starts no daemon.
func New(dir home.Dir, launch func(context.Context) error) *Client {
	return &Client{home: dir, launch: launch, agentSocket: os.Getenv(proto.EnvSocket), console: strconv.FormatUint(rand.Uint64(), 36), switched: make(chan struct{})}
}

// Split separates the machine from a pane's name. The machine is empty if there is none.
func Split(pane string) (machine, name string) {
	if machine, name, ok := strings.Cut(pane, "/"); ok {
		return machine, name
	}
	return "", pane
}

// Ref returns the string that names p in any call, whatever it is renamed to.
func Ref(p proto.Pane) string {
	if p.MachineID == "" {
		return p.ID
	}
	return p.MachineID + "/" + p.ID
}

type passiveKey struct{}

// Passive marks a context whose calls must not start the daemon.
func Passive(ctx context.Context) context.Context { return context.WithValue(ctx, passiveKey{}, true) }

func (c *Client) dialLocal(ctx context.Context) (net.Conn, error) {
	if c.agentSocket != "" {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: c.agentSocket})
		if err != nil {
			return nil, proto.Errorf(proto.CodeUnreachable, "this agent's socket, %s, does not answer: the daemon is stopped, the agent was removed, or minting its credential failed; tell the person who started you", c.agentSocket)
		}
		return quick.Conn(conn), nil
	}
	dial := func() (*net.UnixConn, error) {
		if c.home.SocketDir() != string(c.home) { // in /tmp, the directory may be someone else's
			if err := c.home.Prepare(); err != nil {
				return nil, err
			}
		}
		return net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: c.home.Socket()})
	}
	conn, err := dial()
	if err != nil && c.launch != nil && ctx.Value(passiveKey{}) == nil {
		if err := c.launch(ctx); err != nil {
			return nil, err
		}
		conn, err = dial()
	}
	if err != nil {
		return nil, proto.Errorf(proto.CodeUnreachable, "the daemon is not running; `purser daemon start` starts it")
	}
	return quick.Conn(conn), nil
}

// IsLocal reports whether machine, a name or an id, is this one. The empty name is.
func (c *Client) IsLocal(ctx context.Context, machine string) bool {
	if machine == "" {
		return true
	}
	if c.agentSocket != "" {
		enrolled, _ := c.enrolment() // without one, only the host's name is this machine's
		host, _ := os.Hostname()
		return machine == enrolled.ID || machine == cmp.Or(enrolled.Name, strings.Split(host, ".")[0])
	} else if me, err := c.membership(); err == nil && me.Team != "" { // a name is only this team's, but an id is the machine's
		return machine == me.Machine || machine == me.enrolled.ID
	}
	status, err := c.Status(ctx)
	return err == nil && (machine == status.Machine || machine == status.MachineID)
}

func (c *Client) dial(ctx context.Context, machine string) (net.Conn, error) {
	if c.IsLocal(ctx, machine) {
		return c.dialLocal(ctx)
	}
	server, err := c.team(ctx)
	if proto.CodeOf(err) == proto.CodeNoTeam {
		return nil, proto.Errorf(proto.CodeNotFound, "there is no machine %q, since you are in no team; `purser join CODE` joins one", machine)
	} else if err != nil {
		return nil, err
	}
	return server.Dial(ctx, proto.RouteRelay+"/"+url.PathEscape(machine))
}

// stream is a request whose reply has been read.
type stream struct {
	*link.Stream
	machine string
	release func() bool
}

func (s *stream) Close() error {
	s.release()
	return s.Stream.Close()
}

// lost explains an error of the connection itself.
func (s *stream) lost(ctx context.Context, err error) error {
	if _, ours := errors.AsType[*proto.Error](err); ours {
		return err
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if s.machine == "" {
		return proto.Errorf(proto.CodeUnreachable, "the connection to the daemon was lost; try again")
	}
	return proto.Errorf(proto.CodeUnreachable, "the connection to %s was lost; `purser machines` shows whether it is online", s.machine)
}

// open makes a request, and decodes its result. The stream is closed when ctx ends.
func (c *Client) open(ctx context.Context, machine string, request proto.Request, args, result any) (*stream, error) {
	var err error
	if request.Protocol = proto.Level; args != nil {
		if request.Args, err = json.Marshal(args); err != nil {
			return nil, err
		}
	}
	if len(request.Args)+len(request.Pane) > proto.MaxRequest-1024 {
		return nil, proto.Errorf(proto.CodeTooLarge, "the request is over the limit of %d KiB; shorten its arguments or environment", proto.MaxRequest>>10)
	}
	conn, err := c.dial(ctx, machine)
	if err != nil {
		return nil, err
	}
	s := &stream{Stream: link.NewStream(conn), machine: machine}
	s.release = context.AfterFunc(ctx, func() { conn.Close() })
	reply := struct { // a proto.Reply, without going over the result twice
		Protocol int          `json:"protocol"`
		Result   any          `json:"result"`
		Error    *proto.Error `json:"error"`
	}{Result: result}
	if err = s.WriteLine(request); err == nil {
		err = s.ReadLine(&reply, proto.MaxMessage)
	}
	switch {
	case err != nil:
		err = s.lost(ctx, err)
	case reply.Error != nil:
		err = inert(reply.Error)
	case reply.Protocol < proto.MinLevel:
		err = proto.Errorf(proto.CodeProtocol, "the daemon speaks protocol %d and this client %d to %d; run `purser daemon restart` there, which keeps the panes",
			reply.Protocol, proto.MinLevel, proto.Level)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// inert makes another machine's error safe to print.
func inert(e *proto.Error) *proto.Error {
	return &proto.Error{Code: e.Code, Message: proto.Clean(e.Message, proto.MaxAlert)}
}

// call makes a request that does not stream.
func call[Result any](ctx context.Context, c *Client, op, machine, pane string, args any) (result Result, err error) {
	s, err := c.open(ctx, machine, proto.Request{Op: op, Pane: pane}, args, &result)
	if err == nil {
		s.Close()
	}
	return result, err
}

// next reads the next item of a stream into v.
func (s *stream) next(ctx context.Context, v any) error {
	for {
		kind, payload, err := s.ReadFrame(proto.MaxMessage)
		switch {
		case err != nil:
			return s.lost(ctx, err)
		case kind == proto.FrameItem:
			return json.Unmarshal(payload, v)
		case kind == proto.FrameEnd:
			return endReason(payload)
		}
	}
}

func endReason(payload []byte) error {
	var reason proto.Error
	if err := json.Unmarshal(payload, &reason); err != nil {
		return io.ErrUnexpectedEOF
	}
	return inert(&reason)
}

// Status describes the local daemon.
func (c *Client) Status(ctx context.Context) (proto.DaemonStatus, error) {
	return call[proto.DaemonStatus](ctx, c, proto.OpStatus, "", "", nil)
}

// Stop stops the local daemon, and returns when it has gone.
func (c *Client) Stop(ctx context.Context, args proto.StopArgs) error {
	s, err := c.open(ctx, "", proto.Request{Op: proto.OpStop}, args, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	_, _, _ = s.ReadFrame(proto.MaxMessage) // nothing comes but the end
	return ctx.Err()
}
