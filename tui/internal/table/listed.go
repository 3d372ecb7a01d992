package table

// Listed returns the rows that pass the filter, in order.
func (t *Table[T]) Listed() []T {
	rows := make([]T, len(t.shown))
	for i, row := range t.shown {
		rows[i] = t.all[row]
	}
	return rows
}
