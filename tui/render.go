package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/chrome"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxNotice bounds a notice, in lines.
const maxNotice = 3

// noticeLines is the answer to the last key, or else the fault that the fleet is living with; and then,
// unless a dialog needs the room, any warning and news.
func (m *root) noticeLines() []string {
	var notes []form.Note
	if err := chrome.Fault(m.env); m.notice.Text != "" {
		notes = append(notes, m.notice)
	} else if err != nil {
		notes = append(notes, form.Note{Text: "✗ " + err.Error(), Tone: theme.Bad})
	}
	if notes = append(notes, m.tasks.notes()...); m.dialog == nil {
		notes = append(notes, m.news.Notes(m.env)...)
	}
	lines := form.Wrap(notes, m.env.Size.Cols-2)
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return lines[:min(len(lines), maxNotice)]
}

// detail returns what the active view has to say of its selected row.
func (m *root) detail() (title string, lines []string) {
	if v, ok := m.active.(view.Detailed); ok {
		return v.Detail(m.env.DetailSize.Cols)
	}
	return "", nil
}

func (m *root) arrange() {
	m.env.Shown = m.active.List()
	rows := 0
	_, detail := m.detail()
	if _, ok := m.selected(); (ok || detail != nil) && m.attaching == nil {
		_, _, rows = m.active.List().Position()
	}
	m.layout = chrome.Arrange(m.env.Size.Cols, m.env.Size.Rows, len(m.noticeLines()), rows)
	m.active.List().Resize(m.layout.List.Dx()-2, m.layout.List.Dy()-2)
	m.env.DetailSize = proto.Size{Cols: m.layout.Preview.Dx() - 4, Rows: m.layout.Preview.Dy() - 2}
}

func (m *root) View() tea.View {
	if m.kept {
		return m.frame
	}
	lines := m.lines()
	for i, line := range lines {
		lines[i] = theme.Steady(line)
	}
	v := tea.NewView(strings.Join(lines, "\n"))
	if v.AltScreen = true; !m.settings.NoMouse {
		v.MouseMode = tea.MouseModeCellMotion
	}
	m.frame = v
	return v
}

func (m *root) lines() []string {
	width := m.env.Size.Cols
	if m.attaching != nil { // Bubble Tea draws once more on return, before it says that the pane has let go
		return nil
	} else if !m.ready {
		return theme.Centre([]string{theme.Dim.Render("Reaching the daemon…")}, width, m.env.Size.Rows)
	}
	scopes, commands := m.bindings()
	lines := slices.Concat(
		[]string{chrome.Tabs(m.tabEntries(), m.banner, m.context(), width)}, m.body(), m.noticeLines(),
		[]string{m.statusLine(), chrome.Hints(scopes, commands, width)},
	)
	return lines[:min(len(lines), m.env.Size.Rows)]
}

func (m *root) tabEntries() (tabs []chrome.Tab) {
	if m.onlyChat {
		return nil
	}
	for _, t := range m.tabs {
		entry := chrome.Tab{Key: keys.LabelIn(keys.Everywhere, t.action), Name: t.name, Active: t.view == m.tab()}
		if t.view == m.attention {
			entry.Badge = len(m.env.Waiting)
		}
		tabs = append(tabs, entry)
	}
	return tabs
}

// context is named in the top line only if there is another.
func (m *root) context() string {
	if len(m.env.Contexts) > 1 {
		return m.env.Fleet.Me.Context
	}
	return ""
}

func (m *root) body() []string {
	l := m.layout
	var lines []string
	if screen, ok := m.active.(view.Screen); ok {
		lines = screen.Render(l.Body.Dx(), l.Body.Dy())
	} else {
		lines = chrome.List(m.active, l.List.Dx(), l.List.Dy())
	}
	if !l.Preview.Empty() {
		var preview []string
		if title, detail := m.detail(); detail != nil {
			preview = chrome.Detail(title, detail, l.Preview.Dx(), l.Preview.Dy())
		} else {
			p, _ := m.selected()
			preview = m.preview.Render(m.ports.Beside(p), l.Preview.Dx(), l.Preview.Dy())
		}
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
