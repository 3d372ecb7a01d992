package wall

import (
	"slices"
	"time"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxTargets is as many panes of one machine as a daemon lets a console show at once.
const maxTargets = 64

// whyNot says why an action cannot be done now, or is empty. The hint bar greys it out by this.
func (w *wall) whyNot(action keys.Action) string {
	t := w.focused()
	about := func(t *tile, why string) string {
		if why == "" {
			return ""
		}
		return view.Name(t.pane) + ": " + why
	}
	switch {
	case action == "" || action == keys.Quit || action == keys.Back || action == keys.Help || action == keys.StopTyping:
	case t == nil:
		return "There is no pane here."
	case action == keys.TypeInTile:
		return about(t, w.whyMute(t))
	case action == keys.Attach:
		return about(t, w.whyDown(t))
	case action == keys.NextWaiting && !slices.ContainsFunc(w.grid().all, (*tile).waiting):
		return "Nothing here needs you."
	case action == keys.TypeMarked:
		marked := w.marked()
		if len(marked) == 0 {
			return "No pane is marked; " + keys.LabelIn(keys.OnWall, keys.Mark) + " marks one."
		} else if width, height := w.cols, w.rows; len(marked) > maxTargets || len(roll(marked, width)) > height/2 {
			return "Too many panes are marked to name them all; mark fewer."
		}
		for _, t := range marked {
			if why := w.whyMute(t); why != "" {
				return about(t, why)
			}
		}
	}
	return ""
}

func (w *wall) marked() (marked []*tile) {
	for _, t := range w.tiles {
		if w.Marks[t.ref] {
			marked = append(marked, t)
		}
	}
	return marked
}

func (w *wall) act(action keys.Action) {
	if w.Notice = w.whyNot(action); w.Notice != "" {
		if action == keys.TypeInTile || action == keys.Attach {
			w.Notice, w.refusedAt = w.Notice+". Keys are ignored until you pause.", time.Now()
		}
		return
	}
	switch action {
	case keys.Quit:
		w.left = true
	case keys.Attach:
		w.left, w.attach = true, true
	case keys.Help:
		w.helped = true
	case keys.Zoom:
		w.Zoomed = !w.Zoomed
	case keys.Back:
		w.back()
	case keys.Mark:
		w.toggle(w.focused())
	case keys.MarkAll:
		w.toggle(w.grid().page...)
	case keys.TypeInTile:
		w.mode = typing
	case keys.TypeMarked:
		w.mode, w.targets = confirming, w.marked()
	case keys.StopTyping:
		w.browse()
	default:
		w.move(action)
	}
}

func (w *wall) back() {
	switch {
	case w.Zoomed:
		w.Zoomed = false
	case len(w.marked()) > 0:
		clear(w.Marks)
	default:
		w.left = true
	}
}

// toggle marks tiles, or unmarks them if all are marked already.
func (w *wall) toggle(tiles ...*tile) {
	on := slices.ContainsFunc(tiles, func(t *tile) bool { return !w.Marks[t.ref] })
	for _, t := range tiles {
		w.Marks[t.ref] = on
	}
}

func (w *wall) confirm(action keys.Action) {
	switch action {
	case keys.Accept:
		if w.mode, w.Zoomed = broadcasting, false; indexOf(w.targets, w.Focus) < 0 {
			w.Focus = w.targets[0].ref
		}
	case keys.Cancel:
		w.browse()
	}
}

func (w *wall) browse() {
	for _, t := range w.targets {
		t.missed = false
	}
	w.mode, w.targets = browsing, nil
	w.arrange()
}

func (w *wall) move(action keys.Action) {
	g := w.grid()
	n, to := len(g.all), g.at
	switch action {
	case keys.Left:
		to--
	case keys.Right:
		to++
	case keys.Up:
		if to >= g.cols {
			to -= g.cols
		}
	case keys.Down:
		if to/g.cols < (n-1)/g.cols {
			to += g.cols
		}
	case keys.NextPane:
		to = (to + 1) % n
	case keys.PreviousPane:
		to = (to + n - 1) % n
	case keys.PageDown:
		if g.first+g.size() < n {
			to = g.first + g.size()
		}
	case keys.PageUp:
		to = g.first - g.size()
	case keys.Top:
		to = 0
	case keys.Bottom:
		to = n
	case keys.NextWaiting:
		for range n {
			if to = (to + 1) % n; g.all[to].waiting() {
				break
			}
		}
	default:
		return
	}
	w.Focus = g.all[max(min(to, n-1), 0)].ref
}
