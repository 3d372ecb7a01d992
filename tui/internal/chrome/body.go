package chrome

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// maxProse keeps a paragraph readable on a wide terminal.
	maxProse = 76
	// minMargin is the least of the body that is worth showing beside a dialog.
	minMargin = 8
)

// List draws a view in a box of exactly that size.
func List(v view.View, width, height int) []string {
	list := v.List()
	selected, shown, total := list.Position()
	box := theme.Box{Title: theme.Strong.Render(theme.Clean(v.Title())), Border: theme.Dim}
	if s, ok := v.(view.Sectioned); ok {
		box.Title = strings.TrimSpace(box.Title + "  " + sections(s, width*2/3-lipgloss.Width(box.Title)))
	}
	if f, ok := v.(view.Footed); ok {
		text, tone := f.Footer()
		box.Footer = tone.Render(theme.Clean(text))
	}
	if filter := theme.Clean(list.Filter()); filter != "" {
		box.Title += " " + theme.Accent.Render("/"+filter)
	}
	if n := list.Marks(); n > 0 {
		box.Title += " " + theme.Warn.Render(fmt.Sprintf("* %d marked", n))
	}
	if shown > 0 {
		box.Corner = fmt.Sprintf("%d of %d", selected, shown)
	}
	if shown < total {
		box.Corner = strings.TrimSpace(fmt.Sprintf("%s (%d hidden)", box.Corner, total-shown))
	}
	box.Corner = theme.Dim.Render(box.Corner)
	var lines []string
	if shown > 0 {
		lines = list.Render()
	}
	advice := v.Advice()
	if shown == 0 && total > 0 {
		advice = []string{"Nothing matches the filter.", "Press " + keys.Label(keys.Back) + " to clear it."}
		if fault := list.FilterFault(); fault != "" {
			advice = slices.Insert(advice, 1, fault)
		}
	} else if fault := list.FilterFault(); fault != "" {
		box.Footer = theme.Warn.Render(theme.Clean(fault))
	}
	return box.Render(append(lines, prose(advice, width-2, height-2-len(lines))...), width, height)
}

// sections names a view's lists: as many as fit, around the one shown.
func sections(s view.Sectioned, width int) string {
	names, shown := s.Sections()
	line := theme.Accent.Render("[" + theme.Clean(names[shown]) + "]")
	before, after := names[:shown], names[shown+1:]
	fits := func(name string) bool { return lipgloss.Width(line+name)+2 <= width }
	for grew := true; grew; {
		if grew = len(after) > 0 && fits(after[0]); grew {
			line, after = line+"  "+theme.Clean(after[0]), after[1:]
		}
		if last := len(before) - 1; last >= 0 && fits(before[last]) {
			line, before, grew = theme.Clean(before[last])+"  "+line, before[:last], true
		}
	}
	if len(before) > 0 {
		line = "… " + line
	}
	if len(after) > 0 {
		line += " …"
	}
	return line
}

// Detail draws what a view says of its selected row, in a box of exactly that size.
func Detail(title string, lines []string, width, height int) []string {
	box := theme.Box{Title: theme.Strong.Render(theme.Clean(title)), Border: theme.Dim}
	if len(lines) > height-2 {
		box.Footer = "…"
	}
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return box.Render(lines, width, height)
}

// prose centres paragraphs, of which the first is a heading.
func prose(paragraphs []string, width, height int) []string {
	var lines []string
	for i, text := range paragraphs {
		tone := theme.Strong
		if i > 0 {
			tone, lines = theme.Plain, append(lines, "")
		}
		lines = append(lines, tone.Wrap(text, min(width-2, maxProse))...)
	}
	if len(lines) > height {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	}
	return theme.Centre(lines, width, height)
}

// Overlay draws a dialog over the body. It sits high and on the list, to leave the preview in view.
func Overlay(body []string, dialog view.Dialog, l Layout) []string {
	lines := dialog.Render(l.Body.Dx(), len(body))
	if len(lines) == 0 {
		return body
	}
	width := max(l.List.Dx(), lipgloss.Width(lines[0]))
	x, y := max(width-lipgloss.Width(lines[0]), 0)/2, min(1, len(body)-len(lines))
	if x < minMargin { // a sliver of the list beside it would only be noise
		for i, line := range lines {
			lines[i] = theme.Fit(theme.Fit("", max(x-1, 0))+line, width-min(x, 1)*2)
		}
		x = min(x, 1)
	}
	drawn := lipgloss.NewCompositor(
		lipgloss.NewLayer(strings.Join(body[y:y+len(lines)], "\n")),
		lipgloss.NewLayer(strings.Join(lines, "\n")).X(x).Z(1),
	).Render()
	copy(body[y:], strings.Split(drawn, "\n"))
	return body
}
