// Package table is the list that every view shows: its columns, selection, marks, filter and order.
package table

import (
	"slices"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
)

// Cell is a row's text in one column. The table cleans it.
type Cell struct {
	Text string
	Tone theme.Tone
}

// Column describes one column of rows of type T.
type Column[T any] struct {
	Title string
	// The column is as wide as its widest text, from Min to Max. With no Max it takes the room left over.
	Min, Max int
	// Spare columns are left out of a table too narrow for them, the highest first.
	Spare int
	// An Extra column is a spare one that is left out as soon as it would cut another's text.
	Extra bool
	// A Whole column gets its width before the others grow, because its text misleads if it is cut.
	Whole bool
	// A Sparse column, which must have a Max, is left out while no row has anything in it.
	Sparse bool
	Cell   func(T) Cell
	// Rank, if set, sorts the column in place of its text.
	Rank func(T) int64
}

// Text returns the function for a column's cells that are plain text.
func Text[T any](text func(T) string) func(T) Cell {
	return func(row T) Cell { return Cell{Text: text(row)} }
}

// Faint is Text for a column that matters less.
func Faint[T any](text func(T) string) func(T) Cell {
	return func(row T) Cell { return Cell{text(row), theme.Dim} }
}

// List is a table of rows of any type.
type List interface {
	Move(keys.Action)
	Click(x, y int) (onRow bool)
	Scroll(rows int)
	Filter() string
	FilterFault() string
	SetFilter(string)
	StepSort(by int)
	ReverseSort()
	ToggleMark()
	MarkShown()
	ClearMarks()
	Marks() int
	SelectedID() string
	Position() (selected, shown, total int)
	Resize(width, height int)
	Render() []string
}

// Table holds rows, of which one is selected if any is shown.
type Table[T any] struct {
	// Dim, if set, says which rows are out of date.
	Dim func(T) bool
	// Unchanged, if set, reports whether a row has the id and cells that it had, ages apart. A long
	// table then reads only the rest at an update.
	Unchanged func(was, is *T) bool

	id      func(T) string
	columns []Column[T]
	// natural is how wide each column would like to be; 0 if it is sparse and empty.
	natural []int

	// entries follows all. order holds every index of those as they are sorted, and shown the ones that pass the filter.
	all          []T
	entries      []*entry
	order, shown []int

	filter, fault string
	terms         []term
	sortedBy      int
	descending    bool
	// marks holds the ids of the marked rows, and marked those rows, once they have been asked for.
	marks  map[string]bool
	marked []T

	cursor, offset int
	width, height  int
}

// New returns an empty table. id names a row across updates.
func New[T any](id func(T) string, columns ...Column[T]) *Table[T] {
	t := &Table[T]{id: id, columns: columns, sortedBy: unsorted}
	t.measure()
	return t
}

// SetRows replaces the rows, which it keeps and does not change. The selection stays on its row, and
// if the list scrolls, on its line of the screen. If that row has gone, the one in its place is selected.
func (t *Table[T]) SetRows(rows []T) {
	if selected := t.selectedID(); t.reindex(rows) {
		t.measure()
		t.reorder()
		t.pruneMarks()
		t.reshow(selected)
	}
}

// reshow applies the filter, and reports whether the row that was selected is still shown.
func (t *Table[T]) reshow(selected *string) bool {
	if t.shown = t.order; len(t.terms) > 0 {
		t.shown = slices.DeleteFunc(slices.Clone(t.order), func(row int) bool { return !t.passes(t.entries[row]) })
	}
	at := -1
	if selected != nil {
		at = t.index(t.shown, *selected)
	}
	if at >= 0 {
		t.offset, t.cursor = t.offset+at-t.cursor, at
	}
	t.moveTo(t.cursor)
	return at >= 0
}

func (t *Table[T]) index(rows []int, id string) int {
	return slices.IndexFunc(rows, func(row int) bool { return t.entries[row].id == id })
}

// selectedID is nil if no row is selected, since a row's id may be empty.
func (t *Table[T]) selectedID() *string {
	if len(t.shown) == 0 {
		return nil
	}
	return &t.entries[t.shown[t.cursor]].id
}

// SelectedID returns the id of the selected row, or "".
func (t *Table[T]) SelectedID() string {
	if id := t.selectedID(); id != nil {
		return *id
	}
	return ""
}

// Selected returns the selected row, if there is one.
func (t *Table[T]) Selected() (row T, ok bool) {
	if len(t.shown) == 0 {
		return row, false
	}
	return t.all[t.shown[t.cursor]], true
}

// Select selects a row, dropping a filter that hides it. It reports whether there is such a row.
func (t *Table[T]) Select(id string) bool {
	if t.index(t.order, id) < 0 {
		return false
	}
	if t.index(t.shown, id) < 0 {
		t.SetFilter("")
	}
	t.moveTo(t.index(t.shown, id))
	return true
}

// Position returns the selected row's number from 1, how many rows pass the filter, and how many there are.
func (t *Table[T]) Position() (selected, shown, total int) {
	return min(t.cursor+1, len(t.shown)), len(t.shown), len(t.all)
}

// Move does an action of [keys.InList].
func (t *Table[T]) Move(action keys.Action) {
	switch action {
	case keys.Up:
		t.moveTo(t.cursor - 1)
	case keys.Down:
		t.moveTo(t.cursor + 1)
	case keys.PageUp:
		t.moveTo(t.cursor - t.page())
	case keys.PageDown:
		t.moveTo(t.cursor + t.page())
	case keys.Top:
		t.moveTo(0)
	case keys.Bottom:
		t.moveTo(len(t.shown))
	}
}

// Resize sets the table's size, which includes its heading.
func (t *Table[T]) Resize(width, height int) {
	t.width, t.height = width, height
	t.moveTo(t.cursor)
}

func (t *Table[T]) page() int { return max(t.height-1, 1) }

func (t *Table[T]) moveTo(row int) {
	t.cursor = max(min(row, len(t.shown)-1), 0)
	t.offset = max(min(t.offset, t.cursor, len(t.shown)-t.page()), t.cursor-t.page()+1, 0)
}
