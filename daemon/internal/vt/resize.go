package vt

import (
	"math"

	"github.com/purserhq/purser/proto/screen"
)

// Resize changes the size. The primary screen and the scrollback are wrapped afresh, keeping the
// cursor on its character; the alternate screen is cropped, since its program will redraw it.
func (t *Terminal) Resize(cols, rows int) {
	cols, rows = clampSize(cols, rows)
	if cols == t.cols && rows == len(t.rows) {
		return
	}
	switch saved := &t.screens[0].saved; {
	case t.alternate():
		t.reflow(cols, rows, saved)
	case *saved != cursor{}:
		t.reflow(cols, rows, &t.cursor, saved)
	default:
		t.reflow(cols, rows, &t.cursor)
	}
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
		c.x, c.y = min(c.x, cols-1), clamp(c.y, 0, rows-1)
		c.pending = c.pending && c.x == cols-1
	}
	t.joining = false
	t.resetMargins()
	t.extendTabs()
}

// reflow keeps each cursor on its character. The first is the one in use.
func (t *Terminal) reflow(cols, rows int, cursors ...*cursor) {
	old, h := t.screens[0].rows, &t.history
	used, headroom := max(usedRows(old), cursors[0].y+1), h.room()-h.len()
	w, marks := rewrapper{cols: cols}, make([]mark, len(cursors))
	for i, c := range cursors {
		if marks[i].col = c.x; c.pending {
			marks[i].col++
		}
	}
	above := min(t.above, h.len())
	if above > 0 && cols == t.cols {
		marks[0].x, marks[0].y, marks[0].placed = marks[0].col, -above, true
	} else if cols != t.cols {
		before := *h
		h.clear()
		h.epoch, h.extra = h.epoch+1, math.MaxInt32 // only the bound in bytes applies meanwhile
		w.emit = func(e entry) { h.push(e.line, e.left) }
		y := -before.len()
		for e := range before.last(before.held) {
			if y++; y == 1-above {
				w.add(e, []*mark{&marks[0]}, false)
			} else {
				w.add(e, nil, false)
			}
		}
		if marks[0].placed {
			marks[0].y -= w.emitted
		}
	}
	var out []entry
	w.emit, w.emitted = func(e entry) { out = append(out, e) }, 0
	editFrom, editTo := t.lineBeingEdited(cols)
	for y, r := range old[:used] {
		var here []*mark
		for i, c := range cursors {
			if c.y == y && !marks[i].placed {
				here = append(here, &marks[i])
			}
		}
		r.wrapped = r.wrapped && y+1 < used
		w.add(entry{t.pack(nil, r), r.left}, here, editFrom <= y && y < editTo)
	}
	// A full screen stays full: it gives rows to the scrollback, and takes them back.
	shift := 0
	if excess := len(out) - rows; excess > 0 {
		h.extra = h.len() + excess
		for _, e := range out[:excess] {
			h.push(e.line, earliest(e.left, t.parser.offset))
		}
		out, shift = out[excess:], -excess
	} else if excess < 0 && used == len(old) {
		back := h.pop(-excess)
		out, shift = append(back, out...), len(back)
	}
	if h.extra = max(h.len()+headroom-h.limit, 0); h.limit == 0 {
		h.clear()
	}
	t.above = max(-marks[0].y-shift, 0)
	for i, c := range cursors {
		if m := marks[i]; c.y < used {
			c.x, c.y, c.pending = min(m.x, cols-1), max(m.y+shift, 0), m.x >= cols
		} else {
			c.y += len(out) - used
		}
	}
	t.cols, t.screens[0].rows = cols, newRows(rows)
	for i, e := range out {
		r := t.screens[0].rows[i]
		t.unpack(r, e.line)
		r.left = e.left
	}
}

// lineBeingEdited returns the rows that widening to cols must not join. A line editor, known by its
// asking for bracketed paste, redraws by climbing as many rows as its line had, and would erase
// the output above if that had become fewer.
func (t *Terminal) lineBeingEdited(cols int) (from, to int) {
	if cols <= t.cols || t.alternate() || !t.modes.Has(screen.BracketedPaste) {
		return 0, 0
	}
	from, to = t.y, t.y+1
	for from > 0 && t.rows[from-1].wrapped {
		from--
	}
	for to < len(t.rows) && t.rows[to-1].wrapped {
		to++
	}
	return from, to
}

// mark is a column of a row to keep track of, and then where it landed. x is the width just past a full row.
type mark struct {
	col, x, y int
	placed    bool
}

// rewrapper joins rows that wrapped and cuts them at a new width.
type rewrapper struct {
	cols    int
	emit    func(entry)
	emitted int

	line  screen.Line
	style screen.Style
	width int
	left  int64
}

// add takes the next row. With apart, the row after it starts a row of its own even if this one wrapped.
func (w *rewrapper) add(e entry, marks []*mark, apart bool) {
	wrapped := e.line.Wrapped()
	if w.width == 0 && !wrapped && len(marks) == 0 && (len(e.line) <= w.cols || e.line.Width() <= w.cols) {
		w.emit(e)
		w.emitted++
		return
	}
	// Spaces after end only pad the row, and are cut off rather than wrapped.
	reach, width := 0, 0
	for _, m := range marks {
		reach = max(reach, m.col)
	}
	end := reach
	for x, c := range e.line.Cells() {
		if width = x + c.Width; wrapped || string(c.Text) != " " {
			end = max(end, width)
		}
	}
	land := func(before int) {
		for _, m := range marks {
			if !m.placed && m.col < before {
				m.x, m.y, m.placed = w.width, w.emitted, true
			}
		}
	}
	place := func(x int, c screen.Cell) {
		if w.width+c.Width > w.cols {
			if x >= end {
				return
			}
			w.flush(true)
		}
		if land(x + c.Width); len(w.line) > maxLinked {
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
	for x := width; x < reach; x++ {
		place(x, screen.Cell{Text: []byte{' '}, Width: 1})
	}
	if land(math.MaxInt); !wrapped || apart {
		w.left = earliest(w.left, e.left)
		w.flush(wrapped)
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
