package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/purserhq/purser/daemon/internal/ports"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

const (
	// maxConnections bounds those that one person has open to the machine's ports.
	maxConnections = 1024
	// portChunk is the most that goes in one frame, which with its header fits the buffer that a stream keeps.
	portChunk = 63 << 10
)

// portDesk is the daemon's state for ports. The zero value is ready.
type portDesk struct {
	ports.Finder
	mu sync.Mutex
	// open counts connections by a member's id, which is empty for the local door.
	open map[string]int
}

// take counts a connection until release is called.
func (d *portDesk) take(who string) (release func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open[who] >= maxConnections {
		return nil, proto.Errorf(proto.CodeTooLarge, "you have %d connections open to this machine's ports, which is the limit; close some", maxConnections)
	} else if d.open == nil {
		d.open = map[string]int{}
	}
	d.open[who]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		lower(d.open, who)
	}, nil
}

// holdForward lasts while the caller may connect, so that a forward learns of its end without waiting for a connection.
func (c *call) holdForward(ctx context.Context) error {
	if err := c.reply(c.shownPort(c.pane.Info(), c.aim.port.Listener)); err != nil {
		return err
	}
	c.listen(nil)
	return c.d.onChange(ctx, func() error {
		if c.d.panes.Find(c.pane.ID) == nil {
			return proto.Errorf(proto.CodeClosed, "the pane %s was closed", c.pane.Info().Name)
		}
		return nil
	})
}

func (c *call) connectPort(ctx context.Context) error {
	release, err := c.d.ports.take(c.who.ID)
	if err != nil {
		c.recordAdmission(err)
		return err
	}
	defer release()
	conn, err := c.aim.port.Dial(ctx)
	if errors.Is(err, ports.ErrNotOwned) {
		c.aim.missing = true
		c.recordAdmission(c.aim.absent)
		return c.aim.absent
	} else if err != nil {
		return proto.Errorf(proto.CodeFailed, "%s listens on port %d, but takes no connection (%v); see whether it is stuck", c.pane.Info().Name, c.aim.port.Addr.Port(), err)
	}
	defer conn.Close()
	if err := c.reply(c.shownPort(c.pane.Info(), c.aim.port.Listener)); err != nil {
		return err
	} else if err := c.carry(ctx, conn); err != nil {
		return err
	}
	conn.Close()
	// The caller hangs up, once it has read this. If the daemon did, a relay would give a slow reader only seconds for the rest.
	err = c.WriteJSON(proto.FrameEnd, proto.Errorf(proto.CodeClosed, "the connection is closed"))
	if err == nil {
		<-ctx.Done()
	}
	return err
}

// carry copies both ways until each is done, asking before every write whether the caller still may. If it
// fails, conn is reset, so that the program cannot take a cut request for a whole one.
func (c *call) carry(ctx context.Context, conn *net.TCPConn) (err error) {
	reset := func() { _, _ = conn.SetLinger(0), conn.Close() } // it may be closed already
	defer context.AfterFunc(ctx, reset)()
	var carried atomic.Int64
	defer func() {
		if err != nil {
			reset()
		}
		e := c.entry(audit.Forwarded)
		e.On = string(c.target)
		c.d.audit.Count(&e, int(carried.Load()))
	}()

	// A program that has stopped reading may still have an answer on its way, so a failed write ends only this direction.
	delivered, over := make(chan struct{}), false
	c.listen(func(kind proto.FrameKind, payload []byte) error {
		if err := c.stillAdmitted(); err != nil || over {
			return err
		}
		switch kind {
		case proto.FrameData:
			n, err := conn.Write(payload)
			carried.Add(int64(n))
			over = err != nil
		case proto.FrameEOF:
			_, over = conn.CloseWrite(), true // the read reports a reset
		}
		if over {
			close(delivered)
		}
		return nil
	})

	for buf := make([]byte, portChunk); err == nil; {
		var n int
		if n, err = conn.Read(buf); n == 0 {
			continue
		} else if err = c.stillAdmitted(); err != nil {
			return err
		} else if err = c.WriteFrame(proto.FrameData, buf[:n]); err != nil {
			return err
		}
		carried.Add(int64(n))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if !errors.Is(err, io.EOF) {
		return proto.Errorf(proto.CodeExited, "the program reset the connection")
	} else if err := c.WriteFrame(proto.FrameEOF, nil); err != nil {
		return err
	}
	select {
	case <-delivered:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
