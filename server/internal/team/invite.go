package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	maxUses        = 10_000
	maxOpenInvites = 1000 // for each member
	// deviceInviteTTL is short because such a code opens all of a member's machines.
	deviceInviteTTL = 15 * time.Minute
	// expiredInviteStays is how long a dead code is still told apart from an unknown one.
	expiredInviteStays = 30 * 24 * time.Hour
)

// Invite makes a code.
func (t *Team) Invite(ctx context.Context, who Caller, req proto.InviteRequest) (proto.Invite, error) {
	return act(ctx, t, who, func(c *change) (proto.Invite, error) {
		invite, err := c.draftInvite(req)
		if err != nil {
			return proto.Invite{}, err
		}
		if open, err := c.OpenInvites(c.who.ID, c.now); err != nil {
			return proto.Invite{}, err
		} else if len(open) >= maxOpenInvites {
			return proto.Invite{}, proto.Errorf(proto.CodeTooLarge, "you have %d unused codes, which is the limit; use or cancel some, or let them expire", maxOpenInvites)
		}
		c.log(audit.Entry{Event: inviteMade, Until: invite.Expires, Detail: aboutInvite(invite)})
		return c.issue(invite)
	})
}

// draftInvite returns the invitation that req asks for, if the caller may make it.
func (c *change) draftInvite(req proto.InviteRequest) (i store.Invite, err error) {
	i = store.Invite{ID: proto.NewID('i'), MemberID: c.who.ID, DeviceID: c.who.Device, Name: req.Name, UsesLeft: cmp.Or(req.Uses, 1)}
	ttl := proto.DefaultInviteTTL
	switch {
	case req.Uses < 0:
		err = proto.Errorf(proto.CodeInvalid, "a code cannot have %d uses; give --uses 1 or more", req.Uses)
	case req.Uses > maxUses:
		err = proto.Errorf(proto.CodeTooLarge, "a code can have at most %d uses; make several codes", maxUses)
	case req.Machine && req.Device:
		err = proto.Errorf(proto.CodeInvalid, "a code for a device can enrol its machine too; leave out --machine, or leave out --device")
	case req.Machine && (req.Name != "" || req.Role != ""):
		err = proto.Errorf(proto.CodeInvalid, "a code for your machines has no name or role; leave them out, or leave out --machine")
	case req.Machine:
		i.Kind = store.ForMachine
	case req.Device && (req.Name != "" || req.Role != "" || req.Uses > 1):
		err = proto.Errorf(proto.CodeInvalid, "a code for a device signs you in, once, and nobody else; leave out the name, --role and --uses")
	case req.Device:
		i.Kind, ttl = store.ForDevice, deviceInviteTTL
	default:
		i.Kind = store.ForMember
		i.Role, err = c.invitedRole(req)
	}
	if err != nil {
		return i, err
	}
	ttl, err = lifetime(req.TTLSeconds, ttl)
	i.Expires = c.now.Add(ttl)
	return i, err
}

// invitedRole checks a request to invite a person, and returns the role that it offers.
func (c *change) invitedRole(req proto.InviteRequest) (proto.Role, error) {
	role, err := parseRole(cmp.Or(req.Role, proto.RoleMember))
	switch {
	case !c.who.Role.Manages():
		err = proto.Errorf(proto.CodeDenied, "only an owner or admin can invite a person; ask one, or use --machine to enrol a machine of your own")
	case err != nil:
	case req.Uses > 1:
		err = proto.Errorf(proto.CodeInvalid, "a person's code works once; make one for each person")
	case !mayGive(c.who.Role, role):
		err = proto.Errorf(proto.CodeDenied, "only an owner can invite an owner; ask one, or use --role admin")
	case req.Name != "":
		err = c.checkMemberName(proto.Member{Name: req.Name}, "invite them under another name")
	}
	return role, err
}

// issue stores an invitation, and returns it with its code.
func (c *change) issue(invite store.Invite) (proto.Invite, error) {
	if err := c.ForgetInvites(invite.MemberID, c.now.Add(-expiredInviteStays)); err != nil {
		return proto.Invite{}, err
	}
	at, err := c.Endpoint()
	if err != nil {
		return proto.Invite{}, err
	}
	shown, secret := c.roster.showInvite(invite), newSecret("")
	shown.Code = proto.JoinCode{Server: at, Secret: secret}.String()
	return shown, c.AddInvite(invite, hash(secret))
}

// Invites lists the unused codes that who can see, soonest to expire first.
func (t *Team) Invites(ctx context.Context, who Caller) ([]proto.Invite, error) {
	return look(ctx, t, func(tx store.Tx) ([]proto.Invite, error) {
		roster, err := t.rosterIn(tx)
		if err != nil {
			return nil, err
		}
		open, err := visibleInvites(tx, who, t.now())
		shown := make([]proto.Invite, len(open))
		for i, invite := range open {
			shown[i] = roster.showInvite(invite)
		}
		return shown, err
	})
}

// visibleInvites leaves out codes that were made on the server's host, so that whoever has a stolen
// device cannot cancel its owner's way back in.
func visibleInvites(tx store.Tx, who Caller, now time.Time) ([]store.Invite, error) {
	open, err := tx.OpenInvites(who.scope(), now)
	return slices.DeleteFunc(open, madeOnHost), err
}

func madeOnHost(i store.Invite) bool { return i.DeviceID == "" }

// scope is the member whose affairs the caller may look into; empty for everyone's.
func (c Caller) scope() string {
	if c.Role.Manages() {
		return ""
	}
	return c.ID
}

// CancelInvite makes a code useless.
func (t *Team) CancelInvite(ctx context.Context, who Caller, id string) (proto.Invite, error) {
	return act(ctx, t, who, func(c *change) (proto.Invite, error) {
		open, err := visibleInvites(c.Tx, c.who, c.now)
		if i := slices.IndexFunc(open, func(i store.Invite) bool { return i.ID == id }); i >= 0 {
			return c.roster.showInvite(open[i]), c.cancelInvite(open[i], "")
		}
		if err == nil { // the id is not repeated: the code itself may have been given in its place
			err = proto.Errorf(proto.CodeNotFound, "no unused code that you can see has that id; give one from the list of codes, which starts with i_")
		}
		return proto.Invite{}, err
	})
}

// cancelInvites cancels those of a member's unused codes that doomed picks.
func (c *change) cancelInvites(memberID, why string, doomed func(store.Invite) bool) error {
	return each(c.OpenInvites(memberID, c.now))(func(i store.Invite) error {
		if !doomed(i) {
			return nil
		}
		return c.cancelInvite(i, why)
	})
}

func (c *change) cancelInvite(i store.Invite, why string) error {
	c.logMember(inviteCancelled, c.roster.ByID(i.MemberID), words(aboutInvite(i), why))
	return c.DeleteInvite(i.ID)
}

func (r *Roster) showInvite(i store.Invite) proto.Invite {
	return proto.Invite{ID: i.ID, Kind: i.Kind, By: r.ByID(i.MemberID).Name, Name: i.Name, Role: i.Role, Uses: i.UsesLeft, ExpiresAt: i.Expires}
}

func aboutInvite(i store.Invite) string {
	what := "a " + i.Kind
	if i.Kind == store.ForMember {
		what = fmt.Sprintf("%s as %s", cmp.Or(i.Name, "anyone"), i.Role)
	} else if i.UsesLeft > 1 {
		what = fmt.Sprintf("%d machines", i.UsesLeft)
	}
	return fmt.Sprintf("code %s for %s", i.ID, what)
}

// Announced returns where the server last said that it was, if anyone has joined.
func (t *Team) Announced(ctx context.Context) (at proto.Endpoint, err error) {
	err = t.store.View(ctx, func(tx store.Tx) error {
		members, err := tx.Members()
		if len(members) > 0 {
			at, err = tx.Endpoint()
		}
		return err
	})
	return at, err
}

// Announce records where the server is, which goes into every code. It returns the secret of the
// first owner's code, or "" if the team has an owner. That is known if it still works; otherwise it
// is new, and every earlier one is void, unless other replicas are running and have printed theirs.
func (t *Team) Announce(ctx context.Context, at proto.Endpoint, known string) (secret string, err error) {
	err = t.apply(ctx, func(c *change) error {
		if err := c.SetEndpoint(at); err != nil || len(c.roster.Members) > 0 {
			return err
		}
		if _, found, err := c.Invite(hash(known)); err != nil || found {
			secret = known
			return err
		}
		replicas, err := c.CountReplicas()
		if err == nil && replicas <= 1 {
			err = c.ForgetOwnerInvites()
		}
		if err != nil {
			return err
		}
		invite := store.Invite{ID: proto.NewID('i'), Kind: store.ForMember, Role: proto.RoleOwner, UsesLeft: 1}
		secret = newSecret("")
		c.log(audit.Entry{Event: inviteMade, Detail: words(aboutInvite(invite), onHost)})
		return c.AddInvite(invite, hash(secret))
	})
	return secret, err
}
