// Package help is the page that lists the key table.
package help

import (
	"slices"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/form"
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
	form.Scroller
	sections [][]string
}

// New returns the page with the scopes of the present view first, and the keys that cannot be used
// there greyed out. prefix names the key that an attached pane does not get.
func New(here []keys.Scope, commands view.Commands, prefix string) *Page {
	p := new(Page)
	for _, scope := range here {
		p.sections = append(p.sections, section(string(scope), scope, commands))
	}
	for _, scope := range append(keys.Listed(), keys.Prefixed, keys.Picking, keys.Watching, keys.Scrolling) {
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
		spelled[i] = keys.Spell(b.Keys[0])
		for _, key := range b.Keys[1:] {
			if more := spelled[i] + " " + keys.Spell(key); ansi.StringWidth(more) <= maxKeys {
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

// Render implements [view.Dialog]. Each section goes to the shortest column, so the first are at the top.
func (p *Page) Render(width, height int) []string {
	columns := make([][]string, max(min((width-3)/minColumn, maxColumns), 1))
	total := 0
	for _, s := range p.sections {
		shortest := 0
		for i := range columns {
			if len(columns[i]) < len(columns[shortest]) {
				shortest = i
			}
		}
		total = max(total, len(columns[shortest])+len(s))
		columns[shortest] = append(append(columns[shortest], s...), "")
	}
	lines := make([]string, total)
	for y := range lines {
		for _, column := range columns {
			var line string
			if y < len(column) {
				line = column[y]
			}
			lines[y] += " " + theme.Fit(line, (width-2)/len(columns)-1)
		}
	}
	return p.Frame("Keys", lines, width, height)
}
