package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Invite is what a code's secret can be exchanged for.
type Invite struct {
	Hash string
	// By is the id of the member who made it; empty for the first owner's code.
	By string
	// Role is empty if it only enrols machines for By.
	Role proto.Role
	// Name is empty if the holder chooses.
	Name     string
	UsesLeft int
	// Expires is zero if it never does.
	Expires time.Time
}

// Invite finds an invitation by its secret's hash, even one that is spent or expired.
func (t Tx) Invite(hash string) (Invite, bool, error) {
	return first(t, func(i *Invite) []any {
		return []any{&i.Hash, &i.By, &i.Role, &i.Name, &i.UsesLeft, timeColumn{&i.Expires}}
	}, `SELECT hash, COALESCE(created_by, ''), role, name, uses_left, expires_at FROM invites WHERE hash = $1`, hash)
}

// AddInvite stores an invitation.
func (t Tx) AddInvite(i Invite) error {
	return t.exec(`INSERT INTO invites (hash, created_by, role, name, uses_left, expires_at) VALUES ($1, NULLIF($2, ''), $3, $4, $5, $6)`,
		i.Hash, i.By, string(i.Role), i.Name, i.UsesLeft, micros(i.Expires))
}

// SpendInvite takes one use. It fails if none is left.
func (t Tx) SpendInvite(hash string) error {
	return t.exec(`UPDATE invites SET uses_left = uses_left - 1 WHERE hash = $1`, hash)
}

// OpenInvites counts a member's invitations that still work.
func (t Tx) OpenInvites(by string, now time.Time) (int, error) {
	n, _, err := first(t, oneColumn[int], `SELECT COUNT(*) FROM invites WHERE created_by = $1 AND uses_left > 0 AND expires_at > $2`, by, micros(now))
	return n, err
}

// ForgetInvites deletes a member's invitations that expired before a time.
func (t Tx) ForgetInvites(by string, before time.Time) error {
	return t.exec(`DELETE FROM invites WHERE created_by = $1 AND expires_at < $2`, by, micros(before))
}

// ForgetOwnerInvites deletes every unspent code for the first owner.
func (t Tx) ForgetOwnerInvites() error {
	return t.exec(`DELETE FROM invites WHERE created_by IS NULL AND uses_left > 0`)
}
