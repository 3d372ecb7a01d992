package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute
	maxHeader     = 32 << 10
	// flushTimeout is how long Close waits for answers that are already written to leave.
	flushTimeout = 500 * time.Millisecond
)

// ListenSettings describes a server and its address. Advertise is the caller's to act on.
type ListenSettings struct {
	// Data, Database and Log are as in Settings.
	Data, Database string
	proto.HostArgs
	// PeerURL is how other servers of the database reach this one. If it is empty, that is the address that it binds.
	PeerURL string
	// Metrics is an address at which to serve Prometheus's /metrics, to anyone and without TLS; or empty.
	Metrics string
	Log     *slog.Logger
}

// Listener is a server that is serving on an address.
type Listener struct {
	server  *Server
	http    *http.Server
	metrics *http.Server // nil if there are none
	hosting proto.Hosting
	// published is closed when the server knows its public URL, which requests wait for.
	published chan struct{}
	running   sync.WaitGroup // the accept loop, and connections that the HTTP server still owns
}

// Listen starts a server, which runs until Close; ctx bounds only the start. Every error is a
// *proto.Error.
func Listen(ctx context.Context, settings ListenSettings) (*Listener, error) {
	args := settings.HostArgs
	args.Listen, args.TLS = cmp.Or(args.Listen, proto.DefaultListen), args.Mode()
	if err := checkHostArgs(args); err != nil {
		return nil, err
	}
	proxies, err := parseNetworks(args.TrustedProxies)
	if err != nil {
		return nil, err
	}
	peerURL, err := parsePeerURL(settings.PeerURL, settings.Database)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, Settings{Data: settings.Data, Database: settings.Database, Log: settings.Log, TrustedProxies: proxies})
	if err != nil {
		return nil, err
	}
	socket, err := bind(ctx, args.Listen, "--listen")
	if err != nil {
		_ = s.Close() // the first failure is the one to report
		return nil, err
	}
	l := &Listener{server: s, published: make(chan struct{})}
	l.http = l.newHTTP()
	if settings.Metrics != "" {
		err = l.serveMetrics(ctx, settings.Metrics)
	}
	if err == nil {
		err = l.start(ctx, args, peerURL, socket)
	}
	if err != nil {
		_, _ = l.Close(), socket.Close()
		return nil, err
	}
	return l, nil
}

// checkHostArgs refuses what it can before anything is written.
func checkHostArgs(args proto.HostArgs) error {
	_, port, err := net.SplitHostPort(args.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "%q is not an address to listen on; write HOST:PORT, like %s, or :7433 for every interface", args.Listen, proto.DefaultListen)
	}
	var public publicURL
	if args.PublicURL != "" {
		if public, err = parsePublicURL(args.PublicURL); err != nil {
			return err
		}
	}
	switch files := args.TLS == "files"; {
	case !slices.Contains([]string{"auto", "self", "acme", "off", "files"}, args.TLS):
		return proto.Errorf(proto.CodeInvalid, "there is no TLS mode %q; use --tls auto, self, acme or off, or give --cert and --key", args.TLS)
	case files && (args.Cert == "" || args.Key == ""):
		return proto.Errorf(proto.CodeInvalid, "a certificate of your own needs both --cert FILE and --key FILE")
	case !files && args.Cert+args.Key != "":
		return proto.Errorf(proto.CodeInvalid, "--tls %s does not use --cert or --key; leave out one or the other", args.TLS)
	case args.TLS != "acme" && args.ACME != proto.ACME{}:
		return proto.Errorf(proto.CodeInvalid, "the --acme flags do nothing without --tls acme; add it, or leave them out")
	case args.TLS == "acme":
		return checkACME(args.ACME, public)
	case files && args.PublicURL != "" && !public.https:
		return proto.Errorf(proto.CodeInvalid, "a server with a certificate is reached by https; begin --public-url with that")
	}
	return nil
}

func bind(ctx context.Context, address, flag string) (net.Listener, error) {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		return link.Listen(socket), nil
	}
	if addressInUse(err) {
		return nil, proto.Errorf(proto.CodeExists, "%s is already in use; stop what is listening there, or choose another port with %s", address, flag)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	}
	return nil, proto.Errorf(proto.CodeFailed, "cannot listen on %s (%v); give %s an address of this machine and a port above 1023", address, err, flag)
}

// start works out how the bound address is reached, serves it, and tells the server.
func (l *Listener) start(ctx context.Context, args proto.HostArgs, peerURL string, socket net.Listener) error {
	s, bound := l.server, socket.Addr().(*net.TCPAddr)
	secure := args.TLS != "off" && (args.TLS != "auto" || !bound.IP.IsLoopback())
	at := func(host string) string {
		u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port))}
		if secure {
			u.Scheme = "https"
		}
		return u.String()
	}
	publicHost, localHost := reachedAt(bound.AddrPort().Addr(), interfaceAddrs)
	public, err := parsePublicURL(cmp.Or(args.PublicURL, at(publicHost)))
	if err != nil {
		return err
	}
	if secure && !public.https && strings.HasSuffix(strings.TrimSuffix(public.URL, public.prefix), ":"+strconv.Itoa(bound.Port)) {
		return proto.Errorf(proto.CodeInvalid, "port %d serves TLS, and --public-url says http; begin it with https, or give --tls off", bound.Port)
	}
	if secure && strings.HasPrefix(peerURL, "http:") {
		return proto.Errorf(proto.CodeInvalid, "port %d serves TLS, and --peer-url says http; begin it with https, or give --tls off", bound.Port)
	}
	l.hosting.Team, l.hosting.Listen, l.hosting.Local.URL = s.team.ID, bound.String(), at(localHost)
	var named issued
	if secure {
		own, err := s.selfSigned(ctx, public.host, localHost)
		if err != nil {
			return s.unusable(err)
		}
		switch args.TLS {
		case "files":
			named = &certFiles{cert: args.Cert, key: args.Key, host: public.host, clock: s.clock, log: s.log}
		case "acme":
			named = s.acme(args.ACME, public.host, bound.String())
		}
		socket = tls.NewListener(socket, tlsConfig(&own, named))
		l.hosting.Local.Pin = link.Pin(own.Leaf)
	}
	l.running.Go(func() { // already, since an ACME authority calls back before it issues
		if err := l.http.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("stopped accepting connections", "error", err)
		}
	})
	pinned := public.https
	if named != nil {
		cert, err := named.first(ctx)
		if err != nil {
			return err
		}
		why := distrust(cert, s.clock.Now())
		if pinned = why != nil; pinned {
			l.hosting.Notice = "this machine does not trust the certificate (" + proto.Clean(why.Error(), 200) +
				"), so codes pin the server's own key instead, which no renewal changes; if an intermediate certificate is missing, add it"
		}
	}
	if pinned {
		public.Pin = l.hosting.Local.Pin
	}
	l.hosting.Public = public.Endpoint
	// Replicas have one key between them, so each knows the others by its own pin.
	if err := s.publish(ctx, public, proto.Endpoint{URL: cmp.Or(peerURL, at(publicHost)), Pin: l.hosting.Local.Pin}); err != nil {
		return err
	}
	close(l.published)
	s.settle(ctx)
	return nil
}

func (l *Listener) newHTTP() *http.Server {
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-l.published:
			case <-l.server.life.Done(): // it then refuses
			}
			l.server.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader - 4096, // net/http allows that much more
		ErrorLog:          slog.NewLogLogger(l.server.log.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				l.running.Add(1)
			case http.StateHijacked, http.StateClosed:
				l.running.Done()
			}
		},
	}
}

// Hosting says where the server is. Its OwnerCode holds the Public endpoint.
func (l *Listener) Hosting() proto.Hosting {
	hosting := l.hosting
	hosting.OwnerCode = l.server.OwnerCode()
	return hosting
}

// Close stops the server and waits for all that it started.
func (l *Listener) Close() error {
	if l.metrics != nil {
		_ = l.metrics.Close() // a scrape is not worth waiting for
	}
	err := l.server.Close()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if l.http.Shutdown(ctx) != nil {
		_ = l.http.Close() // what remains are connections that never finished a request
	}
	l.running.Wait()
	return err
}
