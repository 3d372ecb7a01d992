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
	// Erased says that Ctrl-U came after text, and Escaped that the shell's editor may be taking keys as commands.
	Erased  bool `json:"erased,omitempty"`
	Escaped bool `json:"escaped,omitempty"`
	// Answered says that a command asked the terminal something, and may have left the answer to the next prompt.
	Answered bool `json:"answered,omitempty"`
	// Sent is how many bytes of a line sends have left with the kernel's line editor.
	Sent int `json:"sent,omitempty"`
}

// takesKeys reports whether a shell's command is reading keys. It must be asked before they are typed.
func (p *Pane) takesKeys() bool { return p.rec.Shell.Phase == running && !p.tty.Canonical() }

// typed notes that a person, or else a script, has typed.
func (p *Pane) typed(from *Caller, kinds attention.Typing, person, taken bool) {
	p.typedAt = p.reg.settings.Now()
	d, was, state := &p.rec.Draft, p.rec.Draft, p.rec.Attention.Status.State
	atPrompt := p.rec.Shell.prompting()
	if kinds.EndsLine() {
		*d = draft{}
	} else if kinds&attention.Cleared != 0 {
		*d = draft{Erased: was.Touched || was.Erased, Escaped: was.Escaped, By: was.By}
	}
	escapes := kinds&attention.Escaped != 0 && atPrompt
	if d.Escaped = d.Escaped || escapes && p.rec.Shell.Kind != "dash"; kinds&(attention.Unfinished|attention.Recalled) != 0 || escapes {
		d.Touched, d.Taken = true, taken
	}
	if person && (kinds&attention.Unfinished != 0 || kinds&attention.Recalled != 0 && atPrompt || escapes) {
		d.At, d.By, d.Alternate = p.typedAt, from.Name, p.term.Modes().Has(screen.AltScreen)
	}
	changed := p.rec.Attention.Typed(kinds, p.typedAt)
	p.rec.Shell.Command.Written = p.rec.Shell.Command.Written || atPrompt && was.Touched && kinds&attention.Entered != 0
	p.shellTyped(from, kinds)
	if kinds&attention.Entered != 0 || state == proto.NeedsYou && kinds&attention.Wrote != 0 ||
		kinds&attention.Cancelled != 0 && (state == proto.NeedsYou || state == proto.Working) {
		p.beginTurn(person || atPrompt)
	}
	if changed { // a draft is not listed, and the key's echo waits for the lock
		p.publish()
	}
	if changed || d.Touched != was.Touched || d.At.IsZero() != was.At.IsZero() || d.Escaped != was.Escaped {
		p.dirty = true
		p.settleSoon()
	}
}

// draftedBy reports whether a person has a half-typed line, and who.
func (p *Pane) draftedBy() (name string, drafted bool) {
	d := p.rec.Draft
	return d.By, !d.At.IsZero() && (!d.Alternate || p.reg.settings.Now().Sub(d.At) < draftLapse) || d.By != "" && (d.Escaped || p.leftOver())
}

// lineInUse reports whether anyone, person or script, has left the shell's line unfit for a command.
func (p *Pane) lineInUse() bool { return p.rec.Draft.Touched || p.rec.Draft.Escaped || p.leftOver() }

// leftOver reports whether Ctrl-U has left text after the cursor. A prompt on the right is further off.
func (p *Pane) leftOver() bool {
	const near = 4
	if !p.rec.Draft.Erased || !p.rec.Shell.prompting() {
		return false
	}
	cursor := p.term.State().Cursor
	for x, cell := range p.term.Row(cursor.Y).Cells() {
		if cursor.X <= x && x < cursor.X+near && string(cell.Text) != " " {
			return true
		}
	}
	return false
}

func (p *Pane) errDraft(by, force string) error {
	if p.rec.Draft.Escaped {
		return proto.Errorf(proto.CodeDraft, "%s has pressed Escape at the prompt of %s, which may now take text as commands, so nothing was typed; wait for Enter or Ctrl-C there, or %s",
			cmp.Or(by, "someone"), p.rec.Name, force)
	}
	return proto.Errorf(proto.CodeDraft, "%s has a half-typed line in %s, so nothing was typed; wait until it is entered or cancelled with Ctrl-C, or %s", cmp.Or(by, "someone"), p.rec.Name, force)
}
