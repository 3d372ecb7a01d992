package table

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/theme"
)

const (
	// A table of up to so many rows reads them all at each update, so that even its ages are fresh.
	fewRows = 500
	// lookAhead is how many rows can go from one place without those after them being read again.
	lookAhead = 16
)

// entry is what the table has read of a row, so that a key costs no pass over the rows themselves.
type entry struct {
	id    string
	cells []reading
	// rank orders the row by the column rankedBy, counted from 1.
	rank     int64
	rankedBy int
}

type reading struct {
	lower string
	width int
}

func (t *Table[T]) read(row T) *entry {
	e := &entry{id: t.id(row), cells: make([]reading, len(t.columns))}
	for i, c := range t.columns {
		text := c.Cell(row).Text
		if e.cells[i].lower = strings.ToLower(text); c.Max > 0 && text != "" {
			e.cells[i].width = max(min(ansi.StringWidth(theme.Clean(text)), c.Max), 1)
		}
	}
	return e
}

// reindex reads the rows that are new or changed. It reports whether there can have been any.
func (t *Table[T]) reindex(rows []T) bool {
	old, known := t.all, t.entries
	if t.Unchanged == nil || len(rows) <= fewRows {
		old = nil
	} else if len(old) == len(rows) && &old[0] == &rows[0] && t.Unchanged(&old[0], &rows[0]) {
		return false
	}
	t.all, t.entries = rows, make([]*entry, len(rows))
	next := 0
	for i := range rows {
		for j := next; j < min(next+lookAhead, len(old)) && t.entries[i] == nil; j++ {
			if t.Unchanged(&old[j], &rows[i]) {
				t.entries[i], next = known[j], j+1
			}
		}
		if t.entries[i] == nil {
			if t.entries[i] = t.read(rows[i]); next < len(old) && known[next].id == t.entries[i].id {
				next++
			}
		}
	}
	return true
}

// measure goes by every row, not just those in view, so that scrolling does not move the columns.
func (t *Table[T]) measure() {
	t.natural = make([]int, len(t.columns))
	for _, e := range t.entries {
		for i, cell := range e.cells {
			t.natural[i] = max(t.natural[i], cell.width)
		}
	}
	for i, c := range t.columns {
		if t.natural[i] > 0 || !c.Sparse {
			t.natural[i] = max(t.natural[i], t.least(i))
		}
	}
}

// least is the width that a column cannot do without.
func (t *Table[T]) least(column int) int {
	return max(t.columns[column].Min, ansi.StringWidth(t.heading(column)))
}
