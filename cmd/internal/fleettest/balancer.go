package fleettest

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Balancer is a load balancer on loopback, which passes each connection to the next server that takes it.
type Balancer struct {
	Address string

	mu      sync.Mutex
	servers []string
	turn    int
}

// NewBalancer starts a balancer with no servers.
func NewBalancer(t testing.TB) *Balancer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &Balancer{Address: listener.Addr().String()}
	var workers sync.WaitGroup
	workers.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server := b.dial()
			if server == nil {
				client.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
				workers.Go(func() {
					_, _ = io.Copy(ends[0], ends[1]) // however it ends, both are closed
					_, _ = client.Close(), server.Close()
				})
			}
		}
	})
	t.Cleanup(func() { // after its servers, which were started later, have been killed
		listener.Close()
		workers.Wait()
	})
	return b
}

// Use sends new connections to these servers.
func (b *Balancer) Use(servers ...*Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.servers = nil
	for _, s := range servers {
		b.servers = append(b.servers, s.Listen)
	}
}

func (b *Balancer) dial() net.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range b.servers {
		b.turn++
		if conn, err := net.Dial("tcp", b.servers[b.turn%len(b.servers)]); err == nil {
			return conn
		}
	}
	return nil
}

// Dials counts the connections that it has tried to pass on.
func (b *Balancer) Dials() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.turn
}
