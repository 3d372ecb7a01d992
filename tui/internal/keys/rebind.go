package keys

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/proto/screen"
)

// Change gives an action other keys, wherever it is not [Binding.Fixed]. Line is where the person wrote it.
type Change struct {
	Action string
	Keys   []string
	Line   int
}

// Fixed reports whether a binding keeps its keys: a dialog's do, since it takes text or guards what
// cannot be undone, and so does the way out of a watched pane.
func (b Binding) Fixed() bool {
	return slices.Contains([]Scope{InFilter, InPalette, InForm, InShare, InAnswer, InConfirm, InInvite, InPage, InChat, Picking}, b.Scope) ||
		b.Scope == Watching && b.Action == Detach
}

// Rebind returns the table with the changes made, or an error that names the line of a bad one.
// prefix is the key that an attached pane does not get. A default key yields to a change that takes
// it, so one that a later release adds cannot make anyone's settings invalid.
func Rebind(changes []Change, prefix screen.Key) (*Map, error) {
	bindings := table()
	for _, c := range changes {
		if err := c.make(bindings); err != nil {
			return nil, fmt.Errorf("line %d: %w", c.Line, err)
		}
	}
	yield(bindings, changes)
	for _, c := range slices.Backward(changes) {
		if err := clash(bindings, Action(c.Action), prefix); err != nil {
			return nil, fmt.Errorf("line %d: %w", c.Line, err)
		}
	}
	m := newMap(bindings)
	m.Changes = changes
	return m, nil
}

// Unbound stands for the keys of an action whose last default has yielded.
const Unbound = "(no key)"

// yield takes from the unchanged bindings each key that a changed one has in the same place.
func yield(bindings []Binding, changes []Change) {
	defaults := table()
	changed := func(b Binding) bool {
		return !b.Fixed() && slices.ContainsFunc(changes, func(c Change) bool { return c.Action == string(b.Action) })
	}
	for i, b := range bindings {
		if !changed(b) {
			continue
		}
		taken := func(key string) bool { return slices.Contains(b.Keys, key) && !slices.Contains(defaults[i].Keys, key) }
		for j, other := range bindings {
			if !other.Fixed() && !changed(other) && together(b.Scope, other.Scope) {
				if bindings[j].Keys = slices.DeleteFunc(slices.Clone(other.Keys), taken); len(bindings[j].Keys) == 0 {
					bindings[j].Keys, bindings[j].Hint = []string{Unbound}, ""
				}
			}
		}
	}
}

func (c Change) make(bindings []Binding) error {
	var names, spelled []string
	for _, b := range bindings {
		if !b.Fixed() && !slices.Contains(names, string(b.Action)) {
			names = append(names, string(b.Action))
		}
	}
	if !slices.Contains(names, c.Action) {
		advice := "docs/console.md lists those that can be rebound"
		if len(near.Matches(c.Action, names)) > 0 {
			advice = near.Suggest(c.Action, names, "")
		}
		return fmt.Errorf("%.60q is not an action; %s", c.Action, advice)
	} else if len(c.Keys) == 0 {
		return fmt.Errorf("%s has no key; write one, as in \"x\" or [\"x\", \"C-x\"]", c.Action)
	}
	for _, key := range c.Keys {
		name, err := parse(key)
		if err != nil {
			return err
		}
		spelled = append(spelled, name)
	}
	for i, b := range bindings {
		if string(b.Action) == c.Action && !b.Fixed() {
			bindings[i].Keys = spelled
		}
	}
	return nil
}

// parse reads a key as `purser send --key`, the manual or the table spells it.
func parse(written string) (string, error) {
	name := strings.TrimSpace(written)
	if len(name) > 1 {
		name = strings.ReplaceAll(name[:len(name)-1], "+", "-") + name[len(name)-1:]
	}
	arrows := map[string]string{"↑": "Up", "↓": "Down", "←": "Left", "→": "Right", "pgdown": "PageDown"}
	key, err := screen.ParseKey(cmp.Or(arrows[name], name))
	if err != nil {
		return "", err
	}
	var scanner screen.Scanner
	scanner.Feed(screen.Modes{}.AppendKey(nil, key))
	if in, _ := scanner.Next(true); in.Key.String() != key.String() {
		return "", fmt.Errorf("a terminal sends %s as another key; choose one that it can tell apart", key)
	}
	return Name(key), nil
}

// Name spells a key as the table does.
func Name(key screen.Key) string {
	name := key.String()
	if len([]rune(name)) == 1 {
		return name
	}
	if last := name[len(name)-1]; key.Mod == screen.Alt|screen.Shift && 'A' <= last && last <= 'Z' && name[len(name)-2] == '-' {
		return "alt+shift+" + strings.ToLower(string(last))
	}
	return strings.NewReplacer("ctrl-", "ctrl+", "alt-", "alt+", "shift-", "shift+", "escape", "esc", "pageup", "pgup", "pagedown", "pgdown").Replace(strings.ToLower(name))
}

// clash finds a key of the action's that has another meaning in the same place. One view's key may
// hide another's only if it does so by default.
func clash(bindings []Binding, action Action, prefix screen.Key) error {
	defaults := table()
	for i, b := range bindings {
		if b.Action != action || b.Fixed() {
			continue
		} else if (b.Scope == Prefixed || b.Scope == InTile) && slices.Contains(b.Keys, Name(prefix)) {
			return fmt.Errorf("%s is the prefix, which is sent by pressing it twice; give %s another key", prefix, action)
		}
		for j, other := range bindings {
			for _, key := range b.Keys {
				usual := slices.Contains(defaults[i].Keys, key) && slices.Contains(defaults[j].Keys, key)
				if other.Action != action && !usual && together(b.Scope, other.Scope) && slices.Contains(other.Keys, key) {
					return fmt.Errorf("%s would be both %s and %s (%s); give one of them another key",
						Spell(key), action, other.Action, strings.ToLower(string(other.Scope)))
				}
			}
		}
	}
	return nil
}

// together reports whether two scopes can have the keyboard at once.
func together(a, b Scope) bool {
	sectioned := []Scope{OnEntry, OnMember, OnGroup, OnDevice, OnCode, OnContext, OnSession}
	lists := append([]Scope{Everywhere, InList, InSections, OnMachine, OnPane, OnAttention, OnRequest, OnGrant, OnReach, OnSeen, OnFound, OnChat, OnFile, OnPort}, sectioned...)
	over := func(a, b Scope) bool {
		return (a == Everywhere || a == InList) && slices.Contains(lists, b) ||
			a == InSections && slices.Contains(sectioned, b) || a == OnAttention && b == OnPane
	}
	return a == b || over(a, b) || over(b, a)
}
