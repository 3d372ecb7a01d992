package vt

import (
	"slices"

	"github.com/purserhq/purser/proto/screen"
)

// View remembers what one viewer has been sent. The zero View has been sent nothing.
type View struct {
	state screen.State
	floor int64
	gens  []uint64
	frame screen.Frame
	lines screen.Line
}

// State returns everything about the screen but its rows.
func (t *Terminal) State() screen.State {
	return screen.State{
		Cols: t.cols, Rows: len(t.rows), Modes: t.Modes(), Top: t.history.total, Epoch: t.history.epoch,
		Cursor: screen.Cursor{X: t.x, Y: t.y, Visible: t.switches&cursorVisible != 0, Shape: t.cursorShape},
	}
}

// AppendFrame appends the frame that brings v up to date, and nothing if it already is. Rows that
// left the screen at or before the offset floor are sent blank.
func (t *Terminal) AppendFrame(b []byte, v *View, floor int64) []byte {
	for _, r := range t.rows {
		if r.gen == 0 {
			t.gen++
			r.gen = t.gen
		}
	}
	f := &v.frame
	*f = screen.Frame{State: t.State(), Changed: f.Changed[:0]}
	if f.Reset = f.Cols != v.state.Cols || f.Rows != v.state.Rows || floor != v.floor; f.Reset {
		v.gens = make([]uint64, f.Rows)
	} else {
		f.Scroll = t.scrolled(v.gens)
	}
	v.lines = v.lines[:0]
	for y, r := range t.rows {
		if was := y + f.Scroll; was >= 0 && was < f.Rows && v.gens[was] == r.gen {
			continue
		}
		start := len(v.lines)
		if !hidden(r.left, floor) {
			v.lines = t.pack(v.lines, r)
		}
		f.Changed = append(f.Changed, screen.Row{Y: y, Line: v.lines[start:]})
	}
	if len(f.Changed) == 0 && f.State == v.state {
		return b
	}
	for y, r := range t.rows {
		v.gens[y] = r.gen
	}
	v.state, v.floor = f.State, floor
	return f.Append(b)
}

// scrolled returns the shift under which most rows are ones that the viewer has.
func (t *Terminal) scrolled(gens []uint64) int {
	matches := func(shift int) (n int) {
		for y := max(-shift, 0); y < min(len(gens)-shift, len(gens)); y++ {
			if t.rows[y].gen == gens[y+shift] {
				n++
			}
		}
		return n
	}
	best, most := 0, matches(0)
	for _, y := range [...]int{0, len(gens) / 2, len(gens) * 3 / 4} {
		if was := slices.Index(gens, t.rows[y].gen); was >= 0 && was != y {
			if n := matches(was - y); n > most {
				best, most = was-y, n
			}
		}
	}
	return best
}

// Lines returns the screen's rows, blank where they left it at or before floor.
func (t *Terminal) Lines(floor int64) []screen.Line {
	lines := make([]screen.Line, len(t.rows))
	for y, r := range t.rows {
		if !hidden(r.left, floor) {
			lines[y] = t.pack(nil, r)
		}
	}
	return lines
}

// Row returns one row of the screen.
func (t *Terminal) Row(y int) screen.Line { return t.pack(nil, t.rows[y]) }

// Oldest returns the number of the oldest row of scrollback.
func (t *Terminal) Oldest() uint64 { return t.history.total - uint64(t.history.len()) }

// History returns up to count rows of scrollback that end just above row number before. It leaves
// out the oldest to stay within maxBytes, and all that left the screen at or before floor.
func (t *Terminal) History(before uint64, count, maxBytes int, floor int64) []screen.Line {
	h := &t.history
	newer := int(min(h.total-min(before, h.total), uint64(h.len())))
	count = clamp(count, 0, h.len()-newer)
	var lines []screen.Line
	size, seen := 0, 0
	for e := range h.last(newer + count) {
		if seen++; seen > count {
			break
		}
		if hidden(e.left, floor) {
			lines, size = nil, 0
			continue
		}
		lines = append(lines, e.line)
		for size += len(e.line); size > maxBytes; lines = lines[1:] {
			size -= len(lines[0])
		}
	}
	for i := range lines {
		lines[i] = slices.Clone(lines[i])
	}
	return lines
}
