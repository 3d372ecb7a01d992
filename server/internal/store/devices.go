package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Device is one of a member's credentials.
type Device struct {
	ID, Name, MemberID string
	Created, LastUsed  time.Time
}

const deviceFields = `d.id, d.name, d.member_id, d.created_at, d.last_used`

func deviceColumns(d *Device) []any {
	return []any{&d.ID, &d.Name, &d.MemberID, timeColumn{&d.Created}, timeColumn{&d.LastUsed}}
}

// Devices lists everyone's devices, oldest first.
func (t Tx) Devices() ([]Device, error) {
	return all(t, deviceColumns, `SELECT `+deviceFields+` FROM devices d ORDER BY d.created_at, d.id`)
}

// Credential is a device and its member.
type Credential struct {
	Device Device
	Member proto.Member
}

// Credential finds the device that holds the token with this hash.
func (t Tx) Credential(hash string) (Credential, bool, error) {
	return first(t, func(c *Credential) []any { return append(deviceColumns(&c.Device), memberColumns(&c.Member)...) },
		`SELECT `+deviceFields+`, u.id, u.name, u.role, u.deactivated FROM devices d JOIN members u ON u.id = d.member_id WHERE d.token_hash = $1`, hash)
}

// AddDevice stores a device and the hash of its token.
func (t Tx) AddDevice(d Device, tokenHash string) error {
	return t.exec(`INSERT INTO devices (id, member_id, name, token_hash, created_at, last_used) VALUES ($1, $2, $3, $4, $5, $6)`,
		d.ID, d.MemberID, d.Name, tokenHash, micros(d.Created), micros(d.LastUsed))
}

// TouchDevice records a use, unless one since stale is on record.
func (t Tx) TouchDevice(id string, now, stale time.Time) error {
	return t.exec(`UPDATE devices SET last_used = $1 WHERE id = $2 AND last_used <= $3`, micros(now), id, micros(stale))
}

// DeleteDevice deletes a device and the codes that were made with it.
func (t Tx) DeleteDevice(id string) error { return t.deleteDevices(`id = $1`, id) }

func (t Tx) deleteDevices(condition, arg string) error {
	if err := t.exec(`INSERT INTO revoked_devices (token_hash) SELECT token_hash FROM devices WHERE `+condition, arg); err != nil {
		return err
	}
	return t.exec(`DELETE FROM devices WHERE `+condition, arg)
}

// WasDevice reports whether a deleted device held the token with this hash.
func (t Tx) WasDevice(hash string) (bool, error) {
	n, err := t.count(`SELECT COUNT(*) FROM revoked_devices WHERE token_hash = $1`, hash)
	return n > 0, err
}
