package vt

import (
	"github.com/purserhq/purser/proto/screen"
)

// Resize changes the size. The primary screen and the scrollback are wrapped afresh, keeping the
// cursor on its character; the alternate screen is cropped, since its program will redraw it.
func (t *Terminal) Resize(cols, rows int) {
	cols, rows = clampSize(cols, rows)
	if cols == t.cols && rows == len(t.rows) {
		return
	}
	primary := &t.cursor
	if t.alternate() {
		primary = &t.screens[0].saved
	}
	t.reflow(primary, cols, rows)
	if alt := &t.screens[1]; alt.rows != nil {
		if excess := t.y + 1 - rows; t.alternate() && excess > 0 {
			alt.rows, t.y = alt.rows[excess:], t.y-excess
		}
		alt.rows = append(alt.rows[:min(rows, len(alt.rows))], newRows(max(rows-len(alt.rows), 0))...)
		for _, r := range alt.rows {
			r.cut(cols)
			r.wrapped = false
		}
	}
	t.rows = t.buffer().rows
	for _, c := range []*cursor{&t.cursor, &t.screens[0].saved, &t.screens[1].saved} {
		c.x, c.y = min(c.x, cols-1), min(c.y, rows-1)
		c.pending = c.pending && c.x == cols-1
	}
	t.joining = false
	t.resetMargins()
	t.extendTabs()
}

func (t *Terminal) reflow(c *cursor, cols, rows int) {
	old := t.screens[0].rows
	used := max(usedRows(old), c.y+1)
	w := rewrapper{cols: cols}
	if cols != t.cols {
		before := t.history
		t.history.clear()
		t.history.epoch++
		w.emit = func(e entry) { t.history.push(e.line, e.left) }
		for e := range before.last(before.limit) {
			w.add(e, -1)
		}
	}
	var out []entry
	w.emit, w.emitted = func(e entry) { out = append(out, e) }, 0
	for y, r := range old[:used] {
		mark := -1
		if y == c.y {
			if mark = c.x; c.pending {
				mark++
			}
		}
		r.wrapped = r.wrapped && y+1 < used
		w.add(entry{t.pack(nil, r), r.left}, mark)
	}
	// A full screen stays full: it gives rows to the scrollback, and takes them back.
	y := w.markY
	if excess := len(out) - rows; excess > 0 {
		for _, e := range out[:excess] {
			t.history.push(e.line, earliest(e.left, t.parser.offset))
		}
		out, y = out[excess:], y-excess
	} else if excess < 0 && used == len(old) {
		back := t.history.pop(-excess)
		out, y = append(back, out...), y+len(back)
	}
	c.x, c.y, c.pending = min(w.markX, cols-1), max(y, 0), w.markX >= cols
	t.cols, t.screens[0].rows = cols, newRows(rows)
	for i, e := range out {
		r := t.screens[0].rows[i]
		t.unpack(r, e.line)
		r.left = e.left
	}
}

// rewrapper joins rows that wrapped and cuts them at a new width.
type rewrapper struct {
	cols    int
	emit    func(entry)
	emitted int
	// markX and markY are where the marked column landed; markX is cols just past a full row.
	markX, markY int

	line  screen.Line
	style screen.Style
	width int
	left  int64
}

// add takes the next row. If mark is not negative, it is a column to keep track of.
func (w *rewrapper) add(e entry, mark int) {
	wrapped := e.line.Wrapped()
	if w.width == 0 && !wrapped && mark < 0 && (len(e.line) <= w.cols || e.line.Width() <= w.cols) {
		w.emit(e)
		w.emitted++
		return
	}
	// Spaces after end only pad the row, and are cut off rather than wrapped.
	end, width := max(mark, 0), 0
	for x, c := range e.line.Cells() {
		if width = x + c.Width; wrapped || string(c.Text) != " " {
			end = max(end, width)
		}
	}
	place := func(x int, c screen.Cell) {
		if w.width+c.Width > w.cols {
			if x >= end {
				return
			}
			w.flush(true)
		}
		if x <= mark && mark < x+c.Width {
			w.markX, w.markY, mark = w.width, w.emitted, -1
		}
		if len(w.line) > maxLinked {
			c.Style.Link = ""
		}
		if len(w.line) < maxLine {
			w.line = w.line.AppendStyle(w.style, c.Style).AppendCell(c.Text, c.Width == 2)
		}
		w.style, w.width, w.left = c.Style, w.width+c.Width, earliest(w.left, e.left)
	}
	for x, c := range e.line.Cells() {
		place(x, c)
	}
	for x := width; x < mark; x++ {
		place(x, screen.Cell{Text: []byte{' '}, Width: 1})
	}
	if mark >= 0 {
		w.markX, w.markY = w.width, w.emitted
	}
	if !wrapped {
		w.left = earliest(w.left, e.left)
		w.flush(false)
	}
}

func (w *rewrapper) flush(wrapped bool) {
	var line screen.Line
	if wrapped {
		line = line.AppendWrapped()
	}
	w.emit(entry{append(line, w.line...), w.left})
	w.emitted++
	w.line, w.style, w.width, w.left = w.line[:0], screen.Style{}, 0, 0
}
