package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

// counted counts the writes of every connection that it accepts.
type counted struct {
	net.Listener
	writes atomic.Int64
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (l *counted) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countedConn{conn, &l.writes}, err
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func bulkPair(t *testing.T, secure bool) (client, server net.Conn, serverWrites *atomic.Int64) {
	conns := make(chan net.Conn, 1)
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := Accept(t.Context(), w, r); err == nil {
			conns <- conn
		}
	}))
	under := &counted{Listener: s.Listener}
	s.Listener = Listen(under)
	var at proto.Endpoint
	if secure {
		s.StartTLS()
		at.Pin = Pin(s.Certificate())
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	at.URL = s.URL
	client, err := NewServer(at, "").Dial(t.Context(), "/")
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, <-conns, &under.writes
}

// Nothing follows a message until it has arrived, so one that was held back in part would never arrive.
func TestAMessageOfAnySizeArrivesWholeByItself(t *testing.T) {
	sizes := []int{1, smallWrite, smallWrite + 1, 4096, 16 << 10, bulkSize / 4, bulkSize/4 + 1, bulkSize - 300, bulkSize, bulkSize + 1, 3 * bulkSize}
	source := rand.NewChaCha8([32]byte{})
	for range 40 {
		sizes = append(sizes, 1+int(source.Uint64()%(2*bulkSize)))
	}
	for _, secure := range []bool{false, true} {
		client, server, _ := bulkPair(t, secure)
		for _, size := range sizes {
			for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
				sent, got, wrote := make([]byte, size), make([]byte, size), make(chan error, 1)
				_, _ = source.Read(sent)
				go func() { _, err := ends[0].Write(sent); wrote <- err }()
				check(t, ends[1].SetReadDeadline(time.Now().Add(10*time.Second))) // before a ping could push it out
				_, err := io.ReadFull(ends[1], got)
				if err = errors.Join(err, ends[1].SetReadDeadline(time.Time{})); err != nil || !bytes.Equal(got, sent) {
					t.Fatalf("%d bytes, TLS %v: they differ, or %v", size, secure, err)
				}
				check(t, <-wrote)
			}
		}
	}
}

func TestALargeMessageTakesFewWrites(t *testing.T) {
	client, server, writes := bulkPair(t, true)
	const size = 128 << 10
	before := writes.Load()
	go func() { _, _ = server.Write(make([]byte, size)) }()
	_, err := io.ReadFull(client, make([]byte, size))
	check(t, err)
	if n := writes.Load() - before; n > 2 {
		t.Errorf("it took %d writes", n)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestPumpBorrowsOnlyWhileTrafficIsHeavy(t *testing.T) {
	arrivals := []int{10, 1000, 5000, 10, 10}
	var offered, passed []int
	err := Pump(readerFunc(func(p []byte) (n int, err error) {
		offered, n = append(offered, len(p)), min(len(p), arrivals[0])
		if arrivals = arrivals[1:]; len(arrivals) == 0 {
			err = io.EOF
		}
		return n, err
	}), 100, func(p []byte) error {
		passed = append(passed, len(p))
		return nil
	})
	if !errors.Is(err, io.EOF) || !slices.Equal(offered, []int{100, 100, bulkSize, bulkSize, 100}) || !slices.Equal(passed, []int{10, 100, 5000, 10, 10}) {
		t.Errorf("read into %v, passed on %v, and ended with %v", offered, passed, err)
	}
}
