package main

import (
	"bytes"
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight, margin = 9, 18, 12
	ink, paper, faint             = "#d8dee4", "#16191e", "#7d8590"
)

// render stacks the shots, each on a dark card. Every row of the screen is a line of the file.
func render(shots []shot) []byte {
	const width, height = cols*cellWidth + 2*margin, rows*cellHeight + 2*margin
	var b bytes.Buffer
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-size="15" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">`+"\n",
		width, len(shots)*(height+margin)-margin)
	for i := range shots {
		fmt.Fprintf(&b, `<g transform="translate(%d %d)"><rect x="%d" y="%[3]d" width="%d" height="%d" rx="8" fill="%s"/>`+"\n",
			margin, i*(height+margin)+margin, -margin, width, height, paper)
		for y := range shots[i] {
			renderRow(&b, shots[i][y][:], y*cellHeight)
		}
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}

// renderRow places each word and border by itself, so that the columns line up in any font.
func renderRow(b *bytes.Buffer, cells []uv.Cell, top int) {
	for from, to := 0, 0; from < len(cells); from = to {
		first, text := cells[from], ""
		for to = from; to < len(cells) && cells[to].Style.Equal(&first.Style) && kind(cells[to]) == kind(first); to++ {
			text += cells[to].Content
		}
		fill, left, width := colorOf(first.Style), from*cellWidth, (to-from)*cellWidth
		if first.Style.Attrs&uv.AttrReverse != 0 {
			fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`, left, top, width, cellHeight, fill)
			fill = paper
		}
		switch kind(first) {
		case " ":
		case "":
			weight := ""
			if first.Style.Attrs&uv.AttrBold != 0 {
				weight = ` font-weight="bold"`
			}
			fmt.Fprintf(b, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`, left, top+14, width, fill, weight, html.EscapeString(text))
		default:
			renderBorder(b, first.Content, left, top, to-from, fill)
		}
	}
	b.WriteByte('\n')
}

const lightBorders, heavyBorders = "─│╭╮╰╯", "━┃┏┓┗┛"

// kind is a space, a border's own character, or for text nothing.
func kind(c uv.Cell) string {
	if strings.TrimSpace(c.Content) == "" {
		return " "
	} else if strings.Contains(lightBorders+heavyBorders, c.Content) {
		return c.Content
	}
	return ""
}

// renderBorder draws n of one box-drawing character as lines, which a font would leave gaps in.
func renderBorder(b *bytes.Buffer, char string, left, top, n int, stroke string) {
	weight, at := 1, strings.Index(lightBorders, char)
	if at < 0 {
		weight, at = 2, strings.Index(heavyBorders, char)
	}
	shape := [...]string{"m0 9h9", "m4.5 0v18", "m9 9h-4.5v9", "m0 9h4.5v9", "m4.5 0v9h4.5", "m4.5 0v9h-4.5"}[at/len(char)]
	if at == 0 {
		shape, n = fmt.Sprintf("m0 9h%d", n*cellWidth), 1
	}
	for i := range n {
		fmt.Fprintf(b, `<path d="M%d %d%s" fill="none" stroke="%s" stroke-width="%d"/>`, left+i*cellWidth, top, shape, stroke, weight)
	}
}

func colorOf(style uv.Style) string {
	palette := [...]string{faint, "#f47067", "#57c785", "#e5c07b", "#6cb6ff", "#c678dd", "#56b6c2", ink}
	switch c := style.Fg.(type) {
	case ansi.BasicColor:
		return palette[c%8]
	case color.Color:
		r, g, b, _ := c.RGBA()
		return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
	}
	if style.Attrs&uv.AttrFaint != 0 {
		return faint
	}
	return ink
}
