package store

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// Presence is what a machine last said about itself, and when its link last came up or went down.
type Presence struct {
	Version, OS string
	proto.Facts
	// Chats is replaced whole, and never changed.
	Chats    []proto.Chat
	LastSeen time.Time
}

// Summary is the last that is known of a machine.
type Summary struct {
	Presence
	Panes []proto.Pane
	// Anchors is oldest first.
	Anchors []Anchor
}

// Summaries returns every machine's summary, by the machine's id.
func (t Tx) Summaries() (map[string]Summary, error) {
	type machineRow struct {
		id string
		Presence
	}
	machines, err := all(t, func(m *machineRow) []any {
		return []any{&m.id, &m.Version, &m.OS, jsonColumn{&m.Facts}, jsonColumn{&m.Chats}, timeColumn{&m.LastSeen}}
	}, `SELECT id, version, os, facts, chats, last_seen FROM machines`)
	if err != nil {
		return nil, err
	}
	panes, err := allBy(t, func(p *proto.Pane) []any { return []any{jsonColumn{p}} }, `SELECT machine_id, summary FROM panes`)
	if err != nil {
		return nil, err
	}
	anchors, err := allBy(t, anchorColumns, `SELECT machine_id, seq, hash, reported_at FROM anchors ORDER BY machine_id, seq`)
	summaries := make(map[string]Summary, len(machines))
	for _, m := range machines {
		summaries[m.id] = Summary{m.Presence, panes[m.id], anchors[m.id]}
	}
	return summaries, err
}

// panesAtOnce is how many are written by one statement.
const panesAtOnce = 32

// SaveSummary records a machine's presence and a change to its panes. It does nothing for a machine that has been removed.
func (t Tx) SaveSummary(machineID string, p Presence, panes proto.PaneUpdate) error {
	facts, err := json.Marshal(p.Facts)
	if err != nil {
		return err
	}
	chats, err := json.Marshal(p.Chats)
	if err != nil {
		return err
	}
	_, found, err := first(t, oneColumn[string], `UPDATE machines SET version = $1, os = $2, facts = $3, chats = $4, last_seen = $5 WHERE id = $6 RETURNING id`,
		p.Version, p.OS, string(facts), string(chats), micros(p.LastSeen), machineID)
	if !found {
		return err
	}
	if panes.Reset {
		if err := t.exec(`DELETE FROM panes WHERE machine_id = $1`, machineID); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(panes.Set, panesAtOnce) {
		var insert statement
		machine, rows := insert.arg(machineID), make([]string, len(some))
		for i, pane := range some {
			summary, err := json.Marshal(pane)
			if err != nil {
				return err
			}
			rows[i] = "(" + machine + ", " + insert.arg(pane.ID) + ", " + insert.arg(string(summary)) + ")"
		}
		err := t.exec(`INSERT INTO panes (machine_id, id, summary) VALUES `+strings.Join(rows, ", ")+`
			ON CONFLICT (machine_id, id) DO UPDATE SET summary = excluded.summary`, insert.args...)
		if err != nil {
			return err
		}
	}
	for _, id := range panes.Gone {
		if err := t.exec(`DELETE FROM panes WHERE machine_id = $1 AND id = $2`, machineID, id); err != nil {
			return err
		}
	}
	return nil
}
