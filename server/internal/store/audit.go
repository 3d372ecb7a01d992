package store

import (
	"math"
	"strings"
	"time"

	"github.com/purserhq/purser/proto/audit"
)

// AuditHead returns the end of the team's chain.
func (t Tx) AuditHead() (audit.Head, error) {
	head, _, err := first(t, func(h *audit.Head) []any { return []any{&h.Seq, &h.Hash} }, `SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`)
	return head, err
}

// AppendAudit adds entries to the team's chain. The head is read here, not remembered, because a
// command on the server's host can append too.
func (t Tx) AppendAudit(entries []audit.Entry) error {
	head, err := t.AuditHead()
	if err != nil {
		return err
	}
	for _, e := range entries {
		var line []byte
		if line, head, err = head.Append(e); err != nil {
			return err
		}
		err = t.exec(`INSERT INTO audit (seq, hash, written_at, who_id, to_id, machine_id, line) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			head.Seq, head.Hash, micros(e.Time), e.WhoID, e.ToID, e.MachineID, strings.TrimSuffix(string(line), "\n"))
		if err != nil {
			return err
		}
	}
	return nil
}

// AuditAfter returns up to limit lines that follow an entry, in order.
func (t Tx) AuditAfter(seq uint64, limit int) ([]string, error) {
	return all(t, oneColumn[string], `SELECT line FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2`, min(seq, math.MaxInt64), limit)
}

// AuditLine is a line of the team's chain.
type AuditLine struct {
	Seq  uint64
	Text []byte
}

// AuditBefore returns up to limit lines from before an entry and since a time, newest first. With a
// member, it returns only what they did, what was done to them, and what concerns a machine they keep.
func (t Tx) AuditBefore(seq uint64, since time.Time, memberID string, limit int) ([]AuditLine, error) {
	return all(t, func(l *AuditLine) []any { return []any{&l.Seq, &l.Text} }, `SELECT seq, line FROM audit WHERE seq < $1 AND written_at >= $2
		AND ($3 IN ('', who_id, to_id) OR machine_id IN (SELECT id FROM machines WHERE custodian_id = $3)) ORDER BY seq DESC LIMIT $4`,
		min(seq, math.MaxInt64), micros(since), memberID, limit)
}
