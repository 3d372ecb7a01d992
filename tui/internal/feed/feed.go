// Package feed shares one watch of the fleet between the console, the wall and the alerts, any of
// which may be held up while another has the terminal.
package feed

import (
	"context"
	"sync"

	"github.com/purserhq/purser/proto/client"
)

// Feed holds the latest fleet. The zero Feed has none yet.
type Feed struct {
	mu      sync.Mutex
	fleet   *client.Fleet
	changed chan struct{}
}

// Publish replaces the fleet. It never waits for a reader.
func (f *Feed) Publish(fleet client.Fleet) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed != nil {
		close(f.changed)
	}
	f.fleet, f.changed = &fleet, nil
}

// Latest returns the fleet, which is nil before the first, and a channel that is closed at the next.
func (f *Feed) Latest() (*client.Fleet, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.fleet, f.changed
}

// Follow passes each the fleet until ctx ends, skipping those that come and go while it runs.
func (f *Feed) Follow(ctx context.Context, each func(client.Fleet)) {
	for {
		fleet, changed := f.Latest()
		if fleet != nil {
			each(*fleet)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}
