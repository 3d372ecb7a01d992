package team

import (
	"cmp"
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// Join spends a code, and returns the credentials that it is exchanged for.
func (t *Team) Join(ctx context.Context, req proto.JoinRequest) (proto.Joined, error) {
	// Anyone can call this, so a bad code is refused without joining the queue of writers.
	if _, err := look(ctx, t, func(tx store.Tx) (store.Invite, error) { return liveInvite(tx, req.Secret, t.now()) }); err != nil {
		return proto.Joined{}, err
	}
	joined := proto.Joined{Team: t.ID}
	err := t.apply(ctx, func(c *change) error {
		invite, err := liveInvite(c.Tx, req.Secret, c.now)
		if err != nil {
			return err
		}
		if c.who.Member, err = c.joiner(invite, req); err != nil {
			return err
		}
		if err := c.SpendInvite(invite.ID); err != nil {
			return err
		}
		if invite.MemberID == "" { // other replicas may have offered codes too
			if err := c.ForgetOwnerInvites(); err != nil {
				return err
			}
		}
		use := audit.Entry{Event: inviteUsed, Detail: "code " + invite.ID}
		if maker := c.roster.ByID(invite.MemberID); !madeOnHost(invite) {
			use.Detail += " from " + maker.Name
		}
		c.log(use)
		if invite.Kind != store.ForMachine {
			if err := c.signIn(invite, req.Device, &joined); err != nil {
				return err
			}
		}
		if req.Machine != "" {
			joined.Machine, err = c.enrol(req.Machine, req.AnyMachineName)
		}
		return err
	})
	if err != nil {
		return proto.Joined{}, err
	}
	return joined, nil
}

func liveInvite(tx store.Tx, secret string, now time.Time) (store.Invite, error) {
	invite, found, err := tx.Invite(hash(secret))
	const advice = "ask for a new one from `purser invite`"
	switch {
	case err != nil:
	case !found:
		err = proto.Errorf(proto.CodeUnauthenticated, "that code is unknown to this server, or was cancelled; %s", advice)
	case invite.UsesLeft == 0:
		err = proto.Errorf(proto.CodeUnauthenticated, "that code has already been used; %s", advice)
	case !invite.Expires.IsZero() && !now.Before(invite.Expires):
		err = proto.Errorf(proto.CodeUnauthenticated, "that code expired %s ago; %s", proto.FormatDuration(now.Sub(invite.Expires)), advice)
	}
	return invite, err
}

// joiner returns the member for whom a code is spent, adding them to the team if they are new.
func (c *change) joiner(invite store.Invite, req proto.JoinRequest) (proto.Member, error) {
	m, advice := c.roster.ByID(invite.MemberID), "ask for a code in another name"
	if invite.Kind == store.ForMember {
		m = proto.Member{ID: proto.NewID('u'), Name: cmp.Or(invite.Name, req.As, req.DefaultName), Role: invite.Role}
	}
	someoneElse := req.As != "" && NameOrder(req.As, m.Name) != 0
	switch {
	case invite.Kind == store.ForMachine && req.Machine == "":
		return m, proto.Errorf(proto.CodeInvalid, "that code only enrols a machine; leave out --no-machine")
	case invite.Kind == store.ForMachine && someoneElse:
		return m, proto.Errorf(proto.CodeInvalid, "that code enrols a machine for %s and adds nobody to the team; leave out --as", m.Name)
	case someoneElse:
		return m, proto.Errorf(proto.CodeInvalid, "that code is for %s; leave out --as, or ask for a code in your own name", m.Name)
	case invite.Kind != store.ForMember:
		return m, nil
	case m.Name == "":
		return m, proto.Errorf(proto.CodeInvalid, "that code names nobody; say who you are with --as NAME")
	case invite.Name == "":
		advice = "choose another with --as NAME"
	}
	if err := c.checkMemberName(m, advice); err != nil {
		return m, err
	}
	return m, c.AddMember(m, c.now)
}

// signIn gives the member who is joining a device, and adds it to joined.
func (c *change) signIn(invite store.Invite, name string, joined *proto.Joined) error {
	m := c.who.Member
	kept, lost := c.roster.devicesOf(m.ID), []store.Device(nil)
	if invite.Replaces {
		kept, lost = nil, kept
	}
	d, token, err := c.addDevice(m, name, kept)
	if err != nil {
		return err
	}
	c.who.Device = d.ID
	joined.Member, joined.Device, joined.Token = &m, new(showDevice(d, m, c.who)), token
	switch {
	case invite.Kind == store.ForMember:
		c.logMember(memberJoined, m, "as "+string(m.Role)+", "+aboutDevice(d))
	case madeOnHost(invite):
		c.logMember(recovered, m, aboutDevice(d))
	default:
		c.logMember(deviceAdded, m, aboutDevice(d))
	}
	return each(lost, nil)(func(d store.Device) error { return c.revokeDevice(d, m) })
}
