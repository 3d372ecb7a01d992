package vt

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/purserhq/purser/proto/screen"
)

// Plain turns raw output into clean text: no escape sequences, a bare line feed after each line,
// and a line that was overwritten, like a progress bar, in its last state, as are rows that the cursor
// went up to. cols is as in [Cleaner].
// It also returns how much of raw is whole; the rest is the start of a character or a sequence.
func Plain(raw []byte, cols int) (text []byte, whole int) {
	c := Cleaner{Cols: cols, Text: make([]byte, 0, len(raw)), onePiece: true}
	c.edited.effort = redrawEffort * len(raw)
	c.Feed(raw)
	c.edited.flush()
	switch c.edited.settle(); c.parser.state {
	case inGround:
		return c.Text, len(raw) - len(c.parser.partial)
	case inStringEscape: // that ESC is the string's end, not its start
		raw = raw[:len(raw)-1]
	}
	return c.Text, bytes.LastIndexByte(raw, 0x1b)
}

const (
	// maxJump bounds the spaces that one sequence adds.
	maxJump = 256
	// maxSlide bounds how much of a line one insertion or deletion moves.
	maxSlide = 4096
)

// glyph is a column of a line. It is zero for the second column of a wide character.
type glyph struct {
	r rune
	// marks is one more than the place of its combining characters in plainText.marks, or 0.
	marks int32
}

// plainText edits one line at a time, for a Cleaner.
type plainText struct {
	to    *Cleaner
	line  []glyph
	marks []string
	x     int
	// row is the column at which the cursor's row begins, in a line that an editor has wrapped.
	row     int
	wrapped bool
	// prompt and pasting are set by a shell's mark and by bracketed paste on this line. Both mean a line editor.
	prompt, pasting bool
	// saved is one more than the column at which the cursor was saved on this line, or 0.
	saved int
	lasting
}

// lasting is what a plainText keeps from line to line.
type lasting struct {
	// spaces is how many more sequences may add, so that the text stays in proportion to the output.
	spaces int
	// drawing says that letters stand for lines and corners.
	drawing bool
	redrawing
}

func (p *plainText) flush() {
	out := p.to.Text
	for _, g := range p.line {
		if g.r != 0 {
			out = utf8.AppendRune(out, g.r)
		}
		if g.marks != 0 {
			out = append(out, p.marks[g.marks-1]...)
		}
	}
	p.to.Text, *p = out, plainText{to: p.to, line: p.line[:0], marks: p.marks[:0], lasting: p.lasting}
}

// blank reports whether nothing is known of the line yet.
func (p *plainText) blank() bool {
	return len(p.line) == 0 && p.x == 0 && p.saved == 0 && !p.prompt && !p.pasting && !p.drawing && len(p.below) == 0
}

func (p *plainText) endLine() {
	p.flush()
	p.to.endLine()
	p.takeBelow()
}

func (p *plainText) text(run []byte) {
	for _, b := range run {
		if p.drawing && b >= '_' {
			p.put(glyph{r: decGraphics[b-'_']})
		} else {
			p.put(glyph{r: rune(b)})
		}
	}
}

func (p *plainText) char(r rune) {
	switch width := runeWidth(r); {
	case width > 0:
		if p.put(glyph{r: r}); width > 1 {
			p.put(glyph{})
		}
	case p.to.onePiece && len(p.to.Text) == 0 && len(p.line) == 0: // it belongs to the end of the page before
		p.put(glyph{r: r})
	case 0 < p.x && p.x <= len(p.line):
		g := &p.line[p.x-1]
		if g.r == 0 && p.x > 1 {
			g = &p.line[p.x-2]
		}
		if g.marks == 0 && len(p.marks) < 2*len(p.line) {
			p.marks = append(p.marks, "")
			g.marks = int32(len(p.marks))
		}
		if g.marks != 0 && len(p.marks[g.marks-1]) < screen.MaxCluster {
			p.marks[g.marks-1] += string(r)
		}
	}
}

func (p *plainText) put(g glyph) {
	for len(p.line) < p.x {
		p.line = append(p.line, glyph{r: ' '})
	}
	if p.x == len(p.line) {
		p.line = append(p.line, g)
	} else {
		p.line[p.x] = g
	}
	if p.x++; p.wrapped && p.x > p.row+p.to.Cols {
		p.row += p.to.Cols
	}
}

// carriageReturn goes back to the line's start, which is what the author of a progress bar that is too
// wide means by it. But a line editor crosses the margin by printing one column past it and returning.
func (p *plainText) carriageReturn() {
	if cols := p.to.Cols; cols > 1 && p.x > cols && p.x%cols == 1 {
		p.row, p.wrapped = p.x-1, true
	}
	p.x = p.row
}

// lineFeed ends the line, unless an editor is going down to more of it.
func (p *plainText) lineFeed() {
	if cols := p.to.Cols; p.prompt && p.pasting && cols > 1 && len(p.line) == p.row+cols {
		p.x, p.row, p.wrapped = len(p.line), len(p.line), true
	} else if !p.moveRows(1) {
		p.endLine()
	}
}

// moveRows goes up or down within a line that an editor has wrapped, and reports whether it could.
func (p *plainText) moveRows(n int) bool {
	cols := p.to.Cols
	if cols < 2 || len(p.line) < cols || !p.wrapped && n > 0 {
		return false
	}
	row := p.row
	if !p.wrapped { // only an editor goes up from a later row
		row = max(p.x-1, 0) / cols * cols
	}
	if to := row + n*cols; 0 <= to && to < len(p.line) {
		p.x, p.row, p.wrapped = to+p.x-row, to, true
		return true
	}
	return false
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
		p.lineFeed()
	case '\r':
		p.carriageReturn()
	case '\b':
		p.x = max(p.x-1, p.row)
	case '\t':
		p.put(glyph{r: '\t'})
	}
}

func (p *plainText) escape(intermediate, final byte) {
	switch {
	case intermediate == '(':
		p.drawing = final == '0'
	case intermediate != 0:
	case final == 'D' || final == 'E':
		p.endLine()
	case final == '7':
		p.saved = p.x + 1
	case final == '8' && p.saved > 0:
		p.x, p.row = p.saved-1, min(p.row, p.saved-1)
	case final == 'c':
		p.drawing = false
	}
}

func (p *plainText) csi(seq *sequence, final byte) {
	if seq.prefix == '?' && seq.arg(0) == 2004 {
		if p.pasting = final == 'h'; !p.pasting && p.row > 0 && p.row == len(p.line) { // that line feed was the last after all
			p.endLine()
		}
	}
	if seq.prefix != 0 || seq.intermediate != 0 {
		return
	}
	switch n := seq.amount(0); final {
	case 'C':
		p.moveTo(p.x + n)
	case 'D':
		p.moveTo(max(p.x-n, p.row))
	case 'G', '`':
		p.moveTo(p.row + n - 1)
	case '@', 'P', 'X':
		p.edit(final, n)
	case 's':
		p.escape(0, '7')
	case 'u':
		p.escape(0, '8')
	case 'b':
		if 0 < p.x && p.x <= len(p.line) && p.line[p.x-1].r != 0 {
			for range p.allow(n) {
				p.put(glyph{r: p.line[p.x-1].r})
			}
		}
	case 'J':
		if seq.arg(0) == 0 && (p.wrapped || len(p.below) > 0) {
			p.line, p.below = p.line[:min(p.x, len(p.line))], nil
		}
	case 'K':
		if seq.arg(0) == 0 {
			p.line = p.line[:min(p.x, len(p.line))]
		} else if seq.arg(0) == 2 {
			p.line = p.line[:0]
			p.moveTo(p.x)
		}
	case 'A', 'F':
		if !p.moveRows(-n) && !p.up(n) {
			p.elsewhere()
		} else if final == 'F' {
			p.x = p.row
		}
	case 'B', 'E':
		if !p.moveRows(n) && !p.down(n) {
			p.elsewhere()
		} else if final == 'E' {
			p.x = p.row
		}
	case 'H', 'd', 'f':
		p.elsewhere()
	}
}

func (p *plainText) str(kind byte, data []byte, _ bool) {
	p.prompt = p.prompt || kind == ']' && bytes.HasPrefix(data, []byte("133;A"))
}
