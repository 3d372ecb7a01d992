package store

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
)

// Only a shared store has replicas and links, so the SQL of the methods of Store is PostgreSQL's. They take no turn among the writers.

// databaseNow is in microseconds. Replicas' own clocks need not agree.
const databaseNow = `(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::BIGINT`

// Replica is a server that is running.
type Replica struct {
	ID string
	// Peer is where the others reach it, and PublicURL where it tells everyone else to.
	Peer      proto.Endpoint
	PublicURL string
	PublicKey []byte
}

func (t Tx) replicasWhere(condition string, args ...any) ([]Replica, error) {
	return all(t, func(r *Replica) []any { return []any{&r.ID, &r.Peer.URL, &r.Peer.Pin, &r.PublicURL, &r.PublicKey} },
		`SELECT id, peer_url, peer_pin, public_url, public_key FROM replicas WHERE `+condition, args...)
}

// Replica finds a replica by its id.
func (t Tx) Replica(id string) (Replica, bool, error) { return only(t.replicasWhere(`id = $1`, id)) }

// CountReplicas counts those that are registered.
func (t Tx) CountReplicas() (int, error) { return t.count(`SELECT COUNT(*) FROM replicas`) }

// Register says that a replica is running, forgets those that have not said so lately, and returns the others.
// If it was not registered, that topic's listeners are told.
func (s *Store) Register(ctx context.Context, r Replica, lately time.Duration, topic string) (others []Replica, err error) {
	err = s.transact(ctx, besideWriters, func(t Tx) error {
		_, known, err := first(t, oneColumn[string], `UPDATE replicas SET seen_at = `+databaseNow+` WHERE id = $1 RETURNING id`, r.ID)
		if err == nil && !known {
			t.Notify(topic)
			err = t.exec(`INSERT INTO replicas (id, peer_url, peer_pin, public_url, public_key, seen_at) VALUES ($1, $2, $3, $4, $5, `+databaseNow+`)`,
				r.ID, r.Peer.URL, r.Peer.Pin, r.PublicURL, r.PublicKey)
		}
		if err == nil {
			err = t.exec(`DELETE FROM replicas WHERE id IN (SELECT id FROM replicas WHERE seen_at < `+databaseNow+` - $1 FOR UPDATE SKIP LOCKED)`, lately.Microseconds())
		}
		if err == nil {
			others, err = t.replicasWhere(`id <> $1`, r.ID)
		}
		return err
	})
	return others, err
}

// Deregister says that a replica has stopped.
func (s *Store) Deregister(ctx context.Context, id, topic string) error {
	return s.transact(ctx, besideWriters, func(t Tx) error {
		t.Notify(topic)
		return t.exec(`DELETE FROM replicas WHERE id = $1`, id)
	})
}

// TakeLink records that a replica has a machine's link, and returns the link's epoch and the machine's anchors. The epoch is 0
// if there is no such machine. It is at least the time, so it rises even if the database has lost its latest changes.
func (s *Store) TakeLink(ctx context.Context, machineID, replicaID string) (epoch int64, anchors []Anchor, err error) {
	err = s.inTurn(ctx, besideWriters, func(t Tx) (err error) {
		epoch, _, err = first(t, oneColumn[int64], `INSERT INTO links (machine_id, replica_id, epoch) SELECT id, $1, `+databaseNow+` FROM machines WHERE id = $2
			ON CONFLICT (machine_id) DO UPDATE SET replica_id = excluded.replica_id, epoch = GREATEST(links.epoch + 1, excluded.epoch) RETURNING epoch`, replicaID, machineID)
		if err == nil {
			anchors, err = t.Anchors(machineID)
		}
		return err
	})
	return epoch, anchors, err
}

// Link returns the replica that has a machine's link, or "", and the epoch of its latest link.
func (t Tx) Link(machineID string) (replicaID string, epoch int64, err error) {
	_, _, err = first(t, func(*struct{}) []any { return []any{&replicaID, &epoch} }, `SELECT replica_id, epoch FROM links WHERE machine_id = $1`, machineID)
	return replicaID, epoch, err
}

// DropLink records that a link has ended, unless a later one has replaced it.
func (t Tx) DropLink(machineID string, epoch int64) error {
	return t.exec(`UPDATE links SET replica_id = '' WHERE machine_id = $1 AND epoch = $2`, machineID, epoch)
}
