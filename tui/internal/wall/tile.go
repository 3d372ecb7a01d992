package wall

import (
	"cmp"
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/view"
)

// tile is one pane on the wall.
type tile struct {
	ref  string
	pane proto.Pane
	// rank is its place in the fleet. gone says that the fleet no longer lists it.
	rank int
	gone bool

	stream *stream
	screen screen.Screen
	// err is why the stream is down.
	err error
	// missed says that a key of the present broadcast did not reach it, so that no later one may.
	typedIn, missed bool
}

func (w *wall) find(ref string) *tile {
	if i := indexOf(w.tiles, ref); i >= 0 {
		return w.tiles[i]
	}
	return nil
}

func indexOf(tiles []*tile, ref string) int {
	return slices.IndexFunc(tiles, func(t *tile) bool { return t.ref == ref })
}

func (w *wall) focused() *tile { return w.find(w.Focus) }

func (w *wall) setFleet(fleet client.Fleet) {
	w.env.SetFleet(fleet)
	w.arrange()
}

// arrange brings the tiles up to date with the fleet. Under someone who is typing, none comes, goes or moves.
func (w *wall) arrange() {
	fleet, inside := &w.env.Fleet, client.Inside()
	byRef := make(map[string]*tile, len(w.tiles))
	for _, t := range w.tiles {
		// A part of the fleet that has not answered cannot say that a pane is gone.
		t.gone = t.gone || fleet.DaemonError == nil && w.env.IsHere(t.pane.MachineID) || !fleet.Connecting && fleet.ServerError == nil
		byRef[t.ref] = t
	}
	for i := range fleet.Panes {
		p := &fleet.Panes[i]
		ref := client.Ref(*p)
		t := byRef[ref]
		if t == nil && len(w.Only) == 0 && w.mode == browsing && p.Caps.Has(access.Observe) && !p.Among(inside) {
			t = &tile{ref: ref}
			w.tiles = append(w.tiles, t)
		}
		if t != nil {
			if t.pane, t.gone = *p, false; len(w.Only) == 0 {
				t.rank = i
			}
		}
	}
	for i, p := range w.Only {
		if t := byRef[client.Ref(p)]; t != nil {
			t.rank = i
		}
	}
	if w.mode != browsing {
		return
	}
	slices.SortStableFunc(w.tiles, func(a, b *tile) int {
		if a.waiting() && b.waiting() {
			return cmp.Or(b.urgency()-a.urgency(), a.pane.Since.Compare(b.pane.Since), a.rank-b.rank)
		}
		return cmp.Or(b.urgency()-a.urgency(), a.rank-b.rank)
	})
	if len(w.tiles) > 0 && (w.unplaced || w.Focus == "" || w.focused() == nil && !fleet.Connecting) {
		w.Focus, w.unplaced = w.tiles[0].ref, w.unplaced && fleet.Connecting
	}
}

func (t *tile) waiting() bool { return t.pane.Attention && !t.gone }

// urgency puts a question before a result, and that before the rest.
func (t *tile) urgency() int {
	switch {
	case !t.waiting():
		return 0
	case t.pane.State == proto.NeedsYou:
		return 2
	}
	return 1
}

// prune drops the tiles that have said that they are gone, once the person has moved on from them.
func (w *wall) prune() {
	w.tiles = slices.DeleteFunc(w.tiles, func(t *tile) bool {
		drop := t.gone && t.stream == nil && t.ref != w.Focus
		if drop {
			delete(w.Marks, t.ref)
		}
		return drop
	})
}

// whyHidden says why a tile's screen may not be shown, or is empty.
func (t *tile) whyHidden() string {
	switch {
	case t.gone:
		return "it was closed, or your access ended"
	case !t.pane.Caps.Has(access.Observe):
		return "watching it needs observe, which you do not hold"
	case t.pane.Among(client.Inside()):
		return "this wall is running in it"
	}
	return ""
}

// whyDown says why a tile is not live, or is empty.
func (w *wall) whyDown(t *tile) string {
	switch why := cmp.Or(t.whyHidden(), w.env.WhyUnreachable(t.pane.MachineID)); {
	case t.whyHidden() == "" && w.env.Fleet.Connecting && !w.env.IsHere(t.pane.MachineID):
		return "reaching the server…"
	case why != "" || t.err == nil:
		return why
	case proto.CodeOf(t.err) == proto.CodeUnreachable:
		return "reconnecting…"
	}
	return t.err.Error()
}

// whyMute says why keys cannot reach a tile's program, or is empty.
func (w *wall) whyMute(t *tile) string {
	switch p := t.pane; {
	case t.whyHidden() != "":
	case !p.Caps.Has(access.Control):
		return "typing needs control, which you do not hold"
	case p.ExitCode != nil:
		return "it has ended"
	case p.Suspended && !w.env.IsHere(p.MachineID):
		return "it is suspended, and takes no input from afar"
	case t.missed:
		return "it missed a key, so it gets no more"
	}
	return w.whyDown(t)
}

// connect attaches the tiles in view, and those that are being typed in, and no others.
func (w *wall) connect(ctx context.Context) {
	page := w.grid().page
	for _, t := range w.tiles {
		shown := slices.Contains(page, t) || slices.Contains(w.targets, t)
		if !shown && t.stream == nil {
			t.screen, t.err = screen.Screen{}, nil
			continue
		}
		hidden := t.whyHidden() != ""
		wanted := shown && !hidden && w.env.Reachable(t.pane.MachineID)
		if t.stream != nil && (!wanted || t.stream.pid != t.pane.PID) {
			t.stream.end()
			t.stream, t.missed = nil, w.mode == broadcasting
		}
		if hidden {
			t.screen = screen.Screen{}
		} else if wanted && t.stream == nil {
			w.open(ctx, t)
		}
	}
}

func (w *wall) apply(u update) {
	switch t := u.tile; {
	case u.stream != t.stream:
	case u.screen != nil:
		t.screen, t.err = *u.screen, nil
	case u.err == nil:
		w.Notice = view.Name(t.pane) + ": " + u.notice
	default:
		t.err, t.missed = u.err, w.mode == broadcasting
		if code := proto.CodeOf(u.err); code != proto.CodeUnreachable && code != proto.CodeStopped && code != proto.CodeExited {
			t.screen = screen.Screen{} // it may no longer be seen
		}
	}
}
