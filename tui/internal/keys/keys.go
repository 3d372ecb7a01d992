// Package keys is the one table of key bindings. Dispatch, the hint bars and help all read it.
package keys

import "slices"

// Scope is where a binding applies.
type Scope string

// Action is what a key does.
type Action string

// Binding is a row of the table.
type Binding struct {
	Scope  Scope
	Action Action
	// Keys are spelled as Bubble Tea spells them: "j", "G", "enter", "ctrl+c", "pgup". Hints show the first.
	Keys []string
	// Hint is a word for the hint bar, or empty to stay out of it. Help is a phrase for the help page.
	Hint, Help string
}

// In returns a scope's bindings, in the order in which to show them.
func In(scope Scope) []Binding {
	return slices.DeleteFunc(table(), func(b Binding) bool { return b.Scope != scope })
}

// Lookup returns what a key does in a scope, or "".
func Lookup(scope Scope, key string) Action {
	for _, b := range In(scope) {
		if slices.Contains(b.Keys, key) {
			return b.Action
		}
	}
	return ""
}

// For returns the first key of an action in a scope, or "".
func For(scope Scope, action Action) string {
	for _, b := range In(scope) {
		if b.Action == action {
			return b.Keys[0]
		}
	}
	return ""
}

func table() []Binding { return slices.Concat(consoleKeys(), attachedKeys()) }
