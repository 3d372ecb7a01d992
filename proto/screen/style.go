// Package screen is what a viewer needs to show a pane and type into it: rendered rows, the frames
// that carry them, a painter for ANSI terminals, and the decoding and encoding of keys.
//
// A viewer never sees a pane's raw output. A [Line] cannot hold a control character, so nothing
// that a pane prints can command the terminal that shows it.
package screen

import "strings"

// Color is the default colour (zero), one of the 256 palette colours, or an RGB colour.
type Color uint32

const (
	colorIndexed Color = 1 << 24
	colorRGB     Color = 2 << 24
)

// Indexed returns a palette colour.
func Indexed(i uint8) Color { return colorIndexed | Color(i) }

// RGB returns a direct colour.
func RGB(r, g, b uint8) Color { return colorRGB | Color(r)<<16 | Color(g)<<8 | Color(b) }

// Index returns c's place in the palette, if it is a palette colour.
func (c Color) Index() (uint8, bool) { return uint8(c), c&colorIndexed != 0 }

// RGB returns the channels of c, if it is a direct colour.
func (c Color) RGB() (r, g, b uint8, ok bool) {
	return uint8(c >> 16), uint8(c >> 8), uint8(c), c&colorRGB != 0
}

// Attr holds a cell's attributes.
type Attr uint16

// The attributes. Bits 8 to 10 hold the kind of underline; see [Attr.Underline].
const (
	Bold Attr = 1 << iota
	Faint
	Italic
	Blink
	Reverse
	Hidden
	Strike
	Overline

	underlineShift      = 8
	underlineMask  Attr = 7 << underlineShift
	attrMask       Attr = 1<<11 - 1
)

// Underline returns the kind of underline as SGR 4:n numbers it: 0 none, 1 single, 2 double,
// 3 curly, 4 dotted, 5 dashed.
func (a Attr) Underline() int { return int(a & underlineMask >> underlineShift) }

// WithUnderline returns a with that kind of underline. An unknown kind is a single one.
func (a Attr) WithUnderline(kind int) Attr {
	if kind < 0 || kind > 5 {
		kind = 1
	}
	return a&^underlineMask | Attr(kind)<<underlineShift
}

// Style is how a cell looks. The zero Style is the terminal's default.
type Style struct {
	Fg, Bg Color
	// Ul is the underline's colour.
	Ul   Color
	Attr Attr
	// Link is a hyperlink's URL.
	Link string
}

// maxLink bounds a hyperlink, in bytes.
const maxLink = 2048

// ValidLink reports whether a viewer may be given url: printable ASCII, and http, https or mailto.
func ValidLink(url string) bool {
	if len(url) > maxLink || strings.ContainsFunc(url, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return false
	}
	scheme, _, ok := strings.Cut(url, ":")
	return ok && (strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "mailto"))
}
