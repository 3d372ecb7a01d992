package table

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/keys"
)

// names makes a table of 3 rows in view, whose second column is spare.
func names(rows ...string) *Table[string] {
	t := New(func(s string) string { return s },
		Column[string]{Title: "NAME", Max: 12, Cell: func(s string) Cell { return Cell{Text: s} }},
		Column[string]{Title: "LENGTH", Max: 6, Spare: 1, Cell: func(s string) Cell { return Cell{Text: "len" + strconv.Itoa(len(s))} }},
		Column[string]{Title: "REST", Min: 6, Cell: func(s string) Cell { return Cell{Text: s} }},
	)
	t.Resize(40, 4)
	t.SetRows(rows)
	return t
}

// expect checks the first column of the rows in view, with the selected one marked.
func expect(t *testing.T, table *Table[string], want string) {
	t.Helper()
	var shown []string
	for _, line := range table.Render()[1:] {
		shown = append(shown, strings.Fields(strings.Replace(ansi.Strip(line), "› ", ">", 1))[0])
	}
	if got := strings.Join(shown, " "); got != want {
		t.Errorf("the table shows %q, want %q", got, want)
	}
}

func TestMovingScrollsAndStopsAtTheEnds(t *testing.T) {
	table := names("a", "b", "c", "d", "e", "f", "g")
	for _, step := range []struct {
		action keys.Action
		want   string
	}{
		{keys.Up, ">a b c"}, {keys.Down, "a >b c"}, {keys.PageDown, "c d >e"}, {keys.Bottom, "e f >g"},
		{keys.Down, "e f >g"}, {keys.PageUp, ">d e f"}, {keys.Top, ">a b c"},
	} {
		table.Move(step.action)
		expect(t, table, step.want)
	}
}

func TestAnUpdateLeavesTheSelectionWhereItIs(t *testing.T) {
	table := names("a", "b", "c", "d", "e")
	table.Move(keys.Down)
	table.SetRows([]string{"x", "y", "z", "a", "b", "c", "d", "e"})
	expect(t, table, "a >b c")
	table.SetRows([]string{"x", "y", "z", "a", "c", "d", "e"})
	expect(t, table, "a >c d")
	table.SetRows([]string{"x"})
	expect(t, table, ">x")
	table.SetRows(nil)
	if row, ok := table.Selected(); ok {
		t.Errorf("%q is selected in an empty table", row)
	}
}

func TestTheFilterNeedsEveryWordInAnyColumn(t *testing.T) {
	table := names("db", "Web", "web-10", "worker")
	table.SetFilter("WEB")
	expect(t, table, ">Web web-10")
	table.SetFilter("len6 web")
	expect(t, table, ">web-10")
	table.SetFilter("")
	expect(t, table, "Web >web-10 worker")

	table.SetFilter("web")
	if table.Select("missing") || table.Filter() != "web" {
		t.Error("selecting a missing row did something")
	}
	if !table.Select("db") || table.Filter() != "" {
		t.Error("selecting a hidden row kept the filter")
	}
	expect(t, table, ">db Web web-10")
}

func TestAnyTextKeepsTheLayout(t *testing.T) {
	table := names("日本語のとても長い名前", strings.Repeat("long ", 2000), "a\x1b[2J\r\n\tb\u202e")
	for width := range 60 {
		table.Resize(width, 4)
		for _, line := range table.Render() {
			if ansi.StringWidth(line) != width || strings.ContainsAny(line, "\r\n\t\u202e") || strings.Contains(line, "\x1b[2J") {
				t.Fatalf("at width %d a line is %q", width, line)
			}
		}
	}
}

func TestANarrowTableDropsItsSpareColumn(t *testing.T) {
	table := names("a")
	for width, want := range map[int][]string{23: {"NAME", "LENGTH", "REST"}, 22: {"NAME", "REST"}} {
		table.Resize(width, 4)
		if got := strings.Fields(ansi.Strip(table.Render()[0])); !slices.Equal(got, want) {
			t.Errorf("at width %d the heading is %q, want %q", width, got, want)
		}
	}
}

func TestOnlyTheRowsInViewAreRendered(t *testing.T) {
	asked := map[int]bool{}
	table := New(strconv.Itoa, Column[int]{Title: "N", Cell: func(n int) Cell { asked[n] = true; return Cell{} }})
	rows := make([]int, 10_000)
	for i := range rows {
		rows[i] = i
	}
	table.SetRows(rows)
	table.Resize(20, 11)
	clear(asked)
	table.Move(keys.Bottom)
	if table.Render(); len(asked) != 10 || !asked[9999] {
		t.Errorf("rendering the last 10 rows looked at %d", len(asked))
	}
}

func TestExtraAndEmptyColumnsMakeRoom(t *testing.T) {
	same := Text(func(s string) string { return s })
	table := New(func(s string) string { return s },
		Column[string]{Title: "NAME", Max: 30, Cell: same},
		Column[string]{Title: "ID", Max: 2, Spare: 1, Extra: true, Cell: same},
		Column[string]{Title: "LONG", Max: 4, Sparse: true, Cell: Text(func(s string) string { return s[min(len(s), 5):] })},
	)
	table.Resize(20, 4)
	for row, want := range map[string]string{"short": "NAME ID", "rather long": "NAME LONG"} {
		table.SetRows([]string{row})
		if got := strings.Join(strings.Fields(ansi.Strip(table.Render()[0])), " "); got != want {
			t.Errorf("with %q the columns are %s, want %s", row, got, want)
		}
	}
}
