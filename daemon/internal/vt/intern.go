package vt

import "unicode/utf8"

// table numbers the values that cells refer to. Number 0 is the zero value.
type table[T comparable] struct {
	values []T
	index  map[T]uint32
	// used is the weight of the values, and limit the weight at which unused ones are swept out.
	used, limit int
	weigh       func(T) int
}

// A table holds at most maxTable bytes, each value counting for at least entryWeight, which also
// keeps its numbers within 16 bits. Past that, new cells lose their link or their combining marks.
const (
	entryWeight = 64
	minTable    = 32 << 10
	maxTable    = entryWeight * 0xfff0
)

func newTable[T comparable](weigh func(T) int) table[T] {
	return table[T]{values: make([]T, 1), limit: minTable, weigh: weigh}
}

// add returns v's number, or 0 if the table is full.
func (tb *table[T]) add(v T) uint32 {
	if i, ok := tb.index[v]; ok || v == tb.values[0] {
		return i
	}
	if tb.used += entryWeight + tb.weigh(v); tb.used > maxTable {
		return 0
	}
	if tb.index == nil {
		tb.index = map[T]uint32{}
	}
	i := uint32(len(tb.values))
	tb.values, tb.index[v] = append(tb.values, v), i
	return i
}

// sweep renumbers the values still in use, if the table has doubled since the last time. visit
// passes every number in use through renumber.
func (tb *table[T]) sweep(visit func(renumber func(uint32) uint32)) {
	if tb.used < tb.limit {
		return
	}
	old := tb.values
	*tb = newTable(tb.weigh)
	visit(func(i uint32) uint32 { return tb.add(old[i]) })
	tb.limit = max(2*tb.used, minTable)
}

func (t *Terminal) eachCell(f func(*cell)) {
	for i := range t.screens {
		for _, r := range t.screens[i].rows {
			for x := range r.cells {
				f(&r.cells[x])
			}
			t.spend(len(r.cells))
		}
	}
}

// extraCode numbers e. It may renumber every pen that the terminal holds, but none held elsewhere.
func (t *Terminal) extraCode(e extra) uint16 {
	if e == (extra{}) {
		return 0
	}
	t.extras.sweep(func(renumber func(uint32) uint32) {
		update := func(p *pen) {
			if p.extra != 0 {
				p.extra = uint16(renumber(uint32(p.extra)))
			}
		}
		update(&t.pen)
		update(&t.screens[0].saved.pen)
		update(&t.screens[1].saved.pen)
		t.eachCell(func(c *cell) { update(&c.pen) })
	})
	return uint16(t.extras.add(e))
}

// textCode returns the ch of a cell that shows text.
func (t *Terminal) textCode(text []byte) uint32 {
	first, size := utf8.DecodeRune(text)
	if size == len(text) {
		return uint32(first)
	}
	t.clusters.sweep(func(renumber func(uint32) uint32) {
		t.eachCell(func(c *cell) {
			if c.ch&isCluster != 0 {
				c.ch = c.ch&^chMask | renumber(c.ch&chMask)
			}
		})
	})
	if i := t.clusters.add(string(text)); i != 0 {
		return isCluster | i
	}
	return uint32(first)
}
