package link

import (
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// Mux divides a machine's link into streams. Each has its own window, so a stalled one holds up
// no other. Both ends ping, and a link that goes silent fails within half a minute.
type Mux struct{ session *yamux.Session }

// streamWindow is how far a stream's writer may be ahead of its reader. yamux's 256 KiB would leave a
// transfer waiting for credit for much of its time.
const streamWindow = 1 << 20

// DialMux is the daemon's end of a link, and takes over conn.
func DialMux(conn net.Conn) (*Mux, error) { return newMux(yamux.Client, conn) }

// AcceptMux is the server's end of a link, and takes over conn.
func AcceptMux(conn net.Conn) (*Mux, error) { return newMux(yamux.Server, conn) }

func newMux(end func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), conn net.Conn) (*Mux, error) {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.MaxStreamWindowSize = streamWindow
	config.KeepAliveInterval = pingEvery
	config.ConnectionWriteTimeout = 15 * time.Second
	config.StreamCloseTimeout = 30 * time.Second
	session, err := end(&joined{Conn: conn}, config)
	if err != nil {
		return nil, err
	}
	return &Mux{session}, nil
}

// Open starts a stream.
func (m *Mux) Open() (net.Conn, error) { return whole(m.session.OpenStream()) }

// Accept waits for a stream from the other end. Call it promptly, or the other end's opens stall.
func (m *Mux) Accept() (net.Conn, error) { return whole(m.session.AcceptStream()) }

// Ping waits until the other end has received all that was written before it.
func (m *Mux) Ping() error {
	_, err := m.session.Ping()
	return err
}

// Done is closed when the link has ended.
func (m *Mux) Done() <-chan struct{} { return m.session.CloseChan() }

// Close ends the link and all its streams.
func (m *Mux) Close() error { return m.session.Close() }

func whole(stream *yamux.Stream, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return muxStream{stream}, nil
}

// muxStream makes Close end blocked reads and writes, as it does on a socket; yamux's only
// half-closes. What was already written is still delivered.
type muxStream struct{ *yamux.Stream }

func (s muxStream) Close() error {
	_ = s.SetDeadline(time.Unix(1, 0)) // cannot fail
	return s.Stream.Close()
}

// joined sends a yamux data frame's header and body, which come as two writes, in one message.
// Only yamux's one sending goroutine writes.
type joined struct {
	net.Conn
	buf []byte
}

func (j *joined) Write(p []byte) (int, error) {
	const headerSize, typeData = 12, 0
	switch {
	case len(j.buf) > 0:
		var whole []byte
		if len(p) > smallWrite {
			borrowed := bulkBuffers.Get().(*[bulkSize]byte)
			defer bulkBuffers.Put(borrowed)
			whole = append(append(borrowed[:0], j.buf...), p...)
		} else {
			j.buf = append(j.buf, p...)
			whole = j.buf
		}
		j.buf = j.buf[:0]
		if _, err := j.Conn.Write(whole); err != nil {
			return 0, err
		}
		return len(p), nil
	case len(p) == headerSize && p[1] == typeData && binary.BigEndian.Uint32(p[8:]) > 0:
		j.buf = append(j.buf, p...)
		return len(p), nil
	}
	return j.Conn.Write(p)
}

// Close does not wait for the peer to agree. It may have gone silent, and until this returns,
// yamux's readers spin.
func (j *joined) Close() error {
	if polite, ok := j.Conn.(*accepted); ok {
		_ = polite.socket.Close()
	}
	return j.Conn.Close()
}
