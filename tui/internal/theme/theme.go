// Package theme is how the console looks. It uses only the 16 ANSI colours and attributes, which the
// person's own palette makes readable on a light or a dark background.
package theme

import (
	"image/color"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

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

// look is how a tone is drawn. Its colour is nil for the terminal's own.
type look struct {
	colour               color.Color
	bold, faint, reverse bool
}

func (t Tone) look() look {
	cool, warm := ansi.Cyan, ansi.Yellow
	if light.Load() { // few palettes make those two readable on white
		cool, warm = ansi.Blue, ansi.Magenta
	}
	return [...]look{
		Dim: {faint: true}, Strong: {bold: true}, Accent: {colour: cool, bold: true}, Good: {colour: ansi.Green}, Busy: {colour: cool},
		Warn: {colour: warm, bold: true}, Bad: {colour: ansi.Red, bold: true}, Selected: {bold: true, reverse: true},
	}[t]
}

// Style returns how the tone is drawn.
func (t Tone) Style() lipgloss.Style {
	l := t.look()
	s := lipgloss.NewStyle().Bold(l.bold).Faint(l.faint).Reverse(l.reverse)
	if l.colour != nil {
		s = s.Foreground(l.colour)
	}
	return s
}

// Render draws one line of unstyled text in the tone. It does without Style, whose layout was a third of a frame's cost.
func (t Tone) Render(text string) string {
	if t == Plain || text == "" {
		return text
	}
	return t.Attributes().Styled(text)
}

// Attributes returns how the tone is drawn, in the form to which more can be added.
func (t Tone) Attributes() ansi.Style {
	l, s := t.look(), ansi.Style{}
	if l.bold {
		s = s.Bold()
	}
	if l.faint {
		s = s.Faint()
	}
	if l.reverse {
		s = s.Reverse(true)
	}
	if l.colour != nil {
		s = s.ForegroundColor(l.colour)
	}
	return s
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
