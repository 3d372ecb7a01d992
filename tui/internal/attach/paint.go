package attach

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
)

// A notice stays for noticeTime, and a long one for as long as it takes to read.
const (
	noticeTime  = 4 * time.Second
	timePerByte = 70 * time.Millisecond
)

// overlay is what is shown over the pane, or instead of it. It is guarded by the session's mu.
type overlay struct {
	// prefixed says that the prefix has been pressed, and leaving that the person has asked to detach.
	prefixed, helping, leaving bool
	leftBy                     keys.Action
	// greeting shows how to leave, until the first key or the pane needs the row.
	greeting bool
	notice   string
	// cutOff is why the attachment has ended, while the person is still typing.
	cutOff   string
	scroller *scroller
	picker   *picker
	// panX and panY are the pane's cell at the top left. They follow the cursor unless panned.
	panX, panY int
	panned     bool

	// redraw says that the terminal may not show what was painted, and extra holds sequences for it.
	redraw bool
	extra  []byte

	noticeTimer, clockTimer, offerTimer *time.Timer
	clockDue                            time.Time
}

func (o *overlay) stopTimers() {
	for _, timer := range []*time.Timer{o.noticeTimer, o.clockTimer, o.offerTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// notify shows a line for a few seconds.
func (s *session) notify(text string) {
	if s.notice = text; s.noticeTimer != nil {
		s.noticeTimer.Stop()
	}
	s.noticeTimer = time.AfterFunc(max(noticeTime, time.Duration(len(text))*timePerByte), func() {
		s.mu.Lock()
		s.notice = ""
		s.mu.Unlock()
		s.paint(0)
	})
}

// copy puts text on the person's clipboard, through their terminal.
func (s *session) copy(text string) {
	s.extra = append(base64.StdEncoding.AppendEncode(append(s.extra, "\x1b]52;c;"...), []byte(text)), '\a')
}

// typing reports whether keys go to the program.
func (s *session) typing() bool { return s.status.Control && s.status.Pane.ExitCode == nil }

// area is the terminal's size, or for one that has none the pane's.
func (s *session) area() proto.Size {
	if s.size.Cols == 0 || s.size.Rows == 0 {
		return proto.Size{Cols: cmp.Or(s.screen.Cols, 80), Rows: cmp.Or(s.screen.Rows, 24)}
	}
	return s.size
}

// paint brings the terminal up to date. scroll hints how far the pane's rows have moved.
func (s *session) paint(scroll int) {
	s.painting.Lock()
	defer s.painting.Unlock()
	if s.left {
		return
	}
	out := s.output[:0]
	s.mu.Lock()
	if area := s.area(); area != s.painted || s.redraw {
		out, s.painted, s.redraw = s.painter.Reset(out, area.Cols, area.Rows), area, false
	}
	modes := s.wantedModes()
	out, s.modes = appendModes(out, s.modes, modes), modes
	out = append(s.painter.Paint(out, s.picture(scroll)), s.extra...)
	s.extra = nil
	s.mu.Unlock()
	if s.output = out; len(out) > 0 {
		s.write(out)
	}
}

func (s *session) wantedModes() screen.Modes {
	var modes screen.Modes
	if s.typing() && s.scroller == nil && s.picker == nil {
		modes = mirror(s.screen.Modes)
	}
	if modes.Mouse == 0 && !s.NoMouse {
		modes.Mouse = 1002 // for the wheel, and for selecting
	}
	return modes
}

func (s *session) picture(scroll int) screen.Picture {
	area := s.area()
	s.watchClock()
	switch {
	case s.helping:
		return screen.Picture{Lines: s.help(area), Bar: bar(area.Cols, "Help", "any key returns")}
	case s.scroller != nil:
		pic := s.scroller.picture(area)
		cover(&pic, area.Rows, s.alert(area.Cols))
		return pic
	}
	// A question has rows of its own, and the view makes room; the pane's size is untouched. So has the
	// standing bar, unless it would be all that crops the view: then it is a badge. A notice covers the last rows.
	bars, standing := s.questions(area.Cols), s.standing(area)
	last := area.Rows - 1
	full := last < len(s.screen.Lines) && (len(s.screen.Lines[last]) > 0 || s.screen.Cursor.Y == last)
	if len(bars) == 0 && (!full || s.cropped(area) || s.status.Pane.ExitCode != nil) {
		bars = message{label: standing.label, text: fit(standing.parts, area.Cols-len(standing.label)-3), urgent: standing.urgent}.rows(area.Cols)
	}
	s.pan(area.Cols, max(area.Rows-len(bars), 1))
	cursor := s.screen.Cursor
	cursor.X, cursor.Y = cursor.X-s.panX, cursor.Y-s.panY
	pic := screen.Picture{Lines: s.screen.Lines[s.panY:], Left: s.panX, Cursor: cursor, Scroll: scroll}
	s.greeting = s.greeting && !full
	switch alert := s.alert(area.Cols); {
	case s.picker != nil && s.cutOff == "":
		bars = s.picker.rows(area)
	case len(alert) > 0:
		bars = alert
	case len(bars) > 0:
	case s.greeting:
		name, ways := paneName(s.status.Pane), part{texts: []string{fmt.Sprintf("%s detaches   %s help", s.chord(keys.Detach), s.chord(keys.AttachedHelp))}, worth: 9}
		bars = append(bars, bar(area.Cols, name, fit(append([]part{ways}, standing.parts...), area.Cols-len(name)-3)))
	default:
		placeBadge(&pic, area, standing)
	}
	cover(&pic, area.Rows, bars)
	return pic
}

// pan keeps the view on the pane, and unless the person has moved it, on the cursor.
func (s *session) pan(cols, rows int) {
	if c := s.screen.Cursor; !s.panned {
		s.panX, s.panY = max(c.X-cols+1, 0), max(c.Y-rows+1, 0)
	}
	s.panX = max(min(s.panX, s.screen.Cols-cols), 0)
	s.panY = max(min(s.panY, len(s.screen.Lines)-rows), 0)
}

// help lays the attached keys out, in as many columns as the terminal needs.
func (s *session) help(area proto.Size) []screen.Line {
	const width = 40
	var none screen.Style
	lines := make([]screen.Line, max(area.Rows-1, 1))
	n := 0
	add := func(style screen.Style, key, text string) {
		y := n % len(lines)
		line := tty.AppendText(lines[y], none, none, strings.Repeat(" ", max(n/len(lines)*width-lines[y].Width(), 0)))
		lines[y] = tty.AppendText(tty.AppendText(line, none, style, key), style, none, text)
		n++
	}
	for _, scope := range []keys.Scope{keys.Prefixed, keys.Watching, keys.Scrolling} {
		title := " " + string(scope)
		if scope == keys.Prefixed {
			title += ", " + s.Prefix.String()
		}
		add(screen.Style{Attr: screen.Bold}, title, "")
		for _, b := range keys.In(scope) {
			add(screen.Style{Fg: screen.Indexed(6)}, fmt.Sprintf("  %-8s", b.Keys[0]), b.Help)
		}
		if scope == keys.Prefixed {
			add(screen.Style{Fg: screen.Indexed(6)}, fmt.Sprintf("  %-8s", s.Prefix), "send it to the program")
		}
		n++
	}
	return lines
}
