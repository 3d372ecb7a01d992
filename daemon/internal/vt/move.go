package vt

import "github.com/purserhq/purser/proto/screen"

// position returns the cursor as a program counts it: from the margins, in origin mode.
func (t *Terminal) position() (x, y int) {
	if t.origin {
		return t.x - t.left, t.y - t.top
	}
	return t.x, t.y
}

// moveTo is the inverse of position.
func (t *Terminal) moveTo(x, y int) {
	if t.pending = false; t.origin {
		t.x, t.y = clamp(x+t.left, t.left, t.right-1), clamp(y+t.top, t.top, t.bottom-1)
	} else {
		t.x, t.y = clamp(x, 0, t.cols-1), clamp(y, 0, len(t.rows)-1)
	}
}

// A relative move stops at a margin only if it starts on the margin's inner side.

func (t *Terminal) up(n int) {
	limit := t.top
	if t.y < limit {
		limit = 0
	}
	t.y, t.pending = max(t.y-n, limit), false
}

func (t *Terminal) down(n int) {
	limit := t.bottom
	if t.y >= limit {
		limit = len(t.rows)
	}
	t.y, t.pending = min(t.y+n, limit-1), false
}

func (t *Terminal) forward(n int) { t.x, t.pending = min(t.x+n, t.edge()-1), false }

func (t *Terminal) start() int {
	if t.x < t.left {
		return 0
	}
	return t.left
}

func (t *Terminal) carriageReturn() { t.x, t.pending = t.start(), false }

// back moves left. With reverse wrapping it climbs into the row above, and from the top to the bottom.
func (t *Terminal) back(n int) {
	start := t.start()
	wraps := t.switches&(autoWrap|reverseWrap) == autoWrap|reverseWrap
	if wraps && t.pending {
		n--
	}
	for t.pending = false; wraps && n > t.x-start; t.spend(1) {
		n -= t.x - start + 1
		if t.x = t.right - 1; t.y == 0 || t.y == t.top {
			t.y = t.bottom
		}
		t.y--
	}
	t.x = max(t.x-n, start)
}

// tab moves over n stops, backward if n is negative. As in xterm, a pending wrap stays pending.
func (t *Terminal) tab(n int) {
	for edge := t.edge(); n > 0 && t.x < edge-1; {
		if t.x++; t.tabs[t.x] {
			n--
		}
	}
	first := 0
	if t.origin {
		first = t.left
	}
	for n < 0 && t.x > first {
		if t.x--; t.tabs[t.x] {
			n++
		}
	}
}

// setMargins reads the two margins of DECSTBM or DECSLRM, out of size rows or columns.
func (t *Terminal) setMargins(seq *sequence, low, high *int, size int) {
	from, to := seq.amount(0)-1, seq.arg(1)
	if to == 0 || to > size {
		to = size
	}
	if to-from > 1 {
		*low, *high = from, to
		t.moveTo(0, 0)
	}
}

func (t *Terminal) saveCursor() { t.buffer().saved = t.cursor }

// restoreCursor leaves the hyperlink alone, which is no part of what DECSC saves.
func (t *Terminal) restoreCursor() {
	link := t.extras.values[t.pen.extra].link
	t.cursor = t.buffer().saved
	t.setLink(link)
	pending := t.pending
	t.moveTo(t.position())
	t.pending = pending
}

func (t *Terminal) useAlternate(on bool) {
	if on && t.screens[1].rows == nil {
		t.screens[1].rows = newRows(len(t.rows))
	}
	t.modes.Flags = set(t.modes.Flags, screen.AltScreen, on)
	t.rows = t.buffer().rows
}
