package pane

import (
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

const (
	// busyLook is how often a pane that keeps printing is looked at, unless rules know its program.
	busyLook = time.Second
	// A job can start or stop reading without printing anything. So while a quiet one is taken to be working
	// or asking, it is glanced at, after pauses as long as its silence so far, and at least glanceStep.
	glanceStep = 2 * time.Second
)

// looking is where a pane's looks stand. It is guarded by the pane's mu.
type looking struct {
	lookedAt time.Time
	ruled    bool
	// glanced is what the last look found.
	glanced foreground.Terminal
	// quietSince is when the pane stopped printing, and glanceDue when it is next glanced at; zero for never.
	quietSince, glanceDue time.Time
}

// look tells the tracker what the kernel and the screen show. The caller does not hold mu, since the
// kernel can be slow to describe a process.
func (p *Pane) look() (l attention.Look) {
	p.mu.Lock()
	tty, offset, typedAt := p.tty, p.term.Offset(), p.typedAt
	p.mu.Unlock()
	glanced, ok := tty.Glance()
	if !ok {
		return l
	}
	view := foreground.Look(glanced)
	l.Job, l.Reading, l.Blind, l.Canonical, l.Echo = view.Job, view.Reading, view.Blind, view.Canonical, view.Echo
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || !p.typedAt.Equal(typedAt) || view.Reading && p.term.Offset() != offset { // another look follows
		return l
	}
	state, t, rules := p.term.State(), &p.rec.Attention, p.reg.config.Load().Rules
	l.Title, l.Lines, l.Alternate = p.term.Title(), p.text(0), state.Modes.Has(screen.AltScreen)
	p.glanced, l.Launched = view.Terminal, view.Group == p.rec.PID
	l.Polling = view.Polling && state.Cursor.Visible
	for x, cell := range p.term.Row(state.Cursor.Y).Cells() {
		if x < state.Cursor.X {
			l.Cursor += string(cell.Text)
		}
	}
	for y := min(state.Cursor.Y, len(l.Lines)) - 1; y >= 0 && strings.TrimSpace(l.Above) == ""; y-- {
		l.Above = l.Lines[y]
	}
	before, item := t.Status, t.Item
	t.Looked(l, rules, p.reg.settings.Now())
	t.Showing(l.Lines[max(len(l.Lines)-promptRows, 0):])
	if p.lookedAt, p.ruled = time.Now(), rules != nil && rules.Knows(l.Job); t.Status != before || t.Item != item {
		p.dirty = p.dirty || t.Status != before
		p.noteSeen()
		p.publish()
	}
	return l
}

// lookAfterOutput is called as a pane settles, with whether it is still printing.
func (p *Pane) lookAfterOutput(busy bool) {
	p.mu.Lock()
	due := !busy || p.ruled || time.Since(p.lookedAt) >= busyLook
	p.quietSince, p.glanceDue = time.Now(), time.Time{}
	if p.mu.Unlock(); due {
		p.look()
	}
	if !busy {
		p.saveOrWarn()
		p.reg.glanceAt(p.planGlance())
	}
}

// planGlance returns when the pane is next glanced at. An idle one never is.
func (p *Pane) planGlance() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.rec.Attention
	waits := p.glanced.Reading || !p.glanced.Canonical
	if p.glanceDue = (time.Time{}); p.tty != nil && !p.flow.settling && !t.Resting() && (!waits || t.Kernel.State == proto.NeedsYou) {
		p.glanceDue = time.Now().Add(max(glanceStep, time.Since(p.quietSince))).Round(glanceStep) // so that panes share a wake
	}
	return p.glanceDue
}

// glance looks at the pane if its time has come and the terminal has changed, and returns when it is next due.
func (p *Pane) glance() time.Time {
	p.mu.Lock()
	tty, was, due := p.tty, p.glanced, p.glanceDue
	p.mu.Unlock()
	if due.IsZero() || time.Now().Before(due) {
		return due
	}
	if now, ok := tty.Glance(); ok && now != was {
		p.look()
		p.saveOrWarn()
	}
	return p.planGlance()
}

// glanceAt sees that the one timer for all panes' glances fires by then.
func (r *Registry) glanceAt(due time.Time) {
	r.choresMu.Lock()
	defer r.choresMu.Unlock()
	if due.IsZero() || !r.glanceDue.IsZero() && !due.Before(r.glanceDue) {
		return
	}
	if r.glanceDue = due; r.glancing != nil {
		r.glancing.Stop()
	}
	r.glancing = time.AfterFunc(time.Until(due), func() {
		r.choresMu.Lock()
		r.glanceDue = time.Time{}
		r.choresMu.Unlock()
		r.run(func() {
			for _, p := range r.List() {
				r.glanceAt(p.glance())
			}
		})
	})
}
