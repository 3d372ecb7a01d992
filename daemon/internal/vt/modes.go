package vt

import (
	"slices"

	"github.com/purserhq/purser/proto/screen"
)

// switches are the modes that viewers need not know.
type switches uint16

const (
	insert switches = 1 << iota
	autoWrap
	reverseWrap
	sideMargins
	cursorVisible
	cursorBlink
	synchronized
)

func set[T ~uint16](bits, which T, on bool) T {
	if on {
		return bits | which
	}
	return bits &^ which
}

// private is added to a DEC private mode's number, to tell it from the ANSI mode of that number.
const private = 1 << 16

func modeNumber(seq *sequence, i int) int {
	if seq.prefix == '?' {
		return private + seq.arg(i)
	}
	return seq.arg(i)
}

// modeBits returns where a mode that is only on or off is kept.
func modeBits(mode int) (switches, screen.ModeFlags) {
	switch mode {
	case 4:
		return insert, 0
	case 20:
		return 0, screen.NewLine
	case private + 1:
		return 0, screen.AppCursor
	case private + 5:
		return 0, screen.ReverseVideo
	case private + 7:
		return autoWrap, 0
	case private + 12:
		return cursorBlink, 0
	case private + 25:
		return cursorVisible, 0
	case private + 45, private + 1045:
		return reverseWrap, 0
	case private + 66:
		return 0, screen.AppKeypad
	case private + 69:
		return sideMargins, 0
	case private + 1004:
		return 0, screen.FocusEvents
	case private + 1007:
		return 0, screen.AltScroll
	case private + 2004:
		return 0, screen.BracketedPaste
	case private + 2026:
		return synchronized, 0
	}
	return 0, 0
}

// mode reports whether a mode is on, and whether it is one that this terminal has.
func (t *Terminal) mode(mode int) (on, known bool) {
	switch n := mode - private; n {
	case 6:
		return t.origin, true
	case 9, 1000, 1002, 1003:
		return int(t.modes.Mouse) == n, true
	case 1005, 1006, 1015, 1016:
		return int(t.modes.MouseFormat) == n, true
	case 47, 1047, 1049:
		return t.alternate(), true
	case 2027: // grapheme clusters, which cannot be turned off
		return true, true
	}
	sw, flag := modeBits(mode)
	return t.switches&sw != 0 || t.modes.Flags&flag != 0, sw != 0 || flag != 0
}

func (t *Terminal) setModes(seq *sequence, on bool) {
	for i := range seq.count {
		t.setMode(modeNumber(seq, i), on)
	}
}

func (t *Terminal) setMode(mode int, on bool) {
	sw, flag := modeBits(mode)
	t.switches, t.modes.Flags = set(t.switches, sw, on), set(t.modes.Flags, flag, on)
	switch n := mode - private; n {
	case 6:
		t.origin = on
		t.moveTo(0, 0)
	case 69:
		if !on {
			t.left, t.right = 0, t.cols
		}
	case 9, 1000, 1002, 1003:
		t.modes.Mouse = set(0, uint16(n), on)
	case 1005, 1006, 1015, 1016:
		if on || int(t.modes.MouseFormat) == n {
			t.modes.MouseFormat = set(0, uint16(n), on)
		}
	case 47:
		t.useAlternate(on)
	case 1047:
		if !on && t.alternate() {
			t.eraseDisplay(2, false)
		}
		t.useAlternate(on)
	case 1048, 1049:
		if on {
			t.saveCursor()
		}
		if n == 1049 {
			if t.useAlternate(on); on {
				t.eraseDisplay(2, false)
			}
		}
		if !on {
			t.restoreCursor()
		}
	case 2026:
		t.parser.pause = t.parser.pause || !on
	}
}

type savedMode struct {
	mode int
	on   bool
}

func (t *Terminal) saveModes(seq *sequence) {
	for i := range seq.count {
		mode := modeNumber(seq, i)
		if on, known := t.mode(mode); known {
			t.savedModes = slices.DeleteFunc(t.savedModes, func(s savedMode) bool { return s.mode == mode })
			t.savedModes = append(t.savedModes, savedMode{mode, on})
		}
	}
}

func (t *Terminal) restoreModes(seq *sequence) {
	for i := range seq.count {
		for _, s := range t.savedModes {
			if on, _ := t.mode(s.mode); s.mode == modeNumber(seq, i) && on != s.on {
				t.setMode(s.mode, s.on)
			}
		}
	}
}

const maxKittyStack = 16

// setKitty pushes, pops or changes the keyboard flags. Each screen has its own stack.
func (t *Terminal) setKitty(seq *sequence) {
	b, flags := t.buffer(), uint8(seq.arg(0)&31)
	switch seq.prefix {
	case '>':
		if len(b.kitty) == maxKittyStack {
			b.kitty = slices.Delete(b.kitty, 0, 1)
		}
		b.kitty = append(b.kitty, flags)
	case '<':
		b.kitty = b.kitty[:max(len(b.kitty)-seq.amount(0), 0)]
	case '=':
		if len(b.kitty) == 0 {
			b.kitty = append(b.kitty, 0)
		}
		switch current := &b.kitty[len(b.kitty)-1]; seq.amount(1) {
		case 1:
			*current = flags
		case 2:
			*current |= flags
		case 3:
			*current &^= flags
		}
	}
}
