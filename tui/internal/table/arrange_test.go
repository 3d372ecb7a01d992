package table

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/keys"
)

// jobs makes a table of rows written "NAME MACHINE STATE FOR", with so many in view.
func jobs(inView int, rows ...string) *Table[string] {
	field := func(n int) func(string) string { return func(s string) string { return strings.Fields(s)[n] } }
	var columns []Column[string]
	for n, title := range []string{"NAME", "MACHINE", "STATE", "FOR"} {
		columns = append(columns, Column[string]{Title: title, Max: 12, Cell: Text(field(n))})
	}
	t := New(field(0), columns...)
	t.Resize(60, inView+1)
	t.SetRows(rows)
	return t
}

func fourJobs() *Table[string] {
	return jobs(4, "deploy web-10 failed 2h", "api web-9 idle 59m", "migrate db failed 5s", "dump db working 1d")
}

func TestTheFilterTakesFieldsAndScatteredLetters(t *testing.T) {
	for filter, want := range map[string]string{
		"dply": ">deploy", "state:failed machine:web": ">deploy", "-state:idle !dump": ">deploy migrate", "STATE:idle,work": ">api dump",
		"host:db": ">migrate dump", "mach:db is:failed": ">migrate", "state: -": ">deploy api migrate dump", "name:db": "",
	} {
		table := fourJobs()
		table.SetFilter(filter)
		if expect(t, table, want); table.FilterFault() != "" {
			t.Errorf("%q: %s", filter, table.FilterFault())
		}
	}
	table := fourJobs()
	if table.SetFilter("stat3 staet:failed"); !strings.Contains(table.FilterFault(), `"staet" is not a field; did you mean`) {
		t.Errorf("the fault is %q", table.FilterFault())
	}
}

func TestSortingGoesByNumbersAndTimes(t *testing.T) {
	table := fourJobs()
	for _, want := range []string{"api >deploy dump migrate", "migrate dump api >deploy", ">deploy migrate api dump", "migrate api >deploy dump"} {
		table.StepSort(1)
		expect(t, table, want)
	}
	table.ReverseSort()
	if expect(t, table, "dump >deploy api migrate"); !strings.Contains(ansi.Strip(table.Render()[0]), "FOR↓") {
		t.Errorf("the heading is %q", table.Render()[0])
	}
	table.StepSort(1)
	expect(t, table, ">deploy api migrate dump")
	for _, want := range []string{"api >deploy dump migrate", "migrate dump >deploy api", ">deploy api migrate dump"} {
		table.Click(3, 0)
		expect(t, table, want)
	}
}

func TestNoUpdateMovesTheSelectionOfASortedFilteredList(t *testing.T) {
	for _, size := range []int{20, 2 * fewRows} {
		var rows []string
		for n := range size {
			rows = append(rows, "j"+strconv.Itoa(n)+" web idle "+strconv.Itoa(100+n)+"s")
		}
		table := jobs(3)
		table.Unchanged = func(was, is *string) bool { return *was == *is }
		table.SetRows(rows)
		table.SetFilter("-state:done")
		table.StepSort(-1)
		table.Select("j10")
		table.Move(keys.Up)
		update := func(from, to int, with ...string) {
			rows = slices.Replace(slices.Clone(rows), from, to, with...)
			table.SetRows(rows)
		}
		expect(t, table, "j8 >j9 j10")
		update(15, 16, "j15 web idle 1s") // sorts above it
		expect(t, table, "j8 >j9 j10")
		update(0, 0, "new web idle 2s")
		update(2, 5)
		expect(t, table, "j8 >j9 j10")
		update(6, 7, "j8 web done 108s") // leaves the filter
		expect(t, table, "j7 >j9 j10")
		update(7, 8, "j9 web idle 112s") // itself sorts elsewhere
		expect(t, table, "j11 >j9 j12")
	}
}

func TestALongTableReadsOnlyWhatChanged(t *testing.T) {
	read := 0
	table := New(strconv.Itoa, Column[int]{Title: "N", Max: 9, Cell: func(n int) Cell { read++; return Cell{Text: strconv.Itoa(n)} }})
	table.Unchanged = func(was, is *int) bool { return *was == *is }
	rows := make([]int, 10_000)
	for i := range rows {
		rows[i] = i
	}
	table.SetRows(rows)
	read = 0
	table.SetRows(slices.Insert(slices.Delete(slices.Clone(rows), 10, 13), 5000, -1))
	table.ReverseSort()
	if table.SetFilter("99"); read != 1 {
		t.Errorf("one new row, a sort and a filter read %d rows", read)
	}
}

func TestMarksOutlastAFilterButNotTheirRows(t *testing.T) {
	table := names("b", "a", "ab", "c")
	table.SetFilter("a")
	table.MarkShown()
	table.SetFilter("c")
	table.ToggleMark()
	if table.ReverseSort(); !slices.Equal(table.Marked(), []string{"c", "ab", "a"}) {
		t.Errorf("the marked rows are %q", table.Marked())
	}
	table.SetRows([]string{"a", "c"})
	table.SetRows([]string{"a", "ab", "c"})
	if table.MarkShown(); !slices.Equal(table.Marked(), []string{"a"}) {
		t.Errorf("the marked rows are %q", table.Marked())
	}
}
