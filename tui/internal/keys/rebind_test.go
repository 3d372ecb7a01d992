package keys

import (
	"slices"
	"testing"

	"github.com/purserhq/purser/proto/screen"
)

// Any default of today's stands for one that a later release adds.
func TestEveryDefaultYieldsToASavedKey(t *testing.T) {
	t.Cleanup(func() { Use(nil) })
	for _, b := range table() {
		i := slices.IndexFunc(table(), func(other Binding) bool {
			return !other.Fixed() && other.Scope == b.Scope && other.Action != b.Action && other.Action != Detach
		})
		if b.Fixed() || i < 0 {
			continue
		}
		saved := table()[i].Action
		m, err := Rebind([]Change{{Action: string(saved), Keys: b.Keys[:1]}}, screen.Key{})
		if err != nil {
			t.Errorf("%s = %q: %v", saved, b.Keys[0], err)
			continue
		}
		Use(m)
		left := append(slices.Clone(b.Keys[1:]), Unbound)[0]
		if got := Lookup(b.Scope, b.Keys[0]); got != saved || For(b.Scope, b.Action) != left {
			t.Errorf("with %s = %q the key does %s, and %s has %q", saved, b.Keys[0], got, b.Action, For(b.Scope, b.Action))
		}
	}
}

func TestAViewsDefaultDoesNotHideASavedKey(t *testing.T) {
	t.Cleanup(func() { Use(nil) })
	for _, scope := range []Scope{OnPane, OnFile, OnPort, OnSession, OnChat} {
		Use(nil)
		key := In(scope)[1].Keys[0]
		m, err := Rebind([]Change{{Action: string(Quit), Keys: []string{key}}}, screen.Key{})
		if Use(m); err != nil || Lookup(scope, key) != "" || Lookup(Everywhere, key) != Quit {
			t.Errorf("%s: %q does %q (%v)", scope, key, Lookup(scope, key), err)
		}
	}
}
