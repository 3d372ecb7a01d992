package store

import "github.com/purserhq/purser/proto"

// Binding is a binding, and what decides whether it opens.
type Binding struct {
	proto.Binding
	AppID, ByID string
	Strict      bool
	// Standing says that whoever bound it is active.
	Standing bool
}

func (t Tx) bindingsWhere(condition string, args ...any) ([]Binding, error) {
	return all(t, func(b *Binding) []any {
		return []any{&b.ID, &b.Session, &b.Room, &b.Resource, timeColumn{&b.CreatedAt}, &b.AppID, &b.App, &b.Issuer, &b.Strict, &b.ByID, &b.By, &b.Standing}
	}, `SELECT b.id, b.session_id, b.room, b.resource, b.created_at, a.id, a.name, a.issuer, a.is_strict, u.id, u.name, NOT u.deactivated
		FROM bindings b JOIN apps a ON a.id = b.app_id JOIN members u ON u.id = b.by_id WHERE `+condition+` ORDER BY b.created_at, b.id`, args...)
}

// Bindings lists them all, oldest first.
func (t Tx) Bindings() ([]Binding, error) { return t.bindingsWhere(`TRUE`) }

// BindingsOf lists the one with an id, or those by a member.
func (t Tx) BindingsOf(id string) ([]Binding, error) {
	return t.bindingsWhere(`$1 IN (b.id, b.by_id)`, id)
}

// Bound finds the binding of exactly that.
func (t Tx) Bound(issuer, resource string) (Binding, bool, error) {
	return only(t.bindingsWhere(`a.issuer = $1 AND b.resource = $2`, issuer, resource))
}

// AddBinding stores one.
func (t Tx) AddBinding(b Binding) error {
	return t.exec(`INSERT INTO bindings (id, session_id, app_id, by_id, room, resource, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		b.ID, b.Session, b.AppID, b.ByID, b.Room, b.Resource, micros(b.CreatedAt))
}

// DeleteBinding deletes one.
func (t Tx) DeleteBinding(id string) error { return t.exec(`DELETE FROM bindings WHERE id = $1`, id) }
