// Package form is the console's dialogs: fields to fill in, and a question to confirm.
package form

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const maxWidth = 72

// Note is a paragraph under the fields.
type Note struct {
	Text string
	Tone theme.Tone
}

// Form is a dialog of fields. Enter submits it from any of them.
type Form struct {
	// Verb is what submitting does, for the hint bar.
	Title, Verb string
	Fields      []Field
	// Changed, if set, runs after each edit, so that one field can follow another.
	Changed func()
	// Notes, if set, explains the form as it is now filled in.
	Notes  func() []Note
	Submit func() view.Outcome

	focus int
	err   error
}

// Scope implements [view.Dialog].
func (f *Form) Scope() keys.Scope { return keys.InForm }

// Commands implements [view.Dialog]. In a text field the keys for choices are left to Input.
func (f *Form) Commands() view.Commands {
	n := len(f.Fields)
	commands := view.Commands{
		keys.Accept: {Run: f.Submit, Hint: f.Verb},
		keys.Cancel: view.Dismiss(),
	}
	if n > 1 {
		commands[keys.NextField] = view.Do(func() { f.focus = (f.focus + 1) % n })
		commands[keys.PreviousField] = view.Do(func() { f.focus = (f.focus + n - 1) % n })
	}
	if choice, ok := f.Fields[f.focus].(*Choice); ok {
		commands[keys.NextChoice] = view.Do(func() { choice.step(1); f.changed() })
		commands[keys.PreviousChoice] = view.Do(func() { choice.step(-1); f.changed() })
	}
	return commands
}

// Input implements [view.Dialog].
func (f *Form) Input(msg tea.Msg) {
	f.Fields[f.focus].Input(msg)
	f.changed()
}

func (f *Form) changed() {
	if f.err = nil; f.Changed != nil {
		f.Changed()
	}
}

// Fail implements [view.Fallible].
func (f *Form) Fail(err error) { f.err = err }

// Render implements [view.Dialog].
func (f *Form) Render(width, height int) []string {
	width = min(width, maxWidth)
	labels := 0
	for _, field := range f.Fields {
		labels = max(labels, len(field.label())+2)
	}
	var lines []string
	for i, field := range f.Fields {
		label := "  " + theme.Fit(field.label(), labels)
		if i == f.focus {
			label = theme.Accent.Render("› " + theme.Fit(field.label(), labels))
		}
		lines = append(lines, label+field.Render(width-labels-5, i == f.focus))
	}
	var notes []Note
	if f.err != nil {
		notes = append(notes, Note{"✗ " + f.err.Error(), theme.Bad})
	}
	if f.Notes != nil {
		notes = append(notes, f.Notes()...)
	}
	return frame(f.Title, theme.Accent, lines, notes, width, height)
}

// frame draws a dialog, without its blank lines if it would not fit with them.
func frame(title string, border theme.Tone, fields []string, notes []Note, width, height int) []string {
	lines := []string{""}
	if len(fields) > 0 {
		lines = append(append(lines, fields...), "")
	}
	for _, note := range notes {
		for _, line := range note.Tone.Wrap(note.Text, width-6) {
			lines = append(lines, "  "+line)
		}
		lines = append(lines, "")
	}
	if len(lines)+2 > height {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	}
	return theme.Box{Title: theme.Strong.Render(theme.Clean(title)), Border: border}.Render(lines, width, min(len(lines)+2, height))
}
