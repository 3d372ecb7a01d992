package form

import (
	"context"

	"github.com/purserhq/purser/tui/internal/view"
)

// Rename is the form that gives what, now called name, another name. The keys that follow wait until
// shown, if that is set, reports that the list has the new one.
func Rename[T any](what, name string, rename func(ctx context.Context, to string) (T, error), shown func(to string) bool) *Form {
	field := NewText("Name", name)
	return &Form{Title: "Rename " + what, Verb: "rename", Fields: []Field{field}, Submit: func() view.Outcome {
		to := field.Trimmed()
		if to == "" {
			return view.Invalid("type its new name, or press Esc to keep this one")
		}
		return view.Try("renaming "+what, "renamed "+name+" to "+to, func(ctx context.Context) (T, error) { return rename(ctx, to) }).
			Awaiting(func() bool { return shown == nil || shown(to) })
	}}
}
