package team

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// How many requests can wait. One member cannot fill a machine's queue.
const (
	maxRequestsFrom = 32
	maxRequestsOn   = 256
)

// Request asks a machine's custodian for a grant, in place of any earlier request for the same target.
func (t *Team) Request(ctx context.Context, who Caller, req proto.GrantRequest) (store.Request, error) {
	return act(ctx, t, who, func(c *change) (r store.Request, err error) {
		wish, err := terms(req, c.now)
		switch {
		case err != nil:
			return r, err
		case req.To != "":
			return r, proto.Errorf(proto.CodeInvalid, "a request is for yourself; leave out whom it is for")
		case len(req.Note) > proto.MaxTitle:
			return r, proto.Errorf(proto.CodeTooLarge, "a note can have at most %d bytes; write a shorter one", proto.MaxTitle)
		}
		m, err := c.findMachine(req.Machine)
		if err != nil {
			return r, err
		}
		if err := c.mayAsk(m, wish); err != nil {
			return r, err
		}
		if !req.Forever {
			req.TTLSeconds = cmp.Or(req.TTLSeconds, proto.DefaultGrantTTL.Seconds())
		}
		r = store.Request{
			AccessRequest: proto.AccessRequest{
				ID: proto.NewID('r'), Machine: m.Name, MachineID: m.ID, From: c.who.Name, FromID: c.who.ID, Caps: req.Caps, On: req.On,
				Lifetime: req.Lifetime, History: req.History, Note: proto.Clean(req.Note, proto.MaxTitle), CreatedAt: c.now,
			},
			Conversation: req.Conversation, CustodianID: m.CustodianID, CustodianName: m.CustodianName,
		}
		if err := c.makeRoom(r); err != nil {
			return r, err
		}
		c.touch(m.ID)
		c.log(c.requestEntry(requested, r, aboutWish(r)))
		return r, c.AddRequest(r)
	})
}

// mayAsk refuses a request for what is hidden, what is held already, or what no grant could give.
func (c *change) mayAsk(m store.Machine, wish access.Grant) error {
	if m.CustodianID == c.who.ID {
		return proto.Errorf(proto.CodeInvalid, "you are the custodian of %s and need no grant on it; use `purser grant` to give one", m.Name)
	}
	held, err := c.held()
	if err != nil {
		return err
	}
	chat := c.team.follower.Chat(m.ID, wish.On)
	decide := func(grants []access.Grant) access.Decision {
		policy := access.NewPolicy(access.Rules{Grants: grants}, c.team.follower.Ceiling(m.ID))
		return access.Decide(policy, c.who.Principal(), wish.Caps, Question(wish.On, cmp.Or(wish.Conversation, chat.Conversation)), c.now)
	}
	d := decide(held[m.ID])
	if id, one := wish.On.PaneID(); one && wish.On == access.Pane(id) && d.Held == 0 {
		return proto.Errorf(proto.CodeNotFound, "there is no pane %q on %s that you can see; `purser ls --machine %[2]s` lists them", id, m.Name)
	}
	if id, one := wish.On.ChatID(); one && d.Held == 0 && !slices.ContainsFunc(held[m.ID], func(g access.Grant) bool { return g.On == wish.On }) {
		return proto.Errorf(proto.CodeNotFound, "there is no chat %q on %s that you can see; `purser chat ls --machine %[2]s` lists them", id, m.Name)
	}
	if d.Capped {
		return proto.Errorf(proto.CodeDenied, "%s", d.Reason(m.Name, wish.On))
	}
	if wish.History {
		d = decide(slices.DeleteFunc(held[m.ID], func(g access.Grant) bool { return !g.History }))
	}
	switch {
	case d.Allowed && d.Until.IsZero():
		return proto.Errorf(proto.CodeExists, "you already hold %s there, with no end; there is nothing to ask for", wish.Caps)
	case d.Allowed && !wish.Expires.IsZero() && !d.Until.Before(wish.Expires):
		return proto.Errorf(proto.CodeExists, "you already hold %s there for another %s; to ask for longer, give --ttl", wish.Caps, proto.FormatDuration(d.Until.Sub(c.now)))
	}
	return nil
}

// makeRoom drops the request that r replaces, and refuses r if too many others are waiting.
func (c *change) makeRoom(r store.Request) error {
	mine := 0
	err := each(c.RequestsFrom(r.FromID))(func(old store.Request) error {
		if old.MachineID == r.MachineID && old.On == r.On {
			return c.endRequest(old, requestWithdrawn, "for a new one")
		}
		mine++
		return nil
	})
	if err != nil {
		return err
	} else if mine >= maxRequestsFrom {
		return proto.Errorf(proto.CodeTooLarge, "you have %d requests waiting, which is the limit; withdraw some with `purser deny ID`", maxRequestsFrom)
	}
	waiting, err := c.RequestsOn(r.MachineID)
	if len(waiting) >= maxRequestsOn {
		return proto.Errorf(proto.CodeTooLarge, "%s has %d requests waiting, which is the limit; ask %s to answer some", r.Machine, maxRequestsOn, r.CustodianName)
	}
	return err
}

// Approve turns a request into a grant that starts now, with any changes in req.
func (t *Team) Approve(ctx context.Context, who Caller, id string, req proto.GrantChange) (store.Grant, error) {
	return act(ctx, t, who, func(c *change) (g store.Grant, err error) {
		r, err := c.findRequest(id)
		if err != nil {
			return g, err
		}
		if r.CustodianID != c.who.ID {
			return g, proto.Errorf(proto.CodeDenied, "only the custodian of %s can approve that; wait for %s", r.Machine, r.CustodianName)
		}
		g = wished(r)
		req.Lifetime = cmp.Or(req.Lifetime, r.Lifetime)
		if g.Grant, err = amended(g.Grant, req, c.now); err != nil {
			return g, err
		}
		if err := c.endRequest(r, requestApproved, ""); err != nil {
			return g, err
		}
		return c.addGrant(g)
	})
}

// Deny ends a request: the custodian denies it, or whoever asked withdraws it.
func (t *Team) Deny(ctx context.Context, who Caller, id string) (store.Request, error) {
	return act(ctx, t, who, func(c *change) (store.Request, error) {
		r, err := c.findRequest(id)
		if err != nil {
			return r, err
		}
		if r.FromID == c.who.ID {
			return r, c.endRequest(r, requestWithdrawn, "")
		}
		return r, c.endRequest(r, requestDenied, "")
	})
}

// DropRequests ends those of a machine's requests whose panes have closed.
func (t *Team) DropRequests(ctx context.Context, machineID string, ids []string) error {
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error {
		return each(c.RequestsOn(m.ID))(func(r store.Request) error {
			if !slices.Contains(ids, r.ID) {
				return nil
			}
			return c.endRequest(r, requestDropped, "as the pane was closed")
		})
	})
}

func (c *change) findRequest(id string) (store.Request, error) {
	r, found, err := c.Request(id)
	if err != nil || found && SeesRequest(c.who, r, c.now) {
		return r, err
	}
	return store.Request{}, proto.Errorf(proto.CodeNotFound, "there is no waiting request %q that you can see; `purser requests` lists them", echo(id))
}

func (c *change) endRequest(r store.Request, event audit.Event, why string) error {
	c.touch(r.MachineID)
	c.log(c.requestEntry(event, r, why))
	return c.DeleteRequest(r.ID)
}

func (c *change) requestEntry(event audit.Event, r store.Request, detail string) audit.Entry {
	return c.grantEntry(event, wished(r), words(detail, "request "+r.ID))
}

func aboutWish(r store.Request) string {
	detail := "for " + r.Text()
	if r.Forever {
		detail = "with no end"
	}
	if r.History {
		detail = words(detail, "with history")
	}
	if r.Note != "" {
		detail = words(detail, "saying "+strconv.Quote(r.Note))
	}
	return detail
}

// wished is the grant that a request asks for, without an id or an end.
func wished(r store.Request) store.Grant {
	return store.Grant{
		Grant:     access.Grant{To: r.FromID, ToName: userPrefix + r.From, Caps: r.Caps, On: r.On, Conversation: r.Conversation, History: r.History},
		MachineID: r.MachineID, MachineName: r.Machine,
	}
}
