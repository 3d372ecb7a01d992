package claws

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	// writePatience is how long a client may take over reading one reply, before it is dropped.
	writePatience = time.Minute
	// closePatience is how long a connection that is ending stays open for its last replies to be read.
	closePatience = 5 * time.Second
)

// connection serves requests in the order that they came, so that input is typed in that order. Only an
// exec is set aside, to be answered when it ends.
type connection struct {
	server *Server
	conn   *net.UnixConn
	execs  sync.WaitGroup

	writing sync.Mutex

	mu sync.Mutex
	// queues has, for each terminal, a channel that is closed when its last exec from here has been answered.
	queues map[string]chan struct{}
}

func (c *connection) serve(ctx context.Context) {
	defer c.conn.Close()
	defer context.AfterFunc(ctx, func() {
		_ = c.conn.CloseRead() // fails only if the client has gone
		time.AfterFunc(closePatience, func() { c.conn.Close() })
	})()
	// The end of the input may be only a half-close, with the client still waiting.
	defer c.execs.Wait()

	lines := bufio.NewScanner(c.conn)
	lines.Buffer(nil, maxRequest+len("\r\n"))
	for lines.Scan() && ctx.Err() == nil && len(lines.Bytes()) <= maxRequest {
		if line := bytes.Trim(lines.Bytes(), " \t\r\ufeff"); len(line) > 0 {
			c.take(ctx, line)
		}
	}
	if len(lines.Bytes()) > maxRequest || errors.Is(lines.Err(), bufio.ErrTooLong) {
		c.answer(request{}, nil, worded(proto.CodeTooLarge, "request too large", fmt.Sprintf("a request can have %d MiB; split it, and connect again", maxRequest>>20)))
		c.hangUp()
	}
}

// hangUp ends the connection, after taking the rest of what the client is writing. Its write would
// otherwise fail, and it would never get to reading why.
func (c *connection) hangUp() {
	_ = c.conn.CloseWrite() // these fail only if the client has gone
	_ = c.conn.SetReadDeadline(time.Now().Add(closePatience))
	_, _ = io.Copy(io.Discard, c.conn)
	c.conn.Close()
}

func (c *connection) take(ctx context.Context, line []byte) {
	r, err := parse(line)
	if err != nil {
		c.answer(r, nil, err)
	} else if text(r.Cmd) == "exec" {
		c.setAside(ctx, r)
	} else {
		body, err := c.server.handle(ctx, r)
		c.answer(r, body, stopped(ctx, err))
	}
}

// setAside runs an exec after those that this connection has asked of the same terminal.
func (c *connection) setAside(ctx context.Context, r request) {
	select {
	case c.server.execs <- struct{}{}:
	default:
		c.answer(r, nil, proto.Errorf(proto.CodeBusy, "too many execs: %d are unfinished, so nothing was typed; wait for one", maxExecs))
		return
	}
	var id string // empty for the work terminal
	if given(r.ID) {
		id = text(r.ID)
	}
	done := make(chan struct{})
	c.mu.Lock()
	before := c.queues[id]
	c.queues[id] = done
	c.mu.Unlock()
	c.execs.Go(func() {
		body, err := c.server.exec(ctx, r, before)
		if c.answer(r, body, stopped(ctx, err)); before != nil {
			<-before // one that gave up waiting must not let the next jump the queue
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if close(done); c.queues[id] == done {
			delete(c.queues, id)
		}
		<-c.server.execs
	})
}

// stopped explains an error that came of the server's own end.
func stopped(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return proto.Errorf(proto.CodeStopped, "the server is stopping; its terminals and their commands run on")
	}
	return err
}

// answer writes a reply. If the client has gone, what it asked before that is still done.
func (c *connection) answer(r request, body reply, err error) {
	line := encode(r, body, err)
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(writePatience)) // the write fails too
	if _, err := c.conn.Write(line); errors.Is(err, os.ErrDeadlineExceeded) {
		c.conn.Close() // nothing can follow half a line
	}
}

// handle serves every command but exec.
func (s *Server) handle(ctx context.Context, r request) (reply, error) {
	switch text(r.Cmd) {
	case "list":
		return s.list(ctx)
	case "create":
		return s.create(ctx, r)
	case "show":
		return s.show(ctx, r)
	case "close":
		return s.closeTerminal(ctx, r)
	case "send":
		return s.send(ctx, r)
	case "readLog":
		return s.readLog(ctx, r)
	case "poll":
		return s.poll(ctx, r)
	case "introspect":
		return s.introspect(ctx)
	}
	return nil, worded(proto.CodeInvalid, "unknown cmd: "+text(r.Cmd), "there are list, create, show, close, send, exec, readLog, poll and introspect")
}
