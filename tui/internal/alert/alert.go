// Package alert tells the person's own terminal that something new is waiting: by its bell, a desktop
// notification and its title. It only makes the bytes; whoever has the terminal writes them.
package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/feed"
	"github.com/purserhq/purser/tui/internal/view"
)

// gap is the least time between two alerts. What comes meanwhile is told in one, if it is still waiting.
const gap = 3 * time.Second

// Options turn each kind of alert off.
type Options struct{ NoBell, NoDesktop, NoTitle bool }

// Alerter decides what to tell the terminal. Any goroutine may use it.
type Alerter struct {
	feed    *feed.Feed
	dialect dialect

	mu      sync.Mutex
	options Options
	// heard has the machines that have been listed, and told the items that need no alert, or no second one.
	heard     map[string]bool
	told      map[key]bool
	connected bool
	last      time.Time
	// titled is the count in the title, and shown the one that has been drained; the person's own title stands for 0.
	titled, shown int
	pending       []byte
}

// key names an item for as long as it waits, whatever is typed or drawn in its pane.
type key struct {
	id    string
	since int64
}

// New returns an Alerter for the terminal that the environment describes.
func New(fleets *feed.Feed, getenv func(string) string) *Alerter {
	return &Alerter{feed: fleets, dialect: detect(getenv), heard: map[string]bool{}}
}

// Use applies options from the next fleet on.
func (a *Alerter) Use(options Options) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.options = options
}

// Follow calls due whenever there is something to Drain, until ctx ends.
func (a *Alerter) Follow(ctx context.Context, due func()) {
	for {
		var later <-chan time.Time
		a.mu.Lock()
		fleet, changed := a.feed.Latest() // under mu, so that no follower goes back to an older one
		if fleet != nil {
			if wait := a.take(*fleet, time.Now()); wait > 0 {
				later = time.After(wait)
			}
		}
		ready := len(a.pending) > 0 || a.titled != a.shown
		if a.mu.Unlock(); ready {
			due()
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-later:
		}
	}
}

// take looks for new items. It returns how long any must wait to be told of.
func (a *Alerter) take(fleet client.Fleet, now time.Time) (wait time.Duration) {
	told, waiting := make(map[key]bool, len(a.told)), 0
	var fresh []view.Item
	note := func(item view.Item, silent bool) {
		if k := keyOf(item); silent || a.told[k] {
			told[k] = true
		} else {
			fresh = append(fresh, item)
		}
	}
	for i := range fleet.Panes {
		p := &fleet.Panes[i]
		if p.Attention {
			waiting++
		} else if p.SnoozedUntil == nil {
			continue
		}
		note(view.Item{Pane: *p}, !a.heard[p.MachineID] || !p.Attention || p.BeingSeen || view.OthersClaim(*p, fleet.Me.Member))
	}
	for _, c := range fleet.Chats {
		if c.Attention {
			waiting++
			note(view.Item{Pane: c.Row()}, !a.heard[c.MachineID])
		}
	}
	for i, r := range fleet.Requests {
		if r.FromID != fleet.Me.Member.ID {
			waiting++
			note(view.Item{Request: &fleet.Requests[i]}, !a.connected)
		}
	}
	for _, m := range fleet.Machines {
		a.heard[m.ID] = a.heard[m.ID] || m.Online
	}
	if fleet.ServerError != nil || fleet.DaemonError != nil { // what is missing for now is not new when it is back
		maps.Copy(told, a.told)
	}
	if a.told, a.connected, a.titled = told, a.connected || !fleet.Connecting, waiting; a.options.NoTitle {
		a.titled = 0
	}
	if len(fresh) == 0 {
		return 0
	} else if wait = a.last.Add(gap).Sub(now); wait > 0 {
		return wait
	}
	for _, item := range fresh {
		told[keyOf(item)] = true
	}
	a.last, a.pending = now, nil
	if !a.options.NoBell {
		a.pending = append(a.pending, '\a')
	}
	if !a.options.NoDesktop {
		a.pending = append(a.pending, a.dialect.notification(describe(fresh))...)
	}
	return 0
}

func keyOf(item view.Item) key { return key{item.ID(), item.Since().UnixNano()} }

// describe words the first of some items, and counts the rest.
func describe(items []view.Item) string {
	first := slices.MinFunc(items, func(a, b view.Item) int { return a.Since().Compare(b.Since()) })
	text := view.Name(first.Pane) + ": " + cmp.Or(first.Pane.Message, string(first.Pane.State))
	if first.Request != nil {
		text = first.Request.String()
	}
	if text = proto.Clean(text, maxText); len(items) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(items)-1)
	}
	return text
}

// Drain returns what the caller must now write to the terminal.
func (a *Alerter) Drain() []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	out := append(a.pending, retitle(a.shown, a.titled)...)
	a.pending, a.shown = nil, a.titled
	return out
}

// Parting returns what gives the terminal its own title back.
func (a *Alerter) Parting() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return retitle(a.shown, 0)
}
