package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// IngestToken is a token, and where its maker stands.
type IngestToken struct {
	proto.IngestToken
	MemberID    string
	Role        proto.Role
	Deactivated bool
}

func (t Tx) ingestTokensWhere(condition string, args ...any) ([]IngestToken, error) {
	return all(t, func(k *IngestToken) []any {
		return []any{&k.ID, &k.Name, &k.Team, timeColumn{&k.CreatedAt}, timeColumn{&k.LastUsed}, &k.Taken, &k.PassedOver, &k.MemberID, &k.By, &k.Role, &k.Deactivated}
	}, `SELECT k.id, k.name, k.for_team, k.created_at, k.last_used, k.taken, k.passed_over, u.id, u.name, u.role, u.deactivated
		FROM ingest_tokens k JOIN members u ON u.id = k.member_id WHERE `+condition+` ORDER BY k.created_at, k.id`, args...)
}

// IngestTokens lists them all, oldest first.
func (t Tx) IngestTokens() ([]IngestToken, error) { return t.ingestTokensWhere(`TRUE`) }

// IngestTokenByHash finds one.
func (t Tx) IngestTokenByHash(hash string) (IngestToken, bool, error) {
	return only(t.ingestTokensWhere(`k.token_hash = $1`, hash))
}

// AddIngestToken stores one.
func (t Tx) AddIngestToken(k IngestToken, hash string) error {
	return t.exec(`INSERT INTO ingest_tokens (id, name, member_id, for_team, token_hash, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		k.ID, k.Name, k.MemberID, k.Team, hash, micros(k.CreatedAt))
}

// DeleteIngestToken deletes one.
func (t Tx) DeleteIngestToken(id string) error {
	return t.exec(`DELETE FROM ingest_tokens WHERE id = $1`, id)
}

// CountIngest adds to what a token has reported.
func (t Tx) CountIngest(id string, now time.Time, taken, passedOver int) error {
	return t.exec(`UPDATE ingest_tokens SET last_used = $1, taken = taken + $2, passed_over = passed_over + $3 WHERE id = $4`, micros(now), taken, passedOver, id)
}

// Reading returns the total that was last counted under a hash, if any was.
func (t Tx) Reading(sessionID, hash string) (total float64, counted bool, err error) {
	return first(t, oneColumn[float64], `SELECT total FROM readings WHERE session_id = $1 AND hash = $2`, sessionID, hash)
}

// PutReading notes one.
func (t Tx) PutReading(sessionID, hash string, total float64) error {
	return t.exec(`INSERT INTO readings (session_id, hash, total) VALUES ($1, $2, $3) ON CONFLICT (session_id, hash) DO UPDATE SET total = $3`, sessionID, hash, total)
}

// Inherit gives one session what was counted for another, and if that is the same person's its shares too. PutSession must follow.
func (t Tx) Inherit(to, from Session) error {
	if to.OwnerID == from.OwnerID {
		if err := t.exec(`INSERT INTO session_shares SELECT $1, to_id, may_continue, expires_at FROM session_shares WHERE session_id = $2 ON CONFLICT DO NOTHING`, to.ID, from.ID); err != nil {
			return err
		}
	}
	return t.exec(`INSERT INTO readings SELECT $1, hash, total FROM readings WHERE session_id = $2 ON CONFLICT DO NOTHING`, to.ID, from.ID)
}
