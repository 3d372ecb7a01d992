package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Request is a request for a grant. Its Lifetime is never zero, and its PaneName is not kept.
type Request struct {
	proto.AccessRequest
	Conversation               string
	CustodianID, CustodianName string
}

// Expires is when the request stops waiting for an answer.
func (r Request) Expires() time.Time { return r.CreatedAt.Add(proto.RequestTTL) }

func (t Tx) requestsWhere(condition string, args ...any) ([]Request, error) {
	return all(t, func(r *Request) []any {
		return []any{&r.ID, &r.MachineID, &r.Machine, &r.CustodianID, &r.CustodianName, &r.FromID, &r.From,
			capsColumn{&r.Caps}, &r.On, &r.Conversation, &r.History, &r.TTLSeconds, &r.Forever, &r.Note, timeColumn{&r.CreatedAt}}
	}, `SELECT r.id, m.id, m.name, c.id, c.name, u.id, u.name,
			r.caps, r.target, r.conversation, r.history, r.seconds, r.seconds = 0, r.note, r.created_at
		FROM requests r JOIN machines m ON m.id = r.machine_id JOIN members c ON c.id = m.custodian_id JOIN members u ON u.id = r.from_id
		WHERE `+condition+` ORDER BY r.created_at, r.id`, args...)
}

// Request finds a request, even one that has expired. So do the lists below, which are oldest first.
func (t Tx) Request(id string) (Request, bool, error) { return only(t.requestsWhere(`r.id = $1`, id)) }

// RequestsOn lists the requests for access to a machine.
func (t Tx) RequestsOn(machineID string) ([]Request, error) {
	return t.requestsWhere(`r.machine_id = $1`, machineID)
}

// RequestsFrom lists a member's requests.
func (t Tx) RequestsFrom(memberID string) ([]Request, error) {
	return t.requestsWhere(`r.from_id = $1`, memberID)
}

// RequestsExpired lists the requests that have waited too long.
func (t Tx) RequestsExpired(now time.Time) ([]Request, error) {
	return t.requestsWhere(`r.created_at <= $1`, micros(now.Add(-proto.RequestTTL)))
}

// AddRequest stores a request.
func (t Tx) AddRequest(r Request) error {
	return t.exec(`INSERT INTO requests (id, machine_id, from_id, caps, target, conversation, history, seconds, note, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		r.ID, r.MachineID, r.FromID, r.Caps.String(), string(r.On), r.Conversation, r.History, r.TTLSeconds, r.Note, micros(r.CreatedAt))
}

// DeleteRequest deletes a request.
func (t Tx) DeleteRequest(id string) error { return t.exec(`DELETE FROM requests WHERE id = $1`, id) }
