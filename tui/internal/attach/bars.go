package attach

import (
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
)

// message is the content of a bar. The zero message is none.
type message struct {
	label, text string
	// urgent sets it apart by colour. whole gives it more rows, rather than cut it short.
	urgent, whole bool
}

// maxBarRows bounds a bar that is shown whole.
const maxBarRows = 4

func (m message) style() screen.Style {
	if m.urgent {
		return screen.Style{Attr: screen.Reverse | screen.Bold, Fg: screen.Indexed(3)}
	}
	return screen.Style{Attr: screen.Reverse | screen.Bold, Fg: screen.Indexed(6)}
}

// rows lays the message out across a terminal. It breaks at a double space where there is one.
func (m message) rows(cols int) (rows []screen.Line) {
	label := " " + m.label + " "
	room := max(cols-displaywidth.String(label)-1, 1)
	for text := m.text; m.label != "" && len(rows) < maxBarRows; label = strings.Repeat(" ", displaywidth.String(label)) {
		shown := displaywidth.TruncateString(text, room, "")
		if at := strings.LastIndex(shown, "  "); m.whole && shown != text && at > len(shown)/2 {
			shown = shown[:at]
		} else if at := strings.LastIndexByte(shown, ' '); m.whole && shown != text && at > 0 {
			shown = shown[:at]
		}
		line := tty.AppendText(nil, screen.Style{}, m.style(), label)
		rows = append(rows, tty.AppendText(line, m.style(), screen.Style{Attr: screen.Reverse}, " "+shown+strings.Repeat(" ", cols)))
		if text = strings.TrimSpace(text[len(shown):]); text == "" || !m.whole {
			break
		}
	}
	return rows
}

func bar(cols int, label, text string) screen.Line {
	return message{label: label, text: text}.rows(cols)[0]
}

// overwrite returns line with tail in place of all from column x on.
func overwrite(line screen.Line, x int, tail screen.Line) (out screen.Line) {
	var style screen.Style
	filled := 0
	for at, cell := range line.Cells() {
		if at+cell.Width > x {
			break
		}
		out, style, filled = out.AppendStyle(style, cell.Style).AppendCell(cell.Text, cell.Width > 1), cell.Style, at+cell.Width
	}
	return append(tty.AppendText(out, style, screen.Style{}, strings.Repeat(" ", x-filled)), tail...)
}

// setRow changes a row of a picture, and not the screen that the picture shows.
func setRow(pic *screen.Picture, y int, change func(screen.Line) screen.Line) {
	lines := make([]screen.Line, max(len(pic.Lines), y+1))
	copy(lines, pic.Lines)
	lines[y] = change(lines[y])
	pic.Lines = lines
}

// cover puts rows over the bottom of a picture that is so many high.
func cover(pic *screen.Picture, height int, rows []screen.Line) {
	if rows = rows[max(len(rows)-height, 0):]; len(rows) == 0 {
		return
	}
	top := height - len(rows)
	for i, row := range rows[:len(rows)-1] {
		setRow(pic, top+i, func(screen.Line) screen.Line { return overwrite(nil, pic.Left, row) })
	}
	pic.Bar, pic.Cursor.Visible = rows[len(rows)-1], pic.Cursor.Visible && pic.Cursor.Y < top
}

// placeBadge puts the gist of a summary in a right-hand corner: the bottom one if it is free, else the top.
func placeBadge(pic *screen.Picture, area proto.Size, m summary) {
	parts := slices.DeleteFunc(slices.Clone(m.parts), func(p part) bool { return p.worth < gist })
	if m.label != "" {
		parts = slices.Insert(parts, 0, part{[]string{m.label}, 9})
	} else if len(parts) == 0 {
		return
	}
	text := " " + fit(parts, area.Cols*2/3) + " "
	x, y := area.Cols-displaywidth.String(text), area.Rows-1
	if x < 0 {
		return
	}
	if y < len(pic.Lines) && displaywidth.String(strings.TrimRight(pic.Lines[y].Text(), " ")) >= pic.Left+x || pic.Cursor.Y == y && pic.Cursor.X >= x-1 {
		y = 0
	}
	style := message{urgent: m.urgent}.style()
	style.Attr &^= screen.Bold
	setRow(pic, y, func(line screen.Line) screen.Line {
		return overwrite(line, pic.Left+x, tty.AppendText(nil, screen.Style{}, style, text))
	})
}

func hints(scope keys.Scope) string {
	var parts []string
	for _, b := range keys.In(scope) {
		if b.Hint != "" {
			parts = append(parts, b.Keys[0]+" "+b.Hint)
		}
	}
	return strings.Join(parts, "  ")
}

// chord spells the prefix and then an action's key.
func (o Options) chord(action keys.Action) string {
	return o.Prefix.String() + " " + keys.Label(action)
}

// part is a few words in a bar: its forms from the longest to the shortest, and how much they matter.
type part struct {
	texts []string
	worth int
}

// gist is the least worth of what a badge shows.
const gist = 3

// fit joins parts, shortening and then dropping those that matter least until they fit in so many columns.
func fit(parts []part, cols int) string {
	for parts = slices.Clone(parts); len(parts) > 0; {
		var texts []string
		least := 0
		for i, p := range parts {
			if texts = append(texts, p.texts[0]); p.worth < parts[least].worth {
				least = i
			}
		}
		line := strings.Join(texts, "   ")
		if displaywidth.String(line) <= cols || len(parts) == 1 && len(parts[0].texts) == 1 {
			return displaywidth.TruncateString(line, max(cols, 1), "…")
		}
		if parts[least].texts = parts[least].texts[1:]; len(parts[least].texts) == 0 {
			parts = slices.Delete(parts, least, least+1)
		}
	}
	return ""
}
