package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// The kinds of invitation, as proto.Invite spells them.
const (
	ForMember  = "member"
	ForMachine = "machine"
	ForDevice  = "device"
)

// Invite is what a code's secret can be exchanged for.
type Invite struct {
	ID, Kind string
	// MemberID is who made it, and whose the machine or device will be; empty for the first owner's code.
	MemberID string
	// DeviceID is what it was made with; empty if it was made on the server's host.
	DeviceID string
	// Role and Name describe a new member. Name is empty if the holder chooses.
	Role proto.Role
	Name string
	// Replaces says that the new device ends the member's others.
	Replaces bool
	UsesLeft int
	// Expires is zero if it never does.
	Expires time.Time
}

const selectInvites = `SELECT id, kind, COALESCE(member_id, ''), COALESCE(device_id, ''), role, name, replaces, uses_left, expires_at FROM invites `

func inviteColumns(i *Invite) []any {
	return []any{&i.ID, &i.Kind, &i.MemberID, &i.DeviceID, &i.Role, &i.Name, &i.Replaces, &i.UsesLeft, timeColumn{&i.Expires}}
}

// Invite finds an invitation by its secret's hash, even one that is spent or expired.
func (t Tx) Invite(hash string) (Invite, bool, error) {
	return first(t, inviteColumns, selectInvites+`WHERE hash = $1`, hash)
}

// OpenInvites lists a member's invitations that still work, or with no member everyone's, soonest to
// expire first.
func (t Tx) OpenInvites(memberID string, now time.Time) ([]Invite, error) {
	return all(t, inviteColumns, selectInvites+`WHERE ($1 = '' OR member_id = $1) AND uses_left > 0 AND expires_at > $2 ORDER BY expires_at, id`,
		memberID, micros(now))
}

// AddInvite stores an invitation and the hash of its secret.
func (t Tx) AddInvite(i Invite, hash string) error {
	return t.exec(`INSERT INTO invites (id, hash, kind, member_id, device_id, role, name, replaces, uses_left, expires_at)
		VALUES ($1, $2, $3, NULLIF($4, ''), NULLIF($5, ''), $6, $7, $8, $9, $10)`,
		i.ID, hash, i.Kind, i.MemberID, i.DeviceID, string(i.Role), i.Name, i.Replaces, i.UsesLeft, micros(i.Expires))
}

// SpendInvite takes one use. It fails if none is left.
func (t Tx) SpendInvite(id string) error {
	return t.exec(`UPDATE invites SET uses_left = uses_left - 1 WHERE id = $1`, id)
}

// DeleteInvite deletes an invitation.
func (t Tx) DeleteInvite(id string) error { return t.exec(`DELETE FROM invites WHERE id = $1`, id) }

// ForgetInvites deletes a member's invitations that expired before a time.
func (t Tx) ForgetInvites(memberID string, before time.Time) error {
	return t.exec(`DELETE FROM invites WHERE member_id = $1 AND expires_at < $2`, memberID, micros(before))
}

// ForgetOwnerInvites deletes every unspent code for the first owner.
func (t Tx) ForgetOwnerInvites() error {
	return t.exec(`DELETE FROM invites WHERE member_id IS NULL AND uses_left > 0`)
}
