package wall

import (
	"image"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/preview"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

func (w *wall) draw() {
	w.clear(w.cols, w.rows)
	g := w.grid()
	switch {
	case w.helped:
		w.drawHelp(g.area)
	case len(w.env.Fleet.Machines) == 0:
		w.say(g.area, "Reaching the daemon…", theme.Dim)
	case len(g.page) == 0:
		w.say(g.area, "There are no panes to show. `purser new` starts one, and it appears here.", theme.Plain)
	default:
		for i, t := range g.page {
			w.drawTile(t, g.box(i))
		}
	}
	w.drawBars(g)
	w.show()
}

func wrap(text string, width int) []string {
	return strings.Split(ansi.Wrap(text, max(width, 1), ""), "\n")
}

// say puts a paragraph in the middle of a box.
func (w *wall) say(box image.Rectangle, text string, how theme.Tone) {
	lines := wrap(theme.Clean(text), box.Dx()-2)
	lines = lines[:max(min(len(lines), box.Dy()), 0)]
	for i, line := range lines {
		w.text(box.Min.X+(box.Dx()-ansi.StringWidth(line))/2, box.Min.Y+(box.Dy()-len(lines))/2+i, box.Max.X, span{line, tone(how)})
	}
}

func (w *wall) drawTile(t *tile, box image.Rectangle) {
	if box.Dx() < 4 || box.Dy() < 3 {
		return
	}
	focused, down := t.ref == w.Focus, w.whyDown(t)
	live := w.mode == broadcasting || w.mode == typing && focused
	state, stateTone := theme.State(t.pane.State)
	border, name := theme.Dim, tone(theme.Strong)
	switch {
	case w.mode == broadcasting:
		border = theme.Bad
	case live:
		border = theme.Good
	case focused:
		border = theme.Accent
	case t.waiting() && stateTone != theme.Good: // green is for typing
		border = stateTone
	}
	if focused {
		name = tone(border, screen.Bold, screen.Reverse)
	}
	if t.gone {
		state, stateTone = "- gone", theme.Dim
	} else if !w.env.Reachable(t.pane.MachineID) {
		state, stateTone = "- offline", theme.Dim
	}
	w.drawBorder(box, focused || live, tone(border))
	var mark string
	if w.Marks[t.ref] {
		mark = "◆ "
	}
	end := box.Max.X - 2
	label := " " + mark + theme.Cut(theme.Clean(view.Name(t.pane)), box.Dx()-8-ansi.StringWidth(mark+state)) + " "
	w.text(box.Min.X+2, box.Min.Y, end, span{label, name}, span{" " + state + " ", tone(stateTone)})
	if note, how := w.footnote(t, live, down); note != "" {
		w.text(box.Min.X+2, box.Max.Y-1, end, span{" " + theme.Clean(note) + " ", tone(how)})
	}

	inner, s := box.Inset(1), t.screen
	if len(s.Lines) == 0 {
		w.say(inner, down, theme.Plain)
		return
	}
	left, top := 0, preview.Top(s, inner.Dy())
	if s.Cursor.Visible && s.Cursor.X >= inner.Dx() && t.pane.ExitCode == nil {
		left = s.Cursor.X - inner.Dx() + 1
	}
	w.lines(inner, s.Lines[top:min(top+inner.Dy(), len(s.Lines))], left, down != "")
	if at := inner.Min.Add(image.Pt(s.Cursor.X-left, s.Cursor.Y-top)); live && focused && s.Cursor.Visible && at.In(inner) {
		w.cursor = screen.Cursor{X: at.X, Y: at.Y, Visible: true}
	}
}

// footnote is what a tile's lower edge says.
func (w *wall) footnote(t *tile, live bool, down string) (string, theme.Tone) {
	switch who := w.env.Claimant(t.pane); {
	case live && w.whyMute(t) != "":
		return "NOT TYPING: " + w.whyMute(t), theme.Bad
	case down != "" && len(t.screen.Lines) > 0:
		return down, theme.Warn
	case live:
		return "typing", theme.Strong
	case who != "":
		return "claimed by " + who, theme.Accent
	case t.waiting():
		return t.pane.Message, theme.Plain
	}
	return "", theme.Plain
}

// drawBorder makes a heavy one for the focus, which so shows without colour.
func (w *wall) drawBorder(box image.Rectangle, heavy bool, style screen.Style) {
	parts := strings.Split("─│╭╮╰╯", "")
	if heavy {
		parts = strings.Split("━┃┏┓┗┛", "")
	}
	left, top, right, bottom := box.Min.X, box.Min.Y, box.Max.X-1, box.Max.Y-1
	for _, y := range [...]int{top, bottom} {
		w.fill(image.Rect(left, y, right, y+1), parts[0], style)
	}
	for _, x := range [...]int{left, right} {
		w.fill(image.Rect(x, top, x+1, bottom), parts[1], style)
	}
	for i, at := range [...]image.Point{{left, top}, {right, top}, {left, bottom}, {right, bottom}} {
		w.fill(image.Rectangle{at, at.Add(image.Pt(1, 1))}, parts[2+i], style)
	}
}

// drawHelp lays the keys out, in as many columns as the terminal needs.
func (w *wall) drawHelp(area image.Rectangle) {
	const keyWidth = 8
	var lines [][]span
	for _, scope := range []keys.Scope{keys.OnWall, keys.InTile} {
		lines = append(lines, []span{{strings.Replace(string(scope), "the prefix", w.Prefix.String(), 1), tone(theme.Strong)}})
		for _, b := range keys.In(scope) {
			lines = append(lines, []span{{theme.Fit(keys.LabelIn(scope, b.Action), keyWidth+2), tone(theme.Accent)}, {text: b.Help}})
		}
		lines = append(lines, nil)
	}
	rows := max(area.Dy(), 1)
	width := min(area.Dx()/((len(lines)-2)/rows+1), 42)
	for i, line := range lines {
		x := i / rows * width
		w.text(x+1, area.Min.Y+i%rows, x+width, line...)
	}
}
