package daemon

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/purserhq/purser/daemon/internal/ports"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link/tunnel"
)

// maxConnections bounds those that one person has open to the machine's ports.
const maxConnections = 512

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

// carry copies both ways until each is done. If it fails, conn is reset, so that the program cannot take
// a cut request for a whole one.
func (c *call) carry(ctx context.Context, conn *net.TCPConn) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	reset := func() { _, _ = conn.SetLinger(0), conn.Close() } // it may be closed already
	defer context.AfterFunc(ctx, reset)()
	t := tunnel.New(c.Stream, conn, c.stillAdmitted)
	c.listen(t.Take)
	var delivering sync.WaitGroup
	var delivered int64
	delivering.Go(func() {
		var err error
		if delivered, err = t.Deliver(ctx); err != nil && !errors.Is(err, tunnel.ErrBroken) { // a program that has stopped reading may have an answer on its way
			c.cancel(err)
		}
	})
	sent, err := t.Send(ctx)
	if errors.Is(err, tunnel.ErrBroken) {
		fail(proto.Errorf(proto.CodeExited, "the program reset the connection"))
	} else if err != nil {
		fail(err)
	}
	delivering.Wait()
	e := c.entry(audit.Forwarded)
	e.On = string(c.target)
	c.d.audit.Count(&e, int(sent+delivered))
	if err = context.Cause(ctx); err != nil {
		reset()
	}
	return err
}
