package tui

import (
	"image"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/chrome"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	doubleClick = 400 * time.Millisecond
	wheelRows   = 3
)

// click is the last one on a row. second says that it followed another on the same row.
type click struct {
	row    string
	at     time.Time
	second bool
}

// mouse acts on what is on the screen now, so unlike a key it is not kept for later.
func (m *root) mouse(msg tea.MouseMsg) {
	if m.holding() || m.attaching != nil || m.settings.NoMouse {
		return
	}
	event := msg.Mouse()
	switch msg.(type) {
	case tea.MouseWheelMsg:
		m.wheel(event.Button)
	case tea.MouseClickMsg:
		if event.Button == tea.MouseLeft && m.dialog == nil {
			m.press(image.Pt(event.X, event.Y))
		}
	case tea.MouseReleaseMsg: // not on the press, or an attached program would get the release
		if m.click.second && m.dialog == nil && m.click.row == m.active.List().SelectedID() {
			m.click = click{}
			m.open()
		}
	}
}

func (m *root) wheel(button tea.MouseButton) {
	action, rows := keys.Down, wheelRows
	if button == tea.MouseWheelUp {
		action, rows = keys.Up, -wheelRows
	} else if button != tea.MouseWheelDown {
		return
	}
	if screen, ok := m.active.(view.Screen); ok && m.dialog == nil {
		screen.Scroll(rows)
	} else if m.dialog == nil {
		m.active.List().Scroll(rows)
		m.attention.Chosen()
	} else if command := m.dialog.Commands()[action]; command.Run != nil && m.dialog.Scopes()[0] != keys.InForm {
		m.apply(command.Run())
	}
}

func (m *root) press(at image.Point) {
	last, list, inside := m.click, m.active.List(), m.layout.List.Inset(1)
	m.click, m.notice, m.filter = click{}, form.Note{}, nil
	if at.Y == 0 {
		if i := chrome.TabAt(m.tabEntries(), m.banner, m.context(), m.env.Size.Cols, at.X); i >= 0 {
			m.turnTo(m.tabs[i].view)
		}
	} else if at.In(inside) && list.Click(at.X-inside.Min.X, at.Y-inside.Min.Y) {
		m.attention.Chosen()
		m.click = click{list.SelectedID(), m.env.Now, last.row == list.SelectedID() && m.env.Now.Sub(last.at) < doubleClick}
	}
}

// open does what Enter does by default on the selected row.
func (m *root) open() {
	commands := m.active.Commands()
	for _, action := range []keys.Action{keys.Attach, keys.Open, keys.ViewAs, keys.Edit} {
		if command, ok := commands[action]; ok && command.Why != "" {
			m.say(command.Why, theme.Warn)
			return
		} else if ok {
			m.apply(command.Run())
			return
		}
	}
}
