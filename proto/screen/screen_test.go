package screen

import (
	"bytes"
	"reflect"
	"regexp"
	"testing"
)

func translate(m Modes, input string) string {
	var s Scanner
	var out []byte
	s.Feed([]byte(input))
	for in, ok := s.Next(true); ok; in, ok = s.Next(true) {
		out = m.AppendInput(out, in)
	}
	return string(out)
}

func TestInputIsEncodedForTheProgram(t *testing.T) {
	var (
		plain, kitty, events = Modes{}, Modes{Kitty: 1}, Modes{Kitty: 3}
		other1, other2       = Modes{OtherKeys: 1}, Modes{OtherKeys: 2}
	)
	for _, c := range []struct {
		modes    Modes
		in, want string
	}{
		{plain, "aZé漢\r\t\x7f\x00\x03\x1bx\xff\x1bOp\x1b[3~\x1b[1;5C\x1b[Z", "aZé漢\r\t\x7f\x00\x03\x1bx\xff\x1bOp\x1b[3~\x1b[1;5C\x1b[Z"},
		{plain, "\x1b[13;2u\x1b[99;5u\x1b[27u\x1b[97;4u\x1b[9;2u\x1b[57414u\x1b[99;133u", "\r\x03\x1b\x1bA\x1b[Z\r\x03"},
		{plain, "\x1b[97;1:3u\x1b[57441;2u\x1b[1;1:3A\x1b[1;129A", "\x1b[A"},
		{plain, "\x1b[27;5;99~\x1b[27;2;65~\x1b[27;4;33~", "\x03A\x1b!"},
		{plain, "\x1b[1~\x1b[4~\x1b[11~", "\x1b[H\x1b[F\x1bOP"},
		{plain, "\x1b[I\x1b[<0;1;1M\x1b[?1u\x1b[12;40R\x1bP>|term\x1b\\\x1b[201~", ""},
		{kitty, "\x1b[97:65;6u\x1b[97;5:3u\x1b[27;5;13~\x1b[27;2;65~", "\x1b[97:65;6u\x1b[13;5uA"},
		{events, "\x1b[97;1:3u", "\x1b[97;1:3u"},
		{other1, "\x1b[13;2u\x1b[99;5u\x1b[49;5u", "\x1b[27;2;13~\x03\x1b[27;5;49~"},
		{other2, "\x1b[99;5u\x1b[27u", "\x1b[27;5;99~\x1b"},
		{Modes{Flags: NewLine | AppCursor}, "\r\x1b[A\x1b[1;2A", "\r\n\x1bOA\x1b[1;2A"},
		{Modes{Flags: BracketedPaste}, "\x1b[200~\x1b[A\x1b[?1u\x1b[201~", "\x1b[200~\x1b[A\x1b[?1u\x1b[201~"},
		{Modes{Mouse: 9}, "\x1b[<16;1;2M\x1b[<0;1;2m", "\x1b[M !\""},
		{Modes{Mouse: 1000}, "\x1b[<2;1;1m\x1b[<0;300;1M\x1b[<32;1;1M", "\x1b[M#!!"},
		{Modes{Mouse: 1002, MouseFormat: 1005}, "\x1b[<32;300;1M\x1b[<35;1;1M", "\x1b[M@\u014c!"},
		{Modes{Mouse: 1003, MouseFormat: 1015}, "\x1b[<35;300;1M", "\x1b[67;300;1M"},
		{Modes{Mouse: 1000, MouseFormat: 1016}, "\x1b[<0;2;2M", "\x1b[<0;12;24M"},
		{Modes{Mouse: 1000, MouseFormat: 1006}, "\x1b[M !!\x1b[M#!!", "\x1b[<0;1;1M\x1b[<0;1;1m"},
		{Modes{Flags: AltScreen | AltScroll}, "\x1b[<64;1;1M\x1b[<65;1;1M", "\x1b[A\x1b[B"},
	} {
		if got := translate(c.modes, c.in); got != c.want {
			t.Errorf("%+v: %q became %q, want %q", c.modes, c.in, got, c.want)
		}
	}
}

func TestKeyNames(t *testing.T) {
	for name, want := range map[string][3]string{ // as shown; plain; with the kitty protocol
		"C-c": {"Ctrl-C", "\x03", "\x1b[99;5u"}, "ctrl+]": {"Ctrl-]", "\x1d", "\x1b[93;5u"}, "^D": {"Ctrl-D", "\x04", "\x1b[100;5u"},
		"G": {"G", "G", "G"}, "-": {"-", "-", "-"}, "M--": {"Alt--", "\x1b-", "\x1b[45;3u"}, "C-Space": {"Ctrl-Space", "\x00", "\x1b[32;5u"},
		"escape": {"Escape", "\x1b", "\x1b[27u"}, "S-Enter": {"Shift-Enter", "\r", "\x1b[13;2u"}, "BTab": {"Shift-Tab", "\x1b[Z", "\x1b[9;2u"},
		"PPage": {"PageUp", "\x1b[5~", "\x1b[5~"}, "f3": {"F3", "\x1bOR", "\x1b[13~"}, "C-M-Left": {"Ctrl-Alt-Left", "\x1b[1;7D", "\x1b[1;7D"},
	} {
		k, err := ParseKey(name)
		again, _ := ParseKey(k.String())
		if got := [3]string{k.String(), string(Modes{}.AppendKey(nil, k)), string(Modes{Kitty: 1}.AppendKey(nil, k))}; err != nil || got != want || again != k {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	for _, name := range []string{"", "C-", "Hyper-x", "F13", "\x1b"} {
		if k, err := ParseKey(name); err == nil {
			t.Errorf("%q was read as %v", name, k)
		}
	}
}

func TestEscapeWaitsLessThanASplitReply(t *testing.T) {
	for input, want := range map[string]any{"\x1b": keyWait, "\x1b[": keyWait, "\x1b]": keyWait, "\x1b]11;rgb": sequenceWait, "\x1b[?6": sequenceWait} {
		var s Scanner
		s.Feed([]byte(input))
		if _, ok := s.Next(false); ok || any(s.Wait()) != want {
			t.Errorf("%q waits %v", input, s.Wait())
		}
	}
}

// FuzzScanner checks that no byte is lost or doubled, and that where reads fall changes nothing.
func FuzzScanner(f *testing.F) {
	f.Add([]byte("a\x1b[200~x\x1b[20\x1b[201~\x1b[<0;1;1M\x1b]11;x\x1b\\漢\x1b\x1bOA\x1b[97:65;6:1u\x1b[M !!"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > maxSequence {
			return
		}
		scanAll := func(step int) (raw, encoded []byte) {
			var s Scanner
			for i := 0; i < len(data); i += step {
				s.Feed(data[i:min(i+step, len(data))])
				last := i+step >= len(data)
				for in, ok := s.Next(last); ok; in, ok = s.Next(last) {
					raw, encoded = append(raw, in.Raw...), Modes{Mouse: 1003, Kitty: 1}.AppendInput(encoded, in)
				}
			}
			return append(raw, s.buf[s.pos:]...), encoded
		}
		raw, whole := scanAll(len(data))
		if _, bytewise := scanAll(1); !bytes.Equal(raw, data) || !bytes.Equal(whole, bytewise) {
			t.Errorf("scanned %q; whole gave %q, and by the byte %q", raw, whole, bytewise)
		}
	})
}

func sampleFrame() Frame {
	style := Style{Fg: RGB(1, 2, 3), Bg: Indexed(200), Ul: Indexed(1), Attr: Bold.WithUnderline(3), Link: "https://example.com"}
	line := Line(nil).AppendWrapped().AppendCell([]byte("a"), false).AppendStyle(Style{}, style).AppendCell([]byte("漢"), true).AppendCell([]byte("e\u0301"), false)
	return Frame{
		State:  State{Cols: 6, Rows: 3, Cursor: Cursor{1, 2, true, 5}, Modes: Modes{AppCursor, 1002, 1006, 1, 2}, Top: 9, Epoch: 1},
		Scroll: -1, Changed: []Row{{0, line}},
	}
}

func TestFramesRoundTrip(t *testing.T) {
	sent := sampleFrame()
	var got Frame
	if err := got.Decode(sent.Append(nil)); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCroppingNeverShowsHalfACharacter(t *testing.T) {
	line := sampleFrame().Changed[0].Line
	for window, want := range map[[2]int]string{{0, 9}: "a漢e\u0301", {0, 2}: "a ", {2, 2}: " e\u0301", {4, 2}: ""} {
		out, _ := Profile{}.AppendANSI(nil, line, window[0], window[1])
		if got := regexp.MustCompile(`\x1b\[[0-9;]*m`).ReplaceAllString(string(out), ""); got != want {
			t.Errorf("columns %v show %q", window, got)
		}
	}
}

// FuzzFrame checks that whatever a daemon sends, the terminal gets only text and the painter's own sequences.
func FuzzFrame(f *testing.F) {
	frame := sampleFrame()
	f.Add(frame.Append(nil))
	for _, evil := range []string{"\x1b]0;x\a", "\x0d\x04\x1b[2J", "\x0b\x09http:\x1b\\\x1bcx", "\xc2\x9b6n", "\x0c\x0c\x7f"} {
		frame.Changed[0].Line = Line(evil)
		f.Add(frame.Append(nil))
	}
	own := regexp.MustCompile(`\x1b\[[0-9;:]*[mGHK]|\x1b\[\?(25|2026)[hl]|\x1b\[\d q|\x1b\[2J|\x1bM|\n|\x1b\]8;;((?i:https?|mailto):[!-~]*)?\x1b\\`)
	f.Fuzz(func(t *testing.T, data []byte) {
		var frame Frame
		if frame.Decode(data) != nil {
			return
		}
		var s Screen
		s.Apply(&frame)
		s.Apply(&frame)
		painter := Painter{Profile: Full()}
		out := painter.Paint(painter.Reset(nil, 20, 4), Picture{Lines: s.Lines, Cursor: s.Cursor, Scroll: frame.Scroll})
		if rest := own.ReplaceAll(out, nil); bytes.ContainsFunc(rest, func(r rune) bool { return r < ' ' || 0x7f <= r && r < 0xa0 }) {
			t.Errorf("the terminal was sent %q", out)
		}
	})
}
