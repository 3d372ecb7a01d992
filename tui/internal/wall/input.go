package wall

import (
	"context"
	"image"
	"slices"
	"time"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxPaste bounds a paste, in bytes.
const maxPaste = 1 << 20

// digest acts on the input read so far. It returns when to take an unfinished sequence as it stands.
func (w *wall) digest(ctx context.Context, flush bool) <-chan time.Time {
	for !w.left {
		in, ok := w.scanner.Next(flush)
		if !ok {
			break
		}
		was, mode := w.Place, w.mode
		w.unplaced = false
		switch in.Kind {
		case screen.InputKey:
			w.key(in)
		case screen.InputMouse:
			w.mouse(in.Mouse)
		case screen.InputPasteStart, screen.InputPasteText, screen.InputPasteEnd:
			w.gather(in)
		case screen.InputOther:
			if w.sending() {
				w.send(slices.Clone(in.Raw))
			}
		}
		if was.Focus != w.Focus || was.Zoomed != w.Zoomed || mode != w.mode {
			w.connect(ctx)
		}
	}
	if wait := w.scanner.Wait(); wait > 0 {
		return time.After(wait)
	}
	return nil
}

// sending reports whether keys are meant for panes. That ends only when the person says so, whatever
// becomes of the panes.
func (w *wall) sending() bool { return w.mode == typing || w.mode == broadcasting }

func (w *wall) key(in screen.Input) {
	k := in.Key
	if k.Release || k.Modifier() {
		return
	}
	name, isPrefix := keys.Name(k), k.Code == w.Prefix.Code && k.Mod == w.Prefix.Mod
	if time.Since(w.refusedAt) < typingPause { // the rest of a word that was meant for a pane
		if w.refusedAt = time.Now(); k.Code == screen.KeyEscape {
			w.refusedAt, w.Notice = time.Time{}, ""
		}
		return
	}
	prefixed := w.prefixed
	switch w.Notice, w.prefixed = "", false; {
	case w.helped:
		w.helped = false
	case w.mode == confirming:
		w.confirm(keys.Lookup(keys.InConfirm, name))
	case prefixed && !isPrefix:
		w.act(keys.Lookup(keys.InTile, name))
	case isPrefix && !prefixed:
		w.prefixed = w.sending()
	case w.sending():
		w.send(slices.Clone(in.Raw))
	default:
		if w.act(keys.Lookup(keys.OnWall, name)); w.mode == browsing {
			w.prune()
		}
	}
}

func (w *wall) gather(in screen.Input) {
	if w.pasted += len(in.Raw); w.pasted <= maxPaste {
		w.paste = append(w.paste, slices.Clone(in.Raw))
	}
	if in.Kind != screen.InputPasteEnd {
		return
	}
	switch {
	case !w.sending() || w.helped:
		w.Notice = "The paste went nowhere; " + keys.LabelIn(keys.OnWall, keys.TypeInTile) + " types in a pane."
	case w.pasted > maxPaste:
		w.Notice = "That paste is over 1 MB, so none of it was sent; attach to the pane for it."
	default:
		w.send(w.paste...)
	}
	w.paste, w.pasted, w.prefixed = nil, 0, false
}

// send types a key or a paste in the focused pane, or in every target of the broadcast.
func (w *wall) send(pieces ...[]byte) {
	to := w.targets
	if w.typedAt = time.Now(); w.mode == typing {
		to = []*tile{w.focused()}
	}
	for _, t := range to {
		if w.whyMute(t) == "" && t.stream != nil {
			select {
			case t.stream.input <- pieces:
				t.typedIn = true
				continue
			default:
				w.Notice = view.Name(t.pane) + " is not keeping up, and keys were dropped."
			}
		}
		t.missed = w.mode == broadcasting
	}
}

// mouse moves the focus. A click never moves typing to another pane, where the next key would surprise.
func (w *wall) mouse(m screen.Mouse) {
	if m.Release || m.Motion() || w.helped || w.mode == confirming {
		return
	}
	switch g := w.grid(); {
	case m.Button() == screen.MouseLeft:
		for i, t := range g.page {
			if image.Pt(m.X, m.Y).In(g.box(i)) && (w.mode != typing || t.ref == w.Focus) {
				w.Focus = t.ref
			}
		}
	case w.mode == typing:
	case m.Button() == screen.WheelDown:
		w.act(keys.PageDown)
	case m.Button() == screen.WheelUp:
		w.act(keys.PageUp)
	}
}
