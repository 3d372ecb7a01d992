package daemon

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// maxLocalStreams bounds the requests being served from this machine's sockets, and maxRefusals those past that which are being told so.
const maxLocalStreams, maxRefusals = 4096, 256

// localStreams are the requests that came through the daemon's socket, or an agent's.
type localStreams struct {
	// ctx is ended by end, with the reason that callers are given.
	ctx context.Context
	end context.CancelCauseFunc
	// ready is closed when the daemon can serve.
	ready           chan struct{}
	slots, refusals chan struct{}
	serving         sync.WaitGroup
}

func newLocalStreams() *localStreams {
	l := &localStreams{ready: make(chan struct{}), slots: make(chan struct{}, maxLocalStreams), refusals: make(chan struct{}, maxRefusals)}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	return l
}

// accept serves a connection if there is room, and does not block.
func (l *localStreams) accept(conn net.Conn, serve func(context.Context)) {
	select {
	case l.slots <- struct{}{}:
		l.serving.Go(func() {
			select {
			case <-l.ready:
				serve(l.ctx)
			case <-l.ctx.Done():
				conn.Close()
			}
			<-l.slots
		})
	default:
		l.refuse(conn)
	}
}

func (l *localStreams) refuse(conn net.Conn) {
	select {
	case l.refusals <- struct{}{}:
		l.serving.Go(func() {
			_ = conn.SetDeadline(time.Now().Add(partingTimeout)) // a caller who has gone needs no reason
			_ = link.NewStream(conn).WriteLine(proto.Reply{Protocol: proto.Level, Error: proto.Errorf(proto.CodeTooLarge,
				"the daemon is serving %d requests, which is its limit; end some, and try again", maxLocalStreams)})
			_, _ = io.Copy(io.Discard, conn) // let the caller finish writing, so that it gets to read that
			conn.Close()
			<-l.refusals
		})
	default:
		conn.Close()
	}
}
