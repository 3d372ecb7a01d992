package daemon

import (
	"cmp"
	"context"
	"net"
	"os"
	"reflect"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// host starts the server, or moves it. A setting that is left out stays as it was, and if the new
// ones fail, the old ones go on.
func (c *call) host(ctx context.Context) error {
	var args proto.HostArgs
	if err := c.args(&args); err != nil {
		return err
	}
	d, t := c.d, &c.d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	_, statErr := os.Stat(d.settings.Home.Path(serverData))
	switch old := t.hosting; {
	case t.left:
		return errRestarting
	case t.enrolment != nil && statErr != nil:
		return proto.Errorf(proto.CodeExists, "this machine is already in the team at %s; to host another, use another PURSER_HOME or `purser serve`", t.enrolment.Server.URL)
	case old != nil:
		args = amend(old.HostArgs, args)
	}
	if wasServing := t.server != nil; !wasServing || !reflect.DeepEqual(args, t.hosting.HostArgs) {
		d.stopServer()
		if err := d.startHosting(ctx, args); err != nil {
			if wasServing {
				t.hostFault = d.startServer(ctx, t.hosting.HostArgs)
			}
			return err
		}
	}
	return c.reply(t.server.Hosting())
}

// startHosting starts a server and stores its settings, or does neither.
func (d *Daemon) startHosting(ctx context.Context, args proto.HostArgs) error {
	if err := d.startServer(ctx, args); err != nil {
		return err
	}
	if host, port, _ := net.SplitHostPort(args.Listen); port == "0" { // the port that it got is now the team's
		_, port, _ = net.SplitHostPort(d.team.server.Hosting().Listen)
		args.Listen = net.JoinHostPort(host, port)
	}
	err := d.saveHosting(hosting{HostArgs: args})
	if err != nil {
		d.stopServer()
	}
	return err
}

// amend fills in what args leave out. A new TLS mode leaves the old mode's settings behind.
func amend(old, args proto.HostArgs) proto.HostArgs {
	args.Listen, args.PublicURL = cmp.Or(args.Listen, old.Listen), cmp.Or(args.PublicURL, old.PublicURL)
	args.Advertise, args.TrustedProxies = cmp.Or(args.Advertise, old.Advertise), cmp.Or(args.TrustedProxies, old.TrustedProxies)
	if args.TLS+args.Cert+args.Key == "" || args.Mode() == old.Mode() {
		args.TLS, args.Cert, args.Key = old.TLS, cmp.Or(args.Cert, old.Cert), cmp.Or(args.Key, old.Key)
		args.ACME.Email = cmp.Or(args.ACME.Email, old.ACME.Email)
		if args.ACME.Directory = cmp.Or(args.ACME.Directory, old.ACME.Directory); args.ACME.Directory == old.ACME.Directory {
			args.ACME.AcceptTerms = args.ACME.AcceptTerms || old.ACME.AcceptTerms // each authority has its own
		}
	}
	return args
}

// hostAgain goes on trying saved settings that failed, ever less often. After a reboot the address
// may not be up yet, and nobody may be there to ask again.
func (d *Daemon) hostAgain(ctx context.Context, pause time.Duration) {
	time.AfterFunc(pause, func() {
		t := &d.team
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.left || t.hostFault == nil {
			return
		}
		if t.hostFault = d.startServer(ctx, t.hosting.HostArgs); t.hostFault != nil {
			d.hostAgain(ctx, min(2*pause, 15*time.Minute))
		}
	})
}

func (d *Daemon) saveHosting(h hosting) error {
	if err := home.Save(d.settings.Home.Path(hostingFile), teamFormat, h); err != nil {
		return proto.Errorf(proto.CodeFailed, "nothing was changed, since %v; free some space on the disk", err)
	}
	d.team.hosting, d.team.hostFault = &h, nil
	return nil
}

// stopHosting keeps the team's data and settings, so that hosting again brings the same team back.
func (c *call) stopHosting(context.Context) error {
	t := &c.d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosting == nil || t.hosting.Stopped {
		return proto.Errorf(proto.CodeNotFound, "this daemon hosts no team; `purser host` starts one")
	}
	if err := c.d.saveHosting(hosting{t.hosting.HostArgs, true}); err != nil {
		return err
	}
	c.d.stopServer()
	return c.reply(nil)
}
