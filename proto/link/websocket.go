package link

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/net/http/httpproxy"

	"github.com/purserhq/purser/proto"
)

const (
	dialTimeout = 10 * time.Second
	// pingEvery is well under the minute after which proxies drop an idle connection.
	pingEvery    = 15 * time.Second
	pingTimeout  = 20 * time.Second
	closeTimeout = 10 * time.Second
)

// PinnedALPN is offered in the TLS handshake by a caller who holds a pin, to be shown the key that
// the pin names and not whatever certificate the server has for others. It is never chosen.
const PinnedALPN = "purser-pinned"

var errWrongPin = errors.New("its certificate is not the one pinned when you joined")

// Pin returns the pin of a certificate, as proto.Endpoint holds it.
func Pin(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// Server is a way to call one server with one credential.
type Server struct {
	url, token string
	client     *http.Client
	clock
	proxy *proxy // nil if the server is dialled directly
}

// NewServer prepares calls to the server at an endpoint, through the proxy that the environment
// names for it, if any. The token may be empty.
func NewServer(at proto.Endpoint, token string) *Server {
	return newServer(at, token, httpproxy.FromEnvironment(), (&net.Dialer{Timeout: dialTimeout}).DialContext)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func newServer(at proto.Endpoint, token string, proxies *httpproxy.Config, dial dialFunc) *Server {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if at.Pin != "" {
		config.InsecureSkipVerify = true // the pin replaces the check against authorities
		config.NextProtos = []string{"http/1.1", PinnedALPN}
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || Pin(state.PeerCertificates[0]) != at.Pin {
				return errWrongPin
			}
			return nil
		}
	}
	via := proxyFor(at.URL, proxies)
	if via != nil {
		dial = via.through(dial)
	}
	dial = asSockets(dial)
	return &Server{url: at.URL, token: token, proxy: via, client: &http.Client{
		Transport: &http.Transport{
			DialContext:           dial,
			DialTLSContext:        secured(dial, config), // the transport's own offers no ALPN for a WebSocket
			ResponseHeaderTimeout: 2 * dialTimeout,
			DisableKeepAlives:     true, // calls are rare, and an idle connection would need an owner
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func asSockets(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn}, nil
	}
}

// secured adds TLS to the connections of dial.
func secured(dial dialFunc, config *tls.Config) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		plain, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		named := config.Clone()
		named.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
		conn := tls.Client(plain, named)
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = plain.Close()
			return nil, err
		}
		return conn, nil
	}
}

func (s *Server) header() http.Header {
	if s.token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + s.token}}
}

// Call makes a request with a JSON body, which may be nil, and decodes the answer into result.
func (s *Server) Call(ctx context.Context, method, route string, body io.Reader, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, s.url+route, body)
	if err != nil {
		return s.unreachable(err)
	}
	req.Header = s.header()
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.client.Do(req)
	if err != nil {
		return s.unreachable(err)
	}
	defer resp.Body.Close()
	if s.compare(resp.Header); resp.StatusCode/100 != 2 {
		return s.refusal(resp)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, proto.MaxMessage)).Decode(result); err != nil {
		return s.unreachable(err)
	}
	return nil
}

// Dial opens a WebSocket as a byte stream. The context bounds only the opening. The stream pings
// the server, and fails if that goes unanswered.
func (s *Server) Dial(ctx context.Context, route string) (net.Conn, error) {
	var under *socket
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { under = socketUnder(got.Conn) }})
	ws, resp, err := websocket.Dial(ctx, s.url+route, &websocket.DialOptions{HTTPClient: s.client, HTTPHeader: s.header()}) //nolint:bodyclose // the library owns the body
	if err != nil {
		if resp != nil && resp.Body != nil && resp.StatusCode != http.StatusSwitchingProtocols {
			return nil, s.refusal(resp)
		}
		return nil, s.unreachable(err)
	}
	s.compare(resp.Header)
	pings, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := &dialled{Conn: websocket.NetConn(context.Background(), ws, websocket.MessageBinary), ws: ws, under: under, stop: stop}
	c.pinger.Go(func() { keepAlive(pings, ws) })
	return c, nil
}

func (s *Server) unreachable(err error) error {
	where, fix := s.url, "check that it is running, then try again"
	if s.proxy != nil {
		where += " through " + s.proxy.String()
	}
	if errors.Is(err, errWrongPin) {
		return proto.Errorf(proto.CodeUnreachable, "refusing the server at %s: %v; ask its owner whether it was replaced", where, errWrongPin)
	}
	if fault, ok := errors.AsType[*proxyFault](err); ok {
		fix = fault.fix
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		fix = "add its authority to this machine's, or name that authority's certificate in SSL_CERT_FILE"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		fix = "check this machine's clock, and ask the server's owner to look at its certificate"
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return proto.Errorf(proto.CodeUnreachable, "cannot reach the server at %s (%s); %s", where, proto.Clean(err.Error(), 300), fix)
}

func (s *Server) refusal(resp *http.Response) error {
	var failure proto.Failure
	if json.NewDecoder(io.LimitReader(resp.Body, proto.MaxRequest)).Decode(&failure) == nil && failure.Error != nil {
		return failure.Error
	}
	return s.unreachable(errors.New("it answered " + resp.Status))
}

func keepAlive(ctx context.Context, ws *websocket.Conn) {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		wait, cancel := context.WithTimeout(ctx, pingTimeout)
		err := ws.Ping(wait)
		cancel()
		if err != nil {
			_ = ws.CloseNow() // the reader reports the failure
			return
		}
	}
}

// dialled closes at once: a caller who needs its last bytes delivered waits for an answer to them.
type dialled struct {
	net.Conn
	ws     *websocket.Conn
	under  *socket
	stop   context.CancelFunc
	pinger sync.WaitGroup
}

func (c *dialled) Write(p []byte) (int, error) { return c.under.message(c.Conn, p) }

func (c *dialled) Close() error {
	c.stop()
	err := c.ws.CloseNow()
	_ = c.Conn.Close() // only releases the adapter's timers by now
	c.pinger.Wait()
	return err
}

// Accept answers a WebSocket request and returns its byte stream. It refuses a page's request, unless that
// is from the host that it names or from one of origins, each a scheme and a host.
// Close delivers what was written, waiting a few seconds at most; cancelling ctx cuts the stream
// at once. The stream pings the caller, so one who has vanished behind a proxy holds nothing for
// long. On an error the response has been written.
func Accept(ctx context.Context, w http.ResponseWriter, r *http.Request, origins ...string) (net.Conn, error) {
	hijack := &hijacker{ResponseWriter: w}
	options := &websocket.AcceptOptions{Subprotocols: []string{proto.GuestProtocol}}
	for _, origin := range origins {
		options.OriginPatterns = append(options.OriginPatterns, strings.ReplaceAll(origin, "[", `\[`))
	}
	ws, err := websocket.Accept(hijack, r, options)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		_ = hijack.socket.Close() // the library's CloseNow would wait for a Close that is under way
		_ = ws.CloseNow()
	})
	pings, stop := context.WithCancel(ctx)
	c := &accepted{Conn: websocket.NetConn(context.Background(), ws, websocket.MessageBinary), ws: ws, socket: hijack.socket, stop: stop}
	c.pinger.Go(func() { keepAlive(pings, ws) })
	return c, nil
}

// hijacker keeps hold of the socket under a WebSocket.
type hijacker struct {
	http.ResponseWriter
	socket net.Conn
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.socket = conn
	if secure, ok := conn.(*tls.Conn); ok {
		h.socket = secure.NetConn()
	}
	return conn, buffers, err
}

// accepted waits for the peer to agree to a close. The adapter alone drops the socket if a read is
// under way, and input that arrives after that resets it, with the last output still unsent.
type accepted struct {
	net.Conn
	ws     *websocket.Conn
	socket net.Conn
	stop   context.CancelFunc
	pinger sync.WaitGroup
}

func (c *accepted) Write(p []byte) (int, error) { return socketUnder(c.socket).message(c.Conn, p) }

func (c *accepted) Close() error {
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout)) // the library's own limits miss a half-sent frame
	err := c.ws.Close(websocket.StatusNormalClosure, "")
	_ = c.Conn.Close() // only releases the adapter's timers by now
	c.stop()           // only now, since a ping that is cancelled cuts the connection
	c.pinger.Wait()
	return err
}
