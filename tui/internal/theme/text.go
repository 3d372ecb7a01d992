package theme

import (
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
)

// Clean makes text from elsewhere safe to draw on one line.
func Clean(text string) string { return proto.Clean(text, proto.MaxAlert) }

// Cut shortens a line, which may be styled, to at most width columns, and marks the cut.
func Cut(line string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(line, width, "…")
}

// Fit cuts or pads a line to exactly width columns.
func Fit(line string, width int) string {
	if has := ansi.StringWidth(line); has <= width {
		return line + strings.Repeat(" ", width-has)
	}
	line = Cut(line, width)
	return line + strings.Repeat(" ", max(width-ansi.StringWidth(line), 0))
}

// Spread puts left and right at the two ends of a line. If both do not fit, left gives way.
func Spread(left, right string, width int) string {
	right = Cut(right, width)
	return Fit(left, width-ansi.StringWidth(right)) + right
}

// Steady reduces each character whose width terminals disagree on, such as a joined emoji, to its
// first code point, so that what follows it on the line stays in its column everywhere. It also does [Fold].
func Steady(line string) string {
	if line = Fold(line); ansi.StringWidth(line) == ansi.StringWidthWc(line) {
		return line
	}
	var b strings.Builder
	for state := ansi.NormalState; line != ""; {
		part, width, n, next := ansi.DecodeSequence(line, state, nil)
		if width > 0 && ansi.StringWidthWc(part) != width {
			if part = string([]rune(part)[0]); ansi.StringWidthWc(part) != ansi.StringWidth(part) {
				part = "?"
			}
			part = Fit(part, width)
		}
		b.WriteString(part)
		line, state = line[n:], next
	}
	return b.String()
}

// Wrap cleans a paragraph and breaks it into lines of at most width columns.
func (t Tone) Wrap(text string, width int) []string {
	lines := Break(Clean(text), width)
	for i, line := range lines {
		lines[i] = t.Render(line)
	}
	return lines
}

// Break breaks text, which may be styled, into lines of at most width columns, between words where it can.
func Break(text string, width int) []string {
	width = max(width, 1)
	return strings.Split(ansi.Hardwrap(ansi.Wrap(text, width, ""), width, true), "\n") // Wrap lets hyphens run over
}

// Count writes "1 pane" or "2 panes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
