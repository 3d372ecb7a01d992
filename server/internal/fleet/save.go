package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
)

// saveDelay is how long changes to summaries gather before they are written. Nothing in them was
// acknowledged to anyone, and a daemon sends all of it again when it reconnects.
const saveDelay = 2 * time.Second

func (f *Fleet) saveLoop() {
	for {
		select {
		case <-f.stopSaver:
			return
		case <-f.saveSoon:
		}
		if !clock.Wait(f.clock, f.clock.Now().Add(saveDelay), f.stopSaver) {
			return
		}
		if err := f.save(); err != nil {
			f.log.Error("the last known panes are not on disk yet; trying again", "error", err)
			f.saveSoon.raise()
		}
	}
}

// save writes what has changed, in one transaction.
func (f *Fleet) save() error {
	f.mu.Lock()
	batch := make(map[*machine]state, len(f.unsaved))
	for m := range f.unsaved {
		batch[m] = m.state
	}
	clear(f.unsaved)
	f.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := f.store.Update(context.Background(), func(tx store.Tx) error {
		for m, s := range batch {
			set, gone := s.panes.since(m.saved)
			if err := tx.SaveSummary(s.ID, s.Presence, set, gone); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		for m := range batch {
			f.unsaved[m] = struct{}{}
		}
		return fmt.Errorf("saving pane summaries: %w", err)
	}
	for m, s := range batch {
		m.saved = s.panes
	}
	return nil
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
