package theme

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Box is a border with labels set into it. The labels may be styled.
type Box struct {
	// Title is at the top left, Corner at the top right and Footer at the bottom left.
	Title, Corner, Footer string
	Border                Tone
}

// Render returns exactly height lines of width columns, with as much of content as fits inside.
func (b Box) Render(content []string, width, height int) []string {
	lines := make([]string, max(height, 0))
	side := b.Border.Render("│")
	for y := range lines {
		switch {
		case width < 4:
			lines[y] = Fit("", width)
		case y == 0:
			lines[y] = b.edge("╭", b.Title, b.Corner, "╮", width)
		case y == height-1:
			lines[y] = b.edge("╰", b.Footer, "", "╯", width)
		case y <= len(content):
			lines[y] = side + Fit(content[y-1], width-2) + side
		default:
			lines[y] = side + Fit("", width-2) + side
		}
	}
	return lines
}

func (b Box) edge(first, left, right, last string, width int) string {
	room := width - 4
	label := func(text string) string {
		if text = Cut(text, room-2); text != "" {
			text = " " + text + " "
		}
		room -= ansi.StringWidth(text)
		return text
	}
	if left = label(left); ansi.StringWidth(right)+3 > room {
		right = ""
	}
	right = label(right)
	return b.Border.Render(first+"─") + left + b.Border.Render(strings.Repeat("─", room)) + right + b.Border.Render("─"+last)
}

// Centre places a block of lines in the middle of a space, keeping their left edges aligned.
func Centre(block []string, width, height int) []string {
	widest := 0
	for _, line := range block {
		widest = max(widest, ansi.StringWidth(line))
	}
	lines := make([]string, max(height-len(block), 0)/2)
	for _, line := range block {
		lines = append(lines, Fit("", (width-widest)/2)+line)
	}
	return lines
}

// Fill cuts or pads a block of lines to exactly that size.
func Fill(block []string, width, height int) []string {
	lines := make([]string, max(height, 0))
	copy(lines, block)
	for i := range lines {
		lines[i] = Fit(lines[i], width)
	}
	return lines
}
