package wall

import (
	"image"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/tty"
)

func row(text string) screen.Line { return tty.AppendText(nil, screen.Style{}, screen.Style{}, text) }

func TestWhatIsDrawnLaterCoversWholeCharacters(t *testing.T) {
	for _, c := range []struct {
		under string
		x     int
		over  string
		want  string
	}{
		{"日本語", 1, "x", " x本語"},
		{"日本語", 2, "x", "日x 語"},
		{"日本語", 1, "中", " 中 語"},
		{"abcdef", 1, "中", "a中def"},
		{"abcdef", 5, "中", "abcdef"},
		{"abcdef", -1, "中x", "axcdef"},
		{"", 3, "👩‍💻é", "   👩‍💻é"},
		{"", 0, "e" + strings.Repeat("\u0301", screen.MaxCluster) + "x", "ex"},
	} {
		var s sheet
		s.clear(6, 2)
		s.text(0, 0, 6, span{text: c.under})
		s.text(c.x, 0, 99, span{text: c.over})
		s.text(0, 2, 6, span{text: "below"})
		if lines := s.picture().Lines; lines[0].Text() != c.want || len(lines) != 2 || len(lines[1]) > 0 {
			t.Errorf("%q at %d over %q gave %q, want %q", c.over, c.x, c.under, lines, c.want)
		}
	}
}

func TestAPanesRowsStayInTheirBox(t *testing.T) {
	wide := row("日本語です")
	for ascii, want := range map[bool]string{false: "| 本語 |", true: "| ???? |"} {
		theme.SetASCII(ascii)
		var s sheet
		s.clear(8, 1)
		s.text(0, 0, 8, span{text: "|      |"})
		s.lines(image.Rect(1, 0, 7, 1), []screen.Line{wide}, 1, false)
		if got := s.picture().Lines[0].Text(); got != want {
			t.Errorf("with ASCII %v: got %q, want %q", ascii, got, want)
		}
	}
	theme.SetASCII(false)
}

func TestATileKeepsStylesButNotLinksOrHiddenText(t *testing.T) {
	red := screen.Style{Fg: screen.Indexed(1), Attr: screen.Bold}
	linked := red
	linked.Link = "https://example.com"
	line := tty.AppendText(tty.AppendText(nil, screen.Style{}, linked, "a"), linked, screen.Style{Attr: screen.Hidden}, "secret")
	for stale, want := range map[bool]screen.Style{false: red, true: {Attr: screen.Faint}} {
		var s sheet
		s.clear(10, 1)
		s.lines(image.Rect(0, 0, 10, 1), []screen.Line{line}, 0, stale)
		if got := s.picture().Lines[0]; string(got) != string(tty.AppendText(nil, screen.Style{}, want, "a")) {
			t.Errorf("stale %v: got %q", stale, got)
		}
	}
}
