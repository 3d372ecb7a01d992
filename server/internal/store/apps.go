package store

import (
	"encoding/json"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// Apps lists the installed workplaces, by name.
func (t Tx) Apps() ([]proto.App, error) {
	return all(t, func(a *proto.App) []any {
		return []any{&a.ID, &a.Name, &a.Issuer, jsonColumn{&a.Scopes}, &a.Strict, &a.By, timeColumn{&a.CreatedAt}}
	}, `SELECT id, name, issuer, scopes, is_strict, by_name, created_at FROM apps ORDER BY name_key`)
}

// AddApp stores an app.
func (t Tx) AddApp(a proto.App) error {
	scopes, err := json.Marshal(a.Scopes)
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO apps (id, name, name_key, issuer, scopes, is_strict, by_name, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		a.ID, a.Name, NameKey(a.Name), a.Issuer, string(scopes), a.Strict, a.By, micros(a.CreatedAt))
}

// DeleteApp deletes an app that has no publication left.
func (t Tx) DeleteApp(id string) error { return t.exec(`DELETE FROM apps WHERE id = $1`, id) }

// Publication is a publication, and what decides whether it opens.
type Publication struct {
	proto.Publication
	AppID, ByID string
	Strict      bool
	// Standing says that whoever published it keeps the machine, and is active.
	Standing bool
}

func (t Tx) publicationsWhere(condition string, args ...any) ([]Publication, error) {
	return all(t, func(p *Publication) []any {
		return []any{&p.ID, &p.MachineID, &p.Machine, &p.AppID, &p.App, &p.Issuer, &p.Strict, &p.ByID, &p.By, &p.Standing,
			&p.On, &p.Room, &p.Organization, &p.Key, timeColumn{&p.CreatedAt}}
	}, `SELECT p.id, m.id, m.name, a.id, a.name, a.issuer, a.is_strict, u.id, u.name, u.id = m.custodian_id AND NOT u.deactivated,
			p.target, p.room, p.organization, p.surface_key, p.created_at
		FROM publications p JOIN machines m ON m.id = p.machine_id JOIN apps a ON a.id = p.app_id JOIN members u ON u.id = p.by_id
		WHERE `+condition+` ORDER BY p.created_at, p.id`, args...)
}

// Publication finds a publication.
func (t Tx) Publication(id string) (Publication, bool, error) {
	return only(t.publicationsWhere(`p.id = $1`, id))
}

// Published finds the publication of exactly that.
func (t Tx) Published(machineID, issuer string, on access.Target, room string) (Publication, bool, error) {
	return only(t.publicationsWhere(`m.id = $1 AND a.issuer = $2 AND p.target = $3 AND p.room = $4`, machineID, issuer, string(on), room))
}

// Publications lists them all. This and the lists below are oldest first.
func (t Tx) Publications() ([]Publication, error) { return t.publicationsWhere(`TRUE`) }

// PublicationsOf lists those on a machine, of an app or by a member.
func (t Tx) PublicationsOf(id string) ([]Publication, error) {
	return t.publicationsWhere(`$1 IN (p.machine_id, p.app_id, p.by_id)`, id)
}

// PutPublication stores a publication, or its key.
func (t Tx) PutPublication(p Publication) error {
	return t.exec(`INSERT INTO publications (id, machine_id, app_id, by_id, target, room, organization, surface_key, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE SET surface_key = excluded.surface_key`,
		p.ID, p.MachineID, p.AppID, p.ByID, string(p.On), p.Room, p.Organization, p.Key, micros(p.CreatedAt))
}

// DeletePublication deletes a publication.
func (t Tx) DeletePublication(id string) error {
	return t.exec(`DELETE FROM publications WHERE id = $1`, id)
}
