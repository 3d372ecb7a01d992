package screen

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mod is a set of modifier keys, numbered as in the kitty keyboard protocol.
type Mod uint8

// The modifiers.
const (
	Shift Mod = 1 << iota
	Alt
	Ctrl
	Super

	lockMods Mod = 64 | 128 // Caps Lock and Num Lock
)

// Key is a key press.
type Key struct {
	// Code is the character of the key without Shift, or one of the Key constants.
	Code rune
	Mod  Mod
	// Release marks the key coming up, which only the kitty protocol reports.
	Release bool
	// shifted is the character that Shift made of it, where the terminal said.
	shifted rune
}

// Keys that are not text.
const (
	KeyTab       rune = '\t'
	KeyEnter     rune = '\r'
	KeyEscape    rune = 0x1b
	KeyBackspace rune = 0x7f
)

// Keys that have no character. F2 to F12 follow KeyF1.
const (
	KeyUp rune = unicode.MaxRune + 1 + iota
	KeyDown
	KeyRight
	KeyLeft
	KeyHome
	KeyEnd
	KeyInsert
	KeyDelete
	KeyPageUp
	KeyPageDown
	KeyF1
)

// specialKeys holds each key from KeyUp on: its names, and the number and final byte of its sequence.
var specialKeys = [...]struct {
	names  string
	number int
	final  byte
}{
	{"Up", 1, 'A'}, {"Down", 1, 'B'}, {"Right", 1, 'C'}, {"Left", 1, 'D'}, {"Home", 1, 'H'}, {"End", 1, 'F'},
	{"Insert IC", 2, '~'}, {"Delete DC Del", 3, '~'}, {"PageUp PPage PgUp", 5, '~'}, {"PageDown NPage PgDn", 6, '~'},
	{"F1", 1, 'P'}, {"F2", 1, 'Q'}, {"F3", 1, 'R'}, {"F4", 1, 'S'}, {"F5", 15, '~'}, {"F6", 17, '~'},
	{"F7", 18, '~'}, {"F8", 19, '~'}, {"F9", 20, '~'}, {"F10", 21, '~'}, {"F11", 23, '~'}, {"F12", 24, '~'},
}

var textKeys = [...]struct {
	names string
	code  rune
}{{"Enter Return", KeyEnter}, {"Tab", KeyTab}, {"Escape Esc", KeyEscape}, {"Backspace BSpace", KeyBackspace}, {"Space", ' '}}

var modNames = [...]struct {
	prefixes string
	mod      Mod
}{{"Ctrl- C- Ctrl+ ^", Ctrl}, {"Alt- M- Alt+ Meta-", Alt}, {"Shift- S- Shift+", Shift}}

// ParseKey reads a key by its tmux name (C-c, M-x, Escape, PPage) or its plain one (Ctrl-C,
// PageUp), in any letter case. A letter by itself keeps its case.
func ParseKey(name string) (Key, error) {
	var k Key
	rest := name
	for found := true; found; {
		found = false
		for _, m := range modNames {
			for prefix := range strings.FieldsSeq(m.prefixes) {
				if len(rest) > len(prefix) && strings.EqualFold(rest[:len(prefix)], prefix) {
					k.Mod, rest, found = k.Mod|m.mod, rest[len(prefix):], true
				}
			}
		}
	}
	if r, size := utf8.DecodeRuneInString(rest); size == len(rest) && r != utf8.RuneError && unicode.IsPrint(r) {
		if k.Code = unicode.ToLower(r); k.Code != r && k.Mod&Ctrl == 0 {
			k.Mod |= Shift
		}
		return k, nil
	}
	if pad, ok := strings.CutPrefix(strings.Replace(strings.ToUpper(rest), "ENTER", "\r", 1), "KP"); ok && len(pad) == 1 && strings.Contains(keypadText, pad) {
		return Key{Code: keypad + rune(strings.Index(keypadText, pad)), Mod: k.Mod}, nil
	} else if strings.EqualFold(rest, "BTab") {
		return Key{Code: KeyTab, Mod: k.Mod | Shift}, nil
	}
	for code, names := range keyNames {
		for n := range strings.FieldsSeq(names) {
			if strings.EqualFold(n, rest) {
				k.Code = code
				return k, nil
			}
		}
	}
	return Key{}, fmt.Errorf("%q is not a key; use a character or a name such as Enter, Escape, Tab, Up, PageDown or F5, after any of C-, M- and S-", name)
}

func keyNames(yield func(rune, string) bool) {
	for _, k := range textKeys {
		if !yield(k.code, k.names) {
			return
		}
	}
	for i, k := range specialKeys {
		if !yield(KeyUp+rune(i), k.names) {
			return
		}
	}
}

// String names the key for a person, as in "Ctrl-]", "G" or "PageUp". ParseKey reads it back.
func (k Key) String() string {
	name, mod := string(k.Code), k.Mod
	if mod&Ctrl != 0 {
		name = strings.ToUpper(name)
	} else if r := k.text(); r != k.Code {
		name, mod = string(r), mod&^Shift
	}
	for code, names := range keyNames {
		if code == k.Code {
			name, _, _ = strings.Cut(names, " ")
		}
	}
	var prefix strings.Builder
	for _, m := range modNames {
		if mod&m.mod != 0 {
			first, _, _ := strings.Cut(m.prefixes, " ")
			prefix.WriteString(first)
		}
	}
	return prefix.String() + name
}

// text returns the character that the key types, given its Shift.
func (k Key) text() rune {
	switch {
	case k.Mod&Shift == 0:
		return k.Code
	case k.shifted != 0:
		return k.shifted
	}
	return unicode.ToUpper(k.Code)
}

// Modifier reports whether k is Shift, Ctrl or the like by itself, which only the kitty protocol reports.
func (k Key) Modifier() bool {
	return 57441 <= k.Code && k.Code <= 57454 || 57358 <= k.Code && k.Code <= 57360
}
