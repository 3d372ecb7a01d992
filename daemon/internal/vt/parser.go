package vt

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const (
	maxParams = 32
	// maxParam is where xterm, too, stops counting.
	maxParam = 65535
	// maxString bounds an OSC or DCS string. A longer one is dropped whole, never cut.
	maxString = 1 << 20
)

// handler receives what a parser finds.
type handler interface {
	// text takes a run of printable ASCII, and char any other printable character.
	text(run []byte)
	char(r rune)
	control(b byte)
	escape(intermediate, final byte)
	csi(seq *sequence, final byte)
	// str takes a string that began with ESC and kind, and ended with BEL or else ST.
	str(kind byte, data []byte, bel bool)
}

// sequence is the body of a control sequence.
type sequence struct {
	prefix, intermediate byte
	count                int
	// params holds -1 where a parameter was left out.
	params [maxParams]int32
	// colons has bit i set if parameter i followed a colon.
	colons uint32
}

// arg returns parameter i, or 0 if there is none.
func (s *sequence) arg(i int) int {
	if i >= s.count {
		return 0
	}
	return int(max(s.params[i], 0))
}

// amount returns parameter i as a count or position, for which 0 means 1.
func (s *sequence) amount(i int) int { return max(s.arg(i), 1) }

type parserState uint8

const (
	inGround parserState = iota
	inEscape
	inCSI
	inString
	inStringEscape
)

// parser splits a UTF-8 stream into text and control functions, after DEC's state machine. All of
// its state is in plain fields, so a checkpoint can be taken between any two bytes.
type parser struct {
	state parserState
	// broken marks a sequence that is consumed to its end and then ignored.
	broken bool
	seq    sequence
	kind   byte
	data   []byte
	// partial is the start of a UTF-8 character.
	partial []byte
	// offset counts bytes. While a handler runs it includes the sequence, but not a run of text.
	offset int64
	// pause, set by a handler, makes parse return.
	pause bool
}

// parse returns how much of p it took: all, unless a handler paused it.
func (ps *parser) parse(p []byte, h handler) int {
	base, i := ps.offset, 0
	for ps.pause = false; i < len(p) && !ps.pause; {
		b := p[i]
		switch {
		case ps.state == inGround && len(ps.partial) == 0 && b-' ' < 0x7f-' ':
			start := i
			i += printableRun(p[i:])
			ps.offset = base + int64(start)
			h.text(p[start:i])
			continue
		case ps.state == inGround && (b >= utf8.RuneSelf || len(ps.partial) > 0):
			r, n, ok := ps.decode(p[i:])
			i += n
			if ps.offset = base + int64(i); ok && r >= 0xa0 {
				h.char(r)
			}
			continue
		case ps.state == inGround && b == 0x1b && i+1 < len(p) && p[i+1] == '[':
			ps.beginCSI()
			i += 2
			fallthrough
		case ps.state == inCSI:
			if i += ps.seq.digits(p[i:], &ps.broken); i == len(p) {
				continue
			}
			b = p[i]
		}
		if ps.state == inEscape && b >= utf8.RuneSelf { // no sequence after all: the text is kept
			ps.state = inGround
			continue
		}
		i++
		ps.offset = base + int64(i)
		ps.step(b, h)
	}
	ps.offset = base + int64(i)
	return i
}

// printableRun returns how many bytes of printable ASCII p starts with. It looks at eight at a time:
// a byte's top bit ends up set if it is under 0x20, or over 0x7e. A carry spoils only later bytes.
func printableRun(p []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(p); n += 8 {
		word := binary.LittleEndian.Uint64(p[n:])
		if others := (word | (word - ones*0x20) | (word + ones)) & (ones * 0x80); others != 0 {
			return n + bits.TrailingZeros64(others)/8
		}
	}
	for n < len(p) && p[n]-' ' < 0x7f-' ' {
		n++
	}
	return n
}

// decode reads one character, or keeps the start of one. A byte that cannot continue a character
// is left unread, so a cut character never swallows the ESC behind it.
func (ps *parser) decode(p []byte) (r rune, n int, ok bool) {
	if len(ps.partial) == 0 {
		if r, n = utf8.DecodeRune(p); n > 1 {
			return r, n, true
		}
	}
	ps.partial = append(ps.partial, p[0])
	if !utf8.FullRune(ps.partial) {
		return 0, 1, false
	}
	r, size := utf8.DecodeRune(ps.partial)
	if n = 1; size < len(ps.partial) {
		n = 0
	}
	ps.partial = ps.partial[:0]
	return r, n, true
}

func (ps *parser) beginCSI() {
	ps.state, ps.broken = inCSI, false
	ps.seq.prefix, ps.seq.intermediate, ps.seq.count, ps.seq.colons = 0, 0, 0, 0
}

// digits takes the parameter bytes that p starts with, and returns how many there were.
func (s *sequence) digits(p []byte, broken *bool) int {
	if len(p) == 0 || p[0]-'0' > ';'-'0' {
		return 0
	}
	if s.count == 0 {
		s.count, s.params[0] = 1, -1
	}
	*broken = *broken || s.intermediate != 0
	i, value := 0, s.params[s.count-1]
	for ; i < len(p) && p[i]-'0' <= ';'-'0'; i++ {
		if b := p[i]; b <= '9' {
			value = min(max(value, 0)*10+int32(b-'0'), maxParam)
		} else if s.count == maxParams {
			*broken = true
		} else {
			if b == ':' {
				s.colons |= 1 << s.count
			}
			s.params[s.count-1], value = value, -1
			s.count++
		}
	}
	s.params[s.count-1] = value
	return i
}

// step takes one byte that is neither text nor a parameter.
func (ps *parser) step(b byte, h handler) {
	const bel, can, sub, esc, del = 0x07, 0x18, 0x1a, 0x1b, 0x7f
	switch {
	case b == can || b == sub:
		ps.state, ps.data = inGround, nil
	case ps.state == inString:
		switch {
		case b == esc:
			ps.state = inStringEscape
		case b == bel && ps.kind == ']':
			ps.endString(h, true)
		case len(ps.data) == maxString:
			ps.broken, ps.data = true, nil
		case b >= ' ' && !ps.broken:
			ps.data = append(ps.data, b)
		}
	case ps.state == inStringEscape && b == '\\':
		ps.endString(h, false)
	case ps.state == inStringEscape:
		ps.data = nil
		ps.beginEscape()
		ps.step(b, h)
	case b == esc:
		ps.beginEscape()
	case b < ' ':
		h.control(b)
	case b == del:
	case b < '0':
		ps.broken = ps.broken || ps.seq.intermediate != 0
		ps.seq.intermediate = b
	case ps.state == inCSI && b < '@':
		ps.broken = ps.broken || ps.seq.count > 0 || ps.seq.prefix != 0 || ps.seq.intermediate != 0
		ps.seq.prefix = b
	case ps.state == inCSI:
		if ps.state = inGround; !ps.broken && b < del {
			h.csi(&ps.seq, b)
		}
	case ps.seq.intermediate == 0 && b == '[':
		ps.beginCSI()
	case ps.seq.intermediate == 0 && (b == ']' || b == 'P' || b == 'X' || b == '^' || b == '_'):
		ps.state, ps.kind, ps.broken = inString, b, b != ']' && b != 'P'
	default:
		if ps.state = inGround; !ps.broken && b < del {
			h.escape(ps.seq.intermediate, b)
		}
	}
}

func (ps *parser) beginEscape() { ps.state, ps.broken, ps.seq.intermediate = inEscape, false, 0 }

func (ps *parser) endString(h handler, bel bool) {
	if ps.state = inGround; !ps.broken {
		h.str(ps.kind, ps.data, bel)
	}
	if ps.data = ps.data[:0]; cap(ps.data) > 1024 {
		ps.data = nil
	}
}
