package daemon

import (
	"cmp"
	"context"
	"net"
	"os"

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
		args = proto.HostArgs{Listen: cmp.Or(args.Listen, old.Listen), PublicURL: cmp.Or(args.PublicURL, old.PublicURL), TLS: cmp.Or(args.TLS, old.TLS)}
	}
	if wasServing := t.server != nil; !wasServing || args != t.hosting.HostArgs {
		d.stopServer()
		if err := d.startServer(ctx, args); err != nil {
			if wasServing {
				t.hostFault = d.startServer(ctx, t.hosting.HostArgs)
			}
			return err
		}
		if host, port, _ := net.SplitHostPort(args.Listen); port == "0" { // the port that it got is now the team's
			_, port, _ = net.SplitHostPort(t.server.Hosting().Listen)
			args.Listen = net.JoinHostPort(host, port)
		}
		if err := d.saveHosting(hosting{HostArgs: args}); err != nil {
			return err
		}
	}
	return c.reply(t.server.Hosting())
}

func (d *Daemon) saveHosting(h hosting) error {
	d.team.hosting, d.team.hostFault = &h, nil
	return home.Save(d.settings.Home.Path(hostingFile), teamFormat, h)
}

// stopHosting keeps the team's data and settings, so that hosting again brings the same team back.
func (c *call) stopHosting(context.Context) error {
	t := &c.d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosting == nil || t.hosting.Stopped {
		return proto.Errorf(proto.CodeNotFound, "this daemon hosts no team; `purser host` starts one")
	}
	c.d.stopServer()
	if err := c.d.saveHosting(hosting{t.hosting.HostArgs, true}); err != nil {
		return err
	}
	return c.reply(nil)
}
