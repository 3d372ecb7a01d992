// Package keys is the one table of key bindings. Dispatch, the hint bars and help all read it.
package keys

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/purserhq/purser/proto/screen"
)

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

// Map is the table, with any changes that the person has made.
type Map struct {
	// Changes are those, as they were written.
	Changes []Change

	all     []Binding
	byScope map[Scope][]Binding
}

func newMap(bindings []Binding) *Map {
	m := &Map{all: bindings, byScope: map[Scope][]Binding{}}
	for _, b := range bindings {
		m.byScope[b.Scope] = append(m.byScope[b.Scope], b)
	}
	return m
}

// inUse is the process's, since it has one keyboard.
var inUse atomic.Pointer[Map]

// Use makes m the table that everything reads; nil brings back the defaults.
func Use(m *Map) { inUse.Store(m) }

func current() *Map {
	m := inUse.Load()
	if m == nil {
		m = newMap(table())
		inUse.CompareAndSwap(nil, m)
	}
	return m
}

// In returns a scope's bindings, in the order in which to show them.
func In(scope Scope) []Binding { return slices.Clone(current().byScope[scope]) }

// Label spells an action's first key, for a message that names it.
func Label(action Action) string {
	for _, b := range current().all {
		if b.Action == action && !b.Fixed() {
			return Spell(b.Keys[0])
		}
	}
	return ""
}

// LabelIn is Label for the action's key in one scope.
func LabelIn(scope Scope, action Action) string { return Spell(For(scope, action)) }

// Prefix returns the one key that an attached pane does not get: the chosen one, or else Ctrl-].
func Prefix(chosen screen.Key) screen.Key {
	return cmp.Or(chosen, screen.Key{Code: ']', Mod: screen.Ctrl})
}

// Spell writes a key of the key table for a person.
func Spell(key string) string {
	switch key {
	case "up":
		return "↑"
	case "down":
		return "↓"
	case "left":
		return "←"
	case "right":
		return "→"
	case "pgup":
		return "PgUp"
	case "pgdown":
		return "PgDn"
	}
	if utf8.RuneCountInString(key) <= 1 {
		return key
	}
	parts := strings.Split(strings.Replace(key, "++", "+plus", 1), "+")
	for i, part := range parts {
		parts[i] = strings.ToUpper(string([]rune(part)[:1])) + string([]rune(part)[1:])
	}
	return strings.Join(parts, "-")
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

func table() []Binding {
	return slices.Concat(consoleKeys(), answerKeys(), wallKeys(), logKeys(), fileKeys(), portKeys(), chatKeys(), sessionKeys(), attachedKeys())
}
