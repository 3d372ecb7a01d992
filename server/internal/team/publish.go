package team

import (
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxPublications = 1000 // on each machine

// checkOpaque refuses one of a workplace's own ids that could not be shown as it is.
func checkOpaque(what, id string) error {
	if id == "" || id != proto.Clean(id, proto.MaxTitle) {
		return proto.Errorf(proto.CodeInvalid, "%s must be 1 to %d bytes of printable text, with no space at either end; give it as the workplace has it", what, proto.MaxTitle)
	}
	return nil
}

// Publish opens a pane or a folder to one workplace's room.
func (t *Team) Publish(ctx context.Context, who Caller, machine string, req proto.PublishRequest) (store.Publication, error) {
	return act(ctx, t, who, func(c *change) (p store.Publication, err error) {
		if err := checkSurface(req.On); err != nil {
			return p, err
		} else if err := checkOpaque("a room", req.Room); err != nil {
			return p, err
		} else if err := checkOpaque("an organization", req.Organization); err != nil && req.Organization != "" {
			return p, err
		} else if req.Issuer, err = proto.ParseOrigin(req.Issuer); err != nil {
			return p, err
		}
		m, err := c.ownMachine(machine, "publish")
		if err != nil {
			return p, err
		}
		app, err := c.consentedApp(req.Issuer, proto.ScopeSurfaces)
		if err != nil {
			return p, err
		}
		others, err := c.PublicationsOf(m.ID)
		if err != nil {
			return p, err
		} else if len(others) >= maxPublications {
			return p, proto.Errorf(proto.CodeTooLarge, "%s has %d publications, which is the limit; unpublish some", m.Name, maxPublications)
		}
		for _, other := range others {
			if other.AppID == app.ID && other.On == req.On && other.Room == req.Room {
				return p, proto.Errorf(proto.CodeExists, "that is published in this room already; to publish it afresh, first run `purser unpublish %s`", other.ID)
			}
		}
		p = store.Publication{AppID: app.ID, ByID: c.who.ID, Publication: proto.Publication{
			ID: proto.NewID('b'), Machine: m.Name, MachineID: m.ID, PublishRequest: req, App: app.Name, By: c.who.Name, CreatedAt: c.now,
		}}
		c.logPublication(published, p, "")
		return p, c.PutPublication(p)
	})
}

// Publications lists those that the caller may see, on one machine or with none named on all.
func (t *Team) Publications(ctx context.Context, who Caller, machine string) ([]store.Publication, error) {
	return look(ctx, t, func(tx store.Tx) (list []store.Publication, err error) {
		if machine == "" {
			list, err = tx.Publications()
		} else {
			var m store.Machine
			if m, err = (&change{Tx: tx, who: who, now: t.now()}).findMachine(machine); err == nil {
				list, err = tx.PublicationsOf(m.ID)
			}
		}
		return slices.DeleteFunc(list, func(p store.Publication) bool { return !seesPublication(who, p) }), err
	})
}

func seesPublication(who Caller, p store.Publication) bool {
	return who.Role.Manages() || who.ID == p.ByID
}

func (c *change) findPublication(machine, id string) (store.Publication, error) {
	p, found, err := c.Publication(id)
	if err != nil || found && (machine == p.MachineID || machine == p.Machine) && seesPublication(c.who, p) {
		return p, err
	}
	return store.Publication{}, proto.Errorf(proto.CodeNotFound, "there is no publication %q that you can see; `purser publications` lists them", echo(id))
}

// NameSurface stores the key that the workplace gave a publication.
func (t *Team) NameSurface(ctx context.Context, who Caller, machine, id, key string) (store.Publication, error) {
	return act(ctx, t, who, func(c *change) (store.Publication, error) {
		p, err := c.findPublication(machine, id)
		if err != nil {
			return p, err
		} else if p.ByID != c.who.ID {
			return p, proto.Errorf(proto.CodeDenied, "only the custodian of %s can change its publications; ask %s", p.Machine, p.By)
		} else if err := (proto.Surface{Key: key}).Check(); err != nil {
			return p, err
		}
		p.Key = key
		c.logPublication(registered, p, "as "+key)
		return p, c.PutPublication(p)
	})
}

// Unpublish deletes a publication, and ends its grants.
func (t *Team) Unpublish(ctx context.Context, who Caller, machine, id string) (store.Publication, error) {
	return act(ctx, t, who, func(c *change) (store.Publication, error) {
		p, err := c.findPublication(machine, id)
		if err != nil {
			return p, err
		}
		return p, c.unpublish(p, "")
	})
}

func (c *change) unpublish(p store.Publication, why string) error {
	c.logPublication(unpublished, p, why)
	if err := each(c.GrantsThrough(p.ID))(func(g store.Grant) error { return c.endGrant(g, "as it was unpublished") }); err != nil {
		return err
	}
	return c.DeletePublication(p.ID)
}

// unpublishAll deletes the publications of a machine or an app.
func (c *change) unpublishAll(id, why string) error {
	return each(c.PublicationsOf(id))(func(p store.Publication) error { return c.unpublish(p, why) })
}

func (c *change) logPublication(event audit.Event, p store.Publication, detail string) {
	e := audit.Entry{Event: event, Machine: p.Machine, MachineID: p.MachineID, On: string(p.On), Detail: words("in room "+p.Room+" of "+p.App, detail) + " (" + p.ID + ")"}
	if id, one := p.On.PaneID(); one {
		e.Pane, e.PaneName = id, c.team.follower.PaneName(p.MachineID, id)
	}
	c.log(e)
}
