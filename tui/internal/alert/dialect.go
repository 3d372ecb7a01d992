package alert

import (
	"fmt"
	"strings"
)

// maxText bounds an item's words in a notification, in bytes.
const maxText = 200

// dialect is how a terminal takes a desktop notification.
type dialect struct {
	// osc is 9, 99 or 777; or 0 for a terminal that would print the sequence.
	osc  int
	tmux bool
}

// detect goes by the environment. tmux replaces TERM and TERM_PROGRAM, but keeps the terminal's own variables.
func detect(getenv func(string) string) dialect {
	name := strings.ToLower(getenv("TERM") + " " + getenv("TERM_PROGRAM"))
	d := dialect{osc: 9, tmux: getenv("TMUX") != ""}
	switch {
	case strings.HasPrefix(name, "linux") || strings.HasPrefix(name, "dumb") || strings.HasPrefix(name, "vt"):
		d.osc = 0
	case strings.Contains(name, "kitty") || getenv("KITTY_WINDOW_ID") != "":
		d.osc = 99
	case strings.Contains(name, "foot") || strings.Contains(name, "rxvt") || getenv("VTE_VERSION") != "" || getenv("KONSOLE_VERSION") != "":
		d.osc = 777
	}
	return d
}

// notification takes text that holds no control characters.
func (d dialect) notification(text string) string {
	var sequence string
	switch d.osc {
	case 0:
		return ""
	case 99:
		sequence = "\x1b]99;;Purser: " + text + "\x1b\\"
	case 777:
		sequence = "\x1b]777;notify;Purser;" + strings.ReplaceAll(text, ";", ",") + "\x1b\\"
	default: // the word in front keeps a text that starts with a number from being one of OSC 9's commands
		sequence = "\x1b]9;Purser: " + text + "\x1b\\"
	}
	if d.tmux {
		return "\x1bPtmux;" + strings.ReplaceAll(sequence, "\x1b", "\x1b\x1b") + "\x1b\\"
	}
	return sequence
}

// retitle takes the title from one count to another. The person's own is on the terminal's stack
// while anything waits; one that has no stack is left with an empty title rather than a wrong count.
func retitle(from, to int) string {
	const push, pop = "\x1b[22;2t", "\x1b[23;2t"
	title := fmt.Sprintf("\x1b]2;(%d) Purser\x1b\\", to)
	switch {
	case from == to:
		return ""
	case from == 0:
		return push + title
	case to == 0:
		return "\x1b]2;\x1b\\" + pop
	}
	return title
}
