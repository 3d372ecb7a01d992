package daemon

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// What follows lets the custodian see and end grants on the machine itself, with no server.

// syncTimeout is how long a revocation waits for a linked server to take it in, so that a listing
// that follows agrees. It is in force before that.
const syncTimeout = 2 * time.Second

func (d *Daemon) shownGrants(grants []access.Grant) []proto.Grant {
	machine, shown := d.team.identity(), []proto.Grant{}
	for _, g := range grants {
		one := proto.Grant{
			ID: g.ID, Machine: machine.name, MachineID: machine.id, To: g.ToName, By: machine.custodian,
			Caps: g.Caps, On: g.On, PaneName: d.paneName(g.On), History: g.History,
		}
		if id, is := g.On.ChatID(); is {
			in := d.chats.Find(id)
			one.Stale = in != nil && in.Info().Conversation != g.Conversation
		}
		if !g.Expires.IsZero() {
			one.ExpiresAt = new(g.Expires.Round(time.Second))
		}
		shown = append(shown, one)
	}
	return shown
}

func (d *Daemon) paneName(on access.Target) string {
	if id, one := on.PaneID(); one {
		if p := d.panes.Find(id); p != nil {
			return p.Info().Name
		}
	} else if id, one := on.ChatID(); one {
		if in := d.chats.Find(id); in != nil {
			return in.Info().Name
		}
	}
	return ""
}

func (c *call) listAccess(context.Context) error {
	own := proto.LocalAccess{Grants: c.d.shownGrants(c.d.gate.Grants()), Requests: []proto.AccessRequest{}}
	for _, r := range c.d.gate.Requests() {
		r.PaneName = c.d.paneName(r.On)
		own.Requests = append(own.Requests, r)
	}
	return c.reply(own)
}

func (c *call) revoke(ctx context.Context) error {
	var args proto.RevokeArgs
	if err := c.args(&args); err != nil {
		return err
	}
	gate := c.d.gate
	ended, err := gate.Revoke(args.IDs, c.entry(audit.Revoked))
	if err != nil {
		return proto.Errorf(proto.CodeFailed, "that is revoked, but only until the daemon restarts, since it could not be stored (%v); free some space on the disk, and it will be", err)
	}
	if link := c.d.team.currentLink(); len(ended) > 0 && link != nil && link.Fault() == nil {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		gate.Until(ctx, func() bool { return len(gate.Unsynced()) == 0 })
	}
	return c.reply(c.d.shownGrants(ended))
}
