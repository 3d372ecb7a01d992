package vt

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/purserhq/purser/proto/screen"
)

// Plain turns raw output into clean text: no escape sequences, a bare line feed after each line,
// and a line that was overwritten, like a progress bar, in its last state. It also returns how much
// of raw is whole; the rest is the start of a character or a sequence.
func Plain(raw []byte) (text []byte, whole int) {
	var (
		ps parser
		pl = plainText{spaces: 2*len(raw) + maxJump}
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

const (
	// maxJump bounds the spaces that one sequence adds.
	maxJump = 256
	// maxSlide bounds how much of a line one insertion or deletion moves.
	maxSlide = 4096
)

// glyph is a column of a line. It is zero for the second column of a wide character.
type glyph struct {
	r     rune
	marks string
}

// plainText edits one line at a time.
type plainText struct {
	out  []byte
	line []glyph
	x    int
	// spaces is how many more sequences may add, so that the text stays in proportion to the output.
	spaces int
}

func (p *plainText) flush() {
	for _, g := range p.line {
		if g.r != 0 {
			p.out = append(utf8.AppendRune(p.out, g.r), g.marks...)
		}
	}
	p.line, p.x = p.line[:0], 0
}

func (p *plainText) text(run []byte) {
	for _, b := range run {
		p.put(glyph{r: rune(b)})
	}
}

func (p *plainText) char(r rune) {
	switch width := runeWidth(r); {
	case width > 0:
		if p.put(glyph{r: r}); width > 1 {
			p.put(glyph{})
		}
	case 0 < p.x && p.x <= len(p.line):
		g := &p.line[p.x-1]
		if g.r == 0 && p.x > 1 {
			g = &p.line[p.x-2]
		}
		if len(g.marks) < screen.MaxCluster {
			g.marks += string(r)
		}
	}
}

func (p *plainText) put(g glyph) {
	for len(p.line) <= p.x {
		p.line = append(p.line, glyph{r: ' '})
	}
	p.line[p.x] = g
	p.x++
}

// allow returns how many of n spaces may be added.
func (p *plainText) allow(n int) int {
	n = min(n, maxJump, max(p.spaces, 1))
	p.spaces -= n
	return n
}

func (p *plainText) moveTo(x int) {
	if p.x = max(x, 0); x > len(p.line) {
		p.x = len(p.line) + p.allow(x-len(p.line))
	}
}

// edit is ICH, DCH or ECH.
func (p *plainText) edit(final byte, n int) {
	rest := len(p.line) - p.x
	if rest <= 0 || rest > maxSlide {
		return
	}
	end := p.x + min(n, rest)
	switch final {
	case '@':
		p.line = slices.Insert(p.line, p.x, slices.Repeat([]glyph{{r: ' '}}, p.allow(n))...)
	case 'P':
		p.line = slices.Delete(p.line, p.x, end)
	case 'X':
		for x := p.x; x < end; x++ {
			p.line[x] = glyph{r: ' '}
		}
	}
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
		p.put(glyph{r: '\t'})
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
		p.moveTo(p.x + n)
	case 'D':
		p.moveTo(p.x - n)
	case 'G', '`':
		p.moveTo(n - 1)
	case '@', 'P', 'X':
		p.edit(final, n)
	case 'K':
		if seq.arg(0) == 0 {
			p.line = p.line[:min(p.x, len(p.line))]
		} else if seq.arg(0) == 2 {
			p.line = p.line[:0]
			p.moveTo(p.x)
		}
	case 'A', 'B', 'E', 'F', 'H', 'd', 'f': // another row: what is written there is another line
		if len(p.line) > 0 {
			p.control('\n')
		}
	}
}

func (p *plainText) str(byte, []byte, bool) {}
