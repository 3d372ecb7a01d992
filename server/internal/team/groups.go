package team

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxGroups = 1000

// AddGroup makes a group.
func (t *Team) AddGroup(ctx context.Context, who Caller, req proto.GroupChange) (proto.Group, error) {
	return act(ctx, t, who, func(c *change) (proto.Group, error) {
		if err := cmp.Or(c.who.mayManageGroups(), proto.CheckName("group", req.Name)); err != nil {
			return proto.Group{}, err
		}
		if len(c.roster.Groups) >= maxGroups {
			return proto.Group{}, proto.Errorf(proto.CodeTooLarge, "the team has %d groups, which is the limit; remove some", maxGroups)
		}
		return c.changeGroup(store.Group{ID: proto.NewID('o')}, req)
	})
}

// ChangeGroup renames a group, or changes who is in it.
func (t *Team) ChangeGroup(ctx context.Context, who Caller, ref string, req proto.GroupChange) (proto.Group, error) {
	return act(ctx, t, who, func(c *change) (proto.Group, error) {
		g, err := c.roster.group(ref)
		if err := cmp.Or(c.who.mayManageGroups(), err); err != nil {
			return proto.Group{}, err
		}
		return c.changeGroup(g, req)
	})
}

// RemoveGroup deletes a group, and ends its grants.
func (t *Team) RemoveGroup(ctx context.Context, who Caller, ref string) (proto.Group, error) {
	return act(ctx, t, who, func(c *change) (proto.Group, error) {
		g, err := c.roster.group(ref)
		if err := cmp.Or(c.who.mayManageGroups(), err); err != nil {
			return proto.Group{}, err
		}
		c.rosterChanged = true
		c.logGroup(groupRemoved, g, "")
		if err := each(c.GrantsTo(g.ID))(func(g store.Grant) error { return c.endGrant(g, "as the group was removed") }); err != nil {
			return proto.Group{}, err
		}
		return c.roster.show(g), errors.Join(c.DeleteSharesTo(g.ID), c.DeleteGroup(g.ID))
	})
}

// changeGroup applies req to a group, which is new if it has no name yet.
func (c *change) changeGroup(g store.Group, req proto.GroupChange) (_ proto.Group, err error) {
	if req.Name != "" && req.Name != g.Name {
		if g, err = c.nameGroup(g, req.Name); err != nil {
			return proto.Group{}, err
		}
	}
	in, wanted := map[string]bool{}, map[string]bool{}
	for _, id := range g.Members {
		in[id] = true
	}
	for i, ref := range slices.Concat(req.Add, req.Remove) {
		m, err := c.roster.Member(ref)
		if err != nil {
			return proto.Group{}, err
		}
		add := i < len(req.Add)
		if !add && wanted[m.ID] {
			return proto.Group{}, proto.Errorf(proto.CodeInvalid, "%s cannot be both added and removed; choose one", m.Name)
		}
		if wanted[m.ID] = add; in[m.ID] == add {
			continue
		}
		if err := c.place(m, g, add); err != nil {
			return proto.Group{}, err
		}
		in[m.ID] = add
	}
	maps.DeleteFunc(in, func(_ string, is bool) bool { return !is })
	if g.Members = slices.Collect(maps.Keys(in)); c.rosterChanged {
		err = c.touchNaming(g.ID)
	}
	return c.roster.show(g), err
}

func (c *change) nameGroup(g store.Group, name string) (store.Group, error) {
	if err := proto.CheckName("group", name); err != nil {
		return g, err
	}
	if other, taken := c.roster.groups.find(name); taken && other.ID != g.ID {
		return g, proto.Errorf(proto.CodeExists, "the team already has a group named %s; choose another name", other.Name)
	}
	was := g.Name
	if g.Name, c.rosterChanged = name, true; was == "" {
		c.logGroup(groupAdded, g, "")
	} else {
		c.logGroup(groupRenamed, g, "was "+was)
	}
	return g, c.NameGroup(g.ID, name)
}

// place puts a member in a group, or takes them out. The entry is about the member, so that a search
// for them finds how they came to hold the group's grants.
func (c *change) place(m proto.Member, g store.Group, in bool) error {
	c.rosterChanged = true
	if !in {
		c.logMember(audit.GroupChanged, m, "removed from "+groupPrefix+g.Name)
		return c.RemoveFromGroup(g.ID, m.ID)
	}
	how := "added to "
	if m.ID == c.who.ID { // the one way in which a role can open a machine
		how = "added themselves to "
	}
	c.logMember(audit.GroupChanged, m, how+groupPrefix+g.Name)
	return c.AddToGroup(g.ID, m.ID)
}

func (c Caller) mayManageGroups() error {
	if !c.Role.Manages() {
		return proto.Errorf(proto.CodeDenied, "only an owner or admin can manage groups; ask one")
	}
	return nil
}

func (c *change) logGroup(event audit.Event, g store.Group, detail string) {
	c.log(audit.Entry{Event: event, To: groupPrefix + g.Name, ToID: g.ID, Detail: detail})
}
