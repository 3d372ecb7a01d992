package form

import (
	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Confirm asks before something is destroyed. Only y agrees: Enter, which is easily pressed twice, does not.
type Confirm struct {
	// Verb is what agreeing does, and Effect says what follows from it.
	Question, Verb, Effect string
	Yes                    view.Outcome
}

// Scope implements [view.Dialog].
func (c Confirm) Scope() keys.Scope { return keys.InConfirm }

// Commands implements [view.Dialog].
func (c Confirm) Commands() view.Commands {
	keep := view.Dismiss()
	keep.Hint = "keep it"
	return view.Commands{keys.Accept: {Run: func() view.Outcome { return c.Yes }, Hint: c.Verb}, keys.Cancel: keep}
}

// Input implements [view.Dialog]. Other keys leave the question standing.
func (c Confirm) Input(tea.Msg) {}

// Render implements [view.Dialog].
func (c Confirm) Render(width, height int) []string {
	notes := []Note{{Text: c.Effect}, {"Press y to " + c.Verb + ", or n to keep it.", theme.Strong}}
	return frame(c.Question, theme.Bad, nil, notes, min(width, maxWidth), height)
}
