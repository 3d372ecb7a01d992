package table

import (
	"strings"

	"github.com/purserhq/purser/tui/internal/theme"
)

// gap is the space before each column. Before the first, it holds the selection's mark.
const gap = 2

// widths shares out the table's width. A column that is left out gets none.
func (t *Table[T]) widths() []int {
	widths := make([]int, len(t.columns))
	room, roomIfWhole := t.width-1, t.width-1
	for i := range t.columns {
		if t.natural[i] > 0 {
			widths[i] = t.least(i)
			room, roomIfWhole = room-gap-widths[i], roomIfWhole-gap-t.natural[i]
		}
	}
	for roomIfWhole < 0 {
		spare := -1
		for i, c := range t.columns {
			if widths[i] > 0 && c.Spare > 0 && i != t.sortedBy && (room < 0 || c.Extra) && (spare < 0 || c.Spare > t.columns[spare].Spare) {
				spare = i
			}
		}
		if spare < 0 {
			break
		}
		room, roomIfWhole, widths[spare] = room+gap+widths[spare], roomIfWhole+gap+t.natural[spare], 0
	}
	for i := len(t.columns) - 1; i >= 0 && room < 0; i-- { // the text that takes what is left gives way
		if t.columns[i].Max == 0 && widths[i] > 0 {
			less := min(-room, widths[i]-1)
			widths[i], room = widths[i]-less, room+less
		}
	}
	for i, c := range t.columns {
		if more := min(t.natural[i]-widths[i], room); c.Whole && widths[i] > 0 && more > 0 {
			widths[i], room = widths[i]+more, room-more
		}
	}
	for grew := true; grew; { // a column each in turn, so that one long name cannot starve the rest
		grew = false
		for i, c := range t.columns {
			if room > 0 && widths[i] > 0 && (c.Max == 0 || widths[i] < t.natural[i]) {
				widths[i], room, grew = widths[i]+1, room-1, true
			}
		}
	}
	return widths
}

// Render returns the heading and the rows in view, each exactly as wide as the table.
func (t *Table[T]) Render() []string {
	widths := t.widths()
	line := func(mark string, cell func(column int) Cell) string {
		var b strings.Builder
		for i := range t.columns {
			if widths[i] > 0 {
				cell := cell(i)
				b.WriteString(theme.Fit(mark, gap) + cell.Tone.Render(theme.Fit(theme.Clean(cell.Text), widths[i])))
				mark = ""
			}
		}
		return theme.Fit(b.String(), t.width)
	}
	lines := []string{line("", func(column int) Cell {
		if column == t.sortedBy {
			return Cell{t.heading(column), theme.Accent}
		}
		return Cell{t.heading(column), theme.Dim}
	})}
	for i := t.offset; i < min(t.offset+t.page(), len(t.shown)); i++ {
		row := t.all[t.shown[i]]
		plain := func(column int) Cell { return Cell{Text: t.columns[column].Cell(row).Text} }
		switch marked := t.isMarked(t.shown[i]); {
		case i == t.cursor && marked:
			lines = append(lines, theme.Selected.Render(line("›*", plain)))
		case i == t.cursor:
			lines = append(lines, theme.Selected.Render(line("›", plain)))
		case marked:
			lines = append(lines, theme.Accent.Render(line(" *", plain)))
		case t.Dim != nil && t.Dim(row):
			lines = append(lines, theme.Dim.Render(line("", plain)))
		default:
			lines = append(lines, line("", func(column int) Cell { return t.columns[column].Cell(row) }))
		}
	}
	return lines
}
