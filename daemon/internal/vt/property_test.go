package vt

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/purserhq/purser/proto/screen"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil { // the command line overrides these
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var pieces = []string{
	"a", "hello world ", "0123456789abcdefghijklmnop", "  ", "\r\n", "\r\n", "\n", "\r", "\t", "\b", "\a", "\x0e", "\x0f", "\x18",
	"漢", "字かな", "é", "\u0301", "\u2714", "\ufe0f", "👩", "\u200d", "🔧", "🇳", "🇴", "한", "\u1161", "─", "\u0600", "\xe6", "\xff", "\x1b",
	"\x1b7", "\x1b8", "\x1bD", "\x1bE", "\x1bM", "\x1bH", "\x1b6", "\x1b9", "\x1b=", "\x1bc", "\x1b#8", "\x1b(0", "\x1b(B", "\x1b)0", "\x1bN",
	"\x1b[m", "\x1b[1;31m", "\x1b[44m", "\x1b[7;9;53m", "\x1b[38;2;1;2;3m", "\x1b[48;5;99m", "\x1b[4:3m", "\x1b[58:2::9:8:7m", "\x1b[58;5;3m",
	"\x1b[4h", "\x1b[4l", "\x1b[20h", "\x1b[1\"q", "\x1b[0\"q", "\x1b[!p", "\x1b[>1u", "\x1b[<u", "\x1b[>4;2m", "\x1b[6n", "\x1b[c", "\x1b[22t", "\x1b[23t",
	"\x1b]0;✳ title\a", "\x1b]8;;https://example.com/a\x1b\\", "\x1b]8;;\a", "\x1b]9;hi\a", "\x1bP$qm\x1b\\", "\x1b]52;c;b2s=\a",
}

// output draws what a program might print, weighted toward sequences that interact.
var output = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.Custom(func(t *rapid.T) string {
		n := rapid.IntRange(0, 14)
		switch rapid.IntRange(0, 5).Draw(t, "kind") {
		case 0:
			finals := strings.Split("@,A,B,C,D,E,F,G,H,H,I,J,K,L,M,P,S,T,X,Z,b,d,g,r,s,u, @, A,'},'~, q", ",")
			return fmt.Sprintf("\x1b[%d;%d%s", n.Draw(t, "a"), n.Draw(t, "b"), rapid.SampledFrom(finals).Draw(t, "final"))
		case 1:
			mode := rapid.SampledFrom([]int{1, 2, 6, 7, 25, 45, 47, 69, 69, 1000, 1006, 1047, 1048, 1049, 2004, 2026}).Draw(t, "mode")
			return fmt.Sprintf("\x1b[?%d%c", mode, rapid.SampledFrom([]byte("hhlsrJK")).Draw(t, "final"))
		}
		return rapid.SampledFrom(pieces).Draw(t, "piece")
	})
	return strings.Join(rapid.SliceOfN(piece, 20, 120).Draw(t, "pieces"), "")
})

func drawSize(t *rapid.T) (int, int) {
	return rapid.IntRange(2, 14).Draw(t, "cols"), rapid.IntRange(1, 7).Draw(t, "rows")
}

// outcome is all that can be seen of a terminal from outside.
type outcome struct {
	State   screen.State
	Lines   []screen.Line
	History []entry
	Title   string
	Replies string
	Offset  int64
}

func observe(term *Terminal, earlierReplies []byte) outcome {
	replies, _ := term.Drain()
	o := outcome{State: term.State(), Lines: term.Lines(0), Title: term.Title(), Replies: string(earlierReplies) + string(replies), Offset: term.Offset()}
	for e := range term.history.last(1000) {
		o.History = append(o.History, e)
	}
	return o
}

func TestAnyChunkingGivesTheSameScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cols, rows := drawSize(t)
		in := output.Draw(t, "output")
		whole, chunked := New(cols, rows, 50), New(cols, rows, 50)
		feed(whole, in)
		for in != "" {
			n := rapid.IntRange(1, min(len(in), 9)).Draw(t, "chunk")
			feed(chunked, in[:n])
			in = in[n:]
		}
		if got, want := observe(chunked, nil), observe(whole, nil); !reflect.DeepEqual(got, want) {
			t.Fatalf("in chunks:\n%+v\nwhole:\n%+v", got, want)
		}
	})
}

func TestACheckpointAtAnyByteContinuesTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cols, rows := drawSize(t)
		in := output.Draw(t, "output")
		steady, restored := New(cols, rows, 50), New(cols, rows, 50)
		feed(steady, in)
		var replies []byte
		for i := range len(in) {
			feed(restored, in[i:i+1])
			more, _ := restored.Drain()
			replies = append(replies, more...)
			var err error
			if restored, err = Restore(restored.Checkpoint()); err != nil {
				t.Fatal(err)
			}
		}
		cols, rows = drawSize(t)
		steady.Resize(cols, rows)
		restored.Resize(cols, rows)
		if got, want := observe(restored, replies), observe(steady, nil); !reflect.DeepEqual(got, want) {
			t.Fatalf("restored:\n%+v\nsteady:\n%+v", got, want)
		}
	})
}

func TestADamagedCheckpointIsRefused(t *testing.T) {
	term := New(10, 3, 10)
	feed(term, "one\r\ntwo\r\nthree\r\nfour")
	good := term.Checkpoint()
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 0x40
		for _, bad := range [][]byte{good[:i], flipped} {
			if _, err := Restore(bad); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

// looks describes rows cell by cell, leaving out blanks, which a painter need not write.
func looks(lines []screen.Line) string {
	var b strings.Builder
	for y, line := range lines {
		for x, c := range line.Cells() {
			if string(c.Text) != " " || c.Style != (screen.Style{}) {
				fmt.Fprintf(&b, "%d,%d %+q %d %v\n", x, y, c.Text, c.Width, c.Style)
			}
		}
	}
	return b.String()
}

func TestPaintedFramesGiveTheSameScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cols, rows := drawSize(t)
		pane, outer := New(cols, rows, 50), New(cols, rows, 0)
		feed(outer, "\x1b[?7l")
		var (
			view    View
			frame   screen.Frame
			viewer  screen.Screen
			painter = screen.Painter{Profile: screen.Full()}
		)
		for in := output.Draw(t, "output"); in != ""; {
			n := rapid.IntRange(1, min(len(in), 40)).Draw(t, "chunk")
			feed(pane, in[:n])
			if in = in[n:]; rapid.IntRange(0, 20).Draw(t, "resize") == 7 {
				cols, rows = drawSize(t)
				pane.Resize(cols, rows)
				outer.Resize(cols, rows)
			}
			if data := pane.AppendFrame(nil, &view, 0); len(data) > 0 {
				if err := frame.Decode(data); err != nil {
					t.Fatal(err)
				}
				viewer.Apply(&frame)
				var paint []byte
				if frame.Reset || outer.history.epoch > 0 {
					paint, outer.history.epoch = painter.Reset(nil, cols, rows), 0
				}
				feed(outer, string(painter.Paint(paint, screen.Picture{Lines: viewer.Lines, Cursor: viewer.Cursor, Scroll: frame.Scroll})))
			}
			if got, want := looks(outer.Lines(0)), looks(pane.Lines(0)); got != want {
				t.Fatalf("painted:\n%s\npane:\n%s", got, want)
			}
			if viewer.State != pane.State() || outer.State().Cursor != viewer.Cursor {
				t.Fatalf("viewer %+v, outer %+v, pane %+v", viewer.State, outer.State().Cursor, pane.State())
			}
		}
	})
}

func TestResizingKeepsTheText(t *testing.T) {
	words := rapid.SampledFrom([]string{"a", "word ", "0123456789abcdef", "漢字", "e\u0301", "\x1b[31m", "\r\n"})
	rapid.Check(t, func(t *rapid.T) {
		in := strings.Join(rapid.SliceOfN(words, 1, 40).Draw(t, "text"), "")
		term, wide := New(9, 4, 1000), New(700, 50, 0)
		feed(wide, in+"|")
		feed(term, in)
		for range 4 {
			term.Resize(drawSize(t))
		}
		feed(term, "|")
		term.Resize(700, 50)
		if got := strings.TrimLeft(joinText(scrollback(term, 0))+"\n"+shownText(term), "\n"); got != strings.TrimLeft(shownText(wide), "\n") {
			t.Fatalf("got\n%s\nwant\n%s", got, shownText(wide))
		}
	})
}

// check fails if the terminal has broken a rule that the rest of the package relies on.
func check(t testing.TB, term *Terminal) {
	if term.x < 0 || term.x >= term.cols || term.y < 0 || term.y >= len(term.rows) {
		t.Fatalf("the cursor is at %d,%d on a screen of %v", term.x, term.y, term.Size())
	}
	for y, r := range term.rows {
		if len(r.plain) > 0 && len(r.cells) > 0 || r.used() > term.cols {
			t.Fatalf("row %d holds %q and %v", y, r.plain, r.cells)
		} else if len(r.plain) > 0 {
			continue
		}
		for x := range len(r.cells) + 1 {
			if afterWide := x > 0 && r.cells[x-1].ch&isWide != 0; afterWide != (r.at(x).ch == isTail) || x > term.cols {
				t.Fatalf("row %d is broken at column %d: %v", y, x, r.cells)
			}
		}
	}
}

// FuzzTerminal reads the byte 0xFE and the two after it as a resize.
func FuzzTerminal(f *testing.F) {
	for seed := range 200 {
		f.Add([]byte(output.Example(seed) + "\xfe" + string([]byte{byte(seed), byte(seed / 7)}) + output.Example(seed+1000)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		term := New(12, 5, 20)
		var view View
		for i, part := range bytes.Split(data, []byte{0xfe}) {
			if i > 0 && len(part) >= 2 {
				term.Resize(int(part[0]%40), int(part[1]%12))
				check(t, term)
			}
			feed(term, string(part))
			check(t, term)
			if data := term.AppendFrame(nil, &view, 0); len(data) > 0 {
				if err := new(screen.Frame).Decode(data); err != nil {
					t.Fatal(err)
				}
			}
		}
		if _, err := Restore(term.Checkpoint()); err != nil {
			t.Fatal(err)
		}
		if text, _ := Plain(data, 10); bytes.ContainsAny(text, "\x1b\r\a\b") {
			t.Fatalf("clean text holds a control: %q", text)
		}
	})
}

// Fed a byte at a time, a Cleaner leaves all but empty lines to its parser.
func TestCleanTextIsTheSameHoweverItComes(t *testing.T) {
	ordinary := []string{"hello world, and more ", "7", "\r\n", "\r\n", "\n", "\r\r\n", "\t", "漢", "é", "Ж", "─", "\x1b[1;31m", "\x1b[m", "\x1b[K"}
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.SampledFrom(ordinary), rapid.SampledFrom(ordinary), rapid.SampledFrom(ordinary), rapid.SampledFrom(slices.Concat(pieces,
			[]string{"\x1b[1K", "\x1b[2K", "\x1b[A", "\x1b[?5m", "\x7f", "\u0085", "\x1b]133;A\a", "\x1b[?2004h", "\x1b[?2004l"})))
		raw := []byte(strings.Join(rapid.SliceOfN(piece, 20, 120).Draw(t, "pieces"), ""))
		whole, slow := Cleaner{Cols: 8}, Cleaner{Cols: 8}
		whole.Feed(raw)
		for i := range raw {
			slow.Feed(raw[i : i+1])
		}
		if string(whole.Text) != string(slow.Text) || !slices.Equal(whole.Starts, slow.Starts) || bytes.Count(whole.Text, []byte("\n")) != len(whole.Starts) {
			t.Fatalf("%q gave\n%q at %v, and by the byte\n%q at %v", raw, whole.Text, whole.Starts, slow.Text, slow.Starts)
		}
	})
}
