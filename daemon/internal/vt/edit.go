package vt

import "slices"

// blank is an erased cell: it takes the current background colour and nothing else.
func (t *Terminal) blank() cell { return cell{pen: pen{bg: t.pen.bg}} }

func (t *Terminal) fullWidth() bool { return t.left == 0 && t.right == t.cols }

func (t *Terminal) betweenSides() bool { return t.left <= t.x && t.x < t.right }

func (t *Terminal) inRegion() bool { return t.betweenSides() && t.top <= t.y && t.y < t.bottom }

func (t *Terminal) clearRow(r *row) {
	if r.clear(); t.pen.bg != 0 {
		r.fill(0, t.cols, t.cols, t.blank())
		t.spend(t.cols)
	}
}

// scrollUp moves rows [top, t.bottom) up by n. With keep, rows that leave the top of the primary
// screen go to the scrollback, even from a region that stops short of the bottom.
func (t *Terminal) scrollUp(top, n int, keep bool) {
	region := t.rows[top:t.bottom]
	n = min(n, len(region))
	if !t.fullWidth() {
		t.scrollColumns(region, n)
		return
	}
	keep = keep && top == 0 && !t.alternate()
	for _, r := range region[:n] {
		if keep && len(r.cells) == 0 && !r.wrapped {
			t.history.push(r.plain, t.leftAt(r))
		} else if keep {
			t.scratch = t.pack(t.scratch[:0], r)
			t.history.push(t.scratch, t.leftAt(r))
		}
		t.clearRow(r)
	}
	rotate(region, n)
}

func (t *Terminal) leftAt(r *row) int64 {
	if r.left != 0 {
		return r.left
	}
	return t.parser.offset
}

// scrollDown moves rows [top, t.bottom) down by n.
func (t *Terminal) scrollDown(top, n int) {
	region := t.rows[top:t.bottom]
	n = min(n, len(region))
	if !t.fullWidth() {
		slices.Reverse(region)
		t.scrollColumns(region, n)
		slices.Reverse(region)
		return
	}
	rotate(region, len(region)-n)
	for _, r := range region[:n] {
		t.clearRow(r)
	}
}

// rotate moves the first n rows to the end.
func rotate(rows []*row, n int) {
	if n == 1 {
		first := rows[0]
		rows[copy(rows, rows[1:])] = first
		return
	}
	slices.Reverse(rows[:n])
	slices.Reverse(rows[n:])
	slices.Reverse(rows)
}

// scrollColumns moves only the cells between the side margins, toward the first of rows.
func (t *Terminal) scrollColumns(rows []*row, n int) {
	for y, r := range rows {
		if y+n >= len(rows) {
			r.fill(t.left, t.right, t.cols, t.blank())
			continue
		}
		from := rows[y+n]
		copy(r.claim(t.left, t.right, t.cols), from.span(t.left, t.right, t.cols))
		r.left = earliest(r.left, from.left)
	}
	t.spend(len(rows) * t.cols)
}

// index moves down a row, scrolling at the bottom margin.
func (t *Terminal) index() {
	t.pending = false
	if t.y+1 != t.bottom {
		t.y = min(t.y+1, len(t.rows)-1)
	} else if t.betweenSides() {
		t.scrollUp(t.top, 1, true)
	}
}

func (t *Terminal) reverseIndex() {
	t.pending = false
	if t.y != t.top {
		t.y = max(t.y-1, 0)
	} else if t.betweenSides() {
		t.scrollDown(t.top, 1)
	}
}

// editLines is IL, or DL for a negative n.
func (t *Terminal) editLines(n int) {
	if !t.inRegion() {
		return
	}
	if n > 0 {
		t.scrollDown(t.y, n)
	} else {
		t.scrollUp(t.y, -n, false)
	}
	t.x, t.pending = t.left, false
}

// editChars is ICH, or DCH for a negative n.
func (t *Terminal) editChars(n int) {
	if t.betweenSides() {
		t.rows[t.y].slide(t.x, t.right, n, t.cols, t.blank())
		t.pending = false
		t.spend(t.cols)
	}
}

// slideColumns moves the region's columns from x on right by n, or left by -n.
func (t *Terminal) slideColumns(x, n int) {
	if !t.inRegion() {
		return
	}
	for _, r := range t.rows[t.top:t.bottom] {
		r.slide(x, t.right, n, t.cols, t.blank())
	}
	t.spend(len(t.rows) * t.cols)
}

// erase blanks columns [from, to) of a row. A selective erase spares protected cells.
func (t *Terminal) erase(r *row, from, to int, selective bool) {
	t.pending = false
	t.spend(to - from)
	for x := from; selective && x < min(to, len(r.cells)); x++ {
		if r.cells[x].attr&protected != 0 {
			r.fill(from, x, t.cols, t.blank())
			from = x + 1
		}
	}
	r.fill(from, to, t.cols, t.blank())
}

// eraseLine is EL and DECSEL.
func (t *Terminal) eraseLine(part int, selective bool) {
	switch r := t.rows[t.y]; part {
	case 0:
		t.erase(r, t.x, t.cols, selective)
	case 1:
		t.erase(r, 0, t.x+1, selective)
	case 2:
		t.erase(r, 0, t.cols, selective)
	}
}

// eraseDisplay is ED and DECSED.
func (t *Terminal) eraseDisplay(part int, selective bool) {
	var rows []*row
	switch part {
	case 0:
		rows = t.rows[t.y+1:]
	case 1:
		rows = t.rows[:t.y]
	case 2:
		rows = t.rows
	case 3:
		t.history.clear()
	}
	t.eraseLine(part, selective)
	for _, r := range rows {
		t.erase(r, 0, t.cols, selective)
	}
}

// align is DECALN.
func (t *Terminal) align() {
	t.resetMargins()
	t.origin = false
	t.moveTo(0, 0)
	for _, r := range t.rows {
		r.fill(0, t.cols, t.cols, cell{ch: 'E'})
	}
	t.spend(len(t.rows) * t.cols)
}
