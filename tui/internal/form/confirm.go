package form

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Confirm asks before something is destroyed. Only y agrees: Enter, which is easily pressed twice, does not.
type Confirm struct {
	// Verb is what agreeing does, and Effect says what follows from it.
	Question, Verb, Effect string
	// Notes follow Effect. No is what refusing does, if that is not to "keep it".
	Notes []Note
	No    string
	Yes   view.Outcome
}

// Scopes implements [view.Dialog].
func (c Confirm) Scopes() []keys.Scope { return []keys.Scope{keys.InConfirm} }

func (c Confirm) no() string { return cmp.Or(c.No, "keep it") }

// Commands implements [view.Dialog].
func (c Confirm) Commands() view.Commands {
	keep := view.Dismiss()
	keep.Hint = c.no()
	return view.Commands{keys.Accept: {Run: func() view.Outcome { return c.Yes }, Hint: c.Verb}, keys.Cancel: keep}
}

// Input implements [view.Dialog]. Other keys leave the question standing.
func (c Confirm) Input(tea.Msg) {}

// Render implements [view.Dialog].
func (c Confirm) Render(width, height int) []string {
	var effect []Note
	if c.Effect != "" {
		effect = []Note{{Text: c.Effect}}
	}
	notes := slices.Concat(effect, c.Notes, []Note{{"Press y to " + c.Verb + ", or n to " + c.no() + ".", theme.Strong}})
	return frame(c.Question, theme.Bad, nil, notes, min(width, maxWidth), height)
}
