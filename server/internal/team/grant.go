package team

import (
	"cmp"
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxGrants = 10_000 // on each machine

// Grant makes a grant.
func (t *Team) Grant(ctx context.Context, who Caller, req proto.GrantRequest) (store.Grant, error) {
	return act(ctx, t, who, func(c *change) (g store.Grant, err error) {
		if g.Grant, err = terms(req, c.now); err != nil {
			return g, err
		}
		m, err := c.findMachine(req.Machine)
		if err != nil {
			return g, err
		}
		if m.CustodianID != c.who.ID {
			return g, proto.Errorf(proto.CodeDenied, "only its custodian can grant access to %s; ask %s, or for yourself run `%s`",
				m.Name, m.CustodianName, access.Ask(m.Name, g.On, g.Caps))
		}
		g.MachineID, g.MachineName = m.ID, m.Name
		g.To, g.ToName, err = c.roster.holder(req.To)
		switch holder := c.roster.ByID(g.To); {
		case err != nil:
			return g, err
		case holder.ID == c.who.ID:
			return g, proto.Errorf(proto.CodeInvalid, "you are the custodian of %s and need no grant on it; name someone else", m.Name)
		case holder.Deactivated:
			return g, proto.Errorf(proto.CodeRefused, "%s is deactivated; ask an owner or admin to reactivate them first", holder.Name)
		}
		return c.addGrant(g)
	})
}

// addGrant gives g an id, and stores it as made by the caller. One on a chat that names no conversation
// is pinned to the one that the chat was last known to show.
func (c *change) addGrant(g store.Grant) (store.Grant, error) {
	if live, err := c.CountGrants(g.MachineID, c.now); err != nil {
		return g, err
	} else if live >= maxGrants {
		return g, proto.Errorf(proto.CodeTooLarge, "%s has %d grants, which is the limit; revoke some", g.MachineName, maxGrants)
	}
	g.Conversation = cmp.Or(g.Conversation, c.team.follower.Chat(g.MachineID, g.On).Conversation)
	g.ID, g.ByID, g.ByName, g.Created = proto.NewID('g'), c.who.ID, c.who.Name, c.now
	c.touch(g.MachineID)
	c.log(c.grantEntry(audit.Granted, g, aboutTerms(g.Grant)))
	return g, c.PutGrant(g)
}

// ChangeGrant changes a live grant in place.
func (t *Team) ChangeGrant(ctx context.Context, who Caller, id string, req proto.GrantChange) (store.Grant, error) {
	return act(ctx, t, who, func(c *change) (store.Grant, error) {
		g, err := c.findGrant(id)
		if err != nil {
			return g, err
		}
		old := g.Grant
		if g.Grant, err = amended(old, req, c.now); err != nil {
			return g, err
		}
		if g.ByID != c.who.ID {
			return g, proto.Errorf(proto.CodeDenied, "only the custodian of %s can change its grants; ask %s, or for yourself run `%s`",
				g.MachineName, g.ByName, access.Ask(g.MachineName, g.On, g.Caps))
		}
		if err := checkGuestTerms(g); err != nil || g.Grant == old {
			return g, err
		}
		detail := aboutTerms(g.Grant)
		if g.Caps != old.Caps {
			detail = words(detail, "was "+old.Caps.String())
		}
		c.touch(g.MachineID)
		c.log(c.grantEntry(audit.GrantChanged, g, detail))
		return g, c.PutGrant(g)
	})
}

// Revoke ends a grant.
func (t *Team) Revoke(ctx context.Context, who Caller, id string) (store.Grant, error) {
	return act(ctx, t, who, func(c *change) (store.Grant, error) {
		g, err := c.findGrant(id)
		if err != nil {
			return g, err
		}
		if !mayRevoke(c.who, g) {
			return g, proto.Errorf(proto.CodeDenied, "that grant is held by %s, not by you alone; ask %s, an owner or an admin to revoke it", g.ToName, g.ByName)
		}
		return g, c.endGrant(g, "")
	})
}

// RevokedOn ends those of a machine's own grants that were revoked there.
func (t *Team) RevokedOn(ctx context.Context, machineID string, ids []string) error {
	ids = slices.Sorted(slices.Values(ids))
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error {
		c.who.ID, c.who.Name = m.CustodianID, m.CustodianName // whoever can open its socket acts as them
		return each(c.GrantsOn(m.ID))(func(g store.Grant) error {
			if _, named := slices.BinarySearch(ids, g.ID); !named {
				return nil
			}
			return c.endGrant(g, onMachine)
		})
	})
}

// findGrant finds a live grant that the caller can see.
func (c *change) findGrant(id string) (store.Grant, error) {
	g, found, err := c.Grant(id)
	if err != nil || found && SeesGrant(c.who, g, slices.Contains(c.roster.groups.byID[g.To].Members, c.who.ID), c.now) {
		return g, err
	}
	return store.Grant{}, proto.Errorf(proto.CodeNotFound, "there is no live grant %q that you can see; `purser grants` lists them", echo(id))
}

// endGrant deletes a grant, which may have expired already.
func (c *change) endGrant(g store.Grant, why string) error {
	c.touch(g.MachineID)
	if err := c.guestEnded(g); err != nil {
		return err
	}
	if !g.Live(c.now) {
		c.logExpiry(g)
		return c.DeleteGrant(g.ID)
	}
	c.log(c.grantEntry(audit.Revoked, g, why))
	if !c.onMachine { // otherwise the machine knows better who it was
		if err := c.AddRevocation(g.MachineID, store.Revocation{GrantID: g.ID, ByName: c.who.Name, At: c.now}); err != nil {
			return err
		}
	}
	return c.DeleteGrant(g.ID)
}

func (c *change) grantEntry(event audit.Event, g store.Grant, detail string) audit.Entry {
	e := audit.Entry{
		Event: event, To: g.ToName, ToID: g.To, Machine: g.MachineName, MachineID: g.MachineID,
		Grant: g.ID, Caps: g.Caps.String(), On: string(g.On), Detail: detail,
	}
	if event != audit.Revoked {
		e.Until = g.Expires
	}
	// Whoever holds or asks for a port can read this entry, and need not be able to see the port's pane.
	if id, one := g.On.PaneID(); one {
		if e.Pane = id; g.On == access.Pane(id) {
			e.PaneName = c.team.follower.PaneName(g.MachineID, id)
		}
	} else if id, one := g.On.ChatID(); one {
		e.Pane, e.PaneName = id, c.team.follower.Chat(g.MachineID, g.On).Name
	}
	return e
}

// aboutTerms says what an entry has no field for.
func aboutTerms(g access.Grant) (detail string) {
	if g.Expires.IsZero() {
		detail = "with no end"
	}
	if g.History {
		detail = words(detail, "with history")
	}
	return detail
}
