package proto

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Path is a file's name or path, byte for byte. In JSON a byte that is not part of any UTF-8
// character is the lone surrogate U+DC00 plus that byte, as Python writes file names.
type Path string

const escapedByte = 0xdc00

// MarshalJSON writes p so that no byte is lost.
func (p Path) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(p)+2), '"')
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\u%04x`, escapedByte+int(rest[0]))
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(out, '"'), nil
}

// UnmarshalJSON reads what MarshalJSON wrote, or any other string.
func (p *Path) UnmarshalJSON(data []byte) error {
	var plain string
	if err := json.Unmarshal(data, &plain); err != nil || !strings.ContainsRune(plain, utf8.RuneError) {
		*p = Path(plain)
		return err
	}
	// The decoder has replaced something. It is given the pieces between the escaped bytes instead.
	var out []byte
	text := strings.TrimSpace(string(data))
	text = text[1 : len(text)-1]
	start, afterHigh := 0, -1
	flush := func(end int) {
		_ = json.Unmarshal([]byte(`"`+text[start:end]+`"`), &plain) // a part of a sound string, cut between escapes
		out = append(out, plain...)
	}
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		if i++; text[i] != 'u' {
			continue
		}
		unit, _ := strconv.ParseUint(text[i+1:i+5], 16, 16)
		if unit >= escapedByte+0x80 && unit <= escapedByte+0xff && i-1 != afterHigh {
			flush(i - 1)
			out, start = append(out, byte(unit)), i+5
		} else if utf16.IsSurrogate(rune(unit)) && unit < escapedByte {
			afterHigh = i + 5
		}
	}
	flush(len(text))
	*p = Path(out)
	return nil
}

// Show returns p as it is, if a terminal would show just that. Otherwise it quotes p as $'…', which
// bash and zsh read back.
func (p Path) Show() string {
	s := string(p)
	hidden := func(r rune) bool { return !unicode.IsPrint(r) && r != '\u200d' }
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) && strings.TrimSpace(s) == s && !strings.HasPrefix(s, "$'") {
		return s
	}
	out := []byte("$'")
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if i := strings.IndexRune("\\'\n\r\t\x1b", r); i >= 0 {
			out = append(out, '\\', `\'nrte`[i])
		} else if hidden(r) || r == utf8.RuneError && size == 1 {
			for _, b := range []byte(s[:size]) {
				out = fmt.Appendf(out, `\x%02x`, b)
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out) + "'"
}

// IsName reports whether p could be the name of one entry in a folder, and so leads nowhere else.
func (p Path) IsName() bool {
	return p != "" && p != "." && p != ".." && len(p) <= maxFileName && !strings.ContainsAny(string(p), "/\x00")
}

// maxFileName is macOS's 255 characters at their longest.
const maxFileName = 1020

// SpellOut makes a file's text safe to show, and hides nothing of it but CRs before line feeds and byte-order
// marks. Tabs and line feeds stay; any other control is written as ^[ or <U+202E>, and a stray byte as <FF>.
func SpellOut(text string) string {
	var b strings.Builder
	for b.Grow(len(text)); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\uFEFF' || strings.HasPrefix(text, "\r\n"):
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<%02X>", text[0])
		case r == '\n' || r == '\t' || !unicode.IsControl(r) && (r < utf8.RuneSelf || !unicode.Is(unicode.Bidi_Control, r)):
			b.WriteString(text[:size])
		case r < utf8.RuneSelf:
			b.Write([]byte{'^', byte(r) ^ 0x40})
		default:
			fmt.Fprintf(&b, "<%U>", r)
		}
		text = text[size:]
	}
	return b.String()
}
