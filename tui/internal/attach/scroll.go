package attach

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
)

const (
	pageRows  = 2000
	wheelRows = 3
)

// place is a cell. Rows count from the top of the frozen screen, so scrollback is negative.
type place struct{ row, col int }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.row, other.row), cmp.Compare(p.col, other.col))
}

// scroller is scroll mode: the screen as it was on entering, under scrollback that is fetched as it
// is needed. It is this viewer's own; the pane and other viewers know nothing of it.
type scroller struct {
	frozen screen.Screen
	// history holds the rows above the screen, newest first. complete says that there are no more.
	history  []screen.Line
	complete bool
	fetch    func(before uint64, count int) (proto.History, error)
	problem  string
	// oldest is the number of the oldest row that there was on entering.
	oldest uint64

	corner, cursor place
	// anchor is the other end of the selection, if there is one.
	anchor     *place
	wholeLines bool
	// passing says that the mouse began the mode, which then ends at the bottom or after a copy.
	passing bool
	search
}

// outcome is what scroll mode asks of the session.
type outcome struct {
	leave          bool
	copied, notice string
}

func newScroller(frozen screen.Screen, left, top int, fetch func(uint64, int) (proto.History, error)) *scroller {
	return &scroller{frozen: frozen, fetch: fetch, corner: place{top, left}, cursor: place{frozen.Cursor.Y, frozen.Cursor.X}}
}

func (s *scroller) first() int { return -len(s.history) }
func (s *scroller) last() int  { return len(s.frozen.Lines) - 1 }

func (s *scroller) line(row int) screen.Line {
	if row < 0 {
		return s.history[-row-1]
	}
	return s.frozen.Lines[row]
}

// older fetches another page, and reports whether there was one.
func (s *scroller) older() bool {
	if s.complete {
		return false
	}
	page, err := s.fetch(s.frozen.Top-uint64(len(s.history)), pageRows)
	switch s.problem = ""; {
	case err != nil:
		s.problem = err.Error()
		return false
	case page.Epoch != s.frozen.Epoch:
		s.complete, s.problem = true, "The pane was resized; leave and scroll again for older rows."
		return false
	}
	for i := len(page.Lines) - 1; i >= 0; i-- {
		s.history = append(s.history, page.Lines[i])
	}
	if len(s.history) == len(page.Lines) {
		s.oldest = page.Oldest
	}
	reached := s.frozen.Top - min(uint64(len(s.history)), s.frozen.Top)
	if s.complete = len(page.Lines) == 0 || reached <= page.Oldest; s.complete && page.Oldest > s.oldest && reached > s.oldest {
		s.problem = fmt.Sprintf("%d older rows have left the scrollback meanwhile; `purser read` has the log.", reached-s.oldest)
	}
	return len(page.Lines) > 0
}

// reach fetches as far back as row, and returns the nearest row that exists.
func (s *scroller) reach(row int) int {
	for more := true; more && row < s.first(); {
		more = s.older()
	}
	return max(min(row, s.last()), s.first())
}

func viewRows(area proto.Size) int { return max(area.Rows-1, 1) }

// moveTo puts the cursor there and brings it into view.
func (s *scroller) moveTo(p place, area proto.Size) {
	s.cursor = place{s.reach(p.row), max(min(p.col, s.frozen.Cols-1), 0)}
	s.follow(area)
}

func (s *scroller) follow(area proto.Size) {
	s.corner.row = max(min(s.corner.row, s.cursor.row), s.cursor.row-viewRows(area)+1)
	s.corner.col = max(min(s.corner.col, s.cursor.col), s.cursor.col-area.Cols+1)
}

// bottom is the top row of the view when it is scrolled all the way down.
func (s *scroller) bottom(area proto.Size) int { return max(s.last()-viewRows(area)+1, 0) }

// scroll moves the view, and the cursor with it.
func (s *scroller) scroll(rows int, area proto.Size) {
	s.corner.row = min(s.reach(s.corner.row+rows), s.bottom(area))
	s.cursor.row = max(min(s.reach(s.cursor.row+rows), s.corner.row+viewRows(area)-1), s.corner.row)
}

func (s *scroller) key(k screen.Key, area proto.Size) outcome {
	if s.asking {
		return s.editQuery(k, area)
	}
	const far = 1 << 30
	c, page := s.cursor, viewRows(area)
	s.passing = false
	switch action := keys.Lookup(keys.Scrolling, keys.Name(k)); action {
	case keys.ScrollLeave:
		if s.anchor == nil || k.Code != screen.KeyEscape {
			return outcome{leave: true}
		}
		s.anchor = nil
	case keys.ScrollUp:
		s.moveTo(place{c.row - 1, c.col}, area)
	case keys.ScrollDown:
		s.moveTo(place{c.row + 1, c.col}, area)
	case keys.ScrollLeft, keys.ScrollRight, keys.ScrollWord, keys.ScrollWordBack:
		s.moveTo(s.step(action), area)
	case keys.ScrollLineHome:
		s.moveTo(place{c.row, 0}, area)
	case keys.ScrollLineEnd:
		s.moveTo(place{c.row, lastColumn(s.line(c.row))}, area)
	case keys.ScrollTop:
		s.moveTo(place{-far, 0}, area)
	case keys.ScrollBottom:
		s.moveTo(place{far, 0}, area)
	case keys.ScrollPageUp:
		s.scroll(-page, area)
	case keys.ScrollPageDown:
		s.scroll(page, area)
	case keys.ScrollHalfUp:
		s.scroll(-(page+1)/2, area)
	case keys.ScrollHalfDown:
		s.scroll((page+1)/2, area)
	case keys.SearchUp, keys.SearchDown:
		s.asking, s.upward, s.typed = true, action == keys.SearchUp, ""
	case keys.SearchAgain, keys.SearchReverse:
		return s.find(s.upward == (action == keys.SearchAgain), area)
	case keys.SelectText, keys.SelectLines:
		if lines := action == keys.SelectLines; s.anchor != nil && s.wholeLines == lines {
			s.anchor = nil
		} else {
			s.anchor, s.wholeLines = cmp.Or(s.anchor, &c), lines
		}
	case keys.CopySelection:
		if s.anchor == nil {
			s.anchor, s.wholeLines = &c, true
		}
		return s.copy(true)
	}
	return outcome{notice: s.trouble()}
}

// trouble returns why there are no older rows, once.
func (s *scroller) trouble() (problem string) {
	problem, s.problem = s.problem, ""
	return problem
}

func lastColumn(line screen.Line) (last int) {
	for x, c := range line.Cells() {
		if string(c.Text) != " " {
			last = x
		}
	}
	return last
}

// step returns the next character or word, either way. Words go on into the neighbouring row.
func (s *scroller) step(action keys.Action) place {
	c := s.cursor
	words := action == keys.ScrollWord || action == keys.ScrollWordBack
	forward := action == keys.ScrollRight || action == keys.ScrollWord
	to := place{c.row, c.col - 1}
	switch action {
	case keys.ScrollRight:
		to.col = max(c.col+1, s.line(c.row).Width())
	case keys.ScrollWord:
		to = place{c.row + 1, 0}
	case keys.ScrollWordBack:
		to.row = s.reach(c.row - 1)
		to.col = lastColumn(s.line(to.row))
	}
	afterSpace := true
	for x, cell := range s.line(c.row).Cells() {
		space := string(cell.Text) == " "
		if stop := !words || afterSpace && !space; stop && forward && x > c.col {
			return place{c.row, x}
		} else if stop && !forward && x < c.col && (words || x+cell.Width >= c.col) {
			to = place{c.row, x}
		}
		afterSpace = space
	}
	return to
}

func (s *scroller) mouse(m screen.Mouse, area proto.Size) outcome {
	at := place{s.corner.row + m.Y, s.corner.col + m.X}
	switch button := m.Button(); {
	case button == screen.WheelUp:
		s.scroll(-wheelRows, area)
		return outcome{leave: s.passing && len(s.history) == 0 && s.corner.row == s.bottom(area) && s.anchor == nil, notice: s.trouble()}
	case button == screen.WheelDown:
		s.scroll(wheelRows, area)
		return outcome{leave: s.passing && s.corner.row == s.bottom(area) && s.anchor == nil}
	case button != screen.MouseLeft:
	case m.Release && s.anchor != nil:
		return s.copy(s.passing && s.corner.row >= 0)
	case m.Motion():
		s.anchor, s.wholeLines = cmp.Or(s.anchor, new(s.cursor)), false
		if m.Y == 0 && s.anchor.row > at.row { // dragging against the top scrolls
			at.row--
		}
		s.moveTo(at, area)
	case !m.Release:
		s.anchor = nil
		s.moveTo(at, area)
	}
	return outcome{}
}

// selection returns the first and last cell selected.
func (s *scroller) selection() (from, to place, ok bool) {
	if s.anchor == nil {
		return from, to, false
	}
	if from, to = *s.anchor, s.cursor; from.compare(to) > 0 {
		from, to = to, from
	}
	if s.wholeLines {
		from.row, _ = s.extent(from.row)
		_, to.row = s.extent(to.row)
		from.col, to.col = 0, s.frozen.Cols
	}
	return from, to, true
}

// extent returns the first and last row of the wrapped line that row is part of.
func (s *scroller) extent(row int) (first, last int) {
	first, last = row, row
	for first > s.first() && s.line(first-1).Wrapped() {
		first--
	}
	for last < s.last() && s.line(last).Wrapped() {
		last++
	}
	return first, last
}

// copy returns the selection's text, in which a wrapped line is one line.
func (s *scroller) copy(leave bool) outcome {
	from, to, _ := s.selection()
	s.anchor = nil
	var text strings.Builder
	for row := from.row; row <= to.row; row++ {
		var part []byte
		for x, c := range s.line(row).Cells() {
			if (place{row, x + c.Width - 1}).compare(from) >= 0 && (place{row, x}).compare(to) <= 0 {
				part = append(part, c.Text...)
			}
		}
		switch trimmed := strings.TrimRight(string(part), " "); {
		case row == to.row:
			text.WriteString(trimmed)
		case s.line(row).Wrapped():
			text.Write(part)
		default:
			text.WriteString(trimmed + "\n")
		}
	}
	if text.Len() == 0 {
		return outcome{leave: leave, notice: "There was no text to copy."}
	}
	return outcome{leave: leave, copied: text.String(), notice: fmt.Sprintf("Copied %d characters.", utf8.RuneCountInString(text.String()))}
}

func (s *scroller) picture(area proto.Size) screen.Picture {
	s.follow(area)
	last := min(s.corner.row+viewRows(area)-1, s.last())
	from, to, selecting := s.selection()
	found := s.visibleMatches(s.corner.row, last)
	pic := screen.Picture{Left: s.corner.col, Cursor: screen.Cursor{X: s.cursor.col - s.corner.col, Y: s.cursor.row - s.corner.row, Visible: true}}
	for row := s.corner.row; row <= last; row++ {
		var line screen.Line
		var pen screen.Style
		for x, c := range s.line(row).Cells() {
			if selecting && (place{row, x + c.Width - 1}).compare(from) >= 0 && (place{row, x}).compare(to) <= 0 {
				c.Style.Attr ^= screen.Reverse
			} else if found[place{row, x}] {
				c.Style = screen.Style{Fg: screen.Indexed(3), Attr: screen.Reverse}
			}
			line, pen = line.AppendStyle(pen, c.Style).AppendCell(c.Text, c.Width == 2), c.Style
		}
		pic.Lines = append(pic.Lines, line)
	}
	if s.asking {
		label := map[bool]string{true: "Search up", false: "Search down"}[s.upward]
		pic.Bar = bar(area.Cols, label, s.typed)
		pic.Cursor.X, pic.Cursor.Y = bar(0, label, s.typed).Width(), area.Rows-1
		return pic
	}
	total := fmt.Sprint(len(s.history))
	if !s.complete {
		total += "+"
	}
	pic.Bar = bar(area.Cols, "Scroll", fmt.Sprintf("%d/%s   %s", max(-s.corner.row, 0), total, hints(keys.Scrolling)))
	return pic
}
