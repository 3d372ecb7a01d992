package link

import (
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/purserhq/purser/proto"
)

// middlebox is a network in memory. As nginx does, it drops a connection on which either direction
// has been idle for a minute.
type middlebox struct {
	arrivals chan net.Conn
	// discarding makes it swallow all traffic and all closes.
	discarding atomic.Bool
}

func (m *middlebox) Accept() (net.Conn, error) {
	if conn, ok := <-m.arrivals; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (m *middlebox) Close() error   { close(m.arrivals); return nil }
func (m *middlebox) Addr() net.Addr { return &net.TCPAddr{} }

func (m *middlebox) dial(context.Context, string, string) (net.Conn, error) {
	client, front := net.Pipe()
	back, server := net.Pipe()
	go m.carry(back, front)
	go m.carry(front, back)
	m.arrivals <- server
	return client, nil
}

func (m *middlebox) carry(to, from net.Conn) {
	buffered := make(chan []byte, 64) // as a socket is, and a pipe is not
	defer close(buffered)
	go func() {
		for part := range buffered {
			_, _ = to.Write(part)
		}
		if !m.discarding.Load() {
			_, _ = to.Close(), from.Close()
		}
	}()
	for {
		part := make([]byte, 4096)
		if m.discarding.Load() {
			_ = from.SetReadDeadline(time.Time{})
		} else {
			_ = from.SetReadDeadline(time.Now().Add(time.Minute))
		}
		n, err := from.Read(part)
		if err != nil {
			return
		} else if !m.discarding.Load() {
			buffered <- part[:n]
		}
	}
}

// throughMiddlebox runs a test on a fake clock, with the two ends of a viewer's connection, and then
// with those of a stream in a machine's link.
func throughMiddlebox(t *testing.T, test func(t *testing.T, m *middlebox, client, server net.Conn)) {
	for _, kind := range []string{"viewer", "machine"} {
		t.Run(kind, func(t *testing.T) {
			// yamux pools its timers, and one must not pass between clocks. Two collections empty a pool.
			emptyPools := func() { runtime.GC(); runtime.GC() }
			emptyPools()
			defer emptyPools()
			synctest.Test(t, func(t *testing.T) {
				m, accepted := &middlebox{arrivals: make(chan net.Conn)}, make(chan net.Conn, 1)
				hub := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if conn, err := Accept(t.Context(), w, r); err == nil {
						accepted <- conn
					}
				})}
				go func() { _ = hub.Serve(m) }()
				defer hub.Close()
				client, err := newServer(proto.Endpoint{URL: "http://purser.test"}, "", &httpproxy.Config{}, m.dial).Dial(t.Context(), "/")
				check(t, err)
				defer client.Close()
				server := <-accepted
				if kind == "machine" {
					daemon, err := DialMux(client)
					check(t, err)
					relay, err := AcceptMux(server)
					check(t, err)
					t.Cleanup(func() { _, _ = daemon.Close(), relay.Close() })
					server, err = relay.Open()
					check(t, err)
					client, err = daemon.Accept()
					check(t, err)
				}
				test(t, m, client, server)
			})
		})
	}
}

func TestAnIdleConnectionOutlastsAProxysPatience(t *testing.T) {
	throughMiddlebox(t, func(t *testing.T, _ *middlebox, client, server net.Conn) {
		var readers sync.WaitGroup
		for _, end := range []net.Conn{client, server} {
			readers.Go(func() {
				if _, err := io.ReadFull(end, make([]byte, 1)); err != nil {
					t.Errorf("the connection was dropped: %v", err)
				}
			})
		}
		time.Sleep(3 * time.Minute)
		_, _ = client.Write([]byte{1})
		_, _ = server.Write([]byte{1})
		readers.Wait()
	})
}

func TestBothEndsNoticeSilence(t *testing.T) {
	throughMiddlebox(t, func(t *testing.T, m *middlebox, client, server net.Conn) {
		var clientKnows, serverKnows atomic.Bool
		for end, knows := range map[net.Conn]*atomic.Bool{client: &clientKnows, server: &serverKnows} {
			go func() {
				_, _ = io.Copy(io.Discard, end)
				knows.Store(true)
			}()
		}
		time.Sleep(pingEvery + time.Millisecond) // just after a ping is the worst moment
		m.discarding.Store(true)
		time.Sleep(45 * time.Second)
		if !clientKnows.Load() || !serverKnows.Load() {
			t.Errorf("after 45 s, the client knows: %t, and the server: %t", clientKnows.Load(), serverKnows.Load())
		}
	})
}
