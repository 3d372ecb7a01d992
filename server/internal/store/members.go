package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

func memberColumns(m *proto.Member) []any { return []any{&m.ID, &m.Name, &m.Role, &m.Deactivated} }

// Members lists everyone.
func (t Tx) Members() ([]proto.Member, error) {
	return all(t, memberColumns, `SELECT id, name, role, deactivated FROM members`)
}

// AddMember stores a member.
func (t Tx) AddMember(m proto.Member, now time.Time) error {
	return t.exec(`INSERT INTO members (id, name, name_key, role, deactivated, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		m.ID, m.Name, NameKey(m.Name), string(m.Role), m.Deactivated, micros(now))
}

// UpdateMember replaces the member with m's id.
func (t Tx) UpdateMember(m proto.Member) error {
	return t.exec(`UPDATE members SET name = $1, name_key = $2, role = $3, deactivated = $4 WHERE id = $5`,
		m.Name, NameKey(m.Name), string(m.Role), m.Deactivated, m.ID)
}

// DeleteMember deletes a member with their devices, codes and places in groups.
func (t Tx) DeleteMember(id string) error {
	if err := t.deleteDevices(`member_id = $1`, id); err != nil {
		return err
	}
	return t.exec(`DELETE FROM members WHERE id = $1`, id)
}
