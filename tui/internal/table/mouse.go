package table

// Click takes a click at a place in the table. On a heading it sorts by that column, then the other
// way, then not at all. It reports whether the click was on a row, which it selects.
func (t *Table[T]) Click(x, y int) bool {
	if row := t.offset + y - 1; y > 0 && y <= t.page() && row < len(t.shown) {
		t.moveTo(row)
		return true
	} else if y != 0 {
		return false
	}
	for column, width := range t.widths() {
		if width == 0 {
			continue
		} else if x -= gap + width; x >= 1 {
			continue
		}
		if column == t.sortedBy && t.descending {
			t.sortBy(unsorted, false)
		} else {
			t.sortBy(column, column == t.sortedBy)
		}
		break
	}
	return false
}

// Scroll moves the rows in view, and the selection with them.
func (t *Table[T]) Scroll(rows int) {
	t.offset += rows
	t.moveTo(t.cursor + rows)
}
