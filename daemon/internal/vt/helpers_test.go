package vt

import (
	"math"
	"strings"

	"github.com/purserhq/purser/proto/screen"
)

func feed(term *Terminal, s string) {
	for p := []byte(s); len(p) > 0; {
		p = p[term.Feed(p):]
	}
}

func joinText(lines []screen.Line) string {
	var rows []string
	for _, l := range lines {
		rows = append(rows, l.Text())
	}
	return strings.Join(rows, "\n")
}

func shownText(term *Terminal) string { return strings.TrimRight(joinText(term.Lines(0)), "\n") }

func scrollback(term *Terminal, floor int64) []screen.Line {
	return term.History(math.MaxUint64, math.MaxInt32, math.MaxInt32, floor)
}
