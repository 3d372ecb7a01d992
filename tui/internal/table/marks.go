package table

import "slices"

// ToggleMark marks the selected row, or unmarks it. A mark lasts while its row is listed, even if
// the filter hides it.
func (t *Table[T]) ToggleMark() {
	if len(t.shown) > 0 {
		row := t.shown[t.cursor]
		t.mark(row, !t.isMarked(row))
	}
}

// MarkShown marks every row that the filter shows, or unmarks them if all are marked already.
func (t *Table[T]) MarkShown() {
	on := slices.ContainsFunc(t.shown, func(row int) bool { return !t.isMarked(row) })
	for _, row := range t.shown {
		t.mark(row, on)
	}
}

// ClearMarks unmarks every row.
func (t *Table[T]) ClearMarks() { t.marks, t.marked = nil, nil }

// Marks returns how many rows are marked.
func (t *Table[T]) Marks() int { return len(t.marks) }

// Marked returns the marked rows in the list's order. The caller must not change them.
func (t *Table[T]) Marked() []T {
	if t.marked == nil && len(t.marks) > 0 {
		t.marked = make([]T, 0, len(t.marks))
		for _, row := range t.order {
			if t.isMarked(row) {
				t.marked = append(t.marked, t.all[row])
			}
		}
	}
	return t.marked
}

func (t *Table[T]) isMarked(row int) bool { return t.marks[t.entries[row].id] }

func (t *Table[T]) mark(row int, on bool) {
	if t.marked = nil; t.marks == nil {
		t.marks = map[string]bool{}
	}
	if on {
		t.marks[t.entries[row].id] = true
	} else {
		delete(t.marks, t.entries[row].id)
	}
}

// pruneMarks forgets the marks of rows that have gone.
func (t *Table[T]) pruneMarks() {
	before := t.marks
	if t.ClearMarks(); len(before) == 0 {
		return
	}
	for row, e := range t.entries {
		if before[e.id] {
			t.mark(row, true)
		}
	}
}
