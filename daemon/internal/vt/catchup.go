package vt

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto/screen"
)

// CatchUp returns output that makes t's primary screen look like that of to, which is a later state of the same
// pane at the same size. It scrolls as far as the pane has, and paints only the rows that then differ. So a line is not
// logged twice, and a row that is hidden from some viewers is not shown to them afresh. For the same reason it leaves
// blank the rows at the top that t has in its scrollback. t is on its primary screen, with no margins.
func (t *Terminal) CatchUp(to *Terminal) (out []byte) {
	past := t.History(t.history.total, 2*len(t.rows), 1<<20, 0)
	have, want := append(past, t.Lines(0)...), to.Lines(0)
	haveText, wantText := texts(have), texts(want)
	// top is the place in have of the first row that is wanted. If nothing matches, all has scrolled away.
	top, most := len(past)+usedRows(t.rows), 0
	for at := range have {
		matches := 0
		for y, text := range wantText[:min(len(want), len(have)-at)] {
			if y >= to.y && at+y < len(past) {
				continue // the newest row has not scrolled away, though one just like it may have
			}
			if had := haveText[at+y]; text == had || at+y == len(past)+t.y && strings.HasPrefix(text, had) { // the cursor's row may have grown
				matches += len(had)
			}
		}
		if matches > most || matches == most && most > 0 && at <= len(past) { // of equals, the least movement
			top, most = at, matches
		}
	}
	if shift := top - len(past); shift > 0 {
		out = fmt.Appendf(out, "\x1b[%dS", shift)
	} else if shift < 0 {
		out = fmt.Appendf(out, "\x1b[%dT", -shift)
	}
	earlier := strings.ReplaceAll(strings.Join(haveText[:len(past)], ""), " ", "") // without its breaks, which a resize moves
	old, runsOn := top <= len(past), false
	for y, line := range want {
		var shown screen.Line
		if at := top + y; len(past) <= at && at < len(have) {
			shown = have[at]
		}
		old = old && y < to.y && strings.Contains(earlier, strings.ReplaceAll(wantText[y], " ", ""))
		if shown.Text() == wantText[y] && (old || sameLook(shown, line)) || old && shown.Text() == "" {
			runsOn = false
			continue
		} else if old {
			line = nil
		}
		if !runsOn {
			out = fmt.Appendf(out, "\x1b[%dH", y+1)
		}
		var filled int
		if out, filled = screen.Full().AppendANSI(out, line, 0, t.cols); filled < t.cols {
			out = append(out, "\x1b[K"...)
		}
		runsOn = filled == t.cols && line.Wrapped() && y+1 < len(want) && wantText[y+1] != ""
	}
	return out
}

func texts(lines []screen.Line) []string {
	all := make([]string, len(lines))
	for i, line := range lines {
		all[i] = line.Text()
	}
	return all
}

// sameLook compares the colours and attributes of two lines with the same text. Links are not told by every source.
func sameLook(a, b screen.Line) bool {
	look := screen.Profile{Depth: screen.TrueColor}
	trimmed := func(l screen.Line) []byte {
		end := 0
		for x, cell := range l.Cells() {
			if string(cell.Text) != " " {
				end = x + cell.Width
			}
		}
		out, _ := look.AppendANSI(nil, l, 0, end)
		return out
	}
	return bytes.Equal(trimmed(a), trimmed(b))
}
