package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// ChangeMember renames a member, or changes their role or whether they are active.
func (t *Team) ChangeMember(ctx context.Context, who Caller, ref string, req proto.MemberChange) (proto.Member, error) {
	return act(ctx, t, who, func(c *change) (proto.Member, error) {
		old, err := c.roster.Member(ref)
		if err != nil {
			return old, err
		}
		m, err := c.changedMember(old, req)
		if err != nil || m == old {
			return m, err
		}
		c.rosterChanged = true
		if err := c.UpdateMember(m); err != nil {
			return m, err
		}
		if m.Name != old.Name || m.Deactivated != old.Deactivated {
			if err := c.touchNaming(m.ID); err != nil {
				return m, err
			}
		}
		if m.Name != old.Name {
			c.logMember(memberRenamed, m, "was "+old.Name)
		}
		if m.Role != old.Role {
			c.logMember(roleChanged, m, fmt.Sprintf("is now %s, was %s", m.Role, old.Role))
			if err := c.fitToRole(m); err != nil {
				return m, err
			}
		}
		if old.Deactivated && !m.Deactivated {
			c.logMember(memberReactivated, m, "")
		} else if m.Deactivated && !old.Deactivated {
			c.logMember(memberDeactivated, m, "")
			err = c.strip(m, "as "+m.Name+" was deactivated")
		}
		return m, err
	})
}

// changedMember returns what req would make of a member, if the caller may do that.
func (c *change) changedMember(old proto.Member, req proto.MemberChange) (m proto.Member, err error) {
	if err := c.who.mayManage(old); err != nil {
		return m, err
	}
	m = old
	if m.Name = cmp.Or(req.Name, m.Name); m.Name != old.Name {
		if err := c.checkMemberName(m, "choose another name"); err != nil {
			return m, err
		}
	}
	if m.Role, err = parseRole(cmp.Or(req.Role, m.Role)); err != nil {
		return m, err
	}
	if !mayGive(c.who.Role, m.Role) {
		return m, proto.Errorf(proto.CodeDenied, "only an owner can make an owner; ask one")
	}
	if req.Deactivated != nil {
		m.Deactivated = *req.Deactivated
	}
	if !activeOwner(m) {
		err = c.spareOwner(old)
	}
	return m, err
}

// RemoveMember takes a member out of the team, and if withMachines the machines that they keep.
func (t *Team) RemoveMember(ctx context.Context, who Caller, ref string, withMachines bool) (proto.Member, error) {
	return act(ctx, t, who, func(c *change) (proto.Member, error) {
		m, err := c.roster.Member(ref)
		if err != nil {
			return m, err
		}
		event, why := memberLeft, "as "+m.Name+" left"
		if m.ID != c.who.ID {
			event, why, err = memberRemoved, "as "+m.Name+" was removed", c.who.mayManage(m)
		}
		if err := cmp.Or(err, c.spareOwner(m)); err != nil {
			return m, err
		}
		kept, err := c.MachinesKept(m.ID)
		if len(kept) > 0 && !withMachines {
			return m, proto.Errorf(proto.CodeRefused, "%s; hand each over with `purser machines transfer`, or add --machines to remove them too",
				listed(m.Name+" still keeps", namesOf(kept, machineName)))
		}
		c.logMember(event, m, "")
		if err := each(kept, err)(func(m store.Machine) error { return c.removeMachine(m, why) }); err != nil {
			return m, err
		}
		if err := c.touchNaming(m.ID); err != nil {
			return m, err
		}
		if err := c.strip(m, why); err != nil {
			return m, err
		}
		c.rosterChanged = true
		return m, errors.Join(c.DeleteSharesTo(m.ID), c.DeleteMember(m.ID))
	})
}

// strip ends a member's own grants, requests and codes, their guests' grants, and the transfers that involve them.
func (c *change) strip(m proto.Member, why string) error {
	if err := each(c.GrantsToGuestsOf(m.ID))(func(g store.Grant) error { return c.endGrant(g, why) }); err != nil {
		return err
	}
	if err := each(c.GrantsTo(m.ID))(func(g store.Grant) error { return c.endGrant(g, why) }); err != nil {
		return err
	}
	if err := each(c.RequestsFrom(m.ID))(func(r store.Request) error { return c.endRequest(r, requestDropped, why) }); err != nil {
		return err
	}
	if err := each(c.TransfersInvolving(m.ID))(func(x store.Transfer) error { return c.withdraw(x, why) }); err != nil {
		return err
	}
	return c.cancelInvites(m.ID, why, func(store.Invite) bool { return true })
}

// fitToRole ends what a member began, and could not begin in their new role. Otherwise an admin could
// keep a code in hand against the day of their demotion.
func (c *change) fitToRole(m proto.Member) error {
	why := fmt.Sprintf("as %s is now %s", m.Name, m.Role)
	err := each(c.TransfersInvolving(m.ID))(func(x store.Transfer) error {
		machine, _, err := c.Machine(x.MachineID)
		if err != nil || x.ByID != m.ID || mayChange(m, machine) {
			return err
		}
		return c.withdraw(x, why)
	})
	if err != nil {
		return err
	}
	return c.cancelInvites(m.ID, why, func(i store.Invite) bool { return i.Kind == store.ForMember && !mayGive(m.Role, i.Role) })
}

// mayManage refuses unless the caller may change or remove m.
func (c Caller) mayManage(m proto.Member) error {
	switch {
	case !c.Role.Manages():
		return proto.Errorf(proto.CodeDenied, "only an owner or admin can manage members; ask one")
	case !mayGive(c.Role, m.Role):
		return proto.Errorf(proto.CodeDenied, "%s is an owner, whom only an owner can manage; ask one", m.Name)
	}
	return nil
}

// mayGive reports whether someone in one role may put a person in another.
func mayGive(by, role proto.Role) bool {
	return by == proto.RoleOwner || by == proto.RoleAdmin && role != proto.RoleOwner
}

// spareOwner refuses if the team cannot do without m as an active owner.
func (c *change) spareOwner(m proto.Member) error {
	if activeOwner(m) && len(c.roster.owners()) == 1 {
		return proto.Errorf(proto.CodeRefused, "%s is the team's last active owner; make another member an owner first", m.Name)
	}
	return nil
}

// checkMemberName refuses a name that m cannot have.
func (c *change) checkMemberName(m proto.Member, advice string) error {
	if err := proto.CheckName("member", m.Name); err != nil {
		return err
	}
	if other, taken := c.roster.members.find(m.Name); taken && other.ID != m.ID {
		return proto.Errorf(proto.CodeExists, "the team already has a member named %s; %s", other.Name, advice)
	}
	return nil
}

func (c *change) logMember(event audit.Event, m proto.Member, detail string) {
	c.log(audit.Entry{Event: event, To: userPrefix + m.Name, ToID: m.ID, Detail: detail})
}
