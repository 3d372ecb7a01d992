package store

import (
	"time"

	"github.com/purserhq/purser/proto/access"
)

// Grant is a grant and where it came from.
type Grant struct {
	access.Grant
	MachineID, MachineName string
	// ByID and ByName are the machine's custodian's.
	ByID, ByName string
	Created      time.Time
	// ExpiryLogged says that the team's chain has its end.
	ExpiryLogged bool
	// Guest says that one holds it. Exclusive and PublicationID are then theirs.
	Guest, Exclusive bool
	PublicationID    string
}

// heldBy picks the grants that the member or group $1 holds, a member's through groups too.
const heldBy = `(g.to_id = $1 OR g.to_id IN (SELECT group_id FROM group_members WHERE member_id = $1))`

func (t Tx) grantsWhere(condition string, args ...any) ([]Grant, error) {
	return all(t, func(g *Grant) []any {
		return []any{&g.ID, &g.MachineID, &g.MachineName, &g.ByID, &g.ByName, &g.To, &g.ToName,
			capsColumn{&g.Caps}, &g.On, &g.Conversation, &g.History, timeColumn{&g.Created}, timeColumn{&g.Expires}, &g.ExpiryLogged,
			&g.Guest, &g.Exclusive, &g.PublicationID}
	}, `SELECT g.id, m.id, m.name, c.id, c.name, g.to_id, COALESCE('user:' || u.name, 'group:' || o.name, x.name),
			g.caps, g.target, g.conversation, g.history, g.created_at, g.expires_at, g.expiry_logged,
			x.id IS NOT NULL, COALESCE(x.is_exclusive, FALSE), COALESCE(x.publication_id, '')
		FROM grants g JOIN machines m ON m.id = g.machine_id JOIN members c ON c.id = m.custodian_id
		LEFT JOIN members u ON u.id = g.to_id LEFT JOIN member_groups o ON o.id = g.to_id LEFT JOIN guests x ON x.id = g.to_id
		WHERE `+condition+` ORDER BY g.created_at, g.id`, args...)
}

// Grant finds a grant, even one that has expired. So do the lists below, which are oldest first.
func (t Tx) Grant(id string) (Grant, bool, error) { return only(t.grantsWhere(`g.id = $1`, id)) }

// GrantsOn lists a machine's grants.
func (t Tx) GrantsOn(machineID string) ([]Grant, error) {
	return t.grantsWhere(`g.machine_id = $1`, machineID)
}

// GrantsTo lists the grants that name a member or group.
func (t Tx) GrantsTo(id string) ([]Grant, error) { return t.grantsWhere(`g.to_id = $1`, id) }

// GrantsHeld lists the grants that name a member, or a group that they are in.
func (t Tx) GrantsHeld(memberID string) ([]Grant, error) { return t.grantsWhere(heldBy, memberID) }

// GrantsExpired lists the grants that have run out, and whose end is yet to be logged.
func (t Tx) GrantsExpired(now time.Time) ([]Grant, error) {
	return t.grantsWhere(`g.expires_at BETWEEN 1 AND $1 AND NOT g.expiry_logged`, micros(now))
}

// CountGrants counts a machine's live grants.
func (t Tx) CountGrants(machineID string, now time.Time) (int, error) {
	return t.count(`SELECT COUNT(*) FROM grants WHERE machine_id = $1 AND expires_at NOT BETWEEN 1 AND $2`, machineID, micros(now))
}

// PutGrant stores a grant, or the parts of one that can change.
func (t Tx) PutGrant(g Grant) error {
	return t.exec(`INSERT INTO grants (id, machine_id, to_id, caps, target, conversation, history, created_at, expires_at, expiry_logged)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO UPDATE
		SET caps = excluded.caps, history = excluded.history, expires_at = excluded.expires_at, expiry_logged = excluded.expiry_logged`,
		g.ID, g.MachineID, g.To, g.Caps.String(), string(g.On), g.Conversation, g.History, micros(g.Created), micros(g.Expires), g.ExpiryLogged)
}

// DeleteGrant deletes a grant.
func (t Tx) DeleteGrant(id string) error { return t.exec(`DELETE FROM grants WHERE id = $1`, id) }

// ForgetGrants deletes the grants that expired before a time, and whose end is logged.
func (t Tx) ForgetGrants(before time.Time) error {
	return t.exec(`DELETE FROM grants WHERE expires_at BETWEEN 1 AND $1 AND expiry_logged`, micros(before))
}

// Revocation says who revoked a grant.
type Revocation struct {
	GrantID, ByName string
	At              time.Time
}

func revocationColumns(r *Revocation) []any { return []any{&r.GrantID, &r.ByName, timeColumn{&r.At}} }

// AddRevocation stores a revocation.
func (t Tx) AddRevocation(machineID string, r Revocation) error {
	return t.exec(`INSERT INTO revocations (machine_id, grant_id, by_name, revoked_at) VALUES ($1, $2, $3, $4)`,
		machineID, r.GrantID, r.ByName, micros(r.At))
}

// ForgetRevocations deletes a machine's revocations from before a time.
func (t Tx) ForgetRevocations(machineID string, before time.Time) error {
	return t.exec(`DELETE FROM revocations WHERE machine_id = $1 AND revoked_at < $2`, machineID, micros(before))
}
