//go:build unix

package pgtest

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const socketName = ".s.PGSQL.5432"

// Line is one client's way to a cluster, which can go silent as a network does.
type Line struct {
	URL string

	mu     sync.Mutex
	conns  []net.Conn
	silent bool
}

// NewLine returns a line that works.
func (c *Cluster) NewLine() *Line {
	c.t.Helper()
	dir, err := os.MkdirTemp(c.dir, "")
	if err != nil {
		c.t.Fatal(err)
	}
	listener, err := net.Listen("unix", filepath.Join(dir, socketName))
	if err != nil {
		c.t.Fatal(err)
	}
	l := &Line{URL: strings.Replace(c.URL, url.QueryEscape(c.dir), url.QueryEscape(dir), 1)}
	var accepting, carrying sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("unix", filepath.Join(c.dir, socketName))
			if err != nil {
				client.Close()
				continue
			}
			l.mu.Lock()
			l.conns = append(l.conns, client, server)
			l.mu.Unlock()
			carrying.Go(func() { l.carry(client, server) })
			carrying.Go(func() { l.carry(server, client) })
		}
	})
	c.t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		l.Heal()
		carrying.Wait()
	})
	return l
}

func (l *Line) carry(to, from net.Conn) {
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		l.mu.Lock()
		silent := l.silent
		if l.mu.Unlock(); !silent {
			_, _ = to.Write(buf[:n]) // the other direction's read fails too
		}
		if err != nil {
			if !silent {
				to.Close()
			}
			return
		}
	}
}

// Silence drops all traffic, and tells neither end.
func (l *Line) Silence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silent = true
}

// Heal resets the connections that there are, and carries new ones.
func (l *Line) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns, l.silent = nil, false
}
