package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

const selectMembers = `SELECT id, name, role FROM members `

func memberColumns(m *proto.Member) []any { return []any{&m.ID, &m.Name, &m.Role} }

// Members lists everyone, by name.
func (t Tx) Members() ([]proto.Member, error) {
	return all(t, memberColumns, selectMembers+`ORDER BY name_key`)
}

// Member finds a member by id, or by name in any letter case.
func (t Tx) Member(ref string) (proto.Member, bool, error) {
	if proto.IsID(ref) {
		return first(t, memberColumns, selectMembers+`WHERE id = $1`, ref)
	}
	return first(t, memberColumns, selectMembers+`WHERE name_key = $1`, NameKey(ref))
}

// MemberByToken finds the member who holds the token with this hash.
func (t Tx) MemberByToken(hash string) (proto.Member, bool, error) {
	return first(t, memberColumns, selectMembers+`WHERE id = (SELECT member_id FROM member_tokens WHERE hash = $1)`, hash)
}

// HasOwner reports whether any member is an owner.
func (t Tx) HasOwner() (bool, error) {
	_, found, err := first(t, memberColumns, selectMembers+`WHERE role = $1 LIMIT 1`, string(proto.RoleOwner))
	return found, err
}

// AddMember stores a member and the hash of their first token.
func (t Tx) AddMember(m proto.Member, tokenHash string, now time.Time) error {
	err := t.exec(`INSERT INTO members (id, name, name_key, role, created_at) VALUES ($1, $2, $3, $4, $5)`,
		m.ID, m.Name, NameKey(m.Name), string(m.Role), micros(now))
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO member_tokens (hash, member_id, created_at) VALUES ($1, $2, $3)`, tokenHash, m.ID, micros(now))
}
