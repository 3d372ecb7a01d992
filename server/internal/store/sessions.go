package store

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/purserhq/purser/proto"
)

// Session is a session in the catalog. Its Person and Machine are as they are named now, and Access is nobody's. Place is 0 until it has been stored.
type Session struct {
	proto.Session
	OwnerID string
	// Stranger is the name that telemetry gave someone who is no member. ForTeam says that a token for the whole team reported it.
	Stranger string
	ForTeam  bool
	// Revision and Mark are as in proto.Shelved. Generation rises when the transcript is replaced.
	Revision   uint32
	Mark       proto.Mark
	Generation int64
	// Evidence has its usage by day and model, from each source that has reported any.
	Evidence map[string][]proto.UsageRow
}

const (
	personName  = `CASE WHEN s.stranger <> '' THEN s.stranger ELSE COALESCE(u.name, 'a former member') END`
	machineName = `COALESCE(m.name, s.machine_name)`
	withNames   = ` LEFT JOIN members u ON u.id = s.owner_id LEFT JOIN machines m ON m.id = s.machine_id `
	// The summary comes first, so that the names replace its own.
	sessionColumns = `SELECT s.summary, s.evidence, s.place, s.owner_id, s.stranger, s.for_team, s.revision, s.mark_offset, s.mark_sum, s.generation, ` +
		personName + `, ` + machineName
)

func sessionFields(s *Session) []any {
	return []any{jsonColumn{&s.Session}, jsonColumn{&s.Evidence}, &s.Place, &s.OwnerID, &s.Stranger, &s.ForTeam, &s.Revision, &s.Mark.Offset, &s.Mark.Sum, &s.Generation, &s.Person, &s.Machine}
}

func (t Tx) sessionsWhere(condition string, args ...any) ([]Session, error) {
	return all(t, sessionFields, sessionColumns+` FROM sessions s`+withNames+`WHERE `+condition, args...)
}

// Session finds a session.
func (t Tx) Session(id string) (Session, bool, error) { return only(t.sessionsWhere(`s.id = $1`, id)) }

// SessionsCalled lists those with a harness's id, oldest first.
func (t Tx) SessionsCalled(nativeID string) ([]Session, error) {
	return t.sessionsWhere(`s.native_id = $1 ORDER BY s.place`, nativeID)
}

// SessionsPast lists some that were last active before a time, or whose custodian has gone and that are shared with nobody.
func (t Tx) SessionsPast(before, now time.Time, limit int) ([]Session, error) {
	old, err := t.sessionsWhere(`s.place < $1 LIMIT $2`, placeAt(before), limit)
	if err != nil || len(old) > 0 {
		return old, err
	}
	return t.sessionsWhere(`s.owner_id IN (SELECT DISTINCT owner_id FROM sessions EXCEPT SELECT id FROM members)
		AND NOT EXISTS (SELECT 1 FROM session_shares h WHERE h.session_id = s.id AND (h.expires_at = 0 OR h.expires_at > $1)) LIMIT $2`, micros(now), limit)
}

func placeAt(t time.Time) int64 { return max(t.UnixMilli(), 0) * 1000 }

// AddSession makes a new session's row, for others to refer to. PutSession must follow.
func (t Tx) AddSession(s *Session) error {
	s.Place = unplaced
	return t.exec(`INSERT INTO sessions (id, place, owner_id, stranger, machine_id, machine_name, harness, native_id, cwd, holds, for_team, revision, mark_offset, mark_sum, generation, summary, evidence)
		VALUES ($1, $2, '', '', '', '', '', '', '', '', FALSE, 0, 0, 0, 0, '{}', '{}')`, s.ID, s.Place)
}

// unplaced is the Place of a session that is being added.
const unplaced = -1

// PutSession stores a session and its usage, and indexes it.
func (t Tx) PutSession(s Session, usage []proto.UsageRow) error {
	was := s.Place
	for s.Place = s.Rank(); s.Place != was; s.Place-- {
		if taken, err := t.count(`SELECT COUNT(*) FROM sessions WHERE place = $1`, s.Place); err != nil {
			return err
		} else if taken == 0 {
			break
		}
	}
	summary, err := json.Marshal(s.Session)
	evidence, evidenceErr := json.Marshal(s.Evidence)
	if err = cmp.Or(err, evidenceErr); err == nil {
		err = t.exec(`UPDATE sessions SET place = $1, owner_id = $2, stranger = $3, machine_id = $4, machine_name = $5, harness = $6, native_id = $7, cwd = $8, holds = $9,
			for_team = $10, revision = $11, mark_offset = $12, mark_sum = $13, generation = $14, summary = $15, evidence = $16 WHERE id = $17`,
			s.Place, s.OwnerID, s.Stranger, s.MachineID, s.Machine, s.Harness, s.NativeID, s.Dir, string(s.Holds), s.ForTeam,
			int64(s.Revision), s.Mark.Offset, int64(s.Mark.Sum), s.Generation, string(summary), string(evidence), s.ID)
	}
	if err == nil && was != unplaced {
		err = t.exec(`DELETE FROM session_usage WHERE session_id = $1`, s.ID)
	}
	for i := 0; err == nil && i < len(usage); i++ {
		u := usage[i]
		err = t.exec(`INSERT INTO session_usage (session_id, day, model, input, output, cache_read, cache_write, cost, unpriced) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			s.ID, u.Day, u.Model, u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.CostUSD, u.Unpriced)
	}
	if err != nil {
		return err
	}
	t.Notify(s.ID)
	return t.index(s, was)
}

// ShelfTopic is notified when the catalog, and not a machine itself, has deleted one of that machine's sessions.
func ShelfTopic(machineID string) string { return "shelf:" + machineID }

// DeleteSession deletes a session, and all that hangs on it. With forGood, its machine is told not to send it again.
func (t Tx) DeleteSession(s Session, forGood bool) error {
	t.Notify(s.ID)
	if forGood && s.MachineID != "" {
		if err := t.exec(`INSERT INTO deleted_sessions (id, machine_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, s.ID, s.MachineID); err != nil {
			return err
		}
	}
	if err := t.unindex(s.Place); err != nil {
		return err
	}
	return t.exec(`DELETE FROM sessions WHERE id = $1`, s.ID)
}

// WasDeleted reports whether a session was deleted for good.
func (t Tx) WasDeleted(id string) (bool, error) {
	n, err := t.count(`SELECT COUNT(*) FROM deleted_sessions WHERE id = $1`, id)
	return n > 0, err
}

// Shelved is what a machine is told of a session.
type Shelved struct {
	ID string
	proto.Shelved
}

// Shelf lists what there is of a machine's sessions, and those that it is not to send.
func (t Tx) Shelf(machineID, custodianID string) ([]Shelved, error) {
	return all(t, func(s *Shelved) []any {
		return []any{&s.ID, &s.Holds, &s.Revision, &s.Mark.Offset, &s.Mark.Sum, &s.Unwanted}
	}, `SELECT id, holds, revision, mark_offset, mark_sum, FALSE FROM sessions WHERE machine_id = $1 AND owner_id = $2
		UNION ALL SELECT id, '', 0, 0, 0, TRUE FROM deleted_sessions WHERE machine_id = $1`, machineID, custodianID)
}

// Retention returns how long a session is kept; 0 is for ever.
func (t Tx) Retention() (time.Duration, error) {
	n, _, err := first(t, oneColumn[int64], `SELECT retention FROM team`)
	return time.Duration(n) * Precision, err
}

// SetRetention stores that.
func (t Tx) SetRetention(keep time.Duration) error {
	return t.exec(`UPDATE team SET retention = $1`, int64(keep/Precision))
}

// Share is one of a session's. To is an id, or proto.WholeTeam.
type Share struct {
	To, Name string
	Continue bool
	Expires  time.Time
}

// Shares lists those of a session that have not ended, and whose holders are still there.
func (t Tx) Shares(sessionID string, now time.Time) ([]Share, error) {
	return all(t, func(h *Share) []any { return []any{&h.To, &h.Name, &h.Continue, timeColumn{&h.Expires}} },
		`SELECT h.to_id, COALESCE('user:' || u.name, 'group:' || g.name, h.to_id) AS shown, h.may_continue, h.expires_at FROM session_shares h
		LEFT JOIN members u ON u.id = h.to_id LEFT JOIN member_groups g ON g.id = h.to_id
		WHERE h.session_id = $1 AND (h.expires_at = 0 OR h.expires_at > $2) AND (h.to_id = 'team' OR u.id IS NOT NULL OR g.id IS NOT NULL) ORDER BY shown`, sessionID, micros(now))
}

// PutShare stores a share, or its new terms.
func (t Tx) PutShare(s Session, h Share) error {
	if err := t.exec(`INSERT INTO session_shares (session_id, to_id, may_continue, expires_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (session_id, to_id) DO UPDATE SET may_continue = $3, expires_at = $4`, s.ID, h.To, h.Continue, micros(h.Expires)); err != nil {
		return err
	}
	return t.index(s, s.Place)
}

// DeleteShare ends a share.
func (t Tx) DeleteShare(s Session, to string) error {
	if err := t.exec(`DELETE FROM session_shares WHERE session_id = $1 AND to_id = $2`, s.ID, to); err != nil {
		return err
	}
	return t.index(s, s.Place)
}

// DeleteSharesTo ends those of a member or a group that has gone. Its tag stays in the index, and nobody has it.
func (t Tx) DeleteSharesTo(id string) error {
	return t.exec(`DELETE FROM session_shares WHERE to_id = $1`, id)
}

// Audiences lists what a member's shares can be to: themself, the team, and their groups.
func (t Tx) Audiences(memberID string) ([]string, error) {
	groups, err := all(t, oneColumn[string], `SELECT group_id FROM group_members WHERE member_id = $1`, memberID)
	return append(groups, memberID, proto.WholeTeam), err
}
