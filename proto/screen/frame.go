package screen

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/purserhq/purser/proto"
)

// Cursor is where the cursor is and how it looks.
type Cursor struct {
	X, Y    int
	Visible bool
	// Shape is DECSCUSR's number: 0 the terminal's own, 1 and 2 a block, 3 and 4 an underline,
	// 5 and 6 a bar. Odd ones blink.
	Shape uint8
}

// Modes are the settings that a program makes to change how input reaches it.
type Modes struct {
	Flags ModeFlags
	// Mouse says which events are reported, and MouseFormat how. Each is the number of the private
	// mode that chose it (9, 1000, 1002 or 1003; 1005, 1006, 1015 or 1016), or 0.
	Mouse, MouseFormat uint16
	// Kitty holds the kitty keyboard protocol's flags, and OtherKeys xterm's modifyOtherKeys level.
	Kitty, OtherKeys uint8
}

// ModeFlags are the modes that are on or off.
type ModeFlags uint16

// The flags.
const (
	AppCursor ModeFlags = 1 << iota
	AppKeypad
	BracketedPaste
	FocusEvents
	AltScreen
	AltScroll // the wheel sends cursor keys on the alternate screen
	NewLine   // Enter sends CR LF
	ReverseVideo
)

// Has reports whether all of flags are on.
func (m Modes) Has(flags ModeFlags) bool { return m.Flags&flags == flags }

// State is everything about a screen but its rows.
type State struct {
	Cols, Rows int
	Cursor     Cursor
	Modes      Modes
	// Top numbers the first row, counting the rows that have left for the scrollback. Epoch changes
	// when the scrollback is renumbered.
	Top, Epoch uint64
}

// Frame turns a viewer's last screen into the present one.
type Frame struct {
	State
	// Reset starts from a blank screen. It is set on the first frame and when the size changes.
	Reset bool
	// Scroll moves the old rows up by so many, or down if negative, leaving blank ones behind.
	Scroll int
	// Changed holds the rows that differ after that.
	Changed []Row
}

// Row is a line and its place on the screen.
type Row struct {
	Y    int
	Line Line
}

// Append encodes f: a count of header fields, the fields, and for each changed row its number, its
// length and its line. Every number is a varint. A later release may add header fields.
func (f *Frame) Append(b []byte) []byte {
	header := [...]uint64{
		uint64(f.Cols), uint64(f.Rows), bit(f.Reset), uint64(f.Scroll + f.Rows), f.Top, f.Epoch,
		uint64(f.Cursor.X), uint64(f.Cursor.Y), bit(f.Cursor.Visible), uint64(f.Cursor.Shape),
		uint64(f.Modes.Flags), uint64(f.Modes.Mouse), uint64(f.Modes.MouseFormat), uint64(f.Modes.Kitty), uint64(f.Modes.OtherKeys),
	}
	b = append(b, byte(len(header)))
	for _, n := range header {
		b = binary.AppendUvarint(b, n)
	}
	for _, row := range f.Changed {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(row.Y)), uint64(len(row.Line)))
		b = append(b, row.Line...)
	}
	return b
}

func bit(on bool) uint64 {
	if on {
		return 1
	}
	return 0
}

var errBadFrame = errors.New("the daemon sent a malformed frame")

// Decode reads what Append wrote. The lines in f then share data's bytes.
func (f *Frame) Decode(data []byte) error {
	ok := true
	next := func() uint64 {
		v, n := binary.Uvarint(data)
		if n <= 0 {
			ok = false
			return 0
		}
		data = data[n:]
		return v
	}
	var h [15]uint64
	for i, count := uint64(0), next(); i < count && ok; i++ {
		if v := next(); i < uint64(len(h)) {
			h[i] = v
		}
	}
	cols, rows := h[0], h[1]
	if !ok || cols > proto.MaxCols || rows > proto.MaxRows || h[3] > 2*rows || h[6] >= cols || h[7] >= rows {
		return errBadFrame
	}
	f.Reset, f.Scroll = h[2] != 0, int(h[3])-int(rows)
	f.State = State{
		Cols: int(cols), Rows: int(rows), Top: h[4], Epoch: h[5],
		Cursor: Cursor{X: int(h[6]), Y: int(h[7]), Visible: h[8] != 0, Shape: uint8(min(h[9], 6))},
		Modes:  Modes{ModeFlags(h[10]), uint16(h[11]), uint16(h[12]), uint8(h[13] & kittyAll), uint8(min(h[14], 2))},
	}
	f.Changed = f.Changed[:0]
	for len(data) > 0 {
		y, size := next(), next()
		if !ok || y >= rows || size > uint64(len(data)) || len(f.Changed) == f.Rows {
			return errBadFrame
		}
		f.Changed = append(f.Changed, Row{int(y), Line(data[:size])})
		data = data[size:]
	}
	return nil
}

// Screen is a viewer's copy of a pane's screen. The zero Screen is empty.
type Screen struct {
	State
	// Lines has a line for each row. A line's bytes never change, so it can be kept.
	Lines []Line
}

// Apply brings s up to date with a frame that Decode accepted.
func (s *Screen) Apply(f *Frame) {
	if f.Reset || len(s.Lines) != f.Rows {
		s.Lines = make([]Line, f.Rows)
	}
	s.State = f.State
	shift(s.Lines, f.Scroll)
	for _, row := range f.Changed {
		s.Lines[row.Y] = slices.Clone(row.Line)
	}
}

// Clone returns a copy that later frames do not change.
func (s *Screen) Clone() Screen { return Screen{s.State, slices.Clone(s.Lines)} }

// shift moves lines up by n, or down by -n, blanking those left behind.
func shift(lines []Line, n int) {
	if n > 0 {
		clear(lines[copy(lines, lines[n:]):])
	} else if n < 0 {
		copy(lines[-n:], lines)
		clear(lines[:-n])
	}
}
