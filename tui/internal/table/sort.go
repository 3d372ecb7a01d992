package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
)

// unsorted is the order that the rows were given in.
const unsorted = -1

// StepSort sorts by the next column in view, or with -1 the previous. Past the last, the list has its own order.
func (t *Table[T]) StepSort(by int) {
	widths, n := t.widths(), len(t.columns)+1
	column := t.sortedBy
	for {
		if column = (column+1+by+n)%n - 1; column == unsorted || widths[column] > 0 {
			t.sortBy(column, false)
			return
		}
	}
}

// ReverseSort turns the order round. A list in its own order is sorted by its first column.
func (t *Table[T]) ReverseSort() { t.sortBy(max(t.sortedBy, 0), !t.descending) }

func (t *Table[T]) sortBy(column int, descending bool) {
	selected := t.selectedID()
	t.sortedBy, t.descending, t.marked = column, descending, nil
	t.measure()
	t.reorder()
	t.reshow(selected)
}

func (t *Table[T]) heading(column int) string {
	switch title := t.columns[column].Title; {
	case column != t.sortedBy:
		return title
	case t.descending:
		return title + "↓"
	default:
		return title + "↑"
	}
}

// reorder starts from the last order if it can, which after an update is nearly right and so is quick to sort.
func (t *Table[T]) reorder() {
	if len(t.order) != len(t.all) || t.sortedBy == unsorted {
		t.order = make([]int, len(t.all))
		for i := range t.order {
			t.order[i] = i
		}
	}
	if t.sortedBy == unsorted {
		return
	}
	rank := t.columns[t.sortedBy].Rank
	for i, e := range t.entries {
		if e.rankedBy == t.sortedBy+1 {
			continue
		} else if e.rankedBy = t.sortedBy + 1; rank != nil {
			e.rank = rank(t.all[i])
		} else {
			e.rank = span(e.cells[t.sortedBy].lower)
		}
	}
	slices.SortFunc(t.order, func(i, j int) int {
		a, b := t.entries[i], t.entries[j]
		order := cmp.Compare(a.rank, b.rank)
		if order == 0 && rank == nil {
			order = naturally(a.cells[t.sortedBy].lower, b.cells[t.sortedBy].lower)
		}
		if t.descending {
			order = -order
		}
		return cmp.Or(order, i-j)
	})
}

// span ranks a text that is a length of time, so that 2h follows 59m. Any other comes after them all.
func span(text string) int64 {
	if text = strings.TrimPrefix(text, "▲ "); text == "0s" {
		return 0
	} else if digits(text) > 0 && digits(text) < len(text) {
		if d, err := proto.ParseDuration(text); err == nil {
			return int64(d)
		}
	}
	return 1 << 62
}

// naturally compares texts, with their numbers by value: web-9 is before web-10.
func naturally(a, b string) int {
	for a != "" && b != "" {
		if n, m := digits(a), digits(b); n > 0 && m > 0 {
			if order := cmp.Or(n-m, strings.Compare(a[:n], b[:m])); order != 0 {
				return order
			}
			a, b = a[n:], b[m:]
		} else if a[0] != b[0] {
			return cmp.Compare(a[0], b[0])
		} else {
			a, b = a[1:], b[1:]
		}
	}
	return len(a) - len(b)
}

func digits(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}
