package team

import (
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

const maxGrants = 10_000 // on each machine

// Grant makes a grant, and returns it with its machine as that now is.
func (t *Team) Grant(ctx context.Context, who proto.Member, req proto.GrantRequest) (store.Grant, store.Machine, error) {
	var m store.Machine
	g, to, err := t.draft(who, req)
	if err != nil {
		return g, m, err
	}
	err = t.store.Update(ctx, func(tx store.Tx) (err error) {
		if m, err = findMachine(tx, who, req.Machine, g.Created); err != nil {
			return err
		}
		if m.CustodianID != who.ID {
			return proto.Errorf(proto.CodeDenied, "only its custodian can grant access to %s; ask %s", m.Name, m.CustodianName)
		}
		holder, err := findMember(tx, to)
		if err != nil {
			return err
		}
		if holder.ID == who.ID {
			return proto.Errorf(proto.CodeInvalid, "you are the custodian of %s and need no grant on it; name someone else", m.Name)
		}
		if len(Policy(m, g.Created).Grants) >= maxGrants {
			return proto.Errorf(proto.CodeTooLarge, "%s has %d grants, which is the limit; revoke some", m.Name, maxGrants)
		}
		g.MachineID, g.To, g.ToName = m.ID, holder.ID, holder.Name
		if err := tx.ForgetGrants(m.ID, g.Created.Add(-expiredGrantStays)); err != nil {
			return err
		}
		if err := tx.AddGrant(g); err != nil {
			return err
		}
		m, _, err = tx.Machine(m.ID)
		return err
	})
	return g, m, err
}

// draft checks all of a request that needs no store. It returns the grant without its machine and
// holder, and the holder's name.
func (t *Team) draft(who proto.Member, req proto.GrantRequest) (g store.Grant, to string, err error) {
	to = strings.TrimSpace(req.To)
	if kind, name, ok := strings.Cut(to, ":"); ok && strings.EqualFold(kind, "user") {
		to = name
	}
	if to == "" || strings.Contains(to, ":") {
		return g, "", proto.Errorf(proto.CodeInvalid, "cannot grant to %q; name a member, as NAME or user:NAME", echo(req.To))
	}
	if req.Machine == "" {
		return g, "", proto.Errorf(proto.CodeInvalid, "a grant needs a machine; name one that `purser machines` lists")
	}
	if id, one := req.On.PaneID(); one && !proto.IsID(id) || !one && req.On != access.AllPanes && req.On != access.Machine {
		return g, "", proto.Errorf(proto.CodeInvalid, "%q is not a target; use pane:ID with the id that `purser ls` shows, 'pane:*' or '*'", echo(string(req.On)))
	}
	if err := req.On.Check(req.Caps); err != nil {
		return g, "", proto.Errorf(proto.CodeInvalid, "%v", err)
	}
	if req.Forever && req.TTLSeconds != 0 {
		return g, "", proto.Errorf(proto.CodeInvalid, "a grant cannot both end and last for ever; give one lifetime")
	}
	ttl, err := lifetime(req.TTLSeconds, proto.DefaultGrantTTL)
	if err != nil {
		return g, "", err
	}
	g = store.Grant{
		Grant: access.Grant{ID: proto.NewID('g'), Caps: req.Caps, On: req.On, History: req.History},
		ByID:  who.ID, ByName: who.Name, Created: t.now(),
	}
	if !req.Forever {
		g.Expires = g.Created.Add(ttl)
	}
	return g, to, nil
}

// Revoke ends a grant, and returns it with its machine as that now is.
func (t *Team) Revoke(ctx context.Context, who proto.Member, id string) (g store.Grant, m store.Machine, err error) {
	err = t.store.Update(ctx, func(tx store.Tx) (err error) {
		if m, _, err = tx.MachineByGrant(id); err != nil {
			return err
		}
		i := slices.IndexFunc(m.Grants, func(g store.Grant) bool { return g.ID == id })
		if i < 0 || !SeesGrant(who, m, m.Grants[i], t.now()) {
			return proto.Errorf(proto.CodeNotFound, "there is no live grant %q that you can see; `purser grants` lists them", echo(id))
		}
		g = m.Grants[i]
		if err := tx.DeleteGrant(g); err != nil {
			return err
		}
		m, _, err = tx.Machine(m.ID)
		return err
	})
	return g, m, err
}
