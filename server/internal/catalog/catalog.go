// Package catalog is the team's sessions: it takes them from machines and from telemetry, answers questions
// about them by package team's rule on who sees what, and lets them go when they are past keeping. It never
// opens a native file.
package catalog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

const (
	sweepEvery = time.Hour
	// sweepStep keeps each of a sweep's transactions short.
	sweepStep = 20
)

// Catalog is one team's.
type Catalog struct {
	store *store.Store
	team  *team.Team
	clock clock.Clock
	log   *slog.Logger

	packer   func() *zstd.Encoder
	unpacker func() *zstd.Decoder
	// writing lets only one of the catalog's transactions wait for the store, so that a revocation is never behind more.
	writing sync.Mutex
	// heavy has a slot for each large batch that may be in memory.
	heavy chan struct{}

	stop     context.CancelFunc
	sweeping sync.WaitGroup
}

// Open returns the catalog, and starts its sweeps.
func Open(s *store.Store, t *team.Team, c clock.Clock, log *slog.Logger) *Catalog {
	catalog := &Catalog{store: s, team: t, clock: c, log: log, heavy: make(chan struct{}, 2)}
	catalog.packer = sync.OnceValue(func() *zstd.Encoder {
		packer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkBytes)) // its options are sound
		return packer
	})
	catalog.unpacker = sync.OnceValue(func() *zstd.Decoder {
		unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(proto.MaxSyncBytes)) // likewise
		return unpacker
	})
	ctx, stop := context.WithCancel(context.Background())
	catalog.stop = stop
	catalog.sweeping.Go(func() {
		for more := true; more; more = clock.Wait(c, c.Now().Add(sweepEvery), ctx.Done()) {
			if err := catalog.Sweep(ctx); err != nil && ctx.Err() == nil {
				log.Error("cannot delete the sessions that are past keeping", "error", err)
			}
		}
	})
	return catalog
}

// Close stops the sweeps.
func (c *Catalog) Close() {
	c.stop()
	c.sweeping.Wait()
}

func (c *Catalog) update(ctx context.Context, change func(store.Tx) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.store.Update(ctx, change)
}

// oldest returns the time before which no session is kept; zero if all are.
func (c *Catalog) oldest(tx store.Tx) (time.Time, error) {
	keep, err := tx.Retention()
	if keep == 0 {
		return time.Time{}, err
	}
	return c.clock.Now().Add(-keep), err
}

// Sweep deletes the sessions that are past keeping, and those that nobody can see any more.
func (c *Catalog) Sweep(ctx context.Context) error {
	for deleted := sweepStep; deleted > 0; {
		err := c.update(ctx, func(tx store.Tx) error {
			oldest, err := c.oldest(tx)
			if err != nil {
				return err
			}
			past, err := tx.SessionsPast(oldest, c.clock.Now(), sweepStep)
			for deleted = 0; err == nil && deleted < len(past); deleted++ {
				tx.Notify(store.ShelfTopic(past[deleted].MachineID))
				err = tx.DeleteSession(past[deleted], false)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
