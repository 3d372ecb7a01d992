package pane

import (
	"cmp"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// On the alternate screen most keys are commands, and no Enter need follow.
const draftLapse = 10 * time.Second

// draft is what has been typed since the last Enter, Ctrl-C or Ctrl-U.
type draft struct {
	// Touched says that the line may hold something, whoever put it there.
	Touched bool `json:"touched,omitempty"`
	// At is when a person, By, last wrote in it.
	At        time.Time `json:"at,omitzero"`
	By        string    `json:"by,omitempty"`
	Alternate bool      `json:"alternate,omitempty"`
	// Taken says that it went to a command that reads keys, and so will not come up at the next prompt.
	Taken bool `json:"taken,omitempty"`
}

// takesKeys reports whether a shell's command is reading keys. It must be asked before they are typed.
func (p *Pane) takesKeys() bool { return p.rec.Shell.Phase == running && !p.tty.Canonical() }

// typed notes that a person, or else a script, has typed.
func (p *Pane) typed(from *Caller, kinds attention.Typing, person, taken bool) {
	p.typedAt = p.reg.settings.Now()
	d, was, state := &p.rec.Draft, p.rec.Draft, p.rec.Attention.Status.State
	if kinds&attention.Cleared != 0 {
		*d = draft{}
	}
	if kinds&(attention.Unfinished|attention.Recalled) != 0 {
		d.Touched, d.Taken = true, taken
	}
	if kinds&attention.Unfinished != 0 && person {
		d.At, d.By, d.Alternate = p.typedAt, from.Name, p.term.Modes().Has(screen.AltScreen)
	}
	changed, atPrompt := p.rec.Attention.Typed(kinds, p.typedAt), p.rec.Shell.prompting()
	p.shellTyped(from, kinds)
	if kinds&attention.Entered != 0 || state == proto.NeedsYou && kinds&attention.Wrote != 0 ||
		kinds&attention.Cancelled != 0 && (state == proto.NeedsYou || state == proto.Working) {
		p.beginTurn(person || atPrompt)
	}
	if changed || d.Touched != was.Touched || d.At.IsZero() != was.At.IsZero() {
		p.dirty = true
		p.publish()
		p.settleSoon()
	}
}

// draftedBy reports whether a person has a half-typed line, and who.
func (p *Pane) draftedBy() (name string, drafted bool) {
	d := p.rec.Draft
	return d.By, !d.At.IsZero() && (!d.Alternate || p.reg.settings.Now().Sub(d.At) < draftLapse)
}

func (p *Pane) errDraft(by, force string) error {
	return proto.Errorf(proto.CodeDraft, "%s has a half-typed line in %s, so nothing was typed; wait until it is entered or erased with Ctrl-U, or %s", cmp.Or(by, "someone"), p.rec.Name, force)
}
