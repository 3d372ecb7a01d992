package screen

import (
	"bytes"
	"encoding/binary"
	"iter"
	"unicode/utf8"
)

// Line is one rendered row, packed. The same bytes are a row of scrollback and a row on the wire.
//
// A printable UTF-8 character is a cell one column wide. A byte below 0x20 is one of the codes
// below. Every line starts in the default style, and the cells past its end are blank. Reading
// stops at the first byte that breaks these rules.
type Line []byte

const (
	opFg      = 0x01 // +0 default; +1 a palette index follows; +2 red, green and blue follow
	opBg      = 0x04 // likewise
	opUl      = 0x07 // likewise
	opAttr    = 0x0a // an Attr follows, little-endian
	opLink    = 0x0b // a varint length and a URL follow; an empty one ends the link
	opWide    = 0x0c // the next cell is two columns wide
	opCluster = 0x0d // a length byte and that much UTF-8 follow: one cell of several characters
	opWrapped = 0x0e // first in the line: its text runs on into the next row
)

// MaxCluster bounds the text of one cell, in bytes.
const MaxCluster = 64

// Cell is one character as a person sees it.
type Cell struct {
	// Text is part of the line's own bytes.
	Text  []byte
	Width int
	Style Style
}

// Wrapped reports whether the row's text runs on into the next row.
func (l Line) Wrapped() bool { return len(l) > 0 && l[0] == opWrapped }

// AppendWrapped marks an empty line as running on into the next row.
func (l Line) AppendWrapped() Line { return append(l, opWrapped) }

// AppendFg sets the foreground colour of the cells that follow.
func (l Line) AppendFg(c Color) Line { return l.appendColor(opFg, c) }

// AppendBg sets the background colour of the cells that follow.
func (l Line) AppendBg(c Color) Line { return l.appendColor(opBg, c) }

// AppendAttr sets the attributes of the cells that follow.
func (l Line) AppendAttr(a Attr) Line { return append(l, opAttr, byte(a), byte(a>>8)) }

func (l Line) appendColor(op byte, c Color) Line {
	switch {
	case c&colorRGB != 0:
		return append(l, op+2, byte(c>>16), byte(c>>8), byte(c))
	case c != 0:
		return append(l, op+1, byte(c))
	}
	return append(l, op)
}

// AppendStyle changes the style of the cells that follow.
func (l Line) AppendStyle(from, to Style) Line {
	if to.Fg != from.Fg {
		l = l.AppendFg(to.Fg)
	}
	if to.Bg != from.Bg {
		l = l.AppendBg(to.Bg)
	}
	if to.Attr != from.Attr {
		l = l.AppendAttr(to.Attr)
	}
	if to.Ul != from.Ul {
		l = l.appendColor(opUl, to.Ul)
	}
	if to.Link != from.Link {
		l = append(binary.AppendUvarint(append(l, opLink), uint64(len(to.Link))), to.Link...)
	}
	return l
}

// AppendCell adds a cell. Its text is printable and at most MaxCluster bytes.
func (l Line) AppendCell(text []byte, wide bool) Line {
	if wide {
		l = append(l, opWide)
	}
	if _, size := utf8.DecodeRune(text); size < len(text) {
		l = append(l, opCluster, byte(len(text)))
	}
	return append(l, text...)
}

// Cells yields each cell with the column that it starts in.
func (l Line) Cells() iter.Seq2[int, Cell] {
	return func(yield func(int, Cell) bool) {
		r := lineReader{rest: l}
		for x := 0; r.next() && yield(x, r.cell); {
			x += r.cell.Width
		}
	}
}

// Width returns the number of columns that the line fills.
func (l Line) Width() int {
	width := 0
	for x, c := range l.Cells() {
		width = x + c.Width
	}
	return width
}

// Text returns the line's text, without the spaces at its end.
func (l Line) Text() string {
	var text []byte
	for _, c := range l.Cells() {
		text = append(text, c.Text...)
	}
	return string(bytes.TrimRight(text, " "))
}

type lineReader struct {
	rest []byte
	cell Cell
}

// take consumes n bytes, or reports that the line is cut short.
func (r *lineReader) take(n int) ([]byte, bool) {
	if n > len(r.rest) {
		return nil, false
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b, true
}

func (r *lineReader) next() bool {
	r.cell.Width = 1
	for len(r.rest) > 0 {
		op := r.rest[0]
		if op >= ' ' {
			size := printable(r.rest)
			r.cell.Text, _ = r.take(size)
			return size > 0
		}
		r.rest = r.rest[1:]
		if op == opCluster {
			return r.cluster()
		}
		if !r.apply(op) {
			return false
		}
	}
	return false
}

func (r *lineReader) cluster() bool {
	size, ok := r.take(1)
	if !ok || size[0] == 0 || size[0] > MaxCluster {
		return false
	}
	r.cell.Text, ok = r.take(int(size[0]))
	for text := r.cell.Text; ok && len(text) > 0; {
		n := printable(text)
		text, ok = text[n:], n > 0
	}
	return ok
}

func (r *lineReader) apply(op byte) bool {
	style := &r.cell.Style
	switch {
	case op == opWide:
		r.cell.Width = 2
	case op == opWrapped:
	case op == opAttr:
		b, ok := r.take(2)
		if !ok {
			return false
		}
		style.Attr = Attr(binary.LittleEndian.Uint16(b)) & attrMask
	case op == opLink:
		size, n := binary.Uvarint(r.rest)
		if n <= 0 || size > uint64(len(r.rest)-n) {
			return false
		}
		b, _ := r.take(n + int(size))
		if style.Link = string(b[n:]); !ValidLink(style.Link) {
			style.Link = ""
		}
	case opFg <= op && op < opBg:
		return r.color(&style.Fg, op-opFg)
	case opBg <= op && op < opUl:
		return r.color(&style.Bg, op-opBg)
	case opUl <= op && op < opAttr:
		return r.color(&style.Ul, op-opUl)
	default:
		return false
	}
	return true
}

func (r *lineReader) color(c *Color, form byte) bool {
	b, ok := r.take([...]int{0, 1, 3}[form])
	switch len(b) {
	case 0:
		*c = 0
	case 1:
		*c = Indexed(b[0])
	default:
		*c = RGB(b[0], b[1], b[2])
	}
	return ok
}

// printable returns the length of the character that b starts with, or 0 for a control or bad UTF-8.
func printable(b []byte) int {
	if c := b[0]; ' ' <= c && c < 0x7f {
		return 1
	}
	if r, size := utf8.DecodeRune(b); r >= 0xa0 && size > 1 {
		return size
	}
	return 0
}
