package vt

import (
	"slices"
	"unicode/utf8"

	"github.com/purserhq/purser/proto/screen"
)

// pen is a style as a cell holds it. The rare parts are numbered, to keep a cell at 16 bytes.
type pen struct {
	fg, bg screen.Color
	attr   screen.Attr
	extra  uint16 // into Terminal.extras
}

type extra struct {
	underline screen.Color
	link      string
}

// protected is DECSCA's attribute. It never leaves the terminal.
const protected screen.Attr = 1 << 15

// cell is one column of a row. The zero cell is blank.
type cell struct {
	// ch is a character, or 0, with the flags below.
	ch uint32
	pen
}

const (
	isCluster = 1 << 31 // the rest of ch indexes Terminal.clusters
	isWide    = 1 << 30
	isTail    = 1 << 29 // the second column of a wide character
	chMask    = isTail - 1
)

// row is a row of the screen. Cells past the end of the slice are blank, so an empty row costs
// nothing and clearing one takes no time.
type row struct {
	cells []cell
	// plain stands in for cells while the row is only unstyled ASCII, written from left to right.
	// Most rows are never anything else, and then need no work for each cell. One of the two is empty.
	plain []byte
	// gen names the row's present content, for viewers to compare. It is 0 after any change, until
	// the next frame.
	gen uint64
	// left is set on a row that a resize brought back from the scrollback: when it first left.
	left    int64
	wrapped bool
}

func (r *row) clear() {
	r.cells, r.plain = r.cells[:0], r.plain[:0]
	r.gen, r.left, r.wrapped = 0, 0, false
}

// used returns the number of columns before the blank ones.
func (r *row) used() int { return len(r.cells) + len(r.plain) }

// thaw turns plain into cells. Whatever reads or changes cells calls it first.
func (r *row) thaw() {
	for _, b := range r.plain {
		r.cells = append(r.cells, cell{ch: uint32(b)})
	}
	r.plain = r.plain[:0]
}

func (r *row) at(x int) cell {
	if r.thaw(); x < len(r.cells) {
		return r.cells[x]
	}
	return cell{}
}

// split blanks a wide character that lies across the left edge of column x.
func (r *row) split(x int) {
	if r.at(x).ch == isTail {
		r.cells[x-1].ch, r.cells[x].ch = 0, 0
	}
}

// claim returns columns [from, to) for the caller to overwrite, in a row of cols columns.
func (r *row) claim(from, to, cols int) []cell {
	r.thaw()
	r.gen = 0
	used := len(r.cells)
	if from < used {
		r.split(from)
		r.split(to)
	}
	if to > used {
		if to > cap(r.cells) {
			r.cells = slices.Grow(r.cells, cols-used)
		}
		r.cells = r.cells[:to]
		if from > used {
			clear(r.cells[used:from])
		}
	}
	return r.cells[from:to]
}

// span returns columns [from, to) with their content, for the caller to rearrange.
func (r *row) span(from, to, cols int) []cell {
	used := r.used()
	cells := r.claim(from, to, cols)
	clear(r.cells[min(used, to):to])
	return cells
}

// fill sets columns [from, to) to c.
func (r *row) fill(from, to, cols int, c cell) {
	if from >= to {
		return
	}
	if to == cols {
		r.wrapped = false
		if from == 0 {
			r.left = 0
		}
	}
	if c == (cell{}) && to >= r.used() {
		r.cut(from)
		return
	}
	cells := r.claim(from, to, cols)
	for i := range cells {
		cells[i] = c
	}
}

// cut blanks the row from column x on.
func (r *row) cut(x int) {
	if len(r.plain) == 0 {
		r.split(x)
	}
	r.cells, r.plain, r.gen = r.cells[:min(x, len(r.cells))], r.plain[:min(x, len(r.plain))], 0
}

// slide moves the content of columns [from, to) right by n, or left by -n, filling in with blank.
func (r *row) slide(from, to, n, cols int, blank cell) {
	if max(n, -n) >= to-from {
		r.fill(from, to, cols, blank)
		return
	}
	cells := r.span(from, to, cols)
	vacated := cells[:max(n, 0)]
	if n > 0 {
		r.split(to - n)
		copy(cells[n:], cells)
	} else {
		r.split(from - n)
		vacated = cells[copy(cells, cells[-n:]):]
	}
	for i := range vacated {
		vacated[i] = blank
	}
}

// A packed row stops taking links at maxLinked bytes and cells at maxLine, so that the largest
// screen fits in a frame. Only a row built to be large comes near either.
const (
	maxLinked = 8 << 10
	maxLine   = 32 << 10
)

// pack appends r as a line.
func (t *Terminal) pack(line screen.Line, r *row) screen.Line {
	start := len(line)
	if r.wrapped {
		line = line.AppendWrapped()
	}
	if len(r.cells) == 0 {
		return append(line, r.plain...)
	}
	cells := r.cells
	for len(cells) > 0 && cells[len(cells)-1] == (cell{}) {
		cells = cells[:len(cells)-1]
	}
	var (
		last  pen
		shown extra
		text  [screen.MaxCluster]byte
	)
	for len(cells) > 0 && len(line)-start < maxLine {
		c := &cells[0]
		if c.fg != last.fg {
			line = line.AppendFg(c.fg)
		}
		if c.bg != last.bg {
			line = line.AppendBg(c.bg)
		}
		if c.attr != last.attr {
			line = line.AppendAttr(c.attr &^ protected)
		}
		if c.extra != last.extra {
			next := t.extras.values[c.extra]
			if len(line)-start > maxLinked {
				next.link = ""
			}
			line = line.AppendStyle(screen.Style{Ul: shown.underline, Link: shown.link}, screen.Style{Ul: next.underline, Link: next.link})
			shown = next
		}
		if last = c.pen; c.ch >= utf8.RuneSelf {
			if c.ch != isTail {
				line = line.AppendCell(t.appendText(text[:0], c.ch), c.ch&isWide != 0)
			}
			cells = cells[1:]
			continue
		}
		line = slices.Grow(line, len(cells))
		n := copyASCII(line[len(line):][:len(cells)], cells)
		line, cells = line[:len(line)+n], cells[n:]
	}
	return line
}

// copyASCII copies the ASCII cells that share the first one's pen. Most output passes through here.
func copyASCII(dst []byte, cells []cell) int {
	p := cells[0].pen
	dst = dst[:len(cells)]
	for i := range cells {
		c := &cells[i]
		if c.ch >= utf8.RuneSelf || c.pen != p {
			return i
		}
		dst[i] = max(byte(c.ch), ' ')
	}
	return len(cells)
}

// unpack fills an empty row, already on the screen, from a line no wider than it.
func (t *Terminal) unpack(r *row, line screen.Line) {
	r.wrapped = line.Wrapped()
	for x, c := range line.Cells() {
		if x+c.Width > t.cols {
			break
		}
		ch := t.textCode(c.Text)
		p := pen{c.Style.Fg, c.Style.Bg, c.Style.Attr, t.extraCode(extra{c.Style.Ul, c.Style.Link})}
		setCell(r.claim(x, x+c.Width, t.cols), ch, p)
	}
}

// setCell writes one character into its one or two columns.
func setCell(cells []cell, ch uint32, p pen) {
	if len(cells) == 2 {
		ch |= isWide
		cells[1] = cell{isTail, p}
	}
	cells[0] = cell{ch, p}
}

func (t *Terminal) appendText(b []byte, ch uint32) []byte {
	if ch&isCluster != 0 {
		return append(b, t.clusters.values[ch&chMask]...)
	}
	return utf8.AppendRune(b, max(rune(ch&chMask), ' '))
}
