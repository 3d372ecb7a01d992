package proto

import (
	"crypto/rand"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// idLength is 60 random bits: enough that an id is never used twice.
const idLength = 12

// NewID makes an id of a kind: 'p' for a pane, 'm' a machine, 'u' a member, 'g' a grant, 't' a team,
// 'o' a group, 'd' a device, 'r' a request, 'i' an invitation, 'x' a transfer, 'v' a guest, 'a' an app,
// 'b' a publication, 'c' a chat, 'n' a conversation, 'q' a permission request, 'e' an agent.
func NewID(kind byte) string {
	return string(kind) + "_" + strings.ToLower(rand.Text()[:idLength])
}

// IsID reports whether s has the form of an id. No name has, so the two never clash.
func IsID(s string) bool {
	return len(s) == 2+idLength && s[1] == '_' && 'a' <= s[0] && s[0] <= 'z' &&
		strings.Trim(s[2:], "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// CheckName says whether name can name a pane, machine or member; what is the word for which.
func CheckName(what, name string) error {
	odd := strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("._-+@", r)
	})
	switch {
	case utf8.RuneCountInString(name) > MaxName:
		return Errorf(CodeTooLarge, "a %s's name can have at most %d characters; choose a shorter one", what, MaxName)
	case name == "" || odd || name[0] == '-':
		return Errorf(CodeInvalid, "%q cannot name a %s; use letters, digits and . _ - + @, and do not start with -", name, what)
	case IsID(name):
		return Errorf(CodeInvalid, "%q looks like an id; choose another name for the %s", name, what)
	}
	return nil
}

// Clean makes s safe to show on one line: valid UTF-8 of at most limit bytes, with spaces for
// line breaks and tabs, and without controls or marks that reorder text. The result shares no memory with s.
func Clean(s string, limit int) string {
	if len(s) <= limit && printable(s) {
		return strings.Clone(strings.TrimSpace(s))
	}
	var b strings.Builder
	b.Grow(max(0, min(len(s), limit)))
	for _, r := range s {
		switch {
		case r == '\n' || r == '\t' || r == '\u2028' || r == '\u2029':
			r = ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			continue
		}
		if b.Len()+utf8.RuneLen(r) > limit {
			break
		}
		b.WriteRune(r)
	}
	return strings.TrimSpace(b.String())
}

// printable reports whether s is plain ASCII, as most names are.
func printable(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// CleanText is Clean for text of many lines, or a piece of one: it keeps line breaks, tabs and the space
// at both ends.
func CleanText(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if r == '\u2028' || r == '\u2029' {
			return '\n'
		} else if r != '\n' && r != '\t' && (unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "")
	}
	return s
}

// Unstyled takes out whole control sequences such as colours, of which [CleanText] would leave the digits.
func Unstyled(s string) string {
	before, rest, found := strings.Cut(s, "\x1b[")
	if !found {
		return s
	}
	var b strings.Builder
	for ; found; before, rest, found = strings.Cut(rest, "\x1b[") {
		b.WriteString(before)
		if end := strings.TrimLeft(rest, "0123456789;:?"); end != "" && end[0] >= '@' && end[0] <= '~' {
			rest = end[1:]
		} else {
			b.WriteByte('[')
		}
	}
	return b.String() + before
}

// ParseDuration reads a positive length of time such as 90s, 15m, 1h30m, 2d or 1w.
func ParseDuration(s string) (time.Duration, error) {
	bad := Errorf(CodeInvalid, "%q is not a length of time; write one like 90s, 15m, 1h30m, 2d or 1w", s)
	rest := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	var total float64
	for _, unit := range [...]struct {
		suffix string
		length time.Duration
	}{{"w", 7 * 24 * time.Hour}, {"d", 24 * time.Hour}} {
		if count, after, ok := strings.Cut(rest, unit.suffix); ok {
			n, err := strconv.ParseFloat(count, 64)
			if err != nil || n < 0 {
				return 0, bad
			}
			total, rest = total+n*float64(unit.length), after
		}
	}
	if rest != "" {
		d, err := time.ParseDuration(rest)
		if err != nil || d < 0 {
			return 0, bad
		}
		total += float64(d)
	}
	if total > 0 && total < math.MaxInt64 {
		return time.Duration(total), nil
	}
	return 0, bad
}

// FormatDuration writes d in its two largest units, in a form that ParseDuration reads: 45s, 12m, 1h30m, 3d.
func FormatDuration(d time.Duration) string {
	pair := func(big int, bigUnit string, small int, smallUnit string) string {
		if small == 0 {
			return strconv.Itoa(big) + bigUnit
		}
		return strconv.Itoa(big) + bigUnit + strconv.Itoa(small) + smallUnit
	}
	seconds := int(max(d, 0).Round(time.Second) / time.Second)
	minutes := (seconds + 30) / 60
	switch {
	case seconds < 60:
		return pair(seconds, "s", 0, "")
	case minutes < 60:
		return pair(minutes, "m", 0, "")
	case minutes < 24*60:
		return pair(minutes/60, "h", minutes%60, "m")
	}
	hours := (minutes + 30) / 60
	return pair(hours/24, "d", hours%24, "h")
}

// Quote writes s as one word for sh, bash, zsh or fish, with quotes only if it needs them.
func Quote(s string) string {
	plain := func(r rune) bool {
		return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-./:,+@=", r))
	}
	if s != "" && s[0] != '=' && strings.TrimFunc(s, plain) == "" {
		return s
	}
	// Only fish has escapes inside quotes, so both characters are written outside them.
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(s) + "'"
}

// FormatCount writes a count in at most four characters and a unit: 950, 12.3k, 4.1M.
func FormatCount(n int64) string {
	value, unit := float64(n), 0
	for ; value >= 999.5 && unit < 4; unit++ {
		value /= 1000
	}
	if unit == 0 || value >= 99.95 {
		return strconv.FormatFloat(value, 'f', 0, 64) + strings.TrimSpace(" kMGT"[unit:unit+1])
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + " kMGT"[unit:unit+1]
}
