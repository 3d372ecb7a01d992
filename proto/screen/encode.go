package screen

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The kitty keyboard protocol's flags that change how a key is encoded here.
const (
	kittyEvents  = 2
	kittyAllKeys = 8
	kittyAll     = 31
)

// CellWidth and CellHeight are the size in pixels that a cell is said to have. A pane has no pixels,
// but some programs divide by these.
const (
	CellWidth  = 8
	CellHeight = 16
)

// AppendInput appends the bytes that a program with these modes should read for in: nothing, if it
// did not ask for such input. A key keeps its own bytes wherever the program can understand them.
func (m Modes) AppendInput(b []byte, in Input) []byte {
	switch in.Kind {
	case InputKey:
		return m.appendTyped(b, in)
	case InputMouse:
		return m.AppendMouse(b, in.Mouse)
	case InputFocus:
		if !m.Has(FocusEvents) {
			return b
		}
	case InputPasteStart, InputPasteEnd:
		if !m.Has(BracketedPaste) {
			return b
		}
	case InputReply:
		return b
	}
	return append(b, in.Raw...)
}

func (m Modes) appendTyped(b []byte, in Input) []byte {
	k := in.Key
	switch {
	case k.Release && m.Kitty&kittyEvents == 0, k.Modifier() && m.Kitty&kittyAllKeys == 0:
		return b
	case in.form == formKitty && m.Kitty != 0, in.form == formOtherKeys && m.Kitty == 0 && m.OtherKeys == 2:
		return append(b, in.Raw...)
	case in.form != formLegacy, k.Code >= KeyUp && m.Kitty == 0, k.Code == KeyEnter && m.Has(NewLine):
		return m.AppendKey(b, k)
	}
	return append(b, in.Raw...)
}

// The kitty protocol numbers the keypad, and keys that have no traditional bytes, from 57344. keypadFinals ends each
// one's sequence in application mode.
const privateUse, keypad, keypadText, keypadFinals = 57344, 57399, "0123456789./*-+\r=,", "pqrstuvwxynojmkMXl"

// AppendKey appends a press of k as a terminal in these modes would send it.
func (m Modes) AppendKey(b []byte, k Key) []byte {
	if k.Code >= KeyUp {
		return m.appendSpecial(b, k)
	} else if i := int(k.Code - keypad); 0 <= i && i < len(keypadFinals) && k.Mod == 0 && m.Kitty == 0 && m.Has(AppKeypad) {
		return append(b, 0x1b, 'O', keypadFinals[i])
	}
	text := k.Code >= ' ' && k.Code != KeyBackspace
	plain := k.Mod == 0 || text && k.Mod == Shift
	switch {
	case m.Kitty != 0 && (!plain || k.Code == KeyEscape || m.Kitty&kittyAllKeys != 0):
		if k.Mod == 0 {
			return fmt.Appendf(b, "\x1b[%du", k.Code)
		}
		return fmt.Appendf(b, "\x1b[%d;%du", k.Code, k.Mod+1)
	case !plain && (m.OtherKeys == 2 && (k.Code != KeyTab || k.Mod != Shift) || m.OtherKeys == 1 && losesModifier(k)):
		return fmt.Appendf(b, "\x1b[27;%d;%d~", k.Mod+1, k.text())
	}
	return m.appendLegacy(b, k)
}

func (m Modes) appendSpecial(b []byte, k Key) []byte {
	i := int(k.Code - KeyUp)
	if i >= len(specialKeys) {
		return b
	}
	number, final := specialKeys[i].number, specialKeys[i].final
	if m.Kitty != 0 && final == 'R' { // F3's usual sequence reads as a cursor report
		number, final = 13, '~'
	}
	switch {
	case k.Mod != 0:
		return fmt.Appendf(b, "\x1b[%d;%d%c", number, k.Mod+1, final)
	case final == '~':
		return appendCSI(b, number, final)
	case m.Kitty == 0 && (k.Code >= KeyF1 || m.Has(AppCursor)):
		return append(b, 0x1b, 'O', final)
	}
	return append(b, 0x1b, '[', final)
}

// losesModifier reports whether the traditional bytes for k cannot show one of its modifiers.
func losesModifier(k Key) bool {
	_, hasControl := control(k.Code)
	return k.Mod&Ctrl != 0 && !hasControl || k.Mod&Shift != 0 && (k.Code == KeyEnter || k.Code == KeyEscape)
}

// control returns the byte that Ctrl makes of a key.
func control(code rune) (byte, bool) {
	switch {
	case '@' <= code && code <= '~':
		return byte(code) & 0x1f, true
	case code == KeyBackspace:
		return '\b', true
	}
	if i := strings.IndexRune(" 2345678/-?", code); i >= 0 {
		return "\x00\x00\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x1f\x7f"[i], true
	}
	return 0, false
}

func (m Modes) appendLegacy(b []byte, k Key) []byte {
	if i := int(k.Code - keypad); 0 <= i && i < len(keypadText) {
		k.Code = rune(keypadText[i])
	} else if privateUse <= k.Code && k.Code < privateUse+200 {
		return b
	}
	if k.Mod&Alt != 0 {
		b = append(b, 0x1b)
	}
	c, hasControl := control(k.Code)
	switch {
	case k.Code == KeyTab && k.Mod&Shift != 0:
		return append(b, "\x1b[Z"...)
	case k.Code == KeyEnter && m.Has(NewLine):
		return append(b, "\r\n"...)
	case k.Mod&Ctrl != 0 && hasControl:
		return append(b, c)
	}
	return utf8.AppendRune(b, k.text())
}

// AppendMouse appends a report of e, if these modes ask for one.
func (m Modes) AppendMouse(b []byte, e Mouse) []byte {
	wheel := e.Button() == WheelUp || e.Button() == WheelDown
	switch {
	case m.Mouse == 0 && wheel && m.Has(AltScreen|AltScroll):
		return m.AppendKey(b, Key{Code: KeyUp + rune(e.Button()-WheelUp)})
	case m.Mouse == 0, e.X < 0, e.Y < 0,
		m.Mouse == 9 && (e.Release || e.Motion() || wheel),
		m.Mouse == 1000 && e.Motion(),
		m.Mouse == 1002 && e.Motion() && e.Button() == mouseNone:
		return b
	case m.Mouse == 9:
		e.Code = e.Button()
	}
	x, y := e.X+1, e.Y+1
	if m.MouseFormat == 1016 {
		x, y = e.X*CellWidth+CellWidth/2, e.Y*CellHeight+CellHeight/2
	}
	if m.MouseFormat == 1006 || m.MouseFormat == 1016 {
		return fmt.Appendf(b, "\x1b[<%d;%d;%d%c", e.Code, x, y, "Mm"[bit(e.Release)])
	}
	if e.Release { // the older formats do not say which button came up
		e.Code = e.Code&mouseMods | mouseNone
	}
	switch largest := max(e.Code, x, y) + 32; {
	case m.MouseFormat == 1015:
		return fmt.Appendf(b, "\x1b[%d;%d;%dM", e.Code+32, x, y)
	case m.MouseFormat == 1005 && largest < 0x800:
		return fmt.Appendf(b, "\x1b[M%c%c%c", e.Code+32, x+32, y+32)
	case largest <= 0xff:
		return append(b, 0x1b, '[', 'M', byte(e.Code+32), byte(x+32), byte(y+32))
	}
	return b
}
