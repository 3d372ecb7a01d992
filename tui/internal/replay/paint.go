package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
)

const paintEvery = 30 * time.Millisecond

// display is what is on the terminal.
type display struct {
	screen    screen.Screen
	painter   screen.Painter
	size      proto.Size
	paintedAt time.Time
	// A screen that is larger than the terminal follows its cursor, until the person has panned.
	left, top int
	panned    bool
	helping   bool
}

func (p *player) write(b []byte) {
	_, _ = p.term.Writer.Write(b) // a terminal that has gone ends the keys too
}

func (p *player) resize() {
	p.size = p.term.Area()
	p.write(p.painter.Reset(nil, p.size.Cols, p.size.Rows))
}

func (d *display) pan(action keys.Action) bool {
	switch action {
	case keys.Up:
		d.top, d.panned = d.top-1, true
	case keys.Down:
		d.top, d.panned = d.top+1, true
	case keys.PlayPanLeft:
		d.left -= d.size.Cols / 4
	case keys.PlayPanRight:
		d.left += d.size.Cols / 4
	default:
		return false
	}
	return true
}

func (p *player) paint() {
	s, room := &p.screen, p.size.Rows-1
	if !p.panned {
		p.top = s.Cursor.Y - room + 1
	}
	p.top, p.left = max(min(p.top, s.Rows-room), 0), max(min(p.left, s.Cols-p.size.Cols), 0)
	pic := screen.Picture{Lines: slices.Clone(s.Lines[p.top:]), Left: p.left, Bar: p.bar(), Cursor: s.Cursor}
	pic.Cursor.X, pic.Cursor.Y, pic.Cursor.Shape = s.Cursor.X-p.left, s.Cursor.Y-p.top, 0
	pic.Cursor.Visible = pic.Cursor.Visible && pic.Cursor.Y < room
	for y, line := range pic.Lines {
		pic.Lines[y] = highlight(line, p.Mark)
	}
	if p.helping {
		pic = screen.Picture{Lines: help(), Bar: pic.Bar}
	}
	p.write(p.painter.Paint(nil, pic))
	p.paintedAt = time.Now()
}

// highlight marks the first place where a line has some text.
func highlight(line screen.Line, text string) screen.Line {
	if text == "" {
		return line
	}
	from, at := strings.Index(line.Text(), text), 0
	if from < 0 {
		return line
	}
	var marked screen.Line
	var style screen.Style
	for _, cell := range line.Cells() {
		if from <= at && at < from+len(text) {
			cell.Style = screen.Style{Attr: screen.Reverse | screen.Bold, Fg: screen.Indexed(3)}
		}
		marked, style, at = marked.AppendStyle(style, cell.Style).AppendCell(cell.Text, cell.Width > 1), cell.Style, at+len(cell.Text)
	}
	return marked
}

func help() (lines []screen.Line) {
	bold := screen.Style{Attr: screen.Bold}
	for _, b := range keys.In(keys.InReplay) {
		var names []string
		for _, key := range b.Keys {
			names = append(names, keys.Spell(key))
		}
		lines = append(lines, tty.AppendText(tty.AppendText(nil, screen.Style{}, bold, fmt.Sprintf(" %-12s", strings.Join(names, " "))), bold, screen.Style{}, b.Help))
	}
	return lines
}

// bar says where the replay stands. The keys, and then the pane's name, give way to a narrow terminal.
func (p *player) bar() screen.Line {
	label, toggle := " PLAYING ", "pause"
	if p.ended() {
		label, toggle = " THE END ", "again"
	} else if p.Paused {
		label, toggle = " PAUSED  ", "play "
	}
	key := func(action keys.Action) string { return keys.LabelIn(keys.InReplay, action) }
	name, place := " "+p.recording.Pane.Name+" ", " "+p.now.Local().Format("Jan _2 15:04:05")+" "
	if p.Speed != 1 {
		place += fmt.Sprintf("%gx ", p.Speed)
	}
	if p.gap {
		place += "after a gap "
	} else if p.screen.Cols > p.size.Cols || p.screen.Rows > p.size.Rows {
		place += "cropped "
	}
	short := fmt.Sprintf(" %s help  %s leave ", key(keys.Help), key(keys.Quit))
	hints := fmt.Sprintf(" %s %s  %s %s seek ", key(keys.PlayPause), toggle, key(keys.PlayBack), key(keys.PlayOn)) + short
	room := func() int { return p.size.Cols - displaywidth.String(label+name+place+hints) }
	const leastTrack = 8
	if room() < leastTrack {
		hints = short
	}
	if room() < leastTrack {
		name = ""
	}
	if room() < 0 {
		place = p.now.Local().Format(" 15:04:05")
	}
	track, played := max(room(), 0), max(room(), 0)
	if length := p.recording.End.Sub(p.recording.Start); length > 0 && !p.ended() {
		played = int(float64(track) * max(min(p.now.Sub(p.recording.Start).Seconds()/length.Seconds(), 1), 0))
	}
	accent := screen.Style{Attr: screen.Reverse | screen.Bold, Fg: screen.Indexed(6)}
	return tty.AppendText(tty.AppendText(nil, screen.Style{}, accent, label), accent, screen.Style{Attr: screen.Reverse},
		name+place+strings.Repeat("█", played)+strings.Repeat("·", track-played)+hints)
}
