package link

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

// maxProxyAnswer bounds the header of a proxy's answer.
const maxProxyAnswer = 32 << 10

// proxy is the forward proxy through which a server is reached.
type proxy struct {
	// url is nil if the variable is malformed. No part of it is then shown, since any may be the password.
	url      *url.URL
	variable string
}

// proxyFault is a failure of the proxy itself, and what to do about it.
type proxyFault struct {
	error
	fix string
}

func (f *proxyFault) Unwrap() error { return f.error }

// proxyFor returns the proxy that settings name for a server, or nil.
func proxyFor(serverURL string, settings *httpproxy.Config) *proxy {
	server, err := url.Parse(serverURL)
	if err != nil {
		return nil // the request says what is wrong with it
	}
	// The library ignores a value that it cannot parse, and would go round the proxy in silence. So it
	// is asked only whether a proxy applies.
	applies, _ := (&httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: settings.NoProxy, CGI: settings.CGI}).ProxyFunc()(server)
	p, value := &proxy{variable: "HTTPS_PROXY"}, settings.HTTPSProxy
	if server.Scheme == "http" {
		p.variable, value = "HTTP_PROXY", settings.HTTPProxy
	}
	if value = strings.TrimSpace(value); applies == nil || value == "" {
		return nil
	} else if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	if u, err := url.Parse(value); err == nil && u.Hostname() != "" && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		p.url = u
	}
	return p
}

func (p *proxy) String() string {
	if p.url == nil {
		return "the proxy in " + p.variable
	}
	return "the proxy " + p.url.Host
}

// through returns a way to dial by the proxy. An http.Transport has its own, but it would hold an
// https proxy to the server's pin, and ask for a plain WebSocket in a form that few proxies pass on.
func (p *proxy) through(dial dialFunc) dialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err := p.tunnel(ctx, dial, address)
		if _, explained := errors.AsType[*proxyFault](err); err != nil && !explained {
			err = &proxyFault{err, "check the proxy and " + p.variable + ", or list the server in NO_PROXY"}
		}
		return conn, err
	}
}

func (p *proxy) tunnel(ctx context.Context, dial dialFunc, address string) (net.Conn, error) {
	switch cmp.Or(p.url, &url.URL{}).Scheme {
	case "http":
	case "https":
		dial = secured(dial, &tls.Config{MinVersion: tls.VersionTLS12})
	case "socks5", "socks5h":
		dialer, err := socks.FromURL(p.url, dial)
		if err != nil {
			return nil, err
		}
		return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	default:
		return nil, &proxyFault{errors.New("that is not a proxy's URL"), "write " + p.variable + " like http://USER:PASSWORD@HOST:PORT, with the password percent-encoded"}
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(p.url.Hostname(), cmp.Or(p.url.Port(), p.url.Scheme)))
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = p.connect(conn, address); !keep() {
		return nil, errors.New("the proxy did not answer")
	} else if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// Dial and DialContext are how the SOCKS library reaches the proxy.
func (f dialFunc) Dial(network, address string) (net.Conn, error) {
	return f(context.Background(), network, address)
}

func (f dialFunc) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return f(ctx, network, address)
}

func (p *proxy) connect(conn net.Conn, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The reader takes nothing of the server's, which speaks only when spoken to.
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxProxyAnswer)), request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return err
	case answer.StatusCode == http.StatusProxyAuthRequired:
		return &proxyFault{errors.New("the proxy answered " + answer.Status), "give " + p.variable + " the right name and password, like http://USER:PASSWORD@" + p.url.Host}
	case answer.StatusCode/100 == 5:
		return &proxyFault{errors.New("the proxy answered " + answer.Status), "check that the server is running, or list it in NO_PROXY"}
	case answer.StatusCode/100 != 2:
		return errors.New("the proxy answered " + answer.Status)
	}
	return nil
}
