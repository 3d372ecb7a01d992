// Package form is the console's dialogs: fields to fill in, and a question to confirm.
package form

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	maxWidth = 72
	// maxOptions is how many of a picker's options are in view.
	maxOptions = 6
)

// Note is a paragraph under the fields.
type Note struct {
	Text string
	Tone theme.Tone
}

// Shortcut changes a field from anywhere in its form. Its key is shown beside the field.
type Shortcut struct {
	Action keys.Action
	Field  Field
	Change func()
}

// Form is a dialog of fields. Enter submits it from any of them.
type Form struct {
	// Verb is what submitting does, for the hint bar.
	Title, Verb string
	Fields      []Field
	// Changed, if set, runs after each edit, so that one field can follow another. It may replace the
	// Fields that come after the one edited.
	Changed func()
	// Notes, if set, explains the form as it is now filled in.
	Notes  func() []Note
	Submit func() view.Outcome
	// Shortcuts are actions of Scope.
	Scope     keys.Scope
	Shortcuts []Shortcut

	focus int
	err   error
	// cramped says that the terminal had no room for a warning, and warning that it is shown in place of the fields.
	cramped, warning bool
}

// Scopes implements [view.Dialog].
func (f *Form) Scopes() []keys.Scope {
	if len(f.Shortcuts) > 0 {
		return []keys.Scope{keys.InForm, f.Scope}
	}
	return []keys.Scope{keys.InForm}
}

// Commands implements [view.Dialog]. In a text field the keys for choices are left to Input.
func (f *Form) Commands() view.Commands {
	edit := func(change func()) view.Command { return view.Do(func() { change(); f.changed() }) }
	hidden := func(c view.Command) view.Command { c.Hidden = true; return c }
	commands := view.Commands{
		keys.Accept: {Run: f.Submit, Hint: f.Verb},
		keys.Cancel: view.Dismiss(),
	}
	if f.cramped && !f.warning {
		commands[keys.Accept] = view.Do(func() { f.warning = true })
	}
	if n := len(f.Fields); n > 1 {
		commands[keys.NextField] = view.Do(func() { f.focus = (f.focus + 1) % n })
		commands[keys.PreviousField] = view.Do(func() { f.focus = (f.focus + n - 1) % n })
		commands[keys.Down], commands[keys.Up] = hidden(commands[keys.NextField]), commands[keys.PreviousField]
	}
	switch field := f.Fields[f.focus].(type) {
	case *Choice:
		commands[keys.NextChoice], commands[keys.PreviousChoice] = edit(func() { field.Step(1) }), edit(func() { field.Step(-1) })
		commands[keys.Tick] = hidden(commands[keys.NextChoice])
	case *Picker:
		commands[keys.Down], commands[keys.Up] = edit(func() { field.step(1) }), edit(func() { field.step(-1) })
		if field.ticked != nil {
			commands[keys.Tick] = edit(field.tick)
		}
	}
	for _, s := range f.Shortcuts {
		commands[s.Action] = edit(s.Change)
	}
	return commands
}

// Input implements [view.Dialog].
func (f *Form) Input(msg tea.Msg) {
	f.Fields[f.focus].Input(msg)
	f.changed()
}

func (f *Form) changed() {
	if f.err, f.warning = nil, false; f.Changed != nil {
		f.Changed()
	}
}

// Fail implements [view.Fallible].
func (f *Form) Fail(err error) { f.err, f.warning = err, false }

// Render implements [view.Dialog].
func (f *Form) Render(width, height int) []string {
	width = min(width, maxWidth)
	labels := 0
	for _, field := range f.Fields {
		labels = max(labels, len(field.label())+2)
	}
	var notes []Note
	if f.err != nil {
		notes = append(notes, Note{"✗ " + f.err.Error(), theme.Bad})
	}
	if f.Notes != nil {
		notes = append(notes, f.Notes()...)
	}
	warnings := slices.DeleteFunc(slices.Clone(notes), func(n Note) bool { return n.Tone != theme.Warn })
	if f.cramped = len(warnings) > 0 && len(f.Fields)+len(Wrap(notes, width-6))+2 > height; f.cramped && f.warning {
		return frame("Enter again agrees", theme.Warn, nil, warnings, width, height)
	}
	var lines []string
	room := width - labels - 5
	for i, field := range f.Fields {
		label, key := "  "+theme.Fit(field.label(), labels), ""
		if i == f.focus {
			label = theme.Accent.Render("› " + theme.Fit(field.label(), labels))
		}
		if at := slices.IndexFunc(f.Shortcuts, func(s Shortcut) bool { return s.Field == field }); at >= 0 {
			key = keys.LabelIn(f.Scope, f.Shortcuts[at].Action) + " "
		}
		lines = append(lines, label+theme.Spread(field.Render(room-len(key), i == f.focus), theme.Accent.Render(key), room))
		if picker, ok := field.(*Picker); ok && i == f.focus { // its options give way to the notes, which may be warnings
			for _, line := range picker.list(room, min(height-2-len(f.Fields)-len(Wrap(notes, width-6)), maxOptions)) {
				lines = append(lines, theme.Fit("", labels+2)+line)
			}
		}
	}
	return frame(f.Title, theme.Accent, lines, notes, width, height)
}

// Wrap breaks notes into lines.
func Wrap(notes []Note, width int) (lines []string) {
	for _, note := range notes {
		lines = append(lines, note.Tone.Wrap(note.Text, width)...)
	}
	return lines
}

// Warn is a note that must not be missed.
func Warn(text string) Note { return Note{"▲ " + text, theme.Warn} }

// Says returns a form's Notes, for notes that never change.
func Says(notes ...Note) func() []Note { return func() []Note { return notes } }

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
