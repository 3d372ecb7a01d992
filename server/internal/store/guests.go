package store

import "time"

// Guest holds one grant, and is not in the team: a link, or a workplace's subject at one publication.
type Guest struct {
	ID string
	// Name is its grant's ToName.
	Name string
	// GrantID may name a grant that has gone: revoked, or else expired.
	GrantID string
	Revoked bool

	// An Exclusive link serves one browser, and has a SecretHash and a ClaimHash once that has come.
	TokenHash, SecretHash, ClaimHash string
	Exclusive                        bool

	// TokenID and Issued are of the Subject's latest token.
	PublicationID, Subject, TokenID string
	Issued                          time.Time
}

func (t Tx) guestsWhere(condition string, args ...any) ([]Guest, error) {
	return all(t, func(g *Guest) []any {
		return []any{&g.ID, &g.Name, &g.GrantID, &g.Revoked, &g.TokenHash, &g.SecretHash, &g.Exclusive,
			&g.PublicationID, &g.Subject, &g.TokenID, timeColumn{&g.Issued}, &g.ClaimHash}
	}, `SELECT id, name, grant_id, revoked, COALESCE(token_hash, ''), COALESCE(secret_hash, ''), is_exclusive,
		COALESCE(publication_id, ''), subject, token_id, issued_at, claim_hash FROM guests WHERE `+condition, args...)
}

// Guest finds a guest.
func (t Tx) Guest(id string) (Guest, bool, error) { return only(t.guestsWhere(`id = $1`, id)) }

// GuestByToken finds the link with that hash of its token or its secret.
func (t Tx) GuestByToken(hash string) (Guest, bool, error) {
	return only(t.guestsWhere(`token_hash = $1 OR secret_hash = $1`, hash))
}

// GuestAt finds a workplace's subject.
func (t Tx) GuestAt(publicationID, subject string) (Guest, bool, error) {
	return only(t.guestsWhere(`publication_id = $1 AND subject = $2`, publicationID, subject))
}

// PutGuest stores a guest whose grant is live.
func (t Tx) PutGuest(g Guest) error {
	return t.exec(`INSERT INTO guests (id, name, grant_id, revoked, forget_at, token_hash, is_exclusive, secret_hash, publication_id, subject, token_id, issued_at, claim_hash)
		VALUES ($1, $2, $3, FALSE, 0, NULLIF($4, ''), $5, NULLIF($6, ''), NULLIF($7, ''), $8, $9, $10, $11) ON CONFLICT (id) DO UPDATE
		SET name = excluded.name, grant_id = excluded.grant_id, revoked = FALSE, forget_at = 0,
			secret_hash = excluded.secret_hash, claim_hash = excluded.claim_hash, token_id = excluded.token_id, issued_at = excluded.issued_at`,
		g.ID, g.Name, g.GrantID, g.TokenHash, g.Exclusive, g.SecretHash, g.PublicationID, g.Subject, g.TokenID, micros(g.Issued), g.ClaimHash)
}

// EndGuest notes how a guest's grant ended, and until when that is worth knowing.
func (t Tx) EndGuest(g Grant, revoked bool, forget time.Time) error {
	return t.exec(`UPDATE guests SET revoked = $1, forget_at = $2 WHERE id = $3 AND grant_id = $4`, revoked, micros(forget), g.To, g.ID)
}

// ForgetGuests deletes the guests whose time for that has come.
func (t Tx) ForgetGuests(now time.Time) error {
	return t.exec(`DELETE FROM guests WHERE forget_at BETWEEN 1 AND $1`, micros(now))
}

// Refused reports whether a workplace's last word on the token with that hash was no.
func (t Tx) Refused(hash string) (bool, error) {
	n, err := t.count(`SELECT COUNT(*) FROM refused_tokens WHERE hash = $1`, hash)
	return n > 0, err
}

// AddRefusal remembers a no until the token expires, and forgets those that have.
func (t Tx) AddRefusal(hash string, expires, now time.Time) error {
	if err := t.exec(`DELETE FROM refused_tokens WHERE expires_at <= $1`, micros(now)); err != nil {
		return err
	}
	return t.exec(`INSERT INTO refused_tokens (hash, expires_at) VALUES ($1, $2) ON CONFLICT (hash) DO NOTHING`, hash, micros(expires))
}

// DeleteRefusal forgets a no.
func (t Tx) DeleteRefusal(hash string) error {
	return t.exec(`DELETE FROM refused_tokens WHERE hash = $1`, hash)
}

// GrantsThrough lists the grants that a publication's guests hold.
func (t Tx) GrantsThrough(publicationID string) ([]Grant, error) {
	return t.grantsWhere(`x.publication_id = $1`, publicationID)
}

// GrantsDelegated lists the grants that any publication's guests hold.
func (t Tx) GrantsDelegated() ([]Grant, error) { return t.grantsWhere(`x.publication_id IS NOT NULL`) }

// GrantsToGuestsOf lists the grants that guests hold on a member's machines.
func (t Tx) GrantsToGuestsOf(memberID string) ([]Grant, error) {
	return t.grantsWhere(`x.id IS NOT NULL AND c.id = $1`, memberID)
}
