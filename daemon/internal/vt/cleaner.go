package vt

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// longestLine is the number of columns after which a Cleaner breaks a line, at the end of a Feed.
const longestLine = 1 << 20

// Cleaner is [Plain] for output that comes in pieces, except that a row which is drawn again is another line.
// The zero Cleaner is at offset 0.
type Cleaner struct {
	// Cols is the screen's width, by which a command line that its shell wrapped reads as one line. 0 is unknown.
	Cols int
	// Text holds the lines that have ended since Reset, and Starts the offset at which each began.
	Text   []byte
	Starts []int64

	parser parser
	edited plainText
	start  int64
	// onePiece says that no line is broken, and no start kept.
	onePiece bool
}

// Reset forgets the lines that have ended.
func (c *Cleaner) Reset() { c.Text, c.Starts = c.Text[:0], c.Starts[:0] }

// Offset returns where the next Feed begins.
func (c *Cleaner) Offset() int64 { return c.parser.offset }

// Jump ends the line, if one has begun, and goes on from another offset.
func (c *Cleaner) Jump(offset int64) {
	if len(c.edited.line) > 0 {
		c.edited.endLine()
	}
	c.edited, c.parser, c.start = plainText{}, parser{offset: offset}, offset
}

func (c *Cleaner) endLine() {
	if c.Text = append(c.Text, '\n'); !c.onePiece {
		c.Starts = append(c.Starts, c.start)
	}
	c.start, c.parser.pause = c.parser.offset, true
}

// Feed takes more output.
func (c *Cleaner) Feed(raw []byte) {
	c.edited.to, c.edited.spaces = c, 2*len(raw)+maxJump
	for ps := &c.parser; len(raw) > 0; {
		if ps.state == inGround && len(ps.partial) == 0 && c.edited.blank() {
			raw = raw[c.copyLines(raw):]
		}
		raw = raw[ps.parse(raw, &c.edited):]
	}
	if len(c.edited.line) > longestLine && !c.onePiece {
		c.edited.endLine()
	}
}

// copyLines takes the whole lines at the start of raw that hold nothing but text and colours, as nearly
// all do, and returns how many bytes those are. It gives what the parser would, many times sooner.
func (c *Cleaner) copyLines(raw []byte) (taken int) {
	const ones = 0x0101010101010101
	kept := len(c.Text)
	out := slices.Grow(c.Text, len(raw)+8)[:kept+len(raw)+8]
	i, n := 0, kept
lines:
	for i < len(raw) {
		if i+8 <= len(raw) { // as in printableRun; what is copied past the run is written over
			word := binary.LittleEndian.Uint64(raw[i:])
			binary.LittleEndian.PutUint64(out[n:], word)
			others := (word | (word - ones*0x20) | (word + ones)) & (ones * 0x80)
			if others == 0 {
				i, n = i+8, n+8
				continue
			}
			run := bits.TrailingZeros64(others) / 8
			i, n = i+run, n+run
		}
		switch b := raw[i]; {
		case b == '\r' || b == '\n':
			for i < len(raw) && raw[i] == '\r' {
				i++
			}
			if i == len(raw) || raw[i] != '\n' {
				break lines
			}
			if out[n] = '\n'; !c.onePiece {
				c.Starts = append(c.Starts, c.start)
			}
			i, n = i+1, n+1
			taken, kept, c.start = i, n, c.parser.offset+int64(i)
		case b == 0x1b:
			if i+2 >= len(raw) || raw[i+1] != '[' {
				break lines
			}
			end := i + 2
			for end < len(raw) && raw[end]-'0' <= ';'-'0' {
				end++
			}
			if end == len(raw) || raw[end] != 'm' && (raw[end] != 'K' || end != i+2) { // erasing what is not there yet
				break lines
			}
			i = end + 1
		case b-' ' < 0x7f-' ' || b == '\t':
			out[n] = b
			i, n = i+1, n+1
		default:
			r, size := utf8.DecodeRune(raw[i:])
			if size == 1 || r < 0xa0 || !takesRoom(r) {
				break lines
			}
			i, n = i+size, n+copy(out[n:], raw[i:i+size])
		}
	}
	c.Text, c.parser.offset = out[:kept], c.parser.offset+int64(taken)
	return taken
}

// takesRoom is runeWidth(r) > 0, without the lookup for Cyrillic, box drawing and Chinese.
func takesRoom(r rune) bool {
	return 0x400 <= r && r < 0x480 || 0x2500 <= r && r < 0x25a0 || 0x4e00 <= r && r < 0xa000 || runeWidth(r) > 0
}
