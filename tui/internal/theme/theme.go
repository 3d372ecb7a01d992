// Package theme is how the console looks. It uses only the 16 ANSI colours and attributes, which the
// person's own palette makes readable on a light or a dark background.
package theme

import (
	"charm.land/lipgloss/v2"

	"github.com/purserhq/purser/proto"
)

// Tone is what a piece of text means to the reader.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Dim
	Strong
	Accent
	Good
	Busy
	Warn
	Bad
	Selected
)

// Style returns how the tone is drawn.
func (t Tone) Style() lipgloss.Style {
	s := lipgloss.NewStyle()
	cool, warm := lipgloss.Cyan, lipgloss.Yellow
	if light.Load() { // few palettes make those two readable on white
		cool, warm = lipgloss.Blue, lipgloss.Magenta
	}
	switch t {
	case Dim:
		return s.Faint(true)
	case Strong:
		return s.Bold(true)
	case Accent:
		return s.Foreground(cool).Bold(true)
	case Good:
		return s.Foreground(lipgloss.Green)
	case Busy:
		return s.Foreground(cool)
	case Warn:
		return s.Foreground(warm).Bold(true)
	case Bad:
		return s.Foreground(lipgloss.Red).Bold(true)
	case Selected:
		return s.Reverse(true).Bold(true)
	}
	return s
}

// Render draws one line of unstyled text in the tone.
func (t Tone) Render(text string) string {
	if t == Plain || text == "" {
		return text
	}
	return t.Style().Render(text)
}

// State returns a state as a glyph and a word, so that it reads without colour, and its tone.
func State(s proto.State) (string, Tone) {
	glyph, tone := "·", Dim
	switch s {
	case proto.NeedsYou:
		glyph, tone = "▲", Warn
	case proto.Failed:
		glyph, tone = "✗", Bad
	case proto.Done:
		glyph, tone = "✓", Good
	case proto.Working:
		glyph, tone = "●", Busy
	case proto.Idle:
		glyph = "○"
	}
	return glyph + " " + string(s), tone
}
