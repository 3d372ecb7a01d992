package team

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// Recover makes a code that signs a member in without any device of theirs; the only owner if ref is
// empty. It changes nothing that a follower holds, so another process may call it beside the server.
func (t *Team) Recover(ctx context.Context, ref string, keepDevices bool) (shown proto.Invite, err error) {
	err = t.apply(ctx, func(c *change) error {
		m, err := c.roster.recoverable(ref)
		if err != nil {
			return err
		}
		if err := c.cancelInvites(m.ID, "for a newer one", madeOnHost); err != nil {
			return err
		}
		invite := store.Invite{
			ID: proto.NewID('i'), Kind: store.ForDevice, MemberID: m.ID, Name: m.Name, Role: m.Role,
			Replaces: !keepDevices, UsesLeft: 1, Expires: c.now.Add(deviceInviteTTL),
		}
		effect := "to replace their devices"
		if keepDevices {
			effect = "to add to their devices"
		}
		c.log(audit.Entry{Event: recoveryBegun, To: userPrefix + m.Name, ToID: m.ID, Until: invite.Expires, Detail: words("code "+invite.ID, onHost, effect)})
		shown, err = c.issue(invite)
		return err
	})
	return shown, err
}

func (r *Roster) recoverable(ref string) (proto.Member, error) {
	switch owners := r.owners(); {
	case len(owners) == 0:
		return proto.Member{}, proto.Errorf(proto.CodeNotFound, "the team has no members yet; start the server, and join with the owner's code that it prints")
	case ref == "" && len(owners) == 1:
		return owners[0], nil
	case ref == "":
		return proto.Member{}, proto.Errorf(proto.CodeInvalid, "%s; name one, as in `purser serve recover %s`",
			listed("the team's owners are", namesOf(owners, memberName)), owners[0].Name)
	}
	m, err := r.Member(ref)
	if m.Deactivated {
		err = proto.Errorf(proto.CodeRefused, "%s is deactivated; recover an owner, who can reactivate them", m.Name)
	}
	return m, err
}
