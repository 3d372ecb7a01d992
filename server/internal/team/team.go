// Package team holds the rules: who may change what, and who sees what. Each change is one
// transaction that also extends the team's audit chain, and is then published to a [Follower].
// A refusal is a *proto.Error; any other error is the store's.
package team

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
)

// Team applies the rules to a store.
type Team struct {
	store.Team
	store    *store.Store
	clock    clock.Clock
	log      *slog.Logger
	follower Follower
	// changing is held from the start of a change until it is published, so that the follower hears
	// of changes in the order that they were committed.
	changing sync.Mutex
}

// Follower keeps a live picture of the team, and adds what only the machines can say.
type Follower interface {
	// Publish takes in what a change left. It must not wait for anything; await does, until the
	// machines that are online enforce the change.
	Publish(News) (await func(context.Context))
	// Ceiling, PaneName and Chat are as a machine last reported them.
	Ceiling(machineID string) access.Caps
	PaneName(machineID, paneID string) string
	Chat(machineID string, on access.Target) proto.Chat
}

// News is what a change left.
type News struct {
	// Roster is nil if no member, group or device changed.
	Roster *Roster
	// Machines are new or changed, and Removed holds the ids of those that have gone.
	Machines []store.Record
	Removed  []string
}

// Open returns the store's team, founding it if the store is new. All changes but Recover need a follower.
func Open(ctx context.Context, s *store.Store, c clock.Clock, log *slog.Logger) (*Team, error) {
	t := &Team{store: s, clock: c, log: log}
	return t, s.Update(ctx, func(tx store.Tx) (err error) {
		t.Team, err = tx.EnsureTeam(proto.NewID('t'))
		return err
	})
}

// Follow publishes the whole team to f, and from then on each change. Call it before any change.
func (t *Team) Follow(ctx context.Context, f Follower) error {
	news, err := look(ctx, t, func(tx store.Tx) (news News, err error) {
		machines, err := tx.Machines()
		if err != nil {
			return news, err
		}
		news.Machines = make([]store.Record, len(machines))
		for i, m := range machines {
			if news.Machines[i], err = tx.Record(m); err != nil {
				return news, err
			}
		}
		news.Roster, err = loadRoster(tx)
		return news, err
	})
	if err == nil {
		t.follower = f
		f.Publish(news)
	}
	return err
}

// look reads from one consistent picture of the store.
func look[T any](ctx context.Context, t *Team, read func(store.Tx) (T, error)) (result T, err error) {
	err = t.store.View(ctx, func(tx store.Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}

// now is the time as the store will give it back.
func (t *Team) now() time.Time { return t.clock.Now().UTC().Truncate(store.Precision) }
