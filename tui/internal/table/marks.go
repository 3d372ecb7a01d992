package table

// ToggleMark marks the selected row, or unmarks it. A mark lasts while its row is listed, even if
// the filter hides it.
func (t *Table[T]) ToggleMark() {
	if row, ok := t.Selected(); ok {
		t.mark(row, !t.isMarked(row))
	}
}

// MarkShown marks every row that the filter shows, or unmarks them if all are marked already.
func (t *Table[T]) MarkShown() {
	on := false
	for _, row := range t.shown {
		on = on || !t.isMarked(row)
	}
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
		for _, row := range t.all {
			if t.isMarked(row) {
				t.marked = append(t.marked, row)
			}
		}
	}
	return t.marked
}

func (t *Table[T]) isMarked(row T) bool { return len(t.marks) > 0 && t.marks[t.id(row)] }

func (t *Table[T]) mark(row T, on bool) {
	if t.marked = nil; t.marks == nil {
		t.marks = map[string]bool{}
	}
	if on {
		t.marks[t.id(row)] = true
	} else {
		delete(t.marks, t.id(row))
	}
}

// pruneMarks forgets the marks of rows that have gone.
func (t *Table[T]) pruneMarks() {
	t.marked = nil
	if kept := t.Marked(); len(kept) < len(t.marks) {
		t.marks = nil
		for _, row := range kept {
			t.mark(row, true)
		}
	}
}
