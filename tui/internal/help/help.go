// Package help is the page that lists the key table.
package help

import (
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	minColumn, maxColumns = 38, 4
	// The keys take at least minKeys of a column, and a binding's other keys are listed up to maxKeys.
	minKeys, maxKeys = 6, 8
)

// Page implements [view.Dialog].
type Page struct {
	sections [][]string
	// rows is how many were last in view, of total.
	offset, rows, total int
}

// New returns the page with the scopes of the present view first, and the keys that cannot be used
// there greyed out. prefix names the key that an attached pane does not get.
func New(here []keys.Scope, commands view.Commands, prefix string) *Page {
	p := new(Page)
	for _, scope := range here {
		p.sections = append(p.sections, section(string(scope), scope, commands))
	}
	for _, scope := range [...]keys.Scope{
		keys.Everywhere, keys.InList, keys.OnPane, keys.OnAttention, keys.OnMachine, keys.OnGrant, keys.InForm,
		keys.Prefixed, keys.Watching, keys.Scrolling,
	} {
		title := string(scope)
		if scope == keys.Prefixed {
			title = "Attached, after " + prefix
		}
		if !slices.Contains(here, scope) {
			p.sections = append(p.sections, section(title, scope, nil))
		}
	}
	return p
}

func section(title string, scope keys.Scope, commands view.Commands) []string {
	bindings := keys.In(scope)
	spelled, width := make([]string, len(bindings)), minKeys
	for i, b := range bindings {
		spelled[i] = theme.Key(b.Keys[0])
		for _, key := range b.Keys[1:] {
			if more := spelled[i] + " " + theme.Key(key); ansi.StringWidth(more) <= maxKeys {
				spelled[i] = more
			}
		}
		width = max(width, ansi.StringWidth(spelled[i]))
	}
	lines := []string{theme.Strong.Render(title)}
	for i, b := range bindings {
		if key := theme.Fit(spelled[i], width+1); commands[b.Action].Why != "" {
			lines = append(lines, theme.Dim.Render(key+b.Help))
		} else {
			lines = append(lines, theme.Accent.Render(key)+b.Help)
		}
	}
	return lines
}

// Scope implements [view.Dialog].
func (p *Page) Scope() keys.Scope { return keys.InHelp }

// Commands implements [view.Dialog].
func (p *Page) Commands() view.Commands {
	scroll := func(by int) view.Command {
		return view.Do(func() { p.offset = max(min(p.offset+by, p.total-p.rows), 0) })
	}
	return view.Commands{
		keys.Cancel: view.Dismiss(),
		keys.Down:   scroll(1), keys.Up: scroll(-1), keys.PageDown: scroll(p.rows), keys.PageUp: scroll(-p.rows),
	}
}

// Input implements [view.Dialog].
func (p *Page) Input(tea.Msg) {}

// Render implements [view.Dialog]. Each section goes to the shortest column, so the first are at the top.
func (p *Page) Render(width, height int) []string {
	columns := make([][]string, max(min((width-3)/minColumn, maxColumns), 1))
	p.rows, p.total = max(height-2, 1), 0
	for _, s := range p.sections {
		shortest := 0
		for i := range columns {
			if len(columns[i]) < len(columns[shortest]) {
				shortest = i
			}
		}
		p.total = max(p.total, len(columns[shortest])+len(s))
		columns[shortest] = append(append(columns[shortest], s...), "")
	}
	p.offset = max(min(p.offset, p.total-p.rows), 0)
	lines := make([]string, p.rows)
	for y := range lines {
		for _, column := range columns {
			var line string
			if p.offset+y < len(column) {
				line = column[p.offset+y]
			}
			lines[y] += " " + theme.Fit(line, (width-2)/len(columns)-1)
		}
	}
	box := theme.Box{Title: theme.Strong.Render("Keys"), Border: theme.Accent}
	if p.offset+p.rows < p.total {
		box.Footer = "↓ more"
	}
	return box.Render(lines, width, height)
}
