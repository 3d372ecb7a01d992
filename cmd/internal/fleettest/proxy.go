package fleettest

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// ProxyPassword is what a Proxy wants of the user "ann". It must be percent-encoded in a URL.
const ProxyPassword = "hunter2/%"

// Proxy is a forward proxy on loopback that takes only CONNECT. It alone knows the names under
// .test, which all mean loopback, and it connects to nothing else.
type Proxy struct {
	// Address is where it listens, and URL what names it in HTTPS_PROXY, with the password.
	Address, URL string

	workers sync.WaitGroup
	mu      sync.Mutex
	tunnels []*tunnel
	// allowance is how many more bytes pass before an outage, if it is positive.
	allowance int
	// healed is set during an outage.
	healed chan struct{}
	closed bool
}

type tunnel struct {
	client, server net.Conn
	// ghost is set once it has lost traffic. It then carries nothing, not even a close.
	ghost bool
}

// NewProxy starts a proxy. Given a certificate, it is itself reached by TLS.
func NewProxy(t testing.TB, cert ...tls.Certificate) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p, scheme := &Proxy{Address: listener.Addr().String()}, "http"
	if len(cert) > 0 {
		listener, scheme = tls.NewListener(listener, &tls.Config{Certificates: cert}), "https"
	}
	p.URL = scheme + "://ann:hunter2%2F%25@" + p.Address
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Heal()
		p.mu.Lock()
		p.closed = true
		for _, x := range p.tunnels {
			_, _ = x.client.Close(), x.server.Close()
		}
		p.mu.Unlock()
		p.workers.Wait()
	})
	return p
}

// Env returns the variable that sends a home's commands through the proxy.
func (p *Proxy) Env() string { return "HTTPS_PROXY=" + p.URL }

func (p *Proxy) serve(client net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(client))
	if err != nil {
		client.Close()
		return
	}
	p.mu.Lock()
	healed := p.healed
	p.mu.Unlock()
	if healed != nil {
		<-healed
	}
	server, status := connect(request)
	_, _ = io.WriteString(client, "HTTP/1.1 "+status+"\r\n\r\n") // a client who has gone shows in the next read
	p.mu.Lock()
	defer p.mu.Unlock()
	if server == nil || p.closed {
		if client.Close(); server != nil {
			server.Close()
		}
		return
	}
	x := &tunnel{client: client, server: server}
	p.tunnels = append(p.tunnels, x)
	p.workers.Go(func() { p.carry(x, server, client) })
	p.workers.Go(func() { p.carry(x, client, server) })
}

func connect(request *http.Request) (server net.Conn, status string) {
	host, port, _ := net.SplitHostPort(request.Host)
	switch {
	case request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ann:"+ProxyPassword)):
		return nil, "407 Proxy Authentication Required"
	case request.Method != http.MethodConnect || !strings.HasSuffix(host, ".test"):
		return nil, "403 Forbidden"
	}
	server, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return nil, "502 Bad Gateway"
	}
	return server, "200 OK"
}

func (p *Proxy) carry(x *tunnel, to, from net.Conn) {
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		p.mu.Lock()
		if p.allowance > 0 {
			if p.allowance -= n; p.allowance <= 0 {
				p.healed = make(chan struct{})
			}
		}
		x.ghost = x.ghost || p.healed != nil
		ghost := x.ghost
		p.mu.Unlock()
		if !ghost {
			_, _ = to.Write(buf[:n]) // the other direction's read fails too
		}
		if err != nil {
			if !ghost {
				to.Close()
			}
			return
		}
	}
}

// FailAfter begins an outage once that many more bytes have passed. Open connections then lose all
// their traffic without being closed, and new ones wait for Heal.
func (p *Proxy) FailAfter(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowance = bytes
}

// Failing reports whether an outage has begun.
func (p *Proxy) Failing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.healed != nil
}

// Heal ends an outage, for new connections.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed != nil {
		close(p.healed)
		p.healed = nil
	}
}

// Strand closes the client's side of every connection and tells the server nothing, as when a
// laptop moves to another network.
func (p *Proxy) Strand() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, x := range p.tunnels {
		x.ghost = true
		x.client.Close()
	}
}
