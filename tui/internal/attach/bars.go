package attach

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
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
		line := appendText(nil, screen.Style{}, m.style(), label)
		rows = append(rows, appendText(line, m.style(), screen.Style{Attr: screen.Reverse}, " "+shown+strings.Repeat(" ", cols)))
		if text = strings.TrimSpace(text[len(shown):]); text == "" || !m.whole {
			break
		}
	}
	return rows
}

func bar(cols int, label, text string) screen.Line {
	return message{label: label, text: text}.rows(cols)[0]
}

// appendText adds text to a line whose style is from, and returns the line with the new style.
func appendText(line screen.Line, from, style screen.Style, text string) screen.Line {
	line = line.AppendStyle(from, style)
	for g := displaywidth.StringGraphemes(text); g.Next(); {
		if g.Width() > 0 && len(g.Value()) <= screen.MaxCluster {
			line = line.AppendCell([]byte(g.Value()), g.Width() > 1)
		}
	}
	return line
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
	return append(appendText(out, style, screen.Style{}, strings.Repeat(" ", x-filled)), tail...)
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

// placeBadge puts a few words in a right-hand corner: the bottom one if it is free, else the top.
func placeBadge(pic *screen.Picture, area proto.Size, m message) {
	text := " " + displaywidth.TruncateString(m.text, area.Cols*2/3, "…") + " "
	x, y := area.Cols-displaywidth.String(text), area.Rows-1
	if x < 0 {
		return
	}
	if y < len(pic.Lines) && displaywidth.String(strings.TrimRight(pic.Lines[y].Text(), " ")) >= pic.Left+x || pic.Cursor.Y == y && pic.Cursor.X >= x-1 {
		y = 0
	}
	style := m.style()
	style.Attr &^= screen.Bold
	setRow(pic, y, func(line screen.Line) screen.Line {
		return overwrite(line, pic.Left+x, appendText(nil, screen.Style{}, style, text))
	})
}

// alert returns a bar that outranks any other, if there is one.
func (s *session) alert() message {
	switch {
	case s.prefixed:
		return message{label: s.Prefix.String(), text: hints(keys.Prefixed), whole: true}
	case s.link == nil && !s.leaving:
		return message{label: "Reconnecting", text: fmt.Sprintf("keys are not sent meanwhile   %s d detaches", s.Prefix)}
	case s.notice != "":
		return message{label: "Purser", text: s.notice, whole: true}
	}
	return message{}
}

// standing returns the bar of a viewer who is not simply typing in a pane of their own size, or who is
// being asked for something.
func (s *session) standing(area proto.Size) message {
	status, p := s.status, s.status.Pane
	if r, ok := s.offer(); ok {
		text := r.String()
		if r.Caps.Has(access.Control) {
			text += "; that is a shell as this user"
		}
		if r.Caps.Has(access.Control) && status.HoldsCredential {
			text += ", within reach of the member's credential here"
		}
		if text += fmt.Sprintf(".  %s A approves, D denies.", s.Prefix); r.Note != "" {
			text += fmt.Sprintf("  Their note: %q", r.Note)
		}
		return message{"Request", text, true, true}
	}
	var parts []string
	label, tail := "Watching", hints(keys.Watching)
	switch _, asked := s.ownRequest(); {
	case p.ExitCode != nil:
		label, parts = "Ended", []string{p.Name + " " + p.Message}
	case status.Keyboard && len(status.Waiting) > 0:
		return message{"Keyboard", fmt.Sprintf("%s asks for it.  %s t hands it over, and so does a pause in your typing.", status.Waiting[0], s.Prefix), true, true}
	case status.Keyboard:
		return message{}
	case status.Control && p.Keyboard == status.Name: // in another terminal of theirs
		if s.screen.Cols <= area.Cols && s.screen.Rows <= area.Rows {
			return message{}
		}
		return message{label: "Cropped", text: fmt.Sprintf("your other terminal's %dx%d; typing makes it this size", s.screen.Cols, s.screen.Rows)}
	case status.Control && slices.Contains(status.Waiting, status.Name):
		label, parts, tail = "Pairing", []string{"waiting for the keyboard"}, ""
	case status.Control && status.Custodian:
		label, parts, tail = "Pairing", []string{s.Prefix.String() + " t takes the keyboard"}, ""
	case status.Control:
		label, parts, tail = "Pairing", []string{s.Prefix.String() + " t asks for the keyboard"}, ""
	case p.Suspended && !s.Watch && p.Caps.Has(access.Control):
		label, parts = "Suspended", []string{paneName(p)}
	case asked:
		parts = []string{paneName(p), "asked, waiting"}
	default:
		parts = []string{paneName(p)}
	}
	if s.screen.Cols > area.Cols || s.screen.Rows > area.Rows {
		if cropped := fmt.Sprintf("(%dx%d)", s.screen.Cols, s.screen.Rows); s.typing() {
			parts = append(parts, "cropped "+cropped)
		} else {
			parts = append([]string{"cropped, arrows pan " + cropped}, parts...)
		}
	}
	company := s.company()
	parts = slices.DeleteFunc(append(parts, company.text, tail), func(part string) bool { return part == "" })
	return message{label: label, text: strings.Join(parts, "   "), urgent: company.urgent}
}

// company says who else is here, and how long access has to run. Its text is empty if there is nothing to say.
func (s *session) company() (m message) {
	p := s.status.Pane
	var parts, people []string
	for _, name := range slices.Compact(slices.Clone(p.Viewers)) {
		if name == p.Keyboard {
			name += " (keyboard)"
		}
		people = append(people, name)
	}
	if len(people) > 1 {
		parts = append(parts, strings.Join(people, ", "))
	}
	if end, ok := s.nextEnd(); ok {
		parts, m.urgent = append(parts, end.String()), end.soon()
	}
	if p.Suspended && s.status.Control {
		parts, m.urgent = append([]string{"remote input suspended"}, parts...), true
	}
	m.text = strings.Join(parts, "   ")
	return m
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
