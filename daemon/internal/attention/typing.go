package attention

import (
	"strings"
	"unicode"

	"github.com/purserhq/purser/proto/screen"
)

// Typing says what kinds of key some input held.
type Typing uint16

// The kinds of key.
const (
	// Moved is a key that answers nothing by itself, such as an arrow.
	Moved Typing = 1 << iota
	Wrote
	Entered
	Cancelled
	// Cleared is a key that leaves an empty line: Enter, Ctrl-C or Ctrl-U. Unfinished says that text came
	// after the last of those, and Recalled that a key did which has a shell put text on its line.
	Cleared
	Unfinished
	Recalled
	// Escaped says that Escape came after the last Enter or Ctrl-C. A line editor then takes text as commands.
	Escaped
)

// Then adds the keys that came next.
func (t Typing) Then(next Typing) Typing {
	if next&Cleared != 0 {
		t &^= Unfinished | Recalled
	}
	if next.EndsLine() {
		t &^= Escaped
	}
	return t | next
}

// EndsLine reports whether there was Enter or Ctrl-C, and not only Ctrl-U, which leaves what is after the cursor.
func (t Typing) EndsLine() bool { return t&Cleared != 0 && t&(Entered|Cancelled) != 0 }

// TypingOf returns a key's kind.
func TypingOf(k screen.Key) Typing {
	ctrl := func(letters string) bool { return k.Mod == screen.Ctrl && strings.ContainsRune(letters, k.Code) }
	switch {
	case k.Code == screen.KeyEnter && k.Mod == 0 || ctrl("jm"):
		return Entered | Cleared
	case k.Code == screen.KeyEnter || ctrl("d"):
		return Entered
	case ctrl("c"):
		return Cancelled | Cleared
	case k.Code == screen.KeyEscape:
		return Cancelled | Escaped
	case ctrl("u"):
		return Moved | Cleared
	case k.Code <= unicode.MaxRune && unicode.IsPrint(k.Code) && k.Mod&^screen.Shift == 0:
		return Wrote | Unfinished
	case k.Mod&screen.Alt != 0: // to vi's keys, that is Escape and a command
		return Moved | Recalled | Escaped
	case k.Code == screen.KeyUp || k.Code == screen.KeyTab || ctrl("prsvxy"):
		return Moved | Recalled
	}
	return Moved
}

// TypingOfText returns the kinds of key that would type some text.
func TypingOfText(text []byte) (kinds Typing) {
	for _, b := range text {
		switch {
		case b >= ' ':
			kinds |= Wrote | Unfinished
		case b == 0x1b:
			kinds |= Moved | Recalled | Escaped
		case b == '\t':
			kinds |= Moved | Recalled
		default:
			kinds = kinds.Then(TypingOf(screen.Key{Code: rune(b) + 'a' - 1, Mod: screen.Ctrl}))
		}
	}
	return kinds
}
