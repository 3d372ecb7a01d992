package vt

import (
	"bytes"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto/screen"
)

// edge returns the column after the last that text can reach from the cursor.
func (t *Terminal) edge() int {
	if t.x < t.right {
		return t.right
	}
	return t.cols
}

func (t *Terminal) text(run []byte) { t.print(run, 1) }

// print writes ASCII. Each character counts for so many bytes of output.
func (t *Terminal) print(run []byte, each int64) {
	if t.charsets[t.shift] != 0 || t.singleShift != 0 || t.switches&insert != 0 {
		for _, b := range run {
			t.parser.offset += each
			t.last = t.translate(b)
			t.put(uint32(t.last), 1)
		}
		return
	}
	t.last, t.joining = rune(run[len(run)-1]), true
	for len(run) > 0 {
		if t.pending {
			t.parser.offset += each // a row that scrolls away leaves with the next character
			t.wrap()
			t.parser.offset -= each
		}
		edge := t.edge()
		n := min(len(run), edge-t.x)
		if r := t.rows[t.y]; t.x == len(r.plain) && len(r.cells) == 0 && t.pen == (pen{}) {
			r.plain, r.gen = append(r.plain, run[:n]...), 0
		} else {
			cells, c := r.claim(t.x, t.x+n, t.cols), cell{pen: t.pen}
			for i, b := range run[:len(cells)] {
				c.ch = uint32(b)
				cells[i] = c
			}
		}
		t.advance(n, edge)
		t.parser.offset += each * int64(n)
		run = run[n:]
	}
}

func (t *Terminal) advance(n, edge int) {
	if t.x += n; t.x >= edge {
		t.x, t.pending = edge-1, true
	}
}

func (t *Terminal) wrap() {
	if t.pending = false; t.switches&autoWrap == 0 {
		return
	}
	if r := t.rows[t.y]; t.fullWidth() && (t.y+1 < len(t.rows) || t.y+1 == t.bottom) {
		r.wrapped, r.gen = true, 0
	}
	t.index()
	t.x = t.left
}

// put writes one character at the cursor.
func (t *Terminal) put(ch uint32, width int) {
	if t.pending {
		t.wrap()
	}
	if t.x+width > t.edge() {
		if t.switches&autoWrap == 0 {
			t.x = max(t.edge()-width, 0)
		} else {
			t.rows[t.y].fill(t.x, t.edge(), t.cols, cell{})
			t.wrap()
		}
	}
	edge, r := t.edge(), t.rows[t.y]
	if t.x+width > edge {
		return
	}
	if t.switches&insert != 0 && t.x < r.used() {
		r.slide(t.x, edge, width, t.cols, cell{})
		t.spend(t.cols)
	}
	setCell(r.claim(t.x, t.x+width, t.cols), ch, t.pen)
	t.advance(width, edge)
	t.joining = true
}

func (t *Terminal) char(r rune) {
	t.singleShift = 0
	width := runeWidth(r)
	if (width == 0 || t.joining && mayJoin(r)) && t.join(r) || width == 0 {
		return
	}
	t.last = r
	t.put(uint32(r), width)
}

func runeWidth(r rune) int {
	if r < 0x300 {
		return 1
	}
	return displaywidth.Rune(r)
}

// mayJoin is false for the common characters that always begin a grapheme cluster.
func mayJoin(r rune) bool {
	return r >= 0x530 && (r < 0x2500 || r >= 0x25a0) && (r < 0x3041 || r >= 0xa000)
}

// join adds r to the character before the cursor, if the two make one grapheme cluster. It works
// from the screen, so the parts of a cluster may arrive in different reads.
func (t *Terminal) join(r rune) bool {
	row, x := t.rows[t.y], t.x
	if !t.pending {
		x--
	}
	if x > 0 && row.at(x).ch == isTail {
		x--
	}
	if x < 0 || row.at(x).ch == 0 {
		return false
	}
	var buf [screen.MaxCluster + utf8.UTFMax]byte
	text := utf8.AppendRune(t.appendText(buf[:0], row.cells[x].ch), r)
	clusters := displaywidth.BytesGraphemes(text)
	if !clusters.Next() || len(clusters.Value()) < len(text) {
		return false
	}
	widens := row.cells[x].ch&isWide == 0 && clusters.Width() > 1
	if len(text) > screen.MaxCluster || widens && !t.joining {
		return true
	}
	ch := t.textCode(text)
	if c := &row.cells[x]; !widens {
		c.ch, row.gen = ch|c.ch&isWide, 0
		return true
	}
	// The cluster has grown wide, as with an emoji selector: write it again in its own style.
	current := t.pen
	t.x, t.pending, t.pen = x, false, row.cells[x].pen
	if t.switches&insert != 0 {
		row.slide(x, t.edge(), -1, t.cols, cell{})
	}
	t.put(ch, 2)
	t.pen = current
	return true
}

// repeat is REP.
func (t *Terminal) repeat(n int) {
	if t.last < utf8.RuneSelf && t.charsets[t.shift] == 0 {
		t.print(bytes.Repeat([]byte{byte(t.last)}, n), 0)
	} else {
		for width := runeWidth(t.last); n > 0; n-- {
			t.put(uint32(t.last), width)
			t.spend(1)
		}
	}
	t.joining = false
	t.spend(n)
}

// decGraphics is the DEC Special Graphics set, from '_' on.
var decGraphics = [...]rune{
	' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼',
	'⎺', '⎻', '─', '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
}

// translate maps an ASCII byte through the character set in use.
func (t *Terminal) translate(b byte) rune {
	set := t.charsets[t.shift]
	if t.singleShift != 0 {
		set, t.singleShift = t.charsets[t.singleShift], 0
	}
	switch {
	case set == '0' && b >= '_':
		return decGraphics[b-'_']
	case set == 'A' && b == '#':
		return '£'
	}
	return rune(b)
}
