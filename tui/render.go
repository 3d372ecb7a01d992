package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/chrome"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
)

// maxNotice bounds a notice, in lines.
const maxNotice = 3

// noticeLines is the answer to the last key, or else the fault that the fleet is living with.
func (m *root) noticeLines() []string {
	notice := m.notice
	if err := chrome.Fault(m.env); notice.Text == "" && err != nil {
		notice.Text, notice.Tone = "✗ "+err.Error(), theme.Bad
	}
	if notice.Text == "" {
		return nil
	}
	lines := notice.Tone.Wrap(notice.Text, m.env.Size.Cols-2)
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return lines[:min(len(lines), maxNotice)]
}

func (m *root) arrange() {
	rows := 0
	if _, ok := m.selected(); ok && m.attaching == nil {
		_, _, rows = m.active.List().Position()
	}
	m.layout = chrome.Arrange(m.env.Size.Cols, m.env.Size.Rows, len(m.noticeLines()), rows)
	m.active.List().Resize(m.layout.List.Dx()-2, m.layout.List.Dy()-2)
}

func (m *root) View() tea.View {
	lines := m.lines()
	for i, line := range lines {
		lines[i] = theme.Steady(line)
	}
	v := tea.NewView(strings.Join(lines, "\n"))
	v.AltScreen = true
	return v
}

func (m *root) lines() []string {
	width := m.env.Size.Cols
	if m.attaching != nil { // Bubble Tea draws once more on return, before it says that the pane has let go
		return nil
	} else if !m.ready {
		return theme.Centre([]string{theme.Dim.Render("Reaching the daemon…")}, width, m.env.Size.Rows)
	}
	var tabs []chrome.Tab
	everywhere := keys.In(keys.Everywhere)
	for _, t := range m.tabs {
		binding := everywhere[slices.IndexFunc(everywhere, func(b keys.Binding) bool { return b.Action == t.action })]
		entry := chrome.Tab{Key: theme.Key(binding.Keys[0]), Name: t.name, Active: t.view == m.active}
		if t.view == m.attention {
			entry.Badge = len(m.env.Waiting)
		}
		tabs = append(tabs, entry)
	}
	scopes, commands := m.bindings()
	lines := slices.Concat(
		[]string{chrome.Tabs(tabs, m.banner, width)}, m.body(), m.noticeLines(),
		[]string{m.statusLine(), chrome.Hints(scopes, commands, width)},
	)
	return lines[:min(len(lines), m.env.Size.Rows)]
}

func (m *root) body() []string {
	l := m.layout
	lines := chrome.List(m.active, l.List.Dx(), l.List.Dy())
	if !l.Preview.Empty() {
		preview := m.preview.Render(l.Preview.Dx(), l.Preview.Dy())
		if l.Preview.Min.X == 0 {
			lines = append(lines, preview...)
		} else {
			for y := range lines {
				lines[y] += preview[y]
			}
		}
	}
	if m.dialog != nil {
		return chrome.Overlay(lines, m.dialog, l)
	}
	return lines
}

func (m *root) statusLine() string {
	width := m.env.Size.Cols
	switch {
	case m.job != nil:
		return theme.Spread(theme.Busy.Render(" "+theme.Clean(m.job.doing)+"…"), theme.Dim.Render("Ctrl-C stops waiting "), width)
	case m.filter != nil:
		return theme.Cut(theme.Accent.Render(" /")+m.filter.Render(width-3, true), width)
	}
	return chrome.Status(m.env, width)
}
