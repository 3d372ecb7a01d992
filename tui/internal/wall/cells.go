package wall

import (
	"image"
	"image/color"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/theme"
)

// span is a few words in one style.
type span struct {
	text  string
	style screen.Style
}

// tone returns how the console draws a tone, with some more attributes.
func tone(t theme.Tone, more ...screen.Attr) (style screen.Style) {
	s := t.Style()
	if s.GetBold() {
		style.Attr |= screen.Bold
	}
	if s.GetFaint() {
		style.Attr |= screen.Faint
	}
	if s.GetReverse() {
		style.Attr |= screen.Reverse
	}
	for _, attr := range more {
		style.Attr |= attr
	}
	switch fg := s.GetForeground().(type) {
	case ansi.BasicColor:
		style.Fg = screen.Indexed(uint8(fg))
	case ansi.IndexedColor:
		style.Fg = screen.Indexed(uint8(fg))
	case color.RGBA:
		style.Fg = screen.RGB(fg.R, fg.G, fg.B)
	}
	return style
}

// put draws one character, as the terminal is to be sent it.
func (s *sheet) put(x, y int, c screen.Cell) {
	if len(c.Text) > screen.MaxCluster { // a name may pile up more accents than a cell holds
		_, size := utf8.DecodeRune(c.Text)
		c.Text = c.Text[:size]
	}
	if len(c.Text) > 1 && theme.ASCII() {
		first, _ := utf8.DecodeRune(c.Text)
		s.fill(image.Rect(x, y, x+c.Width, y+1), string(theme.Likeness(first)), c.Style)
	} else {
		s.set(x, y, c)
	}
}

// text draws spans from x up to the column end, marking a cut, and returns where they stop.
func (s *sheet) text(x, y, end int, spans ...span) int {
	for _, words := range spans {
		for g := displaywidth.BytesGraphemes([]byte(theme.Cut(words.text, end-x))); g.Next(); x += g.Width() {
			if g.Width() > 0 {
				s.put(x, y, screen.Cell{Text: g.Value(), Width: g.Width(), Style: words.style})
			}
		}
	}
	return x
}

// fill covers a box with a character that is one column wide.
func (s *sheet) fill(box image.Rectangle, text string, style screen.Style) {
	c := screen.Cell{Text: []byte(theme.Fold(text)), Width: 1, Style: style}
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			s.set(x, y, c)
		}
	}
}

// lines draws a pane's rows in a box, from the column left on. A character that an edge would cut is left out, and so are hyperlinks.
func (s *sheet) lines(box image.Rectangle, lines []screen.Line, left int, stale bool) {
	for y, line := range lines {
		for x, cell := range line.Cells() {
			if x -= left; x+cell.Width > box.Dx() {
				break
			} else if x < 0 || cell.Style.Attr&screen.Hidden != 0 {
				continue
			}
			if cell.Style.Link = ""; stale {
				cell.Style = screen.Style{Attr: screen.Faint}
			}
			s.put(box.Min.X+x, box.Min.Y+y, cell)
		}
	}
}
