package wall

import (
	"image"
	"image/color"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v2"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/theme"
)

// span is a few words in one style.
type span struct {
	text  string
	style tcell.Style
}

// tone returns how the console draws a tone.
func (c *canvas) tone(t theme.Tone) tcell.Style {
	s := t.Style()
	style := tcell.StyleDefault.Bold(s.GetBold()).Dim(s.GetFaint()).Reverse(s.GetReverse())
	if c.depth == screen.Monochrome {
		return style
	}
	switch fg := s.GetForeground().(type) {
	case ansi.BasicColor:
		return style.Foreground(tcell.PaletteColor(int(fg)))
	case ansi.IndexedColor:
		return style.Foreground(tcell.PaletteColor(int(fg)))
	case color.RGBA:
		return style.Foreground(tcell.FromImageColor(fg))
	}
	return style
}

// style returns how a pane's cell is drawn. Its hyperlink is left behind.
func (c *canvas) style(s screen.Style) tcell.Style {
	has := func(a screen.Attr) bool { return s.Attr&a != 0 }
	style := tcell.StyleDefault.Bold(has(screen.Bold)).Dim(has(screen.Faint)).Italic(has(screen.Italic)).
		Reverse(has(screen.Reverse)).StrikeThrough(has(screen.Strike)).Underline(s.Attr.Underline() != 0)
	if c.depth == screen.Monochrome {
		return style
	}
	return style.Foreground(colorOf(s.Fg)).Background(colorOf(s.Bg))
}

func colorOf(c screen.Color) tcell.Color {
	if i, ok := c.Index(); ok {
		return tcell.PaletteColor(int(i))
	} else if r, g, b, ok := c.RGB(); ok {
		return tcell.NewRGBColor(int32(r), int32(g), int32(b))
	}
	return tcell.ColorDefault
}

// put draws one character that is meant to be so wide. One that tcell measures otherwise would shift the rest of its row.
func (c *canvas) put(x, y int, text string, width int, style tcell.Style) {
	if len(text) > 1 {
		if text = theme.Steady(text); len(text) == 2 && text[0] < utf8.RuneSelf && text[1] < utf8.RuneSelf { // a wide one, folded
			c.cells.Put(x+1, y, text[1:], style)
		}
	}
	if _, got := c.cells.Put(x, y, text, style); got > width || got == 0 {
		c.cells.Put(x, y, "?", style)
	}
}

// text draws spans from x up to the column end, marking a cut, and returns where they stop.
func (c *canvas) text(x, y, end int, spans ...span) int {
	for _, s := range spans {
		for g := displaywidth.StringGraphemes(theme.Cut(s.text, end-x)); g.Next(); x += g.Width() {
			if g.Width() > 0 {
				c.put(x, y, g.Value(), g.Width(), s.style)
			}
		}
	}
	return x
}

func (c *canvas) fill(box image.Rectangle, text string, style tcell.Style) {
	text = theme.Fold(text)
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			c.cells.Put(x, y, text, style)
		}
	}
}

// lines draws a pane's rows in a box, from the column left on. A character that an edge would cut is left out.
func (c *canvas) lines(box image.Rectangle, lines []screen.Line, left int, stale bool) {
	for y, line := range lines {
		for x, cell := range line.Cells() {
			if x -= left; x+cell.Width > box.Dx() {
				break
			} else if x < 0 || cell.Style.Attr&screen.Hidden != 0 {
				continue
			}
			if stale {
				cell.Style = screen.Style{Attr: screen.Faint}
			}
			c.put(box.Min.X+x, box.Min.Y+y, string(cell.Text), cell.Width, c.style(cell.Style))
		}
	}
}
