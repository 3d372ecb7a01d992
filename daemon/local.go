package daemon

import (
	"context"
	"net"
	"sync"
)

// maxLocalStreams bounds the requests being served from this machine's sockets.
const maxLocalStreams = 4096

// localStreams are the requests that came through the daemon's socket, or an agent's.
type localStreams struct {
	// ctx is ended by end, with the reason that callers are given.
	ctx context.Context
	end context.CancelCauseFunc
	// ready is closed when the daemon can serve.
	ready   chan struct{}
	slots   chan struct{}
	serving sync.WaitGroup
}

func newLocalStreams() *localStreams {
	l := &localStreams{ready: make(chan struct{}), slots: make(chan struct{}, maxLocalStreams)}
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
		conn.Close()
	}
}
