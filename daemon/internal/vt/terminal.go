// Package vt is the screen model: an xterm-like terminal that turns a pane's output into rows,
// answers its queries, and can be saved and restored between any two bytes. On the same parser, [Plain] and
// [Cleaner] turn output into lines of text. It does no I/O and is not safe for concurrent use.
package vt

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// MinCols is the narrowest screen: a wide character must fit.
const MinCols = 2

// EventKind says what a program did, besides draw.
type EventKind uint8

// The kinds of event.
const (
	Bell        EventKind = iota
	Notify                // OSC 9 or 777; Text is the message and Source says which
	Status                // OSC 7501; Text is the report
	Mark                  // OSC 133; Text is what follows
	Progress              // OSC 9;4, likewise
	KittyNotify           // OSC 99, likewise
	Clipboard             // OSC 52; Text is what was copied
	Reset                 // the terminal was fully reset
)

// Event is something that a program did, besides draw.
type Event struct {
	Kind         EventKind
	Text, Source string
	// Offset counts the bytes of output up to the end of the sequence.
	Offset int64
}

// cursor is what DECSC saves.
type cursor struct {
	x, y int
	pen  pen
	// pending says that the last column has been written, and the next character wraps.
	pending bool
	origin  bool
	// charsets holds the final byte that designated each of G0 to G3, or 0 for ASCII.
	charsets [4]byte
	shift    uint8 // which of them is in use
}

// buffer is the primary screen or the alternate one.
type buffer struct {
	rows  []*row
	saved cursor
	// kitty is the stack of keyboard flags; the last is in force.
	kitty []uint8
}

// Terminal is one pane's screen.
type Terminal struct {
	// Colors are reported to a program that asks for the default colours.
	Colors proto.Colors

	parser parser
	cursor
	cols    int
	screens [2]buffer
	// rows are those of the screen in use.
	rows []*row
	// The margins. bottom and right are one past the last row and column.
	top, bottom, left, right int
	tabs                     []bool
	modes                    screen.Modes
	switches                 switches
	savedModes               []savedMode
	cursorShape              uint8
	singleShift              uint8
	// last is the last character printed, for REP. joining says that nothing but SGR has come since.
	last    rune
	joining bool
	title   string
	titles  []string

	// above is how far above the screen the cursor's row was pushed by a resize, until the next output.
	above    int
	history  history
	extras   table[extra]
	clusters table[string]

	gen     uint64
	work    int
	scratch screen.Line
	replies []byte
	events  []Event
}

// New returns a blank terminal that keeps so many rows of scrollback.
func New(cols, rows, scrollback int) *Terminal {
	t := &Terminal{
		Colors:   proto.Colors{Foreground: 0xe5e5e5},
		extras:   newTable(func(e extra) int { return len(e.link) }),
		clusters: newTable(func(s string) int { return len(s) }),
	}
	t.history.limit = scrollback
	t.cols, rows = clampSize(cols, rows)
	t.screens[0].rows = newRows(rows)
	t.reset()
	return t
}

func clampSize(cols, rows int) (int, int) {
	return clamp(cols, MinCols, proto.MaxCols), clamp(rows, 1, proto.MaxRows)
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

func newRows(n int) []*row {
	all, rows := make([]row, n), make([]*row, n)
	for i := range rows {
		rows[i] = &all[i]
	}
	return rows
}

// workBudget is how many cells one Feed may touch through sequences that touch many.
const workBudget = 1 << 20

// Feed takes output and returns how much it took. It stops early at the end of a synchronized
// update, so that the caller can show it; at a shell's mark, so that it can read the command line; and
// after much work, so that it can let others in.
func (t *Terminal) Feed(p []byte) int {
	t.work, t.above = 0, 0
	return t.parser.parse(p, t)
}

func (t *Terminal) spend(cells int) {
	if t.work += cells; t.work > workBudget {
		t.parser.pause = true
	}
}

// Skip accounts for n bytes of output that were lost, and abandons a sequence that they cut.
func (t *Terminal) Skip(n int64) { t.parser = parser{offset: t.parser.offset + n} }

// Drain returns the answers to queries, to be written to the program, and the events since the last call.
func (t *Terminal) Drain() ([]byte, []Event) {
	replies, events := t.replies, t.events
	t.replies, t.events = nil, nil
	return replies, events
}

func (t *Terminal) emit(e Event) {
	e.Offset = t.parser.offset
	if n := len(t.events); n > 0 && e.Kind == Bell && t.events[n-1].Kind == Bell {
		t.events[n-1] = e
		return
	}
	t.events = append(t.events, e)
}

// Offset returns how many bytes of output have been taken or skipped.
func (t *Terminal) Offset() int64 { return t.parser.offset }

// Size returns the number of columns and rows.
func (t *Terminal) Size() proto.Size { return proto.Size{Cols: t.cols, Rows: len(t.rows)} }

// Title returns the title that the program set, cleaned.
func (t *Terminal) Title() string { return t.title }

// Synchronizing reports whether the program has asked that the screen not be shown yet.
func (t *Terminal) Synchronizing() bool { return t.switches&synchronized != 0 }

// EndUpdate ends a synchronized update that the program has left open too long.
func (t *Terminal) EndUpdate() { t.switches &^= synchronized }

// SetScrollback changes how many rows of scrollback are kept.
func (t *Terminal) SetScrollback(rows int) {
	if rows != t.history.limit {
		t.history.limit, t.history.extra = rows, 0
		t.history.trim()
	}
}

// Modes returns the input modes.
func (t *Terminal) Modes() screen.Modes {
	m := t.modes
	if stack := t.buffer().kitty; len(stack) > 0 {
		m.Kitty = stack[len(stack)-1]
	}
	return m
}

func (t *Terminal) alternate() bool { return t.modes.Flags&screen.AltScreen != 0 }

func (t *Terminal) buffer() *buffer {
	if t.alternate() {
		return &t.screens[1]
	}
	return &t.screens[0]
}

// Restart readies the terminal for a new program: what is on the primary screen moves to the
// scrollback, and every mode is reset.
func (t *Terminal) Restart() {
	t.useAlternate(false)
	t.softReset()
	t.scrollUp(0, usedRows(t.rows), true)
	t.Skip(0)
	t.reset()
}

// usedRows counts the rows down to the last that is not empty.
func usedRows(rows []*row) int {
	n := len(rows)
	for n > 0 && rows[n-1].used() == 0 {
		n--
	}
	return n
}

// reset is RIS. As in xterm with its default resources, the scrollback stays.
func (t *Terminal) reset() {
	t.screens = [2]buffer{{rows: t.screens[0].rows}}
	t.rows = t.screens[0].rows
	for _, r := range t.rows {
		r.clear()
	}
	t.cursor, t.modes, t.switches, t.savedModes = cursor{}, screen.Modes{}, 0, nil
	t.last, t.title, t.titles, t.tabs = 0, "", nil, nil
	t.extendTabs()
	t.softReset()
	t.spend(len(t.rows) + t.cols)
}

// softReset is DECSTR.
func (t *Terminal) softReset() {
	t.cursor = cursor{x: t.x, y: t.y}
	t.buffer().saved = cursor{}
	t.switches = t.switches&^(insert|reverseWrap|sideMargins) | autoWrap | cursorVisible
	t.modes.Flags &^= screen.AppCursor | screen.AppKeypad
	t.modes.OtherKeys, t.cursorShape, t.singleShift = 0, 0, 0
	t.resetMargins()
}

func (t *Terminal) resetMargins() { t.top, t.bottom, t.left, t.right = 0, len(t.rows), 0, t.cols }

// extendTabs gives new columns the default stops.
func (t *Terminal) extendTabs() {
	for x := len(t.tabs); x < t.cols; x++ {
		t.tabs = append(t.tabs, x%8 == 0)
	}
}
