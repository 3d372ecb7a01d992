package attach

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// alert returns the rows that outrank any others, if there are any.
func (s *session) alert(cols int) []screen.Line {
	switch {
	case s.cutOff != "":
		return message{"Ended", s.cutOff + ".  Keys go nowhere until you pause.", true, true}.rows(cols)
	case s.prefixed: // so that nobody approves what they cannot see
		return append(s.requestRows(cols), message{label: s.Prefix.String(), text: hints(keys.Prefixed), whole: true}.rows(cols)...)
	case s.link == nil && !s.leaving:
		return message{label: "Reconnecting", text: fmt.Sprintf("keys are not sent meanwhile   %s detaches", s.chord(keys.Detach))}.rows(cols)
	case s.notice != "":
		return message{label: "Purser", text: s.notice, whole: true}.rows(cols)
	}
	return nil
}

// questions returns the rows that ask the viewer for something.
func (s *session) questions(cols int) (rows []screen.Line) {
	if time.Now().Before(s.offerEnds) {
		rows = s.requestRows(cols)
	}
	if status := s.status; status.Keyboard && len(status.Waiting) > 0 {
		text := fmt.Sprintf("%s asks for it.  %s hands it over, as does a pause.", status.Waiting[0], s.chord(keys.MoveKeyboard))
		rows = append(rows, message{"Keyboard", text, true, true}.rows(cols)...)
	}
	return rows
}

func (s *session) requestRows(cols int) []screen.Line {
	r, ok := s.offer()
	if !ok {
		return nil
	}
	text := r.String()
	if r.Caps.Has(access.Control) {
		text += "; that is a shell as this user"
	}
	if r.Caps.Has(access.Control) && s.status.HoldsCredential {
		text += ", within reach of the member's credential here"
	}
	if text += fmt.Sprintf(".  %s approves, %s denies.", s.chord(keys.ApproveShown), keys.Label(keys.DenyShown)); r.Note != "" {
		text += fmt.Sprintf("  Their note: %q", r.Note)
	}
	return message{"Request", text, true, true}.rows(cols)
}

// summary is where a viewer stands. One who is simply typing, in a pane of their own size, has no label.
type summary struct {
	label  string
	parts  []part
	urgent bool
}

func (m *summary) add(worth int, texts ...string) { m.parts = append(m.parts, part{texts, worth}) }

func (s *session) cropped(area proto.Size) bool {
	return s.screen.Cols > area.Cols || s.screen.Rows > area.Rows
}

// standing is worked out before each key's echo is painted, so it formats only what it shows.
func (s *session) standing(area proto.Size) (m summary) {
	status, p, size := &s.status, &s.status.Pane, ""
	if s.cropped(area) {
		size = fmt.Sprintf("%dx%d", s.screen.Cols, s.screen.Rows)
	}
	if s.cropped(area) && !s.typing() {
		m.add(6, "cropped, arrows pan ("+size+")", "cropped, arrows pan", "cropped")
	}
	switch _, asked := s.ownRequest(); {
	case p.ExitCode != nil:
		m.label = "Ended"
		m.add(8, p.Name+" "+p.Message)
	case status.Keyboard:
	case status.Control && p.Keyboard == status.Name: // in another terminal of theirs
		if s.cropped(area) {
			m.label = "Cropped"
			m.add(6, "your other terminal's "+size+"; typing makes it this size", size)
		}
	case status.Control:
		if m.label = "Pairing"; slices.Contains(status.Waiting, status.Name) {
			m.add(8, "waiting for the keyboard", "waiting")
		} else if status.Custodian {
			m.add(2, s.chord(keys.MoveKeyboard)+" takes the keyboard", s.chord(keys.MoveKeyboard))
		} else {
			m.add(2, s.chord(keys.MoveKeyboard)+" asks for the keyboard", s.chord(keys.MoveKeyboard))
		}
		if s.cropped(area) {
			m.add(6, "cropped ("+size+")", "cropped")
		}
	default:
		if m.label = "Watching"; p.Suspended && !s.Watch && p.Caps.Has(access.Control) {
			m.label = "Suspended"
		}
		if m.add(1, paneName(*p)); asked {
			m.add(4, "asked, waiting", "asked")
		}
	}
	s.addCompany(&m)
	if m.label != "" && !s.typing() {
		m.add(2, hints(keys.Watching), "q leave")
	}
	return m
}

// addCompany says who else is here or asking, and how long access has to run.
func (s *session) addCompany(m *summary) {
	p := &s.status.Pane
	if r, ok := s.offer(); ok {
		m.add(8, fmt.Sprintf("%s asks: %s", r.From, s.Prefix), "request: "+s.Prefix.String())
		m.urgent = true
	}
	if p.Suspended && s.status.Control {
		m.add(8, "remote input suspended", "suspended")
		m.urgent = true
	}
	if people := view.People(p.Viewers); len(people) > 1 {
		first := max(slices.Index(people, p.Keyboard), 0)
		if people[first] == p.Keyboard {
			people[first] += " (keyboard)"
		}
		m.add(5, strings.Join(people, ", "), fmt.Sprintf("%s +%d", people[first], len(people)-1), fmt.Sprint(len(people), " here"))
	}
	if end, ok := s.nextEnd(); ok {
		m.add(7, end.String(), proto.FormatDuration(time.Until(end.at))+" left")
		m.urgent = m.urgent || end.soon()
	}
}
