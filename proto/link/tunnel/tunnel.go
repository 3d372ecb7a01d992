// Package tunnel carries a TCP connection over a stream, in the same way at either end.
//
// An end sends no more than [proto.PortWindow] ahead of what the other has passed on, so each can always
// go on reading its stream. A program that pauses for an hour therefore holds up neither the pings that
// keep a relayed stream alive, nor the news that the other end or its grant has gone.
package tunnel

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// chunkSize is the most that goes in one frame, which with its header fits the buffer that a stream keeps.
const chunkSize = 63 << 10

// ErrBroken says that the connection itself failed, as when its program resets it.
var ErrBroken = errors.New("the connection was reset")

type chunk struct {
	n     int
	bytes [chunkSize]byte
}

// chunks are shared by all tunnels, so that an idle one holds none.
var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Tunnel is one end. Its owner runs Send and Deliver, passes Take each frame that it reads, and ends a
// blocked call by closing the connection or the stream.
type Tunnel struct {
	stream  *link.Stream
	conn    *net.TCPConn
	allowed func() error

	// writing is held during a write to conn, and guards reset.
	writing sync.Mutex
	reset   bool

	mu sync.Mutex
	// room is how much may be sent, and owed how much has been taken and not yet credited.
	room, owed int
	queue      []*chunk
	// finished says that the other end has sent all, and cut that no more frames will come.
	finished, cut bool
	// Send waits on roomier, and Deliver on arrived.
	roomier, arrived chan struct{}
}

// New joins a connection to a stream. allowed is asked before any byte is passed on, either way.
func New(stream *link.Stream, conn *net.TCPConn, allowed func() error) *Tunnel {
	return &Tunnel{stream: stream, conn: conn, allowed: allowed, room: proto.PortWindow, roomier: make(chan struct{}, 1), arrived: make(chan struct{}, 1)}
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// await calls ready, under the lock, until it reports true.
func (t *Tunnel) await(ctx context.Context, signal chan struct{}, ready func() bool) error {
	for {
		t.mu.Lock()
		ok := ready()
		if t.mu.Unlock(); ok {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-signal:
		}
	}
}

// Take takes a frame from the other end. It never waits.
func (t *Tunnel) Take(kind proto.FrameKind, payload []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case kind == proto.FrameCredit && len(payload) == 4:
		t.room += int(min(binary.BigEndian.Uint32(payload), uint32(proto.PortWindow-t.room)))
		raise(t.roomier)
	case kind == proto.FrameEOF:
		t.finished = true
		raise(t.arrived)
	case kind == proto.FrameData && !t.finished:
		if t.owed += len(payload); t.owed > proto.PortWindow {
			return proto.Errorf(proto.CodeTooLarge, "more than %d KiB was sent ahead of the credit for it; wait for credit frames", proto.PortWindow>>10)
		}
		for len(payload) > 0 {
			if len(t.queue) == 0 || t.queue[len(t.queue)-1].n == chunkSize {
				t.queue = append(t.queue, chunks.Get().(*chunk))
			}
			last := t.queue[len(t.queue)-1]
			n := copy(last.bytes[last.n:], payload)
			last.n, payload = last.n+n, payload[n:]
		}
		raise(t.arrived)
	}
	return nil
}

// Cut says that no more frames will come. Deliver still passes on those that did.
func (t *Tunnel) Cut() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = true
	raise(t.roomier)
	raise(t.arrived)
}

// Send sends what the connection gives, and then its end. It returns how many bytes that was.
func (t *Tunnel) Send(ctx context.Context) (total int64, err error) {
	var room int
	hasRoom := func() bool { room = t.room; return room > 0 || t.cut }
	for buf := make([]byte, chunkSize); ; {
		if err := t.await(ctx, t.roomier, hasRoom); err != nil {
			return total, err
		} else if room == 0 {
			return total, io.ErrClosedPipe
		}
		n, err := t.conn.Read(buf[:min(room, len(buf))])
		if errors.Is(err, io.EOF) && !t.wasReset() {
			return total, t.stream.WriteFrame(proto.FrameEOF, nil)
		} else if err != nil {
			return total, ErrBroken
		} else if err := t.allowed(); err != nil {
			return total, err
		}
		t.mu.Lock()
		t.room -= n
		t.mu.Unlock()
		if err := t.stream.WriteFrame(proto.FrameData, buf[:n]); err != nil {
			return total, err
		}
		total += int64(n)
	}
}

// Deliver gives the connection what the other end sends, and then its end. It returns how many bytes that was.
func (t *Tunnel) Deliver(ctx context.Context) (total int64, err error) {
	var (
		batch      []*chunk
		finished   bool
		uncredited int
		credit     = make([]byte, 4)
	)
	hasNews := func() bool {
		batch, t.queue, finished = t.queue, batch[:0], t.finished
		return len(batch) > 0 || finished || t.cut
	}
	for {
		if err := t.await(ctx, t.arrived, hasNews); err != nil {
			return total, err
		} else if len(batch) == 0 && !finished {
			return total, io.ErrUnexpectedEOF
		}
		for i, c := range batch {
			if err := t.allowed(); err != nil {
				return total, err
			}
			n, err := t.write(c.bytes[:c.n])
			if total += int64(n); err != nil {
				return total, ErrBroken
			}
			c.n, batch[i] = 0, nil
			chunks.Put(c)
			if uncredited += n; uncredited >= proto.PortWindow/4 && !finished {
				t.mu.Lock()
				t.owed -= uncredited
				t.mu.Unlock()
				binary.BigEndian.PutUint32(credit, uint32(uncredited))
				_, uncredited = t.stream.WriteFrame(proto.FrameCredit, credit), 0 // the stream's reader reports its loss
			}
		}
		if finished {
			_ = t.conn.CloseWrite() // it fails only after a reset, which a read reports
			return total, nil
		}
	}
}
