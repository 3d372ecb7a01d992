package preview

import (
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Render draws the preview in a box of exactly that size. ports says what the pane listens on.
func (m *Model) Render(ports string, width, height int) []string {
	p := m.pane
	state, tone := m.env.State(p)
	if !m.env.Reachable(p.MachineID) {
		p.Viewers, p.Keyboard = nil, ""
	}
	box := theme.Box{
		Title:  theme.Strong.Render(view.Name(p)) + " " + tone.Render(state),
		Corner: theme.Dim.Render(fmt.Sprintf("%dx%d", p.Cols, p.Rows)),
		Footer: theme.Dim.Render(theme.Clean(details(m.env, p))),
		Border: theme.Dim,
	}
	if ports != "" {
		box.Footer = theme.Accent.Render(theme.Clean(ports)) + " " + theme.Dim.Render("("+keys.Label(keys.ShowPorts)+")  ") + box.Footer
	}
	why := m.target.why
	if m.err != nil && len(m.screen.Lines) > 0 {
		box.Footer = theme.Warn.Render("reconnecting…")
	} else if m.err != nil {
		why = m.err.Error()
	}
	if why != "" {
		return box.Render(theme.Centre(theme.Plain.Wrap("No preview: "+why+".", width-6), width-2, height-2), width, height)
	}
	profile := screen.Profile{Depth: screen.TrueColor} // Bubble Tea fits the colours to the terminal
	var lines []string
	for _, line := range crop(m.screen, height-2) {
		text, _ := profile.AppendANSI(nil, line, 0, width-2)
		lines = append(lines, string(text))
	}
	return box.Render(lines, width, height)
}

func crop(s screen.Screen, height int) []screen.Line {
	top := Top(s, height)
	return s.Lines[top:min(top+max(height, 0), len(s.Lines))]
}

// Top returns the first of the rows that matter most: the last that hold anything, unless that would lose the
// cursor. A full-screen program with no cursor, such as top, is read from its top.
func Top(s screen.Screen, height int) int {
	if height = max(height, 0); len(s.Lines) <= height {
		return 0
	}
	last := len(s.Lines) - 1
	for last > s.Cursor.Y && s.Lines[last].Text() == "" {
		last--
	}
	top := max(last+1-height, 0)
	if s.Cursor.Visible && s.Cursor.Y < top {
		top = max(s.Cursor.Y-height/2, 0)
	} else if !s.Cursor.Visible && (s.Modes.Has(screen.AltScreen) || s.Modes.Has(screen.AppCursor)) {
		top = 0
	}
	return top
}

// details is what the list has no room for, the most important first.
func details(env *view.Env, p proto.Pane) string {
	var parts []string
	if p.ExitCode != nil && *p.ExitCode != proto.ExitLost {
		parts = append(parts, fmt.Sprintf("exit %d", *p.ExitCode))
	}
	if p.Suspended {
		parts = append(parts, "suspended")
	}
	if len(p.Viewers) > 0 {
		parts = append(parts, "attached: "+strings.Join(view.People(p.Viewers), ", "))
	}
	if p.Keyboard != "" {
		parts = append(parts, "keyboard: "+p.Keyboard)
	}
	for _, g := range env.Shares(p) {
		who := "shared with " + proto.Holder(g.To)
		if env.Holds(g) {
			who = "shared by " + g.By
		}
		parts = append(parts, fmt.Sprintf("%s (%s, %s)", who, g.Caps.Strongest(), env.Left(g.ExpiresAt)))
	}
	if len(p.Command) > 0 {
		parts = append(parts, strings.Join(p.Command, " "))
	}
	if p.Dir != "" {
		parts = append(parts, p.Dir)
	}
	return strings.Join(parts, " · ")
}
