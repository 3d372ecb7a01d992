package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Team is the one team that a store holds.
type Team struct {
	ID string
	// Epoch outranks every policy version; see proto.PolicyPush.
	Epoch uint64
}

// EnsureTeam returns the team, founding it with id if the store is new.
func (t Tx) EnsureTeam(id string) (Team, error) {
	if err := t.exec(`INSERT INTO team (only_row, id, epoch) VALUES (1, $1, 1) ON CONFLICT DO NOTHING`, id); err != nil {
		return Team{}, err
	}
	team, _, err := first(t, func(team *Team) []any { return []any{&team.ID, &team.Epoch} }, `SELECT id, epoch FROM team`)
	return team, err
}

// RaiseEpoch makes the team's policies outrank all that it has sent, and all that a copy of it has sent before now.
func (t Tx) RaiseEpoch(now time.Time) error {
	return t.exec(`UPDATE team SET epoch = CASE WHEN epoch < $1 THEN $1 ELSE epoch + 1 END`, now.UnixMilli())
}

// SetEndpoint records where the server is.
func (t Tx) SetEndpoint(at proto.Endpoint) error {
	return t.exec(`UPDATE team SET public_url = $1, public_pin = $2`, at.URL, at.Pin)
}

// Endpoint returns where the server last was; zero if it has never run.
func (t Tx) Endpoint() (proto.Endpoint, error) {
	at, _, err := first(t, func(at *proto.Endpoint) []any { return []any{&at.URL, &at.Pin} }, `SELECT public_url, public_pin FROM team`)
	return at, err
}

// EnsureKey returns the private key kept for a purpose, storing fresh if there is none.
func (t Tx) EnsureKey(purpose, fresh string) (string, error) {
	if err := t.exec(`INSERT INTO private_keys (purpose, pem) VALUES ($1, $2) ON CONFLICT DO NOTHING`, purpose, fresh); err != nil {
		return "", err
	}
	key, _, err := first(t, oneColumn[string], `SELECT pem FROM private_keys WHERE purpose = $1`, purpose)
	return key, err
}
