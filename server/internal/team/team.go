// Package team holds the rules: who may change what, and who sees what. Each change is one
// transaction that also extends the team's audit chain, and is then published to a [Follower].
// A refusal is a *proto.Error; any other error is the store's.
package team

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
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
	// revision is the follower's, and publishing is held to raise it.
	revision   atomic.Int64
	publishing sync.Mutex
	// roster is the last that was published.
	roster atomic.Pointer[Roster]
}

// Open returns the store's team, founding it if the store is new. All changes but Recover need a follower.
func Open(ctx context.Context, s *store.Store, c clock.Clock, log *slog.Logger) (*Team, error) {
	t := &Team{store: s, clock: c, log: log}
	return t, s.Update(ctx, func(tx store.Tx) (err error) {
		t.Team, err = tx.EnsureTeam(proto.NewID('t'))
		return err
	})
}

// now is the time as the store will give it back.
func (t *Team) now() time.Time { return t.clock.Now().UTC().Truncate(store.Precision) }
