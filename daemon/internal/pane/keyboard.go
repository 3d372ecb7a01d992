package pane

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

// keyboard says which of a pane's viewers types and sets the size. It is guarded by the pane's mu.
type keyboard struct {
	holder *Viewer
	// active is when the holder got it, or last typed.
	active time.Time
	// waiting is who has asked for it, first first. idleTimer runs while anyone has.
	waiting   []*Viewer
	idleTimer *time.Timer
	// displaced is who lost it to a suspension, and gets it back afterwards.
	displaced *Viewer
}

// accepts reports whether a caller's input may reach the program now.
func (p *Pane) accepts(from *Caller) bool {
	return (from.Local || p.rec.SuspendedBy == "") && from.Rights().Caps.Has(access.Control)
}

func (v *Viewer) canType() bool { return !v.args.Watch && v.reason == nil && v.pane.accepts(v.caller) }

// typesAside reports whether the viewer is a tile, whose input goes in beside the holder's as a send does.
func (v *Viewer) typesAside() bool { return v.args.Tile && v.reason == nil && v.pane.accepts(v.caller) }

func (v *Viewer) samePerson(other *Viewer) bool {
	return other != nil && v.caller.Person == other.caller.Person
}

// Standing reports whether the viewer can type, whether it holds the keyboard, and who is waiting for that.
func (v *Viewer) Standing() (control, keyboard bool, waiting []string) {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	for _, w := range v.pane.waiting {
		waiting = append(waiting, w.caller.Name)
	}
	control = v.canType()
	return control || v.typesAside(), control && v.pane.holder == v, waiting
}

// hand gives v the keyboard. The viewers are kept in the order in which they last held it.
func (p *Pane) hand(v *Viewer) {
	p.holder, p.active = v, time.Now()
	p.viewers = append(slices.DeleteFunc(p.viewers, func(other *Viewer) bool { return other == v }), v)
}

// settleKeyboard moves the keyboard on from a holder who cannot type, or is idle while others wait.
func (p *Pane) settleKeyboard() {
	p.waiting = slices.DeleteFunc(p.waiting, func(v *Viewer) bool { return !v.canType() })
	if p.holder != nil && !p.holder.canType() {
		p.holder = nil
	}
	idle := p.reg.config.Load().KeyboardIdle
	if len(p.waiting) > 0 && (p.holder == nil || time.Since(p.active) >= idle) {
		p.hand(p.waiting[0])
	}
	for i := len(p.viewers) - 1; i >= 0 && p.holder == nil; i-- {
		if p.viewers[i].canType() {
			p.hand(p.viewers[i])
		}
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(v *Viewer) bool { return v.samePerson(p.holder) })
	for _, v := range p.viewers {
		if v != p.holder && !v.typesAside() {
			v.endPaste()
		}
	}
	if p.idleTimer != nil {
		p.idleTimer.Stop()
	}
	if len(p.waiting) > 0 {
		p.idleTimer = time.AfterFunc(idle-time.Since(p.active), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.viewersChanged()
		})
	}
}

// endPaste closes a paste that the viewer cannot finish, or the program would take all that follows as pasted.
func (v *Viewer) endPaste() {
	if v.pasting {
		v.pasting, v.refusing = false, true
		v.pane.writeFrom(nil, []byte(pasteEnd))
	}
}

// Keyboard makes a move. For a viewer who cannot type it does nothing.
func (v *Viewer) Keyboard(move proto.KeyboardMove) {
	p := v.pane
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !v.canType():
	case move == proto.KeyboardGive && p.holder == v && len(p.waiting) > 0:
		p.hand(p.waiting[0])
	case move == proto.KeyboardWithdraw:
		p.waiting = slices.DeleteFunc(p.waiting, v.samePerson)
	case move == proto.KeyboardAsk && (v.caller.Person == Custodian || v.samePerson(p.holder)):
		p.hand(v)
	case move == proto.KeyboardAsk && !slices.ContainsFunc(p.waiting, v.samePerson):
		p.waiting = append(p.waiting, v)
	}
	p.viewersChanged()
}

// Suspend refuses remote input from now on, and drops what is queued. It returns when that is on disk.
func (p *Pane) Suspend(by string) (changed bool, err error) {
	err = p.change(func(r *record) {
		if changed = r.SuspendedBy == ""; !changed {
			return
		}
		if r.SuspendedBy, p.displaced = by, nil; p.holder != nil && !p.holder.caller.Local {
			p.displaced = p.holder
		}
		for _, c := range p.input.chunks {
			c.barred = c.barred || c.from != nil && !c.from.Local
		}
		p.viewersChanged()
	})
	if err != nil {
		err = proto.Errorf(proto.CodeFailed, "that is suspended, but only until the daemon restarts, since it could not be stored (%v); free some space on the disk, and it will be", cmp.Or(p.saves.Fault(), err))
	}
	return changed, err
}

// Resume types text and keys, ahead of any remote input, and ends the suspension. If they cannot be
// typed it stays.
func (p *Pane) Resume(ctx context.Context, from *Caller, text []byte, keys []screen.Key) error {
	if !p.Info().Suspended && len(text)+len(keys) > 0 {
		return proto.Errorf(proto.CodeRefused, "%s is not suspended, and nothing was typed; `purser send` types in it", p.Info().Name)
	}
	if len(text)+len(keys) > 0 {
		exempt := *from
		exempt.Local = true
		if _, err := p.Send(ctx, &exempt, Input{Text: text, Keys: keys, Force: true}); err != nil {
			return err
		}
	}
	return p.commit(func(r *record) { r.SuspendedBy = "" }, func() {
		if p.displaced != nil && p.displaced.canType() {
			p.hand(p.displaced)
		}
		p.displaced = nil
		p.viewersChanged()
	})
}

func (p *Pane) errSuspended() error {
	return proto.Errorf(proto.CodeSuspended, "%s has suspended %s, so it takes no input from afar; its machine's custodian ends that with `purser resume`", p.rec.SuspendedBy, p.rec.Name)
}
