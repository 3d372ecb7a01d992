package vt

import (
	"bytes"
	"unicode/utf8"
)

// Plain turns raw output into clean text: no escape sequences, a bare line feed after each line,
// and a line that was overwritten, like a progress bar, in its last state. It also returns how much
// of raw is whole; the rest is the start of a character or a sequence.
func Plain(raw []byte) (text []byte, whole int) {
	var (
		ps parser
		pl plainText
	)
	ps.parse(raw, &pl)
	pl.flush()
	switch ps.state {
	case inGround:
		return pl.out, len(raw) - len(ps.partial)
	case inStringEscape: // that ESC is the string's end, not its start
		raw = raw[:len(raw)-1]
	}
	return pl.out, bytes.LastIndexByte(raw, 0x1b)
}

// maxJump bounds the spaces that one cursor movement adds.
const maxJump = 256

// plainText edits one line at a time, counting in characters.
type plainText struct {
	out  []byte
	line []rune
	x    int
}

func (p *plainText) flush() {
	for _, r := range p.line {
		p.out = utf8.AppendRune(p.out, r)
	}
	p.line, p.x = p.line[:0], 0
}

func (p *plainText) text(run []byte) {
	for _, b := range run {
		p.char(rune(b))
	}
}

func (p *plainText) char(r rune) {
	for len(p.line) <= p.x {
		p.line = append(p.line, ' ')
	}
	p.line[p.x] = r
	p.x++
}

func (p *plainText) control(b byte) {
	switch b {
	case '\n', '\v', '\f':
		p.flush()
		p.out = append(p.out, '\n')
	case '\r':
		p.x = 0
	case '\b':
		p.x = max(p.x-1, 0)
	case '\t':
		p.char('\t')
	}
}

func (p *plainText) escape(intermediate, final byte) {
	if intermediate == 0 && (final == 'D' || final == 'E') {
		p.control('\n')
	}
}

func (p *plainText) csi(seq *sequence, final byte) {
	if seq.prefix != 0 || seq.intermediate != 0 {
		return
	}
	switch n := seq.amount(0); final {
	case 'C':
		p.x = min(p.x+n, len(p.line)+maxJump)
	case 'D':
		p.x = max(p.x-n, 0)
	case 'G', '`':
		p.x = min(n-1, len(p.line)+maxJump)
	case 'K':
		if seq.arg(0) == 0 {
			p.line = p.line[:min(p.x, len(p.line))]
		} else if seq.arg(0) == 2 {
			p.line = p.line[:0]
		}
	case 'A', 'B', 'E', 'F', 'H', 'd', 'f': // another row: what is written there is another line
		if len(p.line) > 0 {
			p.control('\n')
		}
	}
}

func (p *plainText) str(byte, []byte, bool) {}
