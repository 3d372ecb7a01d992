package cli

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"time"

	"github.com/purserhq/purser/cmd/internal/mdns"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server"
)

type runningServer interface {
	daemon.Server
	Drain(ctx context.Context, notice time.Duration)
}

// listen starts a server, and advertises it if its settings say so.
func listen(ctx context.Context, settings server.ListenSettings) (runningServer, error) {
	advertise := settings.Advertise != nil && *settings.Advertise
	if advertise {
		if err := checkAdvertised(settings.HostArgs); err != nil {
			return nil, err
		}
	}
	listener, err := server.Listen(ctx, settings)
	if err != nil {
		return nil, err
	} else if !advertise {
		return listener, nil
	}
	hosting := listener.Hosting()
	name, _ := os.Hostname()                        // without one, the team's id names it
	bound, _ := netip.ParseAddrPort(hosting.Listen) // it came from a socket
	responder, err := mdns.Advertise(mdns.Server{Name: name, Team: hosting.Team, Endpoint: hosting.Public}, bound.Addr(), settings.Log)
	if err != nil {
		_ = listener.Close() // the first failure is the one to report
		return nil, err
	}
	return advertised{listener, responder}, nil
}

// checkAdvertised refuses to tell others of an address that they cannot reach. What is malformed is
// left for the server to explain.
func checkAdvertised(args proto.HostArgs) error {
	host, port, _ := net.SplitHostPort(cmp.Or(args.Listen, proto.DefaultListen))
	fix := "add --listen 0.0.0.0:" + port + ", or the --public-url of a proxy in front of it"
	if public, err := url.Parse(args.PublicURL); err == nil && args.PublicURL != "" {
		host, fix = public.Hostname(), "give --public-url an address that they can"
	}
	if proto.IsLoopback(host) {
		return usage("--advertise would tell others of %s, which they cannot reach; %s", host, fix)
	}
	return mdns.CheckURL(args.PublicURL)
}

type advertised struct {
	runningServer
	responder *mdns.Responder
}

func (a advertised) Close() error { return errors.Join(a.responder.Close(), a.runningServer.Close()) }
