package theme

import (
	"cmp"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A process has one terminal, and these say what it is like.
var light, ascii atomic.Bool

// SetLight says whether the terminal's background is light.
func SetLight(on bool) { light.Store(on) }

// SetASCII says whether the terminal is to be sent only ASCII.
func SetASCII(on bool) { ascii.Store(on) }

// ASCII reports whether it is.
func ASCII() bool { return ascii.Load() }

// LacksUnicode reports whether an environment names a terminal without the glyphs, or a locale that is not UTF-8.
func LacksUnicode(getenv func(string) string) bool {
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG"), "utf8"))
	term := getenv("TERM")
	return !strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8") || term == "linux" || term == "dumb" || strings.HasPrefix(term, "vt") && !strings.HasPrefix(term, "vte")
}

// Fold returns a line as the terminal is to be sent it. For one that takes only ASCII, each other
// character gives way to one like it, or to ?, of the same width.
func Fold(line string) string {
	if !ascii.Load() {
		return line
	}
	var b strings.Builder
	for state := ansi.NormalState; line != ""; {
		part, width, n, next := ansi.DecodeSequence(line, state, nil)
		if first, _ := utf8.DecodeRuneInString(part); strings.ContainsFunc(part, func(r rune) bool { return r >= utf8.RuneSelf }) {
			part = strings.Repeat(string(Likeness(first)), width)
		}
		b.WriteString(part)
		line, state = line[n:], next
	}
	return b.String()
}

// Likeness returns the character of ASCII that stands in for r.
func Likeness(r rune) rune {
	for _, like := range [...]string{"-─━═–—", "|│┃║", "+╭╮╰╯┌┐└┘├┤┬┴┼┏┓┗┛╔╗╚╝✓", "~…", ">›→▶▸", "<‹←◀", "^↑", "v↓▼", "!▲", "x✗×", "*●•◆", "o○", ".·", "uµ", `"“”`, "#█"} {
		if strings.ContainsRune(like, r) {
			return rune(like[0])
		}
	}
	if r < utf8.RuneSelf {
		return r
	}
	return '?'
}
