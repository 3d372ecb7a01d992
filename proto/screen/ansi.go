package screen

import (
	"image/color"
	"strconv"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Depth is how many colours a terminal shows.
type Depth uint8

// The depths.
const (
	Monochrome Depth = iota
	Colors16
	Colors256
	TrueColor
)

// Profile says what a terminal can do.
type Profile struct {
	Depth Depth
	// Underlines is set if it has underline styles and colours; one that does not misreads them.
	Underlines bool
	Links      bool
}

// Full is a terminal that can do everything.
func Full() Profile { return Profile{TrueColor, true, true} }

// AppendANSI appends columns [from, from+width) of l as text with SGR sequences and hyperlinks,
// ending in the default style. It returns how many columns that fills. A wide character cut by
// either edge becomes a space.
func (p Profile) AppendANSI(b []byte, l Line, from, width int) ([]byte, int) {
	return p.appendCells(b, l, from, width, false)
}

// appendCells is AppendANSI. With pin, the line starts in the terminal's first column, and each
// cell whose width terminals disagree on is placed by its column, so that the rest do not slide.
func (p Profile) appendCells(b []byte, l Line, from, width int, pin bool) ([]byte, int) {
	var pen Style
	filled, adrift := 0, false
	for x, c := range l.Cells() {
		start, end := max(x-from, 0), min(x+c.Width-from, width)
		if end <= 0 {
			continue
		} else if start >= width {
			break
		}
		if c.Style != pen {
			b, pen = p.appendStyle(b, pen, c.Style), c.Style
		}
		if end-start < c.Width {
			c.Text = []byte{' '}
		}
		doubtful := pin && !certainWidth(c.Text, end-start)
		if adrift {
			b = appendCSI(b, start+1, 'G')
		}
		if doubtful { // blank it first, for a terminal that draws it narrower
			b = appendCSI(append(b, "  "[:end-start]...), start+1, 'G')
		}
		b, filled, adrift = append(b, c.Text...), end, doubtful
	}
	if adrift && filled < width {
		b = appendCSI(b, filled+1, 'G')
	}
	return p.appendStyle(b, pen, Style{}), filled
}

// certainWidth reports whether every terminal gives text that width, and joins it to no neighbour.
func certainWidth(text []byte, width int) bool {
	r, size := utf8.DecodeRune(text)
	switch {
	case size < len(text):
		return false
	case r < 0x300:
		return width == 1 && r != 0xad
	case 0x400 <= r && r < 0x483, 0x2500 <= r && r < 0x25a0, 0x2800 <= r && r < 0x2900: // Cyrillic, boxes, Braille
		return width == 1
	case 0x3041 <= r && r < 0x3097, 0x30a1 <= r && r < 0x3100, 0x4e00 <= r && r < 0x9fa6, 0xac00 <= r && r < 0xd7a4:
		return width == 2
	}
	return false
}

func appendCSI(b []byte, n int, final byte) []byte {
	return append(strconv.AppendInt(append(b, "\x1b["...), int64(n), 10), final)
}

func (p Profile) appendStyle(b []byte, from, to Style) []byte {
	if from.Link != to.Link && p.Links {
		b = append(append(append(b, "\x1b]8;;"...), to.Link...), "\x1b\\"...)
	}
	if from.Link = to.Link; from == to {
		return b
	}
	return append(p.AppendSGR(append(b, "\x1b["...), to), 'm')
}

// AppendSGR appends the parameters of an SGR sequence that sets s from any earlier style.
func (p Profile) AppendSGR(b []byte, s Style) []byte {
	b = append(b, '0')
	for i, code := range [...]string{";1", ";2", ";3", ";5", ";7", ";8", ";9", ";53"} {
		if s.Attr&(1<<i) != 0 {
			b = append(b, code...)
		}
	}
	if kind := s.Attr.Underline(); kind > 1 && p.Underlines {
		b = append(b, ';', '4', ':', '0'+byte(kind))
	} else if kind > 0 {
		b = append(b, ";4"...)
	}
	b = appendColor(b, p.Depth.fit(s.Fg), 30)
	b = appendColor(b, p.Depth.fit(s.Bg), 40)
	if p.Underlines {
		b = appendColor(b, p.Depth.fit(s.Ul), 50)
	}
	return b
}

// appendColor writes c for the foreground (base 30), the background (40) or the underline (50).
func appendColor(b []byte, c Color, base int) []byte {
	sep := byte(';')
	params := func(first int, rest ...uint8) []byte {
		b = strconv.AppendInt(append(b, ';'), int64(first), 10)
		for _, n := range rest {
			b = strconv.AppendInt(append(b, sep), int64(n), 10)
		}
		return b
	}
	i, indexed := c.Index()
	red, green, blue, direct := c.RGB()
	switch {
	case base == 50 && direct: // colons, so that a terminal without SGR 58 skips the whole group
		sep = ':'
		return params(58, 2, 0, red, green, blue)
	case base == 50 && indexed:
		sep = ':'
		return params(58, 5, i)
	case direct:
		return params(base+8, 2, red, green, blue)
	case !indexed:
		return b
	case i < 8:
		return params(base + int(i))
	case i < 16:
		return params(base + 60 + int(i) - 8)
	}
	return params(base+8, 5, i)
}

// fit returns the nearest colour that a terminal of depth d has.
func (d Depth) fit(c Color) Color {
	if d == Monochrome {
		return 0
	}
	if r, g, b, direct := c.RGB(); direct && d < TrueColor {
		c = Indexed(uint8(ansi.Convert256(color.RGBA{R: r, G: g, B: b, A: 0xff})))
	}
	if i, indexed := c.Index(); indexed && i >= 16 && d == Colors16 {
		c = Indexed(uint8(ansi.Convert16(ansi.IndexedColor(i))))
	}
	return c
}
