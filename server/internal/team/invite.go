package team

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	maxUses        = 10_000
	maxOpenInvites = 1000 // for each member
	// expiredInviteStays is how long a dead code is still told apart from an unknown one.
	expiredInviteStays = 30 * 24 * time.Hour
)

// Invite makes a code that leads to the server at an endpoint.
func (t *Team) Invite(ctx context.Context, who proto.Member, req proto.InviteRequest, at proto.Endpoint) (proto.Invite, error) {
	role, err := invitedRole(who, req)
	if err != nil {
		return proto.Invite{}, err
	}
	ttl, err := lifetime(req.TTLSeconds, proto.DefaultInviteTTL)
	if err != nil {
		return proto.Invite{}, err
	}
	now, secret := t.now(), newSecret("")
	invite := store.Invite{Hash: hash(secret), By: who.ID, Role: role, Name: req.Name, UsesLeft: cmp.Or(req.Uses, 1), Expires: now.Add(ttl)}
	err = t.store.Update(ctx, func(tx store.Tx) error {
		if req.Name != "" {
			if err := checkMemberName(tx, req.Name, "invite them under another name"); err != nil {
				return err
			}
		}
		if open, err := tx.OpenInvites(who.ID, now); err != nil {
			return err
		} else if open >= maxOpenInvites {
			return proto.Errorf(proto.CodeTooLarge, "you have %d unused codes, which is the limit; use those, or let them expire", maxOpenInvites)
		}
		if err := tx.ForgetInvites(who.ID, now.Add(-expiredInviteStays)); err != nil {
			return err
		}
		return tx.AddInvite(invite)
	})
	if err != nil {
		return proto.Invite{}, err
	}
	code := proto.JoinCode{Server: at, Secret: secret}
	return proto.Invite{Code: code.String(), Name: invite.Name, Role: role, Uses: invite.UsesLeft, ExpiresAt: invite.Expires}, nil
}

// invitedRole checks a request and returns the role that it offers; none for a machine's code.
func invitedRole(who proto.Member, req proto.InviteRequest) (proto.Role, error) {
	role := cmp.Or(proto.Role(strings.ToLower(string(req.Role))), proto.RoleMember)
	switch {
	case req.Uses < 0:
		return "", proto.Errorf(proto.CodeInvalid, "a code cannot have %d uses; give --uses 1 or more", req.Uses)
	case req.Uses > maxUses:
		return "", proto.Errorf(proto.CodeTooLarge, "a code can have at most %d uses; make several codes", maxUses)
	case req.Machine && (req.Name != "" || req.Role != ""):
		return "", proto.Errorf(proto.CodeInvalid, "a code for your machines has no name or role; leave them out, or leave out --machine")
	case req.Machine:
		return "", nil
	case !manages(who):
		return "", proto.Errorf(proto.CodeDenied, "only an owner or admin can invite a person; ask one, or use --machine to enrol a machine of your own")
	case req.Uses > 1:
		return "", proto.Errorf(proto.CodeInvalid, "a person's code works once; make one for each person")
	case role != proto.RoleOwner && role != proto.RoleAdmin && role != proto.RoleMember:
		return "", proto.Errorf(proto.CodeInvalid, "%q is not a role; use member, admin or owner", echo(string(req.Role)))
	case role == proto.RoleOwner && who.Role != proto.RoleOwner:
		return "", proto.Errorf(proto.CodeDenied, "only an owner can invite an owner; ask one, or use --role admin")
	}
	return role, nil
}

// OwnerSecret returns the secret of the first owner's code, or "" if the team has an owner. It is
// known if that still works; otherwise it is new, and every earlier one is void.
func (t *Team) OwnerSecret(ctx context.Context, known string) (secret string, err error) {
	err = t.store.Update(ctx, func(tx store.Tx) error {
		if owned, err := tx.HasOwner(); err != nil || owned {
			return err
		}
		if invite, found, err := tx.Invite(hash(known)); err != nil || found && invite.By == "" && invite.UsesLeft > 0 {
			secret = known
			return err
		}
		if err := tx.ForgetOwnerInvites(); err != nil {
			return err
		}
		secret = newSecret("")
		return tx.AddInvite(store.Invite{Hash: hash(secret), Role: proto.RoleOwner, UsesLeft: 1})
	})
	return secret, err
}
