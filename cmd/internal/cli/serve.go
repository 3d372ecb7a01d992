package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/server"
)

func listenFlags(flags *pflag.FlagSet, args *proto.HostArgs) {
	flags.StringVar(&args.Listen, "listen", "", "listen on this `address` (default "+proto.DefaultListen+")")
	flags.StringVar(&args.PublicURL, "public-url", "", "the `URL` at which others reach the server, for its codes")
	flags.StringVar(&args.TLS, "tls", "", "`mode`: auto (the default: plain on loopback, self-signed elsewhere), self, acme or off")
	flags.Func("cert", "serve your own certificate and its chain, from this PEM `file`; renewals are picked up", absolute(&args.Cert))
	flags.Func("key", "the PEM `file` with the key of --cert", absolute(&args.Key))
	flags.StringVar(&args.ACME.Directory, "acme-directory", "", "the `URL` of the authority for --tls acme (default: Let's Encrypt)")
	flags.StringVar(&args.ACME.Email, "acme-email", "", "the `address` to which that authority may write")
	flags.BoolVar(&args.ACME.AcceptTerms, "acme-accept-terms", false, "accept that authority's terms of service")
	flags.StringVar(&args.TrustedProxies, "trusted-proxy", "", "believe X-Forwarded-For from this `list` of addresses or networks, besides loopback; or none")
	flags.BoolFunc("advertise", "let others on the local network find the server with purser discover", func(value string) error {
		on, err := strconv.ParseBool(value)
		args.Advertise = &on
		return err
	})
}

// absolute sets a path that a daemon can open from its own directory. Links stay, since a renewal moves them.
func absolute(path *string) func(string) error {
	return func(value string) (err error) {
		*path, err = filepath.Abs(value)
		return err
	}
}

// serverGCPercent is low because a server's memory is mostly links that sit idle, so collections are rare either way.
const serverGCPercent = 50

func (a *app) serveCommand() *cobra.Command {
	var (
		settings  server.ListenSettings
		logFormat string
		drain     time.Duration
	)
	cmd := a.command("serve", "Run a team's server in the foreground", 0, 0, func(ctx context.Context, _ []string) error {
		structured := strings.EqualFold(logFormat, "json")
		if !structured && !strings.EqualFold(logFormat, "text") {
			return proto.Errorf(proto.CodeInvalid, "there is no log format %q; give --log-format text or json", logFormat)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(serverGCPercent)
		}
		ctx, hurry, stop := twoSignals(ctx)
		defer stop()
		if settings.Data == "" {
			if err := a.home.Prepare(); err != nil {
				return err
			}
			settings.Data = a.home.Path("server")
		}
		settings.Database = databaseURL(settings.Database)
		if settings.Log = slog.New(slog.NewTextHandler(os.Stderr, nil)); structured {
			settings.Log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
		}
		listener, err := listen(ctx, settings)
		if err != nil {
			return err
		}
		hosting := listener.Hosting()
		if structured {
			settings.Log.Info("serving", "url", hosting.Public.URL, "data", settings.Data, "has_owner", hosting.OwnerCode == "", "notice", hosting.Notice)
		} else {
			noteServing(hosting, settings)
		}
		if err = a.result(hosting, hosting.OwnerCode); err == nil {
			<-ctx.Done()
			listener.Drain(hurry, drain)
		}
		stop()
		return errors.Join(err, listener.Close())
	})
	listenFlags(cmd.Flags(), &settings.HostArgs)
	cmd.Flags().StringVar(&settings.Data, "data", "", "keep the team in this `directory` (default: server, in Purser's home)")
	databaseFlag(cmd, &settings.Database)
	cmd.Flags().StringVar(&settings.PeerURL, "peer-url", "", "the `URL` at which other replicas of --db reach this one (default: the address that it listens on)")
	cmd.Flags().StringVar(&settings.Metrics, "metrics-listen", "", "serve Prometheus's /metrics on this `address`, with no credential")
	cmd.Flags().StringVar(&logFormat, "log-format", "text", "the log's `format`: text or json")
	cmd.Flags().Func("drain", "once told to stop, go on serving for this `duration` while /readyz fails", func(value string) (err error) {
		drain, err = proto.ParseDuration(value)
		return err
	})
	return cmd
}

// twoSignals returns contexts that end at the first and at the second signal to stop.
func twoSignals(ctx context.Context) (first, second context.Context, stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	second, endSecond := context.WithCancel(context.WithoutCancel(ctx))
	first, endFirst := context.WithCancel(ctx)
	var counting sync.WaitGroup
	counting.Go(func() {
		for _, end := range []context.CancelFunc{endFirst, endSecond} {
			select {
			case <-signals:
			case <-second.Done():
			}
			end()
		}
	})
	return first, second, func() {
		signal.Stop(signals)
		endSecond()
		counting.Wait()
	}
}

func noteServing(hosting proto.Hosting, settings server.ListenSettings) {
	note("Serving at %s, with its data in %s%s.", hosting.Public.URL, when(settings.Database != "", "PostgreSQL and "), settings.Data)
	noteCertificate(hosting)
	if hosting.OwnerCode != "" {
		note("The team has no owner yet. To become it, run `purser join CODE` with this code, which is also in owner.invite there:")
	}
}

func (a *app) hostCommand() *cobra.Command {
	var (
		args proto.HostArgs
		who  client.JoinOptions
		stop bool
	)
	cmd := a.command("host", "Host a team in this machine's daemon, and join it as its owner", 0, 0, func(ctx context.Context, _ []string) error {
		if stop {
			if err := a.client.StopHosting(ctx); err != nil {
				return err
			}
			note("No longer hosting. The team is kept, and `purser host` brings it back.")
			return a.result(struct{}{}, "")
		}
		before, _ := a.client.Membership() // empty the first time
		hosting, me, err := a.client.Host(ctx, args, who)
		if err != nil {
			return err
		}
		note("Hosting a team at %s; you are %s, on the machine %s. `purser invite NAME` adds someone.", hosting.Public.URL, me.Member.Name, me.Machine)
		warnIfLoopback(hosting.Public.URL)
		noteCertificate(hosting)
		if before.Team == me.Team && before.Server != me.Server {
			note("purser: the server was at %s, and whoever joined it there can no longer reach it; `purser host` with the old --listen and --tls undoes that", before.Server.URL)
		}
		return a.result(struct {
			client.Membership
			URL    string `json:"url"`
			Listen string `json:"listen"`
		}{me, hosting.Public.URL, hosting.Listen}, "")
	})
	listenFlags(cmd.Flags(), &args)
	joinFlags(cmd.Flags(), &who)
	cmd.Flags().BoolVar(&stop, "stop", false, "stop hosting, keeping the team's data")
	return cmd
}

func noteCertificate(hosting proto.Hosting) {
	if hosting.Notice != "" {
		note("purser: %s", hosting.Notice)
	}
}

func warnIfLoopback(serverURL string) {
	if u, err := url.Parse(serverURL); err == nil && proto.IsLoopback(u.Hostname()) {
		note("purser: %s is a loopback address, which only this machine can reach; for others, give `host` or `serve` --listen 0.0.0.0:%s or --public-url", u.Host, cmp.Or(u.Port(), "7433"))
	}
}
