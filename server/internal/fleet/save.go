package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	// saveDelay is how long changes to summaries gather before they are written. Nothing in them was
	// acknowledged to anyone, and a daemon sends all of it again when it reconnects.
	saveDelay = 2 * time.Second
	// An anchor is written at once, and those that come in the next anchorPause share one write.
	anchorPause = 250 * time.Millisecond
	retryPause  = 2 * time.Second
	// saveStep is how many machines share a transaction, which a revocation may have to wait for.
	saveStep = 50
)

// repeat does a chore each time it is due, with a pause before and after, until the fleet stops.
func (f *Fleet) repeat(due signal, before, after time.Duration, chore func() error) {
	pause := func(d time.Duration) bool { return d == 0 || clock.Wait(f.clock, f.clock.Now().Add(d), f.life.Done()) }
	for {
		select {
		case <-f.life.Done():
			return
		case <-due:
		}
		if !pause(before) {
			return
		}
		rest := after
		if err := chore(); err != nil {
			f.log.Error("cannot write to the database; trying again", "error", err)
			rest = retryPause
			due.raise()
		}
		if !pause(rest) {
			return
		}
	}
}

func (f *Fleet) saveSummaries() error {
	err := f.flush(f.unsaved, f.saveSummary, func(m *machine, s *state) { m.saved, m.savedEpoch = s.panes, s.epoch })
	if err != nil {
		return fmt.Errorf("saving pane summaries: %w", err)
	}
	return nil
}

// saveSummary leaves alone a machine that has since linked to another replica. One that came from another is written whole.
func (f *Fleet) saveSummary(tx store.Tx, m *machine, s *state) error {
	if f.store.Shared {
		_, epoch, err := tx.Link(s.ID)
		if err != nil || !s.own || epoch != s.epoch {
			return err
		}
		if !s.linked {
			if err := tx.DropLink(s.ID, epoch); err != nil {
				return err
			}
		}
	}
	panes, saved := proto.PaneUpdate{Reset: s.epoch != m.savedEpoch}, m.saved
	if panes.Reset {
		saved = summary{}
	}
	panes.Set, panes.Gone = s.panes.since(saved)
	return tx.SaveSummary(s.ID, s.Presence, panes)
}

func (f *Fleet) saveAnchors() error {
	f.anchoring.Lock()
	defer f.anchoring.Unlock()
	err := f.flush(f.unanchored,
		func(tx store.Tx, m *machine, s *state) error { return tx.SaveAnchors(s.ID, m.anchored, s.anchors) },
		func(m *machine, s *state) { m.anchored = s.anchors })
	if err != nil {
		return fmt.Errorf("saving anchors: %w", err)
	}
	return nil
}

// flush writes each machine in dirty, and passes written the states that were committed. If it fails, the rest stay dirty.
func (f *Fleet) flush(dirty map[*machine]struct{}, write func(store.Tx, *machine, *state) error, written func(*machine, *state)) (err error) {
	f.mu.Lock()
	states := snapshots(dirty)
	clear(dirty)
	f.mu.Unlock()
	for batch := range slices.Chunk(slices.Collect(maps.Keys(states)), saveStep) {
		err = f.store.Update(context.Background(), func(tx store.Tx) (err error) {
			for i := 0; err == nil && i < len(batch); i++ {
				err = write(tx, batch[i], states[batch[i]])
			}
			return err
		})
		if err != nil {
			break
		}
		for _, m := range batch {
			written(m, states[m])
			delete(states, m)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for m := range states {
		dirty[m] = struct{}{}
	}
	return err
}

// since returns the panes that are new or changed since old, and the ids of those that have gone.
func (s summary) since(old summary) (set []proto.Pane, gone []string) {
	if s.is(old) {
		return nil, nil
	}
	for id, p := range s.byID {
		if old.byID[id] != p {
			set = append(set, p.Pane)
		}
	}
	for id := range old.byID {
		if s.byID[id] == nil {
			gone = append(gone, id)
		}
	}
	return set, gone
}

// revokeLater keeps what a machine has revoked, and enforces already, until the store takes it. Each list holds all that the last did.
func (f *Fleet) revokeLater(machineID string, grants []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unrevoked[machineID] = grants
	f.revokeSoon.raise()
}

func (f *Fleet) saveRevocations() error {
	f.mu.Lock()
	owed := maps.Clone(f.unrevoked)
	f.mu.Unlock()
	for id, grants := range owed {
		if err := f.team.RevokedOn(context.Background(), id, grants); err != nil {
			return fmt.Errorf("saving a machine's revocations: %w", err)
		}
		f.mu.Lock()
		if slices.Equal(f.unrevoked[id], grants) {
			delete(f.unrevoked, id)
		}
		f.mu.Unlock()
	}
	return nil
}
