package store

import (
	"slices"
	"time"

	"github.com/purserhq/purser/proto/audit"
)

// Anchor is a head of a machine's audit log, and when the machine reported it.
type Anchor struct {
	audit.Head
	At time.Time
}

func anchorColumns(a *Anchor) []any { return []any{&a.Seq, &a.Hash, timeColumn{&a.At}} }

// Anchors lists a machine's, oldest first.
func (t Tx) Anchors(machineID string) ([]Anchor, error) {
	return all(t, anchorColumns, `SELECT seq, hash, reported_at FROM anchors WHERE machine_id = $1 ORDER BY seq`, machineID)
}

// SaveAnchors changes a machine's anchors from old to next. It does nothing for a machine that has
// been removed.
func (t Tx) SaveAnchors(machineID string, old, next []Anchor) error {
	if _, found, err := t.Machine(machineID); !found {
		return err
	}
	for _, a := range old {
		if !slices.Contains(next, a) {
			if err := t.exec(`DELETE FROM anchors WHERE machine_id = $1 AND seq = $2`, machineID, a.Seq); err != nil {
				return err
			}
		}
	}
	for _, a := range next {
		if !slices.Contains(old, a) {
			err := t.exec(`INSERT INTO anchors (machine_id, seq, hash, reported_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				machineID, a.Seq, a.Hash, micros(a.At))
			if err != nil {
				return err
			}
		}
	}
	return nil
}
