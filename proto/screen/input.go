package screen

import (
	"bytes"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// InputKind says what a piece of a terminal's input is.
type InputKind uint8

// The kinds of input.
const (
	InputKey InputKind = iota
	InputMouse
	InputFocus
	InputPasteStart
	InputPasteText
	InputPasteEnd
	// InputReply is the terminal's answer to a query. It is not typing, and never reaches a pane.
	InputReply
	// InputOther is a sequence or byte with no known meaning, which reaches a pane as it is.
	InputOther
)

// Input is one piece of a terminal's input.
type Input struct {
	Kind InputKind
	// Raw is its bytes. They are valid until the scanner is fed again.
	Raw     []byte
	Key     Key
	Mouse   Mouse
	Focused bool

	form keyForm
}

// keyForm is the encoding in which a key arrived.
type keyForm uint8

const (
	formLegacy keyForm = iota
	formKitty
	formOtherKeys
)

// Mouse is a mouse event.
type Mouse struct {
	// Code is xterm's: the button (0 to 2; 3 for none; 64 and up for the wheel), plus 4 for Shift,
	// 8 for Alt, 16 for Ctrl and 32 for motion.
	Code    int
	X, Y    int // from 0
	Release bool
}

// Buttons, as Mouse.Button gives them.
const (
	MouseLeft = 0
	WheelUp   = 64
	WheelDown = 65

	mouseNone   = 3
	mouseMods   = 4 | 8 | 16
	mouseMotion = 32
)

// Button returns the code without modifiers or motion.
func (m Mouse) Button() int { return m.Code &^ (mouseMods | mouseMotion) }

// Motion reports whether the mouse moved, rather than a button changing.
func (m Mouse) Motion() bool { return m.Code&mouseMotion != 0 }

const (
	pasteEnd = "\x1b[201~"
	// maxSequence bounds what a Scanner holds while it waits for a sequence to end.
	maxSequence = 4096

	// keyWait tells Esc from the start of a sequence. Once the bytes can only be a sequence, it is
	// given sequenceWait to finish, for a slow link can split a terminal's reply anywhere.
	keyWait      = 20 * time.Millisecond
	sequenceWait = time.Second
)

// Scanner splits a terminal's input into keys, mouse events, pastes and replies. The zero Scanner is ready.
type Scanner struct {
	buf     []byte
	pos     int
	pasting bool
}

// Feed adds bytes.
func (s *Scanner) Feed(p []byte) {
	s.buf = append(s.buf[:copy(s.buf, s.buf[s.pos:])], p...)
	s.pos = 0
}

// Wait returns how long to wait for the rest of an unfinished sequence before calling Next with
// flush. It is 0 if there is nothing to wait for.
func (s *Scanner) Wait() time.Duration {
	switch rest := s.buf[s.pos:]; {
	case len(rest) == 0 || s.pasting:
		return 0
	case rest[0] == 0x1b && (len(rest) <= 2 || rest[1] == 0x1b):
		return keyWait
	}
	return sequenceWait
}

// Next returns the next piece, or false if more bytes are needed. With flush, bytes that might have
// begun a sequence are taken as they stand.
func (s *Scanner) Next(flush bool) (Input, bool) {
	rest := s.buf[s.pos:]
	if len(rest) == 0 {
		return Input{}, false
	}
	var in Input
	var n int
	if s.pasting {
		in, n = scanPaste(rest)
	} else if in, n = scan(rest); n == 0 && (flush || len(rest) > maxSequence) {
		in, n = scanCut(rest)
	}
	if n == 0 {
		return Input{}, false
	}
	s.pos += n
	s.pasting = in.Kind == InputPasteStart || in.Kind == InputPasteText
	in.Raw = rest[:n]
	return in, true
}

func scanPaste(b []byte) (Input, int) {
	n := bytes.Index(b, []byte(pasteEnd))
	if n == 0 {
		return Input{Kind: InputPasteEnd}, len(pasteEnd)
	}
	if n < 0 {
		n = len(b)
		if i := bytes.LastIndexByte(b, 0x1b); i >= 0 && len(b)-i < len(pasteEnd) && strings.HasPrefix(pasteEnd, string(b[i:])) {
			n = i
		}
	}
	return Input{Kind: InputPasteText}, n
}

// scanCut reads bytes whose sequence never ended.
func scanCut(b []byte) (Input, int) {
	switch {
	case b[0] != 0x1b:
		return Input{Kind: InputOther}, 1
	case len(b) == 1 || b[1] == 0x1b || b[1] >= utf8.RuneSelf:
		return Input{Key: Key{Code: KeyEscape}}, 1
	case len(b) == 2:
		return scanAlt(b)
	}
	return Input{Kind: InputReply}, len(b)
}

// scan reads one piece, and returns its length, or 0 if it is unfinished.
func scan(b []byte) (Input, int) {
	if b[0] != 0x1b {
		return scanChar(b)
	}
	if len(b) == 1 {
		return Input{}, 0
	}
	switch b[1] {
	case 0x1b:
		return Input{Key: Key{Code: KeyEscape}}, 1
	case '[':
		return scanCSI(b)
	case 'O':
		if len(b) == 2 {
			return Input{}, 0
		} else if code := specialKey(1, b[2]); code != 0 {
			return Input{Key: Key{Code: code}}, 3
		} else if b[2] >= '@' && b[2] <= '~' {
			return Input{Kind: InputOther}, 3 // the keypad
		}
	case ']', 'P', '_':
		if len(b) == 2 {
			return Input{}, 0
		} else if c := b[2]; b[1] != '_' && '0' <= c && c <= '9' || b[1] == 'P' && (c == '>' || c == '!') || b[1] == '_' && c == 'G' {
			return scanString(b)
		}
	}
	return scanAlt(b)
}

func scanAlt(b []byte) (Input, int) {
	in, n := scanChar(b[1:])
	if n == 0 {
		return in, 0
	}
	in.Key.Mod |= Alt
	return in, n + 1
}

func scanChar(b []byte) (Input, int) {
	if !utf8.FullRune(b) {
		return Input{}, 0
	}
	r, n := utf8.DecodeRune(b)
	switch {
	case r == utf8.RuneError && n == 1:
		return Input{Kind: InputOther}, 1
	case r == 0:
		return Input{Key: Key{Code: ' ', Mod: Ctrl}}, 1
	case r < ' ' && r != KeyTab && r != KeyEnter:
		return Input{Key: Key{Code: unicode.ToLower(r + '@'), Mod: Ctrl}}, 1
	case unicode.IsUpper(r):
		return Input{Key: Key{Code: unicode.ToLower(r), Mod: Shift, shifted: r}}, n
	}
	return Input{Key: Key{Code: r}}, n
}

// scanString reads an OSC, DCS or APC reply. Another control character cuts it short.
func scanString(b []byte) (Input, int) {
	reply := Input{Kind: InputReply}
	for i := 2; i < len(b); i++ {
		switch c := b[i]; {
		case c == '\a':
			return reply, i + 1
		case c == 0x1b && i+1 == len(b):
			return Input{}, 0
		case c == 0x1b && b[i+1] == '\\':
			return reply, i + 2
		case c < ' ':
			return reply, i
		}
	}
	return Input{}, 0
}

func scanCSI(b []byte) (Input, int) {
	end := 2
	for end < len(b) && ' ' <= b[end] && b[end] < '@' {
		end++
	}
	switch {
	case end == len(b):
		return Input{}, 0
	case b[end] < ' ' || b[end] > '~':
		return Input{Kind: InputOther}, end
	case end == 2 && b[end] == 'M': // a mouse report from a terminal without the SGR format
		if len(b) < 6 {
			return Input{}, 0
		}
		m := Mouse{Code: int(b[3] - 32), X: int(b[4] - 33), Y: int(b[5] - 33)}
		if m.Button() == mouseNone && !m.Motion() {
			m.Code, m.Release = m.Code&^mouseNone, true
		}
		return Input{Kind: InputMouse, Mouse: m}, 6
	}
	return decodeCSI(string(b[2:end]), b[end]), end + 1
}

func decodeCSI(params string, final byte) Input {
	// p[i][j] is sub-parameter j of parameter i.
	var p [3][2]int
	for i, group := range strings.SplitN(strings.TrimPrefix(params, "<"), ";", len(p)) {
		for j, digits := range strings.SplitN(group, ":", 3) {
			if n, err := strconv.ParseInt(digits, 10, 32); err == nil && j < 2 && n >= 0 {
				p[i][j] = int(n)
			}
		}
	}
	key := Key{Mod: Mod(max(p[1][0]-1, 0)) &^ lockMods, Release: p[1][1] == 3}
	switch {
	case strings.HasPrefix(params, "<") && (final == 'M' || final == 'm'):
		return Input{Kind: InputMouse, Mouse: Mouse{Code: p[0][0], X: p[1][0] - 1, Y: p[2][0] - 1, Release: final == 'm'}}
	case strings.ContainsAny(params, "?>=$"), strings.IndexByte("nt", final) >= 0, final == 'R' && (p[0][0] != 1 || p[1][0] == 1):
		return Input{Kind: InputReply}
	case params == "" && (final == 'I' || final == 'O'):
		return Input{Kind: InputFocus, Focused: final == 'I'}
	case params == "200" && final == '~':
		return Input{Kind: InputPasteStart}
	case params == "201" && final == '~':
		return Input{Kind: InputReply} // the end of no paste
	case final == 'Z':
		return Input{Key: Key{Code: KeyTab, Mod: key.Mod | Shift}}
	case final == 'u' && utf8.ValidRune(rune(p[0][0])) && utf8.ValidRune(rune(p[0][1])):
		key.Code, key.shifted = rune(p[0][0]), rune(p[0][1])
		return Input{Key: key, form: formKitty}
	case final == '~' && p[0][0] == 27 && utf8.ValidRune(rune(p[2][0])):
		key.Code, key.shifted = unicode.ToLower(rune(p[2][0])), rune(p[2][0])
		return Input{Key: key, form: formOtherKeys}
	}
	if key.Code = specialKey(max(p[0][0], 1), final); key.Code == 0 {
		return Input{Kind: InputOther}
	} else if p[1][1] != 0 || Mod(max(p[1][0]-1, 0))&lockMods != 0 {
		return Input{Key: key, form: formKitty}
	}
	return Input{Key: key}
}

// specialKey finds the key with that sequence, in xterm's spelling or the VT220's or rxvt's.
func specialKey(number int, final byte) rune {
	for i, k := range specialKeys {
		if k.number == number && k.final == final {
			return KeyUp + rune(i)
		}
	}
	switch {
	case final != '~':
		return 0
	case number == 1 || number == 7:
		return KeyHome
	case number == 4 || number == 8:
		return KeyEnd
	case 11 <= number && number <= 14:
		return KeyF1 + rune(number-11)
	}
	return 0
}
