package link

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// bulkSize is the size of the buffers that a connection borrows while much is going through it. It gives
// them back at its next light read, a ping at the latest, so a server's memory follows its traffic.
const bulkSize = 192 << 10

var bulkBuffers = sync.Pool{New: func() any { return new([bulkSize]byte) }}

// Pump passes each what it reads, until either fails. It reads into a buffer of that size while the
// traffic is light, and into a borrowed large one while it is heavy.
func Pump(from io.Reader, size int, each func([]byte) error) error {
	own := make([]byte, size)
	var borrowed *[bulkSize]byte
	for buf := own; ; {
		n, err := from.Read(buf)
		if n > 0 {
			if err := each(buf[:n]); err != nil {
				return err
			}
		}
		switch {
		case err != nil:
			return err
		case n == size && borrowed == nil:
			borrowed = bulkBuffers.Get().(*[bulkSize]byte)
			buf = borrowed[:]
		case n < size && borrowed != nil:
			bulkBuffers.Put(borrowed)
			buf, borrowed = own, nil
		}
	}
}

// socket lies under TLS and the WebSocket, which between them would make a system call of every 4 KiB. It
// gathers the writes of one message, and reads ahead while reads come back full.
type socket struct {
	net.Conn

	// unread is what is left of ahead. full says that the last read filled all that it was given.
	ahead  *[bulkSize]byte
	unread []byte
	full   bool

	// coming is how many more bytes, at least, are about to be written.
	coming atomic.Int64
	// mu guards held, of which holding bytes wait to be written.
	mu      sync.Mutex
	held    *[bulkSize]byte
	holding int
}

// smallWrite is what the WebSocket library writes at once in any case.
const smallWrite = 4000

// Listen readies a server's connections for heavy traffic. Any TLS goes around what it returns.
func Listen(listener net.Listener) net.Listener { return socketListener{listener} }

type socketListener struct{ net.Listener }

func (l socketListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

// socketUnder returns nil if conn is not on one.
func socketUnder(conn net.Conn) *socket {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	s, _ := conn.(*socket)
	return s
}

func (s *socket) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if !s.full || len(p) > bulkSize/4 {
			n, err = s.Conn.Read(p)
			s.full = n == len(p) && n > smallWrite
			return n, err
		}
		s.ahead = bulkBuffers.Get().(*[bulkSize]byte)
		n, err = s.Conn.Read(s.ahead[:]) // a socket gives bytes or an error, never both
		s.unread, s.full = s.ahead[:n], n > smallWrite
	}
	n = copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		bulkBuffers.Put(s.ahead)
		s.ahead, s.unread = nil, nil
	}
	return n, err
}

// Write holds p back if more of its message is sure to follow. Headers only add to a message, so the
// last write of one always goes out, with all before it, under that write's own deadline.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	more := s.coming.Load() > 0 && s.coming.Add(-min(s.coming.Load(), int64(len(p)))) > 0
	if s.held == nil && (!more || len(p) > bulkSize/4) {
		return s.Conn.Write(p)
	} else if s.held == nil {
		s.held = bulkBuffers.Get().(*[bulkSize]byte)
	}
	n := copy(s.held[s.holding:], p)
	if s.holding += n; more && n == len(p) {
		return n, nil
	}
	_, err := s.Conn.Write(s.held[:s.holding])
	bulkBuffers.Put(s.held)
	if s.held, s.holding = nil, 0; err == nil && n < len(p) {
		_, err = s.Conn.Write(p[n:])
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// message writes p to a WebSocket that is on s, which may be nil.
func (s *socket) message(ws io.Writer, p []byte) (int, error) {
	if s == nil || len(p) <= smallWrite {
		return ws.Write(p)
	}
	s.coming.Add(int64(len(p)))
	n, err := ws.Write(p)
	if err != nil {
		s.coming.Store(0) // or a last word would be held for ever
	}
	return n, err
}
