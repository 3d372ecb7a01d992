package client

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link/tunnel"
)

const (
	// maxForwarded bounds a forward's connections, leaving some of the streams that a server allows a member.
	// More wait their turn.
	maxForwarded = 224
	// crowdedPause is the rest when descriptors or streams have run out. A connection waits for a stream crowdedTries times.
	crowdedPause, crowdedTries = 250 * time.Millisecond, 40
)

// Forward is a listener on this machine's loopback whose connections reach a port of a pane. Each is
// admitted by itself. Any process on this machine can connect.
type Forward struct {
	// Port is as it was when the forward began.
	Port proto.Port
	// Local is the address on 127.0.0.1. If this machine has ::1, the same port there leads the same way.
	Local netip.AddrPort

	client    *Client
	machine   string
	ctx       context.Context
	end       context.CancelCauseFunc
	hold      *stream
	listeners []*net.TCPListener
	slots     chan struct{}
}

// Forward listens for connections to a port that a pane now listens on. local is the port to use here; with
// 0 it is the same number if that is free, and else any. [Forward.Serve] must follow. The forward ends with ctx.
func (c *Client) Forward(ctx context.Context, pane string, port, local int) (_ *Forward, err error) {
	if local < 0 || local > math.MaxUint16 {
		return nil, proto.Errorf(proto.CodeInvalid, "%d is not a port; give a number from 1 to 65535", local)
	}
	machine, name := Split(pane)
	f := &Forward{client: c, machine: machine, slots: make(chan struct{}, maxForwarded)}
	f.ctx, f.end = context.WithCancelCause(ctx)
	if f.hold, err = c.open(f.ctx, machine, proto.Request{Op: proto.OpForward, Pane: name}, proto.PortArgs{Port: port}, &f.Port); err != nil {
		f.end(err)
		return nil, err
	}
	inertPort(&f.Port)
	if c.IsLocal(ctx, machine) { // it then needs no team, and leaves the number free for the program's next start
		f.machine = ""
		f.listeners, err = listenLoopback(uint16(local))
	} else if local != 0 {
		f.listeners, err = listenLoopback(uint16(local))
	} else if f.listeners, err = listenLoopback(uint16(port)); err != nil {
		f.listeners, err = listenLoopback(0)
	}
	if err != nil {
		f.end(err)
		return nil, err
	}
	f.Local = f.listeners[0].Addr().(*net.TCPAddr).AddrPort()
	return f, nil
}

// listenLoopback takes a port, or with 0 any, on both families. With only one, "localhost" could lead to another program.
func listenLoopback(port uint16) ([]*net.TCPListener, error) {
	const attempts = 16
	listeners, err := listenBoth(port)
	for n := 1; port == 0 && errors.Is(err, syscall.EADDRINUSE) && n < attempts; n++ {
		listeners, err = listenBoth(0)
	}
	switch {
	case err == nil:
		return listeners, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, proto.Errorf(proto.CodeExists, "port %d is in use on this machine; choose another, or name none to be given a free one", port)
	case errors.Is(err, syscall.EACCES):
		return nil, proto.Errorf(proto.CodeFailed, "this user may not listen on port %d; choose one above 1023", port)
	}
	return nil, proto.Errorf(proto.CodeFailed, "cannot listen on this machine's loopback: %v", err)
}

func listenBoth(port uint16) ([]*net.TCPListener, error) {
	v4, err := listenAt(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	if err != nil {
		return nil, err
	}
	v6, err := listenAt(netip.AddrPortFrom(netip.IPv6Loopback(), v4.Addr().(*net.TCPAddr).AddrPort().Port()))
	if errors.Is(err, syscall.EADDRINUSE) {
		v4.Close()
		return nil, err
	} else if err != nil { // there is no ::1
		return []*net.TCPListener{v4}, nil
	}
	return []*net.TCPListener{v4, v6}, nil
}

func listenAt(addr netip.AddrPort) (*net.TCPListener, error) {
	if runtime.GOOS != "linux" && addr.Port() != 0 { // BSD would let this take connections from a program on the wildcard address
		if conn, err := net.DialTimeout("tcp", addr.String(), time.Second); err == nil {
			conn.Close()
			return nil, syscall.EADDRINUSE
		}
	}
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
}

// Serve carries connections until the forward ends, resets those that are open, and returns why: its
// context or the caller's access ended, the pane was closed, or the machine was out of reach for a minute.
// It outlasts a restart of the program, the daemon or the server.
//
// opened is told of each connection, one at a time: nil if it went through, or else why not.
func (f *Forward) Serve(opened func(error)) error {
	var tasks sync.WaitGroup
	var turn sync.Mutex
	tell := func(err error) {
		turn.Lock()
		defer turn.Unlock()
		if f.ctx.Err() == nil {
			opened(err)
		}
	}
	for _, l := range f.listeners {
		tasks.Go(func() { f.accept(l, &tasks, tell) })
	}
	f.end(f.stand())
	for _, l := range f.listeners {
		l.Close()
	}
	tasks.Wait()
	return context.Cause(f.ctx)
}

// open makes a request about the port, whatever its pane has been renamed to.
func (f *Forward) open(ctx context.Context, op string) (*stream, error) {
	args := proto.PortArgs{Port: f.Port.Port, Resume: op == proto.OpForward}
	return f.client.open(Passive(ctx), f.machine, proto.Request{Op: op, Pane: f.Port.Pane}, args, nil)
}

// stand returns when the daemon says that the forward is over, or cannot be reached again.
func (f *Forward) stand() error {
	return resume(f.ctx, func(reached func()) (err error) {
		if f.hold == nil {
			if f.hold, err = f.open(f.ctx, proto.OpForward); err != nil {
				return err
			}
		}
		for reached(); err == nil; {
			err = f.hold.next(f.ctx, new(struct{}))
		}
		f.hold.Close()
		f.hold = nil
		return err
	})
}

func (f *Forward) rest() {
	select {
	case <-f.ctx.Done():
	case <-time.After(crowdedPause):
	}
}

func (f *Forward) accept(l *net.TCPListener, tasks *sync.WaitGroup, tell func(error)) {
	for f.ctx.Err() == nil {
		conn, err := l.AcceptTCP()
		if err != nil {
			tell(proto.Errorf(proto.CodeFailed, "cannot take a connection: %v", err))
			f.rest()
			continue
		}
		f.slots <- struct{}{} // the end of the forward frees them all
		tasks.Go(func() {
			if !f.carry(conn, tell) {
				_ = conn.SetLinger(0) // a reset, so that a cut answer cannot pass for a whole one
			}
			conn.Close()
			<-f.slots
		})
	}
}

// carry joins a connection to the port, and reports whether the program's answer was passed on to its end.
func (f *Forward) carry(conn *net.TCPConn, tell func(error)) (whole bool) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	s, err := f.open(ctx, proto.OpConnect)
	for n := 0; proto.CodeOf(err) == proto.CodeTooLarge && n < crowdedTries && ctx.Err() == nil; n++ { // the member's other forwards share the limit
		f.rest()
		s, err = f.open(ctx, proto.OpConnect)
	}
	if proto.CodeOf(err) == proto.CodeNotFound { // the daemon's words would name the pane by its id
		err = proto.Errorf(proto.CodeNotFound, "%s is not listening on port %d just now", f.Port.Name, f.Port.Port)
	}
	if tell(err); err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) }) // it may be closed already
	t := tunnel.New(s.Stream, conn, ctx.Err)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() {
		if _, err := t.Send(ctx); errors.Is(err, tunnel.ErrBroken) {
			cancel()
		} else if err != nil { // a client may not read the answer until it has written all
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	ended := make(chan struct{})
	tasks.Go(func() {
		defer close(ended)
		defer t.Cut()
		defer s.Close()
		for {
			if kind, payload, err := s.ReadFrame(proto.MaxRequest); err != nil || kind == proto.FrameEnd || t.Take(kind, payload) != nil {
				return
			}
		}
	})
	if _, err := t.Deliver(ctx); err != nil {
		return false
	}
	<-ended // the daemon says when it has passed on all of ours
	return true
}
