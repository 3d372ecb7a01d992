package screen

import (
	"bytes"
	"strconv"
)

// Painter draws rows on an ANSI terminal, sending only those that changed. It expects to own the
// whole screen, with automatic wrapping off and no scroll region.
type Painter struct {
	Profile Profile

	cols   int
	shown  []Line
	from   []int // the first column shown of each row
	cursor Cursor
	known  bool // whether the terminal's cursor is as above
}

// Picture is what a Painter should show.
type Picture struct {
	// Lines are the rows from the top; any missing at the bottom are blank.
	Lines []Line
	// Left is the first column to show of each line, for a terminal narrower than the pane.
	Left int
	// Bar, if not nil, covers the last row and ignores Left.
	Bar Line
	// Cursor is in the terminal's cells. One outside the terminal is hidden.
	Cursor Cursor
	// Scroll hints that the rows are the last ones moved up by so many, or down if negative.
	Scroll int
}

// Reset appends what clears the terminal, and takes its size.
func (p *Painter) Reset(b []byte, cols, rows int) []byte {
	p.cols, p.shown, p.from, p.known = cols, make([]Line, rows), make([]int, rows), false
	return append(b, "\x1b[0m\x1b[H\x1b[2J"...)
}

// Paint appends what makes the terminal show pic. It keeps the lines, which must not change.
func (p *Painter) Paint(b []byte, pic Picture) []byte {
	rows := len(p.shown)
	want := func(y int) (Line, int) {
		if y == rows-1 && pic.Bar != nil {
			return pic.Bar, 0
		} else if y < len(pic.Lines) && len(pic.Lines[y]) > 0 {
			return pic.Lines[y], pic.Left
		}
		return nil, 0
	}
	stale := func(y int) bool {
		line, left := want(y)
		return !bytes.Equal(line, p.shown[y]) || left != p.from[y] && line != nil
	}
	changed := 0
	for y := range rows {
		if stale(y) {
			changed++
		}
	}
	// One row goes out bare, to keep a key's echo short. More are drawn as one update, cursor hidden.
	batch := changed > 1
	if batch {
		b = append(b, "\x1b[?2026h\x1b[?25l"...)
		p.cursor.Visible = false
		b = p.scroll(b, pic.Scroll)
	}
	for y := 0; y < rows && changed > 0; y++ {
		if !stale(y) {
			continue
		}
		p.shown[y], p.from[y] = want(y)
		var filled int
		b, filled = p.Profile.appendCells(appendCSI(b, y+1, 'H'), p.shown[y], p.from[y], p.cols, true)
		if filled < p.cols {
			b = append(b, "\x1b[K"...)
		}
	}
	b = p.placeCursor(b, pic.Cursor, changed > 0)
	if batch {
		b = append(b, "\x1b[?2026l"...)
	}
	return b
}

// scroll uses line feed and reverse index, which every terminal has.
func (p *Painter) scroll(b []byte, n int) []byte {
	rows := len(p.shown)
	switch {
	case 0 < n && n < rows:
		b = append(appendCSI(b, rows, 'H'), bytes.Repeat([]byte("\n"), n)...)
		copy(p.from, p.from[n:])
	case 0 < -n && -n < rows:
		b = append(appendCSI(b, 1, 'H'), bytes.Repeat([]byte("\x1bM"), -n)...)
		copy(p.from[-n:], p.from)
	default:
		return b
	}
	shift(p.shown, n)
	return b
}

func (p *Painter) placeCursor(b []byte, c Cursor, moved bool) []byte {
	if c.X < 0 || c.X >= p.cols || c.Y < 0 || c.Y >= len(p.shown) {
		c = Cursor{Shape: c.Shape}
	}
	if moved || !p.known || c.X != p.cursor.X || c.Y != p.cursor.Y {
		b = append(strconv.AppendInt(appendCSI(b, c.Y+1, ';'), int64(c.X+1), 10), 'H')
	}
	if c.Shape != p.cursor.Shape {
		b = append(appendCSI(b, int(c.Shape), ' '), 'q')
	}
	if !p.known || c.Visible != p.cursor.Visible {
		b = append(b, "\x1b[?25"...)
		b = append(b, "lh"[bit(c.Visible)])
	}
	p.cursor, p.known = c, true
	return b
}
