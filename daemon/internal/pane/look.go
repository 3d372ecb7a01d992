package pane

import (
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/proto/screen"
)

// A pane is looked at when its output stops, and again after each of these pauses, since a job can print
// its prompt some time before it reads. The long ones are only for what looks like a question. After that
// it costs nothing until it prints again.
var lookPauses = [...]time.Duration{time.Second, 1500 * time.Millisecond, 8 * time.Second, time.Minute}

const (
	shortLooks = 2
	// busyLook is how often a pane that keeps printing is looked at, unless rules know its program.
	busyLook = time.Second
)

// looking is where a pane's looks stand. It is guarded by the pane's mu.
type looking struct {
	lookedAt time.Time
	ruled    bool
	// lookTimer is set for the next look at a quiet pane.
	lookTimer *time.Timer
}

// look tells the tracker what the kernel and the screen show. The caller does not hold mu, since the
// kernel can be slow to describe a process.
func (p *Pane) look() (l attention.Look) {
	p.mu.Lock()
	tty, offset, typedAt := p.tty, p.term.Offset(), p.typedAt
	p.mu.Unlock()
	var view foreground.View
	if tty.Control(func(fd int) { view = foreground.Look(fd) }) != nil {
		return l
	}
	l.Job, l.Reading, l.Blind, l.Canonical, l.Echo = view.Job, view.Reading, view.Blind, view.Canonical, view.Echo
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || !p.typedAt.Equal(typedAt) || view.Reading && p.term.Offset() != offset { // another look follows
		return l
	}
	state, t, rules := p.term.State(), &p.rec.Attention, p.reg.config.Load().Rules
	l.Title, l.Lines, l.Alternate = p.term.Title(), p.text(0), state.Modes.Has(screen.AltScreen)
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
	if p.lookTimer != nil {
		p.lookTimer.Stop()
	}
	due := p.ruled || time.Since(p.lookedAt) >= busyLook
	p.mu.Unlock()
	if !busy {
		p.lookAndWait(0)
	} else if due {
		p.look()
	}
}

// lookAndWait takes the nth look at a quiet pane, and sets the timer for the next.
func (p *Pane) lookAndWait(n int) {
	l := p.look()
	p.saveOrWarn()
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.rec.Attention
	if p.tty != nil && !p.flow.settling && !t.Shell.AtPrompt && !l.Reading && (n < shortLooks || n < len(lookPauses) && l.Asks() && l.Canonical) {
		p.lookTimer = time.AfterFunc(lookPauses[n], func() { p.reg.run(func() { p.lookAndWait(n + 1) }) })
	}
}
