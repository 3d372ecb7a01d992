package store

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/purserhq/purser/proto"
)

// Presence is what a machine last said about itself, and when its link last came up or went down.
type Presence struct {
	Version, OS string
	LastSeen    time.Time
}

// Summary is the last that is known of a machine.
type Summary struct {
	Presence
	Panes []proto.Pane
}

// Summaries returns every machine's summary, by the machine's id.
func (t Tx) Summaries() (map[string]Summary, error) {
	type machineRow struct {
		id string
		Presence
	}
	machines, err := all(t, func(m *machineRow) []any { return []any{&m.id, &m.Version, &m.OS, timeColumn{&m.LastSeen}} },
		`SELECT id, version, os, last_seen FROM machines`)
	if err != nil {
		return nil, err
	}
	summaries := make(map[string]Summary, len(machines))
	for _, m := range machines {
		summaries[m.id] = Summary{Presence: m.Presence}
	}
	type paneRow struct {
		machineID string
		summary   []byte
	}
	panes, err := all(t, func(p *paneRow) []any { return []any{&p.machineID, &p.summary} }, `SELECT machine_id, summary FROM panes`)
	if err != nil {
		return nil, err
	}
	for _, row := range panes {
		var pane proto.Pane
		if err := json.Unmarshal(row.summary, &pane); err != nil {
			return nil, fmt.Errorf("reading a pane of %s: %w", row.machineID, err)
		}
		summary := summaries[row.machineID]
		summary.Panes = append(summary.Panes, pane)
		summaries[row.machineID] = summary
	}
	return summaries, nil
}

// SaveSummary records a machine's presence, writes the panes in set, and deletes those in gone.
func (t Tx) SaveSummary(machineID string, p Presence, set []proto.Pane, gone []string) error {
	err := t.exec(`UPDATE machines SET version = $1, os = $2, last_seen = $3 WHERE id = $4`, p.Version, p.OS, micros(p.LastSeen), machineID)
	if err != nil {
		return err
	}
	for _, pane := range set {
		summary, err := json.Marshal(pane)
		if err != nil {
			return err
		}
		err = t.exec(`INSERT INTO panes (machine_id, id, summary) VALUES ($1, $2, $3)
			ON CONFLICT (machine_id, id) DO UPDATE SET summary = excluded.summary`, machineID, pane.ID, string(summary))
		if err != nil {
			return err
		}
	}
	for _, id := range gone {
		if err := t.exec(`DELETE FROM panes WHERE machine_id = $1 AND id = $2`, machineID, id); err != nil {
			return err
		}
	}
	return nil
}
