package sessions

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
)

var groupings = [...]string{"day", "person", "machine", "model"}

// barWidth is a bar's length for the largest of its kind.
const barWidth = 24

// bar shows anything above nothing.
func bar(n, most int64, width int) string {
	if n <= 0 {
		return ""
	}
	return strings.Repeat("█", max(int(float64(n)/float64(most)*float64(width)+0.5), 1))
}

// usage is the totals by one grouping.
type usage struct {
	table *table.Table[proto.UsageRow]
	total proto.Usage
	most  int64
}

func nameOf(r proto.UsageRow) string { return cmp.Or(r.Day+r.Person+r.Machine+r.Model, "(unknown)") }

func newUsage() *usage {
	type column = table.Column[proto.UsageRow]
	u := new(usage)
	count := func(title string, spare int, of func(proto.UsageRow) int64) column {
		return column{Title: title, Min: 6, Max: 8, Spare: spare, Rank: of, Cell: table.Text(func(r proto.UsageRow) string { return proto.FormatCount(of(r)) })}
	}
	u.table = table.New(nameOf,
		column{Title: "NAME", Min: 10, Max: 28, Cell: table.Text(nameOf)},
		column{Title: "SESSIONS", Min: 8, Max: 8, Spare: 3, Rank: func(r proto.UsageRow) int64 { return int64(r.Sessions) }, Cell: table.Faint(func(r proto.UsageRow) string { return strconv.Itoa(r.Sessions) })},
		count("INPUT", 1, func(r proto.UsageRow) int64 { return r.InputTokens }), count("OUTPUT", 1, func(r proto.UsageRow) int64 { return r.OutputTokens }),
		count("CACHED", 2, func(r proto.UsageRow) int64 { return r.CacheReadTokens + r.CacheWriteTokens }),
		column{Title: "COST", Min: 7, Max: 12, Sparse: true, Whole: true, Rank: func(r proto.UsageRow) int64 { return int64(r.CostUSD * 1e6) }, Cell: table.Text(proto.UsageRow.Cost)},
		column{Title: "TOKENS", Min: barWidth + 7, Rank: proto.UsageRow.Tokens, Cell: func(r proto.UsageRow) table.Cell {
			return table.Cell{Text: bar(r.Tokens(), u.most, barWidth) + " " + proto.FormatCount(r.Tokens()), Tone: theme.Busy}
		}},
	)
	return u
}

// set lists days newest first, and anything else largest first.
func (u *usage) set(rows []proto.UsageRow) {
	u.total, u.most = proto.Usage{}, 1
	for _, r := range rows {
		u.total, u.most = u.total.Plus(r.Usage), max(u.most, r.Tokens())
	}
	slices.SortStableFunc(rows, func(a, b proto.UsageRow) int {
		return cmp.Or(cmp.Compare(b.Day, a.Day), cmp.Compare(b.Tokens(), a.Tokens()))
	})
	u.table.SetRows(rows)
}

func (u *usage) footer() string {
	if u.total.Tokens() == 0 {
		return ""
	}
	return strings.TrimSuffix(proto.FormatCount(u.total.Tokens())+" tokens in all, "+u.total.Cost(), ", ")
}
