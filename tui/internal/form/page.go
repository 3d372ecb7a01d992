package form

import (
	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxPage is wide enough for a hash beside its label.
const maxPage = 84

// Scroller is all of a dialog that is only read, but for its Render.
type Scroller struct {
	// rows is how many were last in view, of total.
	offset, rows, total int
}

// Scopes implements [view.Dialog].
func (s *Scroller) Scopes() []keys.Scope { return []keys.Scope{keys.InPage} }

// Commands implements [view.Dialog].
func (s *Scroller) Commands() view.Commands {
	scroll := func(by int) view.Command {
		command := view.Do(func() { s.offset = max(min(s.offset+by, s.total-s.rows), 0) })
		command.Hidden = s.total <= s.rows
		return command
	}
	return view.Commands{
		keys.Cancel: view.Dismiss(),
		keys.Down:   scroll(1), keys.Up: scroll(-1), keys.PageDown: scroll(s.rows), keys.PageUp: scroll(-s.rows),
	}
}

// Input implements [view.Dialog].
func (s *Scroller) Input(tea.Msg) {}

// Frame draws the lines that are in view, in a box of exactly that size.
func (s *Scroller) Frame(title string, lines []string, width, height int) []string {
	s.rows, s.total = max(height-2, 1), len(lines)
	s.offset = max(min(s.offset, s.total-s.rows), 0)
	box := theme.Box{Title: theme.Strong.Render(theme.Clean(title)), Border: theme.Accent}
	if s.offset+s.rows < s.total {
		box.Footer = "↓ more"
	}
	return box.Render(lines[s.offset:], width, height)
}

// Fact is a labelled value. One with no value is left out.
type Fact struct{ Label, Value string }

// Page is a dialog of notes and then facts.
type Page struct {
	Scroller
	Title string
	Notes []Note
	Facts []Fact
}

// Render implements [view.Dialog].
func (p *Page) Render(width, height int) []string {
	width = min(width, maxPage)
	lines, labels := []string{""}, 0
	for _, note := range p.Notes {
		for _, line := range note.Tone.Wrap(note.Text, width-4) {
			lines = append(lines, " "+line)
		}
		lines = append(lines, "")
	}
	for _, fact := range p.Facts {
		labels = max(labels, len(fact.Label)+2)
	}
	for _, fact := range p.Facts {
		for _, line := range theme.Plain.Wrap(fact.Value, width-4-labels) {
			if fact.Value != "" {
				lines, fact.Label = append(lines, " "+theme.Dim.Render(theme.Fit(fact.Label, labels))+line), ""
			}
		}
	}
	if len(p.Facts) > 0 {
		lines = append(lines, "")
	}
	return p.Frame(p.Title, lines, width, min(len(lines)+2, height))
}
