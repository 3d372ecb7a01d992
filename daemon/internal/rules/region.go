package rules

import (
	"strings"
	"unicode/utf8"
)

// The parts of a pane that a rule can test.
const (
	regionTitle  = "title"
	regionBottom = "bottom"
	// regionPanel is below the last border, or inside the box that ends the screen.
	regionPanel = "panel"
	// regionAbovePrompt is above the last two borders, which are taken to enclose a prompt.
	regionAbovePrompt = "above-prompt"

	defaultLines = 12
	minBorder    = 8
	boxSides     = "│┃║"
)

// rowsOf leaves out blank rows and the sides of boxes. Indentation stays.
func rowsOf(lines []string) []string {
	rows := make([]string, 0, len(lines))
	for _, line := range lines {
		line = strings.TrimRight(strings.ReplaceAll(line, "\u00a0", " "), " "+boxSides)
		text := strings.TrimLeft(line, " ")
		if inside := strings.TrimLeft(text, boxSides); inside != text {
			line = inside
		}
		if line != "" {
			rows = append(rows, line)
		}
	}
	return rows
}

// isBorder takes any of the line and half-block characters, since programs change which they use.
func isBorder(row string) bool {
	row = strings.TrimLeft(row, " ")
	rest := strings.TrimLeftFunc(row, func(r rune) bool { return '─' <= r && r <= '▄' })
	return utf8.RuneCountInString(row[:len(row)-len(rest)]) >= minBorder
}

// lastBorder returns -1 if there is none.
func lastBorder(rows []string) int {
	y := len(rows) - 1
	for y >= 0 && !isBorder(rows[y]) {
		y--
	}
	return y
}

// region returns the last rows of a part of the screen.
func region(rows []string, name string, lines int) string {
	switch y := lastBorder(rows); name {
	case regionPanel:
		if y >= 0 && y == len(rows)-1 && strings.ContainsAny(rows[y], "╰└╚┗") {
			rows = rows[:y]
		}
		rows = rows[lastBorder(rows)+1:]
	case regionAbovePrompt:
		rows = rows[:max(lastBorder(rows[:max(y, 0)]), 0)]
	}
	return strings.Join(rows[max(len(rows)-lines, 0):], "\n")
}
