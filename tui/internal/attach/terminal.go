package attach

import (
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/tty"
)

const (
	// Pastes are always bracketed, so that a prefix inside one is only text. The keyboard flags are
	// pushed, so that leaving pops whatever the pane made of them.
	enterSequence = tty.TakeScreen + "\x1b[?1004h\x1b[>0u"
	leaveSequence = "\x1b[<u\x1b[?1004l" + tty.LeaveScreen
	// askColors ends with a question that every terminal answers, which marks the end of the replies.
	askColors = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c"
)

// appendModes appends what takes the terminal from one set of input modes to another.
func appendModes(b []byte, from, to screen.Modes) []byte {
	private := func(mode uint16, on bool) {
		final := 'l'
		if on {
			final = 'h'
		}
		b = fmt.Appendf(b, "\x1b[?%d%c", mode, final)
	}
	changed := from.Flags ^ to.Flags
	if changed&screen.AppCursor != 0 {
		private(1, to.Has(screen.AppCursor))
	}
	if changed&screen.ReverseVideo != 0 {
		private(5, to.Has(screen.ReverseVideo))
	}
	if changed&screen.AppKeypad != 0 && to.Has(screen.AppKeypad) {
		b = append(b, "\x1b="...)
	} else if changed&screen.AppKeypad != 0 {
		b = append(b, "\x1b>"...)
	}
	if from.Mouse != to.Mouse {
		if from.Mouse != 0 {
			private(from.Mouse, false)
		}
		if private(1006, to.Mouse != 0); to.Mouse != 0 {
			private(to.Mouse, true)
		}
	}
	if from.Kitty != to.Kitty {
		b = fmt.Appendf(b, "\x1b[=%du", to.Kitty)
	}
	if from.OtherKeys != to.OtherKeys && to.OtherKeys == 0 {
		b = append(b, "\x1b[>4m"...)
	} else if from.OtherKeys != to.OtherKeys {
		b = fmt.Appendf(b, "\x1b[>4;%dm", to.OtherKeys)
	}
	return b
}

// mirror returns the modes to set on the terminal so that a pane in modes m gets what it asked for.
// A terminal may have either keyboard protocol, so both are asked for, and the daemon translates.
func mirror(m screen.Modes) screen.Modes {
	outer := screen.Modes{Flags: m.Flags & (screen.AppCursor | screen.AppKeypad | screen.ReverseVideo), Kitty: m.Kitty, OtherKeys: m.OtherKeys}
	switch m.Mouse {
	case 9, 1000:
		outer.Mouse = 1000
	case 1002, 1003:
		outer.Mouse = m.Mouse
	}
	if m.Kitty != 0 {
		outer.OtherKeys = 2
	} else if m.OtherKeys != 0 {
		outer.Kitty = 1
	}
	return outer
}

// parseColor reads a reply to OSC 10 or 11, as 0xRRGGBB.
func parseColor(reply []byte) (which int, rgb uint32, ok bool) {
	var channels [3]string
	text := strings.NewReplacer("/", " ", ";rgba:", " ", ";rgb:", " ", "\a", " ", "\x1b\\", " ").Replace(string(reply))
	if _, err := fmt.Sscanf(text, "\x1b]%d %s %s %s", &which, &channels[0], &channels[1], &channels[2]); err != nil {
		return 0, 0, false
	}
	for _, digits := range channels {
		var level uint32
		if _, err := fmt.Sscanf((digits + digits)[:2], "%x", &level); err != nil {
			return 0, 0, false
		}
		rgb = rgb<<8 | level
	}
	return which, rgb, true
}
