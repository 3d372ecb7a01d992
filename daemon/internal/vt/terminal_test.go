package vt

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/screen"
)

func TestScreens(t *testing.T) {
	const fill = "abcdefghij\r\nklmnopqrst\r\nuvwxyz0123\r\n456789ABCD"
	for _, c := range []struct{ name, in, want string }{
		{"wrap waits for the next character", "0123456789\r\nx", "0123456789\nx"},
		{"no wrap overwrites the last column", "\x1b[?7l0123456789abc", "012345678c"},
		{"wide character at the margin", "012345678漢", "012345678\n漢"},
		{"half of a wide character", "漢字\x1b[2Gx", " x字"},
		{"deleting half of a wide character", "a漢b\x1b[2G\x1b[P", "a b"},
		{"inserting pushes half of one off", "01234567漢\r\x1b[@", " 01234567"},
		{"insert mode", "abc\r\x1b[4hX漢", "X漢abc"},
		{"origin mode", "\x1b[2;3r\x1b[?6h\x1b[9;1Hx\x1b[Hy", "\ny\nx"},
		{"side margins wrap and scroll", fill + "\x1b[?69h\x1b[3;4s\x1b[3;4r\x1b[4;3HXYZ", "abcdefghij\nklmnopqrst\nuvXYyz0123\n45Z 89ABCD"},
		{"insert line between side margins", fill + "\x1b[?69h\x1b[2;3s\x1b[3;2H\x1b[L", "abcdefghij\nklmnopqrst\nu  xyz0123\n4vw789ABCD"},
		{"tab stops", "\x1b[3g\x1b[4G\x1bH\ra\tb\tc", "a  b     c"},
		{"line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0eq\x0fq\x1b*0\x1bNxx", "┌─┐q─q│x"},
		{"each screen saves its own cursor", "a\x1b7\x1b[?47h\x1b[3;3H\x1b7\x1b[?47l\x1b8b", "ab"},
		{"a pending wrap is saved", "0123456789\x1b7\x1b[4Hz\x1b8x", "0123456789\nx\n\nz"},
		{"alternate screen comes and goes", "one\x1b[?1049htwo\x1b[?1049l!", "one!"},
		{"repeat", "a\x1b[3b漢\x1b[b\r\n\x1b[5b", "aaaa漢漢"},
		{"selective erase", "ab\x1b[1\"qcd\x1b[0\"qef\x1b[?2K", "  cd"},
		{"plain erase ignores protection", "ab\x1b[1\"qcd\x1b[2K", ""},
		{"a cut character keeps the next escape", "\xe6\x1b[31mx", "\ufffdx"},
		{"0x9C in a title", "\x1b]0;✳ 日本語\ax", "x"},
		{"cancelled sequence", "\x1b[3\x18x", "x"},
		{"strings that nobody knows", "\x1b_Gi=1\x1b\\\x1bPq#0\x1b\\\x1b]1337;x\ay", "y"},
		{"region past the screen", "\x1b[1;41r\x1b[H\x1bMx", "x"},
		{"margins past the screen", "ab\x1b[?69h\x1b[1;999s\x1b[@\x1b[P", "ab"},
		{"huge edits", "\x1b[999;999Hx\x1b[999@\x1b[999P\x1b[999X", ""},
		{"huge counts", "\x1b[2147483647I\x1b[2147483647Z\x1b[2147483647L\x1b[2147483647Sx", "x"},
		{"too many parameters", "\x1b[" + strings.Repeat("2;", 99) + "Hx", "x"},
		{"controls that reorder text are dropped", "a\u202eb\u200bc\u0085", "abc"},
		{"soft reset", "\x1b[2;3r\x1b[?6h\x1b[4h\x1b(0\x1b[!p\x1b[Hq", "q"},
	} {
		t.Run(c.name, func(t *testing.T) {
			term := New(10, 4, 100)
			feed(term, c.in)
			if got := shownText(term); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func TestStyles(t *testing.T) {
	var none screen.Attr
	for in, want := range map[string]screen.Style{
		"\x1b[1;3;31;104mx":                         {Attr: screen.Bold | screen.Italic, Fg: screen.Indexed(1), Bg: screen.Indexed(12)},
		"\x1b[38;5;200;48;2;1;2;3;7mx":              {Attr: screen.Reverse, Fg: screen.Indexed(200), Bg: screen.RGB(1, 2, 3)},
		"\x1b[38:2::1:2:3;48:2:4:5:6mx":             {Fg: screen.RGB(1, 2, 3), Bg: screen.RGB(4, 5, 6)},
		"\x1b[4:3;58:5:9mx":                         {Attr: none.WithUnderline(3), Ul: screen.Indexed(9)},
		"\x1b[1;2;4;58;5;9;9m\x1b[22;24;59mx":       {Attr: screen.Strike},
		"\x1b[31m\x1b[38;5;999;1mx":                 {Attr: screen.Bold, Fg: screen.Indexed(1)},
		"\x1b[1;7;44m\x1b[2J":                       {Bg: screen.Indexed(4)},
		"\x1b[44m\x1b[L":                            {Bg: screen.Indexed(4)},
		"\x1b]8;id=1;https://example.com\a\x1b[mx":  {Link: "https://example.com"},
		"\x1b]8;;javascript:alert(1)\x1b\\x":        {},
		"\x1b]8;;file:///etc/passwd\x1b\\\x1b[>4mx": {},
	} {
		term := New(10, 2, 0)
		feed(term, in)
		cells := 0
		for x, c := range term.Lines(0)[0].Cells() {
			if cells++; c.Style != want {
				t.Errorf("%q: column %d has %+v, want %+v", in, x, c.Style, want)
			}
		}
		if cells == 0 {
			t.Errorf("%q left the row empty", in)
		}
	}
}

func TestClustersAdvanceByTheirWidth(t *testing.T) {
	for text, width := range map[string]int{"漢": 2, "e\u0301": 1, "\u2714\ufe0f": 2, "👩\u200d🔧": 2, "🇳🇴": 2, "👍🏽": 2, "1\ufe0f\u20e3": 2} {
		term := New(10, 2, 0)
		for _, b := range []byte(text + "\x1b[6n") {
			term.Feed([]byte{b})
		}
		if reply, _ := term.Drain(); string(reply) != fmt.Sprintf("\x1b[1;%dR", width+1) || shownText(term) != text {
			t.Errorf("%+q shows %+q and reports %q; want width %d", text, shownText(term), reply, width)
		}
	}
	term := New(4, 2, 0)
	if feed(term, "abc\u2714\ufe0f"); shownText(term) != "abc\n\u2714\ufe0f" {
		t.Errorf("a cluster that widens at the margin shows %+q", shownText(term))
	}
}

func TestQueries(t *testing.T) {
	for in, want := range map[string]string{
		"\x1b[5;9H\x1b[6n":                     "\x1b[5;9R",
		"\x1b[3;9r\x1b[?6h\x1b[2;2H\x1b[6n":    "\x1b[2;2R",
		"\x1b]7501;?\a\x1b[c":                  "\x1b]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth\a" + primaryAttributes,
		"\x1b[?2004h\x1b[?2004$p\x1b[4$p":      "\x1b[?2004;1$y\x1b[4;2$y",
		"\x1b[?31337$p":                        "\x1b[?31337;0$y",
		"\x1b[>5u\x1b[?u\x1b[<u\x1b[?u":        "\x1b[?5u\x1b[?0u",
		"\x1b[>1u\x1b[?1049h\x1b[?u":           "\x1b[?0u",
		"\x1b[>4;2m\x1b[?4m":                   "\x1b[>4;2m",
		"\x1b]11;?\x1b\\":                      "\x1b]11;rgb:0000/0000/0000\x1b\\",
		"\x1b]4;196;?\a":                       "\x1b]4;196;rgb:ffff/0000/0000\a",
		"\x1b[18t":                             "\x1b[8;24;80t",
		"\x1b[1;31m\x1bP$qm\x1b\\":             "\x1bP1$r0;1;31m\x1b\\",
		"\x1bP$qrm -rf\x1b\\":                  "\x1bP0$r\x1b\\",
		"\x1bP+q436f;6c73\x1b\\":               "\x1bP1+r436F=323536\x1b\\\x1bP0+r\x1b\\",
		"\x1b]2;ls\a\x1b[21t\x1b]52;c;?\a\x05": "",
	} {
		term := New(80, 24, 0)
		feed(term, in)
		if got, _ := term.Drain(); string(got) != want {
			t.Errorf("%q was answered %q, want %q", in, got, want)
		}
	}
}

func TestEvents(t *testing.T) {
	term := New(80, 24, 0)
	feed(term, "\a\a\a\x1b]9;4;1;50\a\x1b]9;built\a\x1b]777;notify;CI;red\a\x1b]52;;b2s=\a\x1b]7501;state=done\a\x1b]133;A\a\x1bc")
	_, events := term.Drain()
	for i := range events {
		events[i].Offset = 0
	}
	want := []Event{
		{Kind: Bell}, {Kind: Progress, Text: "1;50"}, {Kind: Notify, Source: "osc9", Text: "built"}, {Kind: Notify, Source: "osc777", Text: "CI: red"},
		{Kind: Clipboard, Text: "ok"}, {Kind: Status, Text: "state=done"}, {Kind: Mark, Text: "A"}, {Kind: Reset},
	}
	if !reflect.DeepEqual(events, want) {
		t.Errorf("got %+v", events)
	}
}

func TestModesReachTheViewer(t *testing.T) {
	term := New(80, 24, 0)
	feed(term, "\x1b[?1;2004;1004;1002;1006h\x1b=\x1b[>3u\x1b[>4;2m\x1b[5 q\x1b[?25l")
	want := screen.Modes{
		Flags: screen.AppCursor | screen.AppKeypad | screen.BracketedPaste | screen.FocusEvents,
		Mouse: 1002, MouseFormat: 1006, Kitty: 3, OtherKeys: 2,
	}
	if s := term.State(); s.Modes != want || s.Cursor != (screen.Cursor{Shape: 5}) {
		t.Errorf("got %+v", s)
	}
	if feed(term, "\x1bc"); term.Modes() != (screen.Modes{}) {
		t.Errorf("a reset left %+v", term.Modes())
	}
}

func TestScrollback(t *testing.T) {
	term := New(80, 24, 10)
	feed(term, "\x1b[1;5r\x1b[5;1H")
	for i := 1; i <= 20; i++ {
		feed(term, fmt.Sprintf("L%d\r\n", i))
	}
	if got := strings.Fields(joinText(scrollback(term, 0)) + " " + shownText(term)); len(got) != 14 || got[0] != "L7" || got[13] != "L20" {
		t.Errorf("a partial region kept %v", got)
	}
	if got := joinText(term.History(term.State().Top-2, 2, 1000, 0)); got != "L13\nL14" {
		t.Errorf("a page holds %q", got)
	}
	if feed(term, "\x1b[?1049h"+strings.Repeat("alt\n", 50)); strings.Contains(joinText(scrollback(term, 0)), "alt") {
		t.Error("the alternate screen reached the scrollback")
	}
	if feed(term, "\x1b[3J"); len(scrollback(term, 0)) != 0 {
		t.Error("ED 3 left scrollback")
	}
}

func TestCompactingChangesNoRow(t *testing.T) {
	compacted, plain := New(80, 24, 3000), New(80, 24, 3000)
	for round := range 4 {
		for _, term := range []*Terminal{compacted, plain} {
			for i := range 1500 {
				feed(term, fmt.Sprintf("\x1b[3%dmround %d, and some words to fill the row, %d\r\n", i%8, round, i))
			}
		}
		var err error
		compacted.Compact()
		if compacted, err = Restore(compacted.Checkpoint()); err != nil || len(compacted.Checkpoint()) > len(plain.Checkpoint())/2 {
			t.Fatalf("it takes %d bytes against %d (%v)", len(compacted.Checkpoint()), len(plain.Checkpoint()), err)
		}
		if round == 2 {
			compacted.Resize(30, 40)
			plain.Resize(30, 40)
		}
		if !reflect.DeepEqual(scrollback(compacted, 0), scrollback(plain, 0)) {
			t.Fatalf("the scrollback differs in round %d", round)
		}
	}
}

func TestFloorHidesEarlierRowsThroughAnyResize(t *testing.T) {
	term := New(20, 3, 100)
	feed(term, "secret-one\r\nsecret-two-is-a-long-line\r\nshown\r\nb\r\nc")
	floor := term.Offset()
	feed(term, "\r\nlater")
	for _, size := range [][2]int{{20, 3}, {20, 12}, {7, 4}, {60, 20}, {20, 2}} {
		term.Resize(size[0], size[1])
		var frame screen.Frame
		var viewer screen.Screen
		if err := frame.Decode(term.AppendFrame(nil, new(View), floor)); err != nil {
			t.Fatal(err)
		}
		viewer.Apply(&frame)
		for _, rows := range [][]screen.Line{viewer.Lines, term.Lines(floor)} {
			if got := strings.Fields(joinText(scrollback(term, floor)) + "\n" + joinText(rows)); strings.Join(got, " ") != "shown b c later" {
				t.Errorf("at %v a guest sees %q", size, got)
			}
		}
	}
}

func TestReflow(t *testing.T) {
	term := New(10, 3, 100)
	feed(term, "first line is long\r\n12345678漢字\r\n$ ls")
	for _, step := range []struct {
		cols, rows int
		all        string
		x, y       int
	}{
		{20, 3, "first line is long\n12345678漢字\n$ ls", 4, 2},
		{9, 3, "first lin\ne is long\n12345678\n漢字\n$ ls", 4, 2},
		{4, 2, "firs\nt li\nne i\ns lo\nng\n1234\n5678\n漢字\n$ ls", 3, 1},
		{30, 6, "first line is long\n12345678漢字\n$ ls", 4, 2},
	} {
		term.Resize(step.cols, step.rows)
		all := strings.Trim(joinText(scrollback(term, 0))+"\n"+shownText(term), "\n")
		if c := term.State().Cursor; all != step.all || c.X != step.x || c.Y != step.y {
			t.Errorf("at %dx%d the cursor is at %d,%d in\n%s", step.cols, step.rows, c.X, c.Y, all)
		}
	}
	feed(term, "\x1b[?1049hvim")
	term.Resize(9, 3)
	if feed(term, "\x1b[?1049l!"); !strings.HasSuffix(shownText(term), "漢字\n$ ls!") {
		t.Errorf("a resize under the alternate screen left\n%s", shownText(term))
	}
}

func TestNarrowingForAMomentLosesNothing(t *testing.T) {
	term := New(80, 24, 1000)
	for i := range 900 {
		feed(term, fmt.Sprintf("%075d\r\n", i))
	}
	feed(term, "A:\x1b7\x1b[3;1H")
	before := observe(term, nil)
	for _, size := range [][2]int{{30, 24}, {80, 24}, {80, 5}, {80, 24}} {
		term.Resize(size[0], size[1])
	}
	if after := observe(term, nil); len(after.History) != len(before.History) || after.State.Cursor != before.State.Cursor {
		t.Errorf("%d rows of %d are left, and the cursor is at %v", len(after.History), len(before.History), after.State.Cursor)
	}
	term.Resize(40, 24)
	if feed(term, "\x1b8X"); !strings.HasSuffix(shownText(term), "\nA:X") {
		t.Errorf("the saved cursor moved:\n%s", shownText(term))
	}
	term.Resize(80, 24)
	if feed(term, strings.Repeat("\n", 5000)); len(scrollback(term, 0)) != 1000 {
		t.Errorf("the scrollback now keeps %d rows", len(scrollback(term, 0)))
	}
}

func TestWideningLeavesALineEditorItsRows(t *testing.T) {
	term := New(10, 5, 100)
	feed(term, "output\r\n\x1b[?2004h$ a long command")
	term.Resize(30, 5)
	if feed(term, "\r\x1b[A\x1b[J$ a long command"); shownText(term) != "output\n$ a long command" {
		t.Errorf("after the redraw:\n%s", shownText(term))
	}
}

func TestFeedYields(t *testing.T) {
	term := New(1000, 500, 0)
	if in := []byte(strings.Repeat("\x1b#8", 1000)); term.Feed(in) > 30 {
		t.Error("one Feed filled the largest screen over and over")
	}
	if n := term.Feed([]byte("\x1b[?2026hx\x1b[?2026l\x1b[?2026hy")); n != 17 || term.Synchronizing() {
		t.Errorf("Feed took %d bytes, past the end of a synchronized update", n)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	term := New(80, 24, 1000)
	for i := range 20000 {
		feed(term, fmt.Sprintf("\x1b]8;;https://example.com/%0200d\ax%c\u0301\x1b[22t\x1b[>1u\x1b[?1s", i, 0x4e00+i))
	}
	feed(term, "\x1b]0;"+strings.Repeat("x", 3*maxString))
	if size := len(term.Checkpoint()); size > 6<<20 {
		t.Errorf("the terminal holds %d bytes", size)
	}
	var last screen.Cell
	for _, c := range term.Lines(0)[23].Cells() {
		last = c
	}
	if !strings.HasSuffix(last.Style.Link, "19999") || string(last.Text) != string(rune(0x4e00+19999))+"\u0301" {
		t.Errorf("after sweeping, the last cell is %q with a link of %d bytes", last.Text, len(last.Style.Link))
	}
}

func TestPlain(t *testing.T) {
	for _, c := range []struct {
		raw, text string
		cut       int
	}{
		{"\x1b[31mred\x1b[m\r\n\x1b]0;✳\aok", "red\nok", 0},
		{" 10%\r 50%\r\x1b[Kdone\r\n", "done\n", 0},
		{"ab\bc\x1b[2Cd\x1b[5;1He", "ac  d\ne", 0},
		{"$ echo rm -rf x\b\b\b\b\b\x1b[1Prf x\b\b\b\b\b\x1b[Prf x", "$ echo rmrf x", 0},
		{"world\r\x1b[6@hello ", "hello world", 0},
		{"abcdefgh\r漢字e\u0301", "漢字e\u0301fgh", 0},
		{"a 0%\r\nb 0%\r\n\x1b[2Aa 100%\r\nb 100%\r\nend", "a 100%\nb 100%\nend", 0},
		{"a 0\r\nb 0\r\n\x1b[2A\x1b[2K\ra 5\r\x1b[2B\x1b[1A\x1b[2K\rb 7\r\x1b[1B", "a 5\nb 7\n", 0},
		{"top\r\none\r\ntwo\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gonly\r\n", "top\nonly\n", 0},
		{"kept\r\n0123456789abc\r\n\x1b[2F\x1b[Jnew\r\n", "kept\nnew\n", 0},
		{"one\r\n\x1b[5Atwo\x1b[9Hthree\x1b[Afour", "one\ntwo\nthree\nfour", 0},
		{"get \x1b7 1%\x1b8 99%\n\x1b(0lq\x1b[2bk\x1b(B q", "get  99%\n┌───┐ q", 0},
		{"\u200d👩", "\u200d👩", 0},
		{"working hard 1%\rworking hard 9%", "working hard 9%", 0},
		{"$ echo abc \rdefghijklm \rn\r\n", "$ echo abcdefghijklmn\n", 0},
		{"$ echo abc \rdef\x1b[A\x1b[4CA\r\n\r\nout", "$ echo Abcdef\nout", 0},
		{"\x1b]133;A\a\x1b[?2004h$ echo abc\r\ndef\r\n\x1b[?2004lout", "$ echo abcdef\nout", 0},
		{"\x1b]133;A\a\x1b[?2004h$ echo abc\r\n\x1b[?2004lout", "$ echo abc\nout", 0},
		{"\x1b[?2004h0123456789\r\nnext", "0123456789\nnext", 0},
		{"漢\xe5\xad", "漢", 2},
		{"x\x1b[38;5", "x", 6},
		{"x\x1b]0;t\x1b", "x", 6},
	} {
		if text, whole := Plain([]byte(c.raw), 10); string(text) != c.text || whole != len(c.raw)-c.cut {
			t.Errorf("Plain(%q) = %q, %d", c.raw, text, whole)
		}
	}
	for _, piece := range []string{"\x1b[999Cx", "x\b\x1b[999@", "xxxxxxxx\x1b[2K", "x\x1b[999b", "x\n\x1b[999A\x1b[999B"} {
		raw := strings.Repeat(piece, 10000)
		if text, _ := Plain([]byte(raw), 10); len(text) > 4*len(raw) {
			t.Errorf("%q grew to %d bytes", piece, len(text))
		}
	}
}
