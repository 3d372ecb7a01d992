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

// ListenSettings describes a server and its address.
type ListenSettings struct {
	// Data and Log are as in Settings.
	Data string
	proto.HostArgs
	Log *slog.Logger
}

// Listener is a server that is serving on an address.
type Listener struct {
	server  *Server
	http    *http.Server
	hosting proto.Hosting
	running sync.WaitGroup // the accept loop, and connections that the HTTP server still owns
}

// Listen starts a server, which runs until Close; ctx bounds only the start. Every error is a
// *proto.Error.
func Listen(ctx context.Context, settings ListenSettings) (*Listener, error) {
	settings.Listen = cmp.Or(settings.Listen, proto.DefaultListen)
	settings.TLS = cmp.Or(strings.ToLower(settings.TLS), "auto")
	if err := checkHostArgs(settings.HostArgs); err != nil {
		return nil, err
	}
	s, err := open(ctx, Settings{Data: settings.Data, Log: settings.Log})
	if err != nil {
		return nil, err
	}
	socket, err := bind(ctx, settings.Listen)
	if err != nil {
		_ = s.Close() // the first failure is the one to report
		return nil, err
	}
	l := &Listener{server: s}
	config, err := l.announce(ctx, settings.HostArgs, socket.Addr().(*net.TCPAddr))
	if err != nil {
		_, _ = socket.Close(), s.Close()
		return nil, err
	}
	if config != nil {
		socket = tls.NewListener(socket, config)
	}
	l.serve(socket)
	return l, nil
}

// checkHostArgs refuses what it can before anything is written.
func checkHostArgs(args proto.HostArgs) error {
	if args.TLS != "auto" && args.TLS != "self" && args.TLS != "off" {
		return proto.Errorf(proto.CodeInvalid, "this release has no TLS mode %q; use --tls auto or self, or --tls off behind a proxy that holds your certificate", args.TLS)
	}
	_, port, err := net.SplitHostPort(args.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "%q is not an address to listen on; write HOST:PORT, like %s, or :7433 for every interface", args.Listen, proto.DefaultListen)
	}
	if args.PublicURL != "" {
		_, err = parsePublicURL(args.PublicURL)
	}
	return err
}

func bind(ctx context.Context, address string) (net.Listener, error) {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		return socket, nil
	}
	if addressInUse(err) {
		return nil, proto.Errorf(proto.CodeExists, "%s is already in use; stop what is listening there, or choose another port with --listen", address)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	}
	return nil, proto.Errorf(proto.CodeFailed, "cannot listen on %s (%v); give --listen an address of this machine and a port above 1023", address, err)
}

// announce works out how the bound address is reached, tells the server, and returns the TLS
// configuration, if there is to be one.
func (l *Listener) announce(ctx context.Context, args proto.HostArgs, bound *net.TCPAddr) (*tls.Config, error) {
	secure := args.TLS == "self" || args.TLS == "auto" && !bound.IP.IsLoopback()
	at := func(host string) string {
		u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port))}
		if secure {
			u.Scheme = "https"
		}
		return u.String()
	}
	publicHost, localHost := reachedAt(bound.AddrPort().Addr(), interfaceAddrs)
	local := proto.Endpoint{URL: at(localHost)}
	public, err := parsePublicURL(cmp.Or(args.PublicURL, at(publicHost)))
	if err != nil {
		return nil, err
	}
	var config *tls.Config
	if secure {
		cert, err := l.server.selfSigned(ctx, public.host, localHost)
		if err != nil {
			return nil, l.server.folder.unusable(err)
		}
		config = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
		if local.Pin = link.Pin(cert.Leaf); public.https {
			public.Pin = local.Pin
		}
	}
	l.hosting = proto.Hosting{Team: l.server.team.ID, Listen: bound.String(), Public: public.Endpoint, Local: local}
	return config, l.server.publish(ctx, public)
}

func (l *Listener) serve(socket net.Listener) {
	log := l.server.log
	l.http = &http.Server{
		Handler:           l.server,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				l.running.Add(1)
			case http.StateHijacked, http.StateClosed:
				l.running.Done()
			}
		},
	}
	l.running.Go(func() {
		if err := l.http.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped accepting connections", "error", err)
		}
	})
}

// Hosting says where the server is. Its OwnerCode holds the Public endpoint.
func (l *Listener) Hosting() proto.Hosting {
	hosting := l.hosting
	hosting.OwnerCode = l.server.OwnerCode()
	return hosting
}

// Close stops the server and waits for all that it started.
func (l *Listener) Close() error {
	err := l.server.Close()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if l.http.Shutdown(ctx) != nil {
		_ = l.http.Close() // what remains are connections that never finished a request
	}
	l.running.Wait()
	return err
}
