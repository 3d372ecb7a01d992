package browser

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/net/netutil"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

const (
	maxLocalConnections = 256
	// partingTimeout is how long each side of a connection that has ended has for its last words.
	partingTimeout = time.Second
	// maxCloseReason is the WebSocket protocol's bound.
	maxCloseReason = 123
	browserPath    = "/devtools/browser/purser"
)

// Endpoint is a DevTools address on loopback for a browser that some machine serves. Each connection
// to it rides a stream of its own, under the grants of the client's user.
type Endpoint struct {
	client   *client.Client
	machine  string
	target   access.Target
	listener net.Listener
	// standing carries nothing. Its end says that the browser, or access to it, has gone.
	standing *client.ProductStream
}

// Listen opens a port, or any free one for 0, if the profile can be driven now. The endpoint lasts until
// Close or the end of ctx.
func Listen(ctx context.Context, c *client.Client, machine, profile string, port uint16) (*Endpoint, error) {
	target, err := Target(profile)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{client: c, machine: machine, target: target}
	if e.standing, err = e.open(ctx, ""); err != nil {
		return nil, err
	}
	if e.listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port))); err != nil {
		e.standing.Close()
		return nil, proto.Errorf(proto.CodeFailed, "%v; give --local another port, or leave it out", err)
	}
	return e, nil
}

// Address is what Playwright's connectOverCDP takes.
func (e *Endpoint) Address() string { return "http://" + e.listener.Addr().String() }

// WebSocket is the address that /json/version leads to.
func (e *Endpoint) WebSocket() string { return "ws://" + e.listener.Addr().String() + browserPath }

// Close gives up the port.
func (e *Endpoint) Close() {
	e.listener.Close()
	e.standing.Close()
}

func (e *Endpoint) open(ctx context.Context, page string) (*client.ProductStream, error) {
	return e.client.OpenProduct(ctx, e.machine, proto.ProductArgs{Target: e.target, Params: toJSON(params{page})})
}

type socketKey struct{}

// Serve serves until the endpoint can lead nowhere, and returns why. Every connection has ended by then.
func (e *Endpoint) Serve(ctx context.Context) error {
	ctx, end := context.WithCancelCause(client.Passive(ctx))
	routes := e.routes()
	var requests sync.RWMutex // each holds it, since the server forgets a connection once it is a WebSocket
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.RLock()
			defer requests.RUnlock()
			if why := fromWebPage(r); why != "" {
				http.Error(w, why, http.StatusForbidden)
			} else {
				routes.ServeHTTP(w, r)
			}
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, socketKey{}, c) },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() { end(server.Serve(netutil.LimitListener(e.listener, maxLocalConnections))) })
	serving.Go(func() {
		var err error
		for err == nil {
			_, err = e.standing.Receive()
		}
		if errors.Is(err, io.EOF) {
			err = proto.Errorf(proto.CodeStopped, "the browser has ended; `purser browser serve` on its machine starts it again")
		}
		end(err)
	})
	<-ctx.Done()
	server.Close()
	e.standing.Close()
	serving.Wait()
	requests.Lock()
	defer requests.Unlock()
	return context.Cause(ctx)
}

// fromWebPage says why r may be a web page's, or is empty. A page can make its browser send a request
// here, but cannot keep it from saying so; and one that has bound its own name to loopback gives that as
// the host. Sec-Fetch-Mode is no sign, since Node's fetch sends it too.
func fromWebPage(r *http.Request) string {
	switch strings.ToLower((&url.URL{Host: r.Host}).Hostname()) {
	case "127.0.0.1", "localhost":
	default:
		return "this address answers only to 127.0.0.1 and localhost; use one of those"
	}
	for _, header := range [...]string{"Origin", "Referer", "Sec-Fetch-Site"} {
		if r.Header[header] != nil {
			return "this address refuses requests from web pages, and yours has the header " + header + "; connect from a program, without it"
		}
	}
	return ""
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	switch proto.CodeOf(err) {
	case proto.CodeNotFound:
		status = http.StatusNotFound
	case proto.CodeDenied, proto.CodeUnauthenticated, proto.CodeAccessRevoked, proto.CodeAccessExpired:
		status = http.StatusForbidden
	case proto.CodeTooLarge:
		status = http.StatusTooManyRequests
	}
	http.Error(w, err.Error(), status)
}

// connect joins a WebSocket to a stream: for the page in the path, or else for the browser.
func (e *Endpoint) connect(w http.ResponseWriter, r *http.Request) {
	stream, err := e.open(r.Context(), r.PathValue("page"))
	if err != nil {
		refuse(w, err)
		return
	}
	defer stream.Close()
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ws.SetReadLimit(maxCommand)
	// The library cuts a connection whose context ends, and then could not say why. So a deadline ends its waits.
	unhurried := context.WithoutCancel(r.Context())
	hurry := func() {
		_ = r.Context().Value(socketKey{}).(net.Conn).SetDeadline(time.Now().Add(partingTimeout)) // it may be closed
	}
	defer context.AfterFunc(r.Context(), hurry)()
	ended := make(chan struct{})
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for {
			_, command, err := ws.Read(unhurried)
			if err != nil {
				break
			}
			_ = sendPieces(stream.Send, string(command)) // the stream's reader hears why
		}
		defer time.AfterFunc(partingTimeout, func() { stream.Close() }).Stop()
		_ = stream.CloseSend() // so that a command just before the close is not lost
		<-ended
	})
	for err == nil {
		var answer []byte
		if answer, err = joinPieces(stream.Receive, maxAnswer+proto.MaxProductMessage); err == nil {
			_ = ws.Write(unhurried, websocket.MessageText, answer) // the socket's reader hears why
		}
	}
	close(ended)
	stream.Close()
	hurry()
	_ = ws.Close(closeStatus(err)) // the program may have gone
}

func closeStatus(err error) (websocket.StatusCode, string) {
	reason, ours := errors.AsType[*proto.Error](err)
	switch {
	case errors.Is(err, io.EOF):
		return websocket.StatusNormalClosure, ""
	case !ours:
		return websocket.StatusGoingAway, "purser browser has ended"
	case reason.Code == proto.CodeAccessRevoked || reason.Code == proto.CodeAccessExpired:
		return websocket.StatusPolicyViolation, proto.Clean(reason.Message, maxCloseReason)
	}
	return websocket.StatusGoingAway, proto.Clean(reason.Message, maxCloseReason)
}
