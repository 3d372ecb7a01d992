package attach

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
)

const maxQuery = 256

// search is scroll mode's search: for plain text, across wraps, and in any letter case unless the
// query has a capital.
type search struct {
	// asking says that a query is being typed, and typed is it so far.
	asking, upward bool
	typed, query   string
}

func (s *search) typeQuery(text string) {
	if s.asking && text == " " {
		s.typed += text
	} else if s.asking && len(s.typed) < maxQuery {
		s.typed += proto.Clean(text, maxQuery)
	}
}

func (s *scroller) editQuery(k screen.Key, area proto.Size) outcome {
	switch name := keys.Name(k); {
	case name == "enter":
		s.asking, s.query = false, cmp.Or(s.typed, s.query)
		return s.find(s.upward, area)
	case name == "esc" || name == "ctrl+c":
		s.asking = false
	case name == "backspace" || name == "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(s.typed)
		s.typed = s.typed[:len(s.typed)-size]
	case name == "ctrl+u":
		s.typed = ""
	case name == "space":
		s.typeQuery(" ")
	case utf8.RuneCountInString(name) == 1:
		s.typeQuery(name)
	}
	return outcome{}
}

// matches returns the cells of each match in rows first to last, which are one wrapped line.
func (s *scroller) matches(first, last int) (found [][]place) {
	fold := s.query == strings.ToLower(s.query)
	var text []byte
	var cells []place // for each byte of text
	for row := first; row <= last; row++ {
		for x, c := range s.line(row).Cells() {
			if fold {
				text = append(text, strings.ToLower(string(c.Text))...)
			} else {
				text = append(text, c.Text...)
			}
			for len(cells) < len(text) {
				cells = append(cells, place{row, x})
			}
		}
	}
	for rest := string(text); s.query != ""; {
		i := strings.Index(rest, s.query)
		if i < 0 {
			break
		}
		end := i + len(s.query)
		found, rest, cells = append(found, cells[i:end]), rest[end:], cells[end:]
	}
	return found
}

func (s *scroller) visibleMatches(top, bottom int) map[place]bool {
	cells := map[place]bool{}
	for row := top; row <= bottom && s.query != ""; row++ {
		first, last := s.extent(row)
		for _, cell := range slices.Concat(s.matches(max(first, top-1), min(last, bottom+1))...) {
			cells[cell] = true
		}
		row = last
	}
	return cells
}

// find moves to the nearest match above the cursor, or below it.
func (s *scroller) find(upward bool, area proto.Size) outcome {
	if s.query == "" {
		return outcome{notice: "Press " + keys.Label(keys.SearchUp) + " to search."}
	}
	for row := s.cursor.row; row == s.reach(row); {
		first, last := s.extent(row)
		if first == s.first() && s.older() { // the line may begin on an older page
			continue
		}
		found, want := s.matches(first, last), 1
		if row = last + 1; upward {
			slices.Reverse(found)
			row, want = first-1, -1
		}
		if i := slices.IndexFunc(found, func(cells []place) bool { return cells[0].compare(s.cursor) == want }); i >= 0 {
			at := found[i][0]
			if at.row < s.corner.row || at.row >= s.corner.row+viewRows(area) { // with its surroundings
				s.corner.row = min(s.reach(at.row-viewRows(area)/2), s.bottom(area))
			}
			s.moveTo(at, area)
			return outcome{}
		}
	}
	where := map[bool]string{true: "above", false: "below"}[upward]
	return outcome{notice: cmp.Or(s.trouble(), "No "+strconv.Quote(s.query)+" "+where+" the cursor.")}
}
