package vt

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// redrawEffort is how many bytes of text may be taken up again for each byte of output.
const redrawEffort = 64

// redrawing lets a program go up to rows that it has printed and write them again, as for several progress bars at once.
type redrawing struct {
	// below holds the lines under the cursor's, the nearest last. The first has no line feed yet.
	below [][]byte
	// fixed is how much of the text cannot be gone back to, and effort how much more may be. A Cleaner, whose lines
	// are passed on as they end, has none.
	fixed, effort int
}

// up goes back by n rows, and reports whether it has that many.
func (p *plainText) up(n int) bool {
	text, cols := p.to.Text, p.to.Cols
	start := len(text)
	for n > 0 {
		if start <= p.fixed || len(text)-start+len(p.line) >= p.effort {
			p.effort -= len(text) - start
			return false
		}
		end := start - 1
		if start, n = p.fixed+bytes.LastIndexByte(text[p.fixed:end], '\n')+1, n-1; cols > 0 {
			n -= max(utf8.RuneCount(text[start:end])-1, 0) / cols
		}
	}
	x := p.x - p.row
	p.flush()
	p.effort -= len(p.to.Text) - start
	for _, line := range slices.Backward(bytes.Split(bytes.Clone(p.to.Text[start:]), []byte{'\n'})) {
		p.below = append(p.below, line)
	}
	p.to.Text = p.to.Text[:start]
	p.takeBelow()
	p.x = x
	return true
}

// down goes on by n rows, or to the last that it has gone up from, and reports whether there is one.
func (p *plainText) down(n int) bool {
	x, some := p.x-p.row, len(p.below) > 0
	for range min(n, len(p.below)) {
		p.endLine()
		p.x = x
	}
	return some
}

// takeBelow makes the next line the one that is edited, if that has been printed before.
func (p *plainText) takeBelow() {
	if last := len(p.below) - 1; last >= 0 {
		for _, r := range string(p.below[last]) {
			p.char(r)
		}
		p.below, p.x = p.below[:last], 0
	}
}

// settle puts back the lines that are below, after the cursor's has been flushed. Those that were erased at the end go.
func (p *plainText) settle() {
	ended := bytes.HasSuffix(p.to.Text, []byte{'\n'})
	for len(p.below) > 0 && len(p.below[0]) == 0 && (len(p.below) == 1 && ended || len(p.below) > 1 && len(p.below[1]) == 0) {
		p.below = p.below[1:]
	}
	for _, line := range slices.Backward(p.below) {
		p.to.Text = append(append(p.to.Text, '\n'), line...)
	}
	p.below = nil
}

// elsewhere says that the cursor has gone to a row that is not known. What is written there is another line.
func (p *plainText) elsewhere() {
	if len(p.line) > 0 || len(p.below) > 0 {
		p.flush()
		if p.settle(); !bytes.HasSuffix(p.to.Text, []byte{'\n'}) || !p.to.onePiece {
			p.to.endLine()
		}
	}
	p.fixed = len(p.to.Text)
}
