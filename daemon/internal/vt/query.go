package vt

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto/screen"
)

// No answer holds text that a program chose, such as a title: that would let output become input.

// primaryAttributes says: a VT220 with colour and the clipboard.
const primaryAttributes = "\x1b[?62;22;52c"

func (t *Terminal) reply(format string, args ...any) {
	t.replies = fmt.Appendf(t.replies, format, args...)
}

// query answers a control sequence, and reports whether it was a question.
func (t *Terminal) query(seq *sequence, final byte) bool {
	if seq.intermediate == '$' && final == 'p' && (seq.prefix == 0 || seq.prefix == '?') { // DECRQM
		state := 0
		if on, known := t.mode(modeNumber(seq, 0)); on {
			state = 1
		} else if known {
			state = 2
		}
		t.reply("\x1b[%s%d;%d$y", strings.Trim(string(seq.prefix), "\x00"), seq.arg(0), state)
		return true
	}
	type question struct {
		prefix, final byte
		arg           int
	}
	if seq.intermediate != 0 {
		return false
	}
	switch x, y := t.position(); (question{seq.prefix, final, seq.arg(0)}) {
	case question{0, 'c', 0}:
		t.reply(primaryAttributes)
	case question{'>', 'c', 0}: // the number is the xterm whose features editors may assume
		t.reply("\x1b[>1;390;0c")
	case question{'=', 'c', 0}:
		t.reply("\x1bP!|00000000\x1b\\")
	case question{'>', 'q', 0}:
		t.reply("\x1bP>|purser\x1b\\")
	case question{0, 'n', 5}:
		t.reply("\x1b[0n")
	case question{0, 'n', 6}:
		t.reply("\x1b[%d;%dR", y+1, x+1)
	case question{'?', 'n', 6}:
		t.reply("\x1b[?%d;%d;1R", y+1, x+1)
	case question{'?', 'n', 996}:
		t.reply("\x1b[?997;%dn", t.colorScheme())
	case question{'?', 'u', 0}:
		t.reply("\x1b[?%du", t.Modes().Kitty)
	case question{'?', 'm', 4}:
		t.reply("\x1b[>4;%dm", t.modes.OtherKeys)
	case question{0, 't', 14}:
		t.reply("\x1b[4;%d;%dt", len(t.rows)*screen.CellHeight, t.cols*screen.CellWidth)
	case question{0, 't', 16}:
		t.reply("\x1b[6;%d;%dt", screen.CellHeight, screen.CellWidth)
	case question{0, 't', 18}, question{0, 't', 19}:
		t.reply("\x1b[%d;%d;%dt", seq.arg(0)-10, len(t.rows), t.cols)
	default:
		return false
	}
	return true
}

// colorScheme returns 1 for dark and 2 for light.
func (t *Terminal) colorScheme() int {
	bg := t.Colors.Background
	if luma := 2*(bg>>16&0xff) + 7*(bg>>8&0xff) + bg&0xff; luma > 10*0x7f {
		return 2
	}
	return 1
}

// deviceControl answers DECRQSS and XTGETTCAP.
func (t *Terminal) deviceControl(data string) {
	if setting, ok := strings.CutPrefix(data, "$q"); ok {
		if value := t.setting(setting); value != "" {
			t.reply("\x1bP1$r%s%s\x1b\\", value, setting)
		} else {
			t.reply("\x1bP0$r\x1b\\")
		}
	} else if names, ok := strings.CutPrefix(data, "+q"); ok {
		for code := range strings.SplitSeq(names, ";") {
			name, _ := hex.DecodeString(code) // bad hex names no capability
			value := capability(string(name))
			if value == "" {
				t.reply("\x1bP0+r\x1b\\")
				return
			}
			t.reply("\x1bP1+r%X=%X\x1b\\", name, value)
		}
	}
}

func (t *Terminal) setting(name string) string {
	switch name {
	case "m":
		style := screen.Style{Fg: t.pen.fg, Bg: t.pen.bg, Ul: t.extras.values[t.pen.extra].underline, Attr: t.pen.attr}
		return string(screen.Full().AppendSGR(nil, style))
	case "r":
		return fmt.Sprintf("%d;%d", t.top+1, t.bottom)
	case "s":
		return fmt.Sprintf("%d;%d", t.left+1, t.right)
	case " q":
		return fmt.Sprint(t.cursorShape)
	case "\"q":
		return fmt.Sprint(uint16(t.pen.attr / protected))
	}
	return ""
}

func capability(name string) string {
	switch name {
	case "TN", "name":
		return "xterm-256color"
	case "Co", "colors":
		return "256"
	case "RGB":
		return "8"
	case "Ms":
		return "\x1b]52;%p1%s;%p2%s\a"
	}
	return ""
}
