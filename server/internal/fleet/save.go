package fleet

import (
	"context"
	"fmt"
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
)

// repeat does a chore each time it is due, with a pause before and after, until the fleet stops.
func (f *Fleet) repeat(due signal, before, after time.Duration, chore func() error) {
	pause := func(d time.Duration) bool { return d == 0 || clock.Wait(f.clock, f.clock.Now().Add(d), f.stop) }
	for {
		select {
		case <-f.stop:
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
	batch, err := f.flush(f.unsaved, func(tx store.Tx, m *machine, s state) error {
		set, gone := s.panes.since(m.saved)
		return tx.SaveSummary(s.ID, s.Presence, set, gone)
	})
	if err != nil {
		return fmt.Errorf("saving pane summaries: %w", err)
	}
	for m, s := range batch {
		m.saved = s.panes
	}
	return nil
}

func (f *Fleet) saveAnchors() error {
	f.anchoring.Lock()
	defer f.anchoring.Unlock()
	batch, err := f.flush(f.unanchored, func(tx store.Tx, m *machine, s state) error { return tx.SaveAnchors(s.ID, m.anchored, s.anchors) })
	if err != nil {
		return fmt.Errorf("saving anchors: %w", err)
	}
	for m, s := range batch {
		m.anchored = s.anchors
	}
	return nil
}

// flush writes each machine in dirty, in one transaction, and returns the states that it wrote. If it
// fails, they stay dirty.
func (f *Fleet) flush(dirty map[*machine]struct{}, write func(store.Tx, *machine, state) error) (map[*machine]state, error) {
	f.mu.Lock()
	batch := make(map[*machine]state, len(dirty))
	for m := range dirty {
		batch[m] = m.state
	}
	clear(dirty)
	f.mu.Unlock()
	if len(batch) == 0 {
		return nil, nil
	}
	err := f.store.Update(context.Background(), func(tx store.Tx) error {
		for m, s := range batch {
			if err := write(tx, m, s); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		for m := range batch {
			dirty[m] = struct{}{}
		}
	}
	return batch, err
}

// since returns the panes that are new or changed since old, and the ids of those that have gone.
func (s summary) since(old summary) (set []proto.Pane, gone []string) {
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
