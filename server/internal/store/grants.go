package store

import (
	"fmt"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// Grant is a grant and where it came from.
type Grant struct {
	access.Grant
	MachineID    string
	ByID, ByName string
	Created      time.Time
}

const (
	selectGrants = `SELECT g.id, g.machine_id, g.to_id, holder.name, g.by_id, giver.name, g.caps, g.target, g.history, g.created_at, g.expires_at
		FROM grants g JOIN members holder ON holder.id = g.to_id JOIN members giver ON giver.id = g.by_id `
	grantOrder = `ORDER BY g.created_at, g.id`
)

func grantColumns(g *Grant) []any {
	return []any{&g.ID, &g.MachineID, &g.To, &g.ToName, &g.ByID, &g.ByName, capsColumn{&g.Caps}, &g.On, &g.History,
		timeColumn{&g.Created}, timeColumn{&g.Expires}}
}

// capsColumn scans names, which unlike bits do not depend on the order of constants.
type capsColumn struct{ to *access.Caps }

func (c capsColumn) Scan(value any) (err error) {
	*c.to, err = access.ParseCaps(fmt.Sprintf("%s", value))
	return err
}

// AddGrant stores a grant and raises its machine's policy version.
func (t Tx) AddGrant(g Grant) error {
	err := t.exec(`INSERT INTO grants (id, machine_id, to_id, by_id, caps, target, history, created_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		g.ID, g.MachineID, g.To, g.ByID, g.Caps.String(), string(g.On), g.History, micros(g.Created), micros(g.Expires))
	if err != nil {
		return err
	}
	return t.raisePolicy(g.MachineID)
}

// DeleteGrant deletes a grant and raises its machine's policy version.
func (t Tx) DeleteGrant(g Grant) error {
	if err := t.exec(`DELETE FROM grants WHERE id = $1`, g.ID); err != nil {
		return err
	}
	return t.raisePolicy(g.MachineID)
}

// ForgetGrants deletes a machine's grants that expired before a time. That changes nobody's access.
func (t Tx) ForgetGrants(machineID string, before time.Time) error {
	return t.exec(`DELETE FROM grants WHERE machine_id = $1 AND expires_at <> 0 AND expires_at < $2`, machineID, micros(before))
}

func (t Tx) raisePolicy(machineID string) error {
	return t.exec(`UPDATE machines SET policy_version = policy_version + 1 WHERE id = $1`, machineID)
}
