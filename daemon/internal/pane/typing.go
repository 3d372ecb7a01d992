package pane

import (
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

const announceEvery = 10 * time.Second

// What follows is what a viewer can send. For one who cannot type, or while someone else has the
// keyboard, none of it reaches the program.

// Ack says that the viewer has painted so many more frames.
func (v *Viewer) Ack(count int) {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	v.unacked = slices.Delete(v.unacked, 0, min(count, len(v.unacked)))
	if !v.pane.term.Synchronizing() {
		v.show()
	}
}

// Ping has the viewer's status sent again.
func (v *Viewer) Ping() {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	v.statusChanged()
}

// Detach ends the attachment, after a last status.
func (v *Viewer) Detach() {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	v.statusChanged()
	v.end(proto.Errorf(proto.CodeDetached, "detached"))
}

// Resize gives the viewer's size. One without area is ignored.
func (v *Viewer) Resize(size proto.Size) {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	if size.Cols > 0 && size.Rows > 0 {
		v.args.Size = size
		v.pane.viewersChanged()
	}
}

// SetColors gives the default colours of the viewer's terminal.
func (v *Viewer) SetColors(colors proto.Colors) {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	if v.pane.holder != v {
		return
	}
	if v.pane.term.Colors = colors; v.caller.Local {
		v.pane.reg.colors.Store(&colors)
	}
}

// Input takes bytes from the viewer's terminal, and types them as the program's modes ask.
func (v *Viewer) Input(data []byte) {
	p := v.pane
	p.mu.Lock()
	defer p.mu.Unlock()
	canType := p.tty != nil && (v.canType() && v.samePerson(p.holder) || v.typesAside())
	var kinds attention.Typing
	modes, size := p.term.Modes(), p.term.Size()
	out, pasting, deliberate, clicked := v.encoded[:0], v.pasting, false, false
	v.scanner.Feed(data)
	for in, ok := v.scanner.Next(true); ok; in, ok = v.scanner.Next(true) {
		switch in.Kind {
		case screen.InputFocus:
			v.blurred = !in.Focused
			p.noteSeen()
			p.publish()
			if p.holder != v {
				continue
			}
		case screen.InputMouse:
			clicked = clicked || !in.Mouse.Motion()
			in.Mouse.X, in.Mouse.Y = min(in.Mouse.X, size.Cols-1), min(in.Mouse.Y, size.Rows-1)
		case screen.InputPasteStart:
			pasting, v.refusing = modes.Has(screen.BracketedPaste), !canType
		case screen.InputPasteText:
			if v.refusing = v.refusing || !canType; v.refusing {
				deliberate = deliberate || !canType
				continue
			}
		case screen.InputPasteEnd: // matches the start, whatever the mode has become since
			if pasting {
				out, pasting = append(out, in.Raw...), false
			}
			continue
		}
		deliberate = deliberate || in.Kind == screen.InputKey && !in.Key.Release || in.Kind == screen.InputPasteText
		if in.Kind == screen.InputKey && !in.Key.Release {
			kinds = kinds.Then(attention.TypingOf(in.Key))
		} else if in.Kind == screen.InputPasteText && pasting {
			kinds |= attention.Wrote | attention.Unfinished
		} else if in.Kind == screen.InputPasteText {
			kinds = kinds.Then(attention.TypingOfText(in.Raw))
		}
		if own := p.tmuxKey(in.Key); own != "" && in.Kind == screen.InputKey {
			out = append(out, own...)
		} else {
			out = modes.AppendInput(out, in)
		}
	}
	if cap(out) <= 4096 {
		v.encoded = out
	}
	if !canType && deliberate && v.canType() && p.holder != nil {
		v.post(proto.FrameUntyped, nil)
	}
	if !canType || len(out) == 0 {
		return
	}
	if v.args.Tile && deliberate && p.holder != nil && !v.samePerson(p.holder) && time.Since(v.announcedAt) > announceEvery {
		v.announcedAt = time.Now()
		p.holder.post(proto.FrameNotice, []byte(v.caller.Name+" is typing in this pane, from their wall."))
	} else if !v.args.Tile && deliberate && p.holder != v {
		p.hand(v)
		p.viewersChanged()
	}
	taken := p.takesKeys()
	if !p.writeFrom(v.caller, out) {
		v.refusing = true // a paste with a hole in it is worse than one cut short
		v.post(proto.FrameNotice, []byte(errNotReading.Message))
		return
	}
	if v.pasting = pasting; deliberate || clicked {
		p.typed(v.caller, kinds, true, taken)
	}
	if v.due = time.Now(); (deliberate || clicked) && !v.args.Tile {
		p.active = v.due
	}
	if v.timer != nil && v.timer.Stop() { // its echo is not kept waiting
		v.timer = nil
		p.showAll()
	}
}
