package keys

import (
	"slices"
	"testing"
)

func TestNoKeyHasTwoMeaningsAtOnce(t *testing.T) {
	together := [][]Scope{
		{OnMachine, Everywhere, InList},
		{OnAttention, OnPane, Everywhere, InList},
		{InForm, InShare},
		{OnFile, Everywhere, InList},
	}
	for _, scope := range []Scope{OnRequest, OnPort, OnGrant, OnReach, OnSeen, OnEntry, OnMember, OnGroup, OnDevice, OnCode, OnContext} {
		together = append(together, []Scope{scope, InSections, Everywhere, InList})
	}
	for _, b := range table() {
		together = append(together, []Scope{b.Scope})
	}
	for _, scopes := range together {
		keys, actions := map[string]Action{}, map[Action]bool{}
		for _, b := range table() {
			if !slices.Contains(scopes, b.Scope) {
				continue
			}
			if actions[b.Action] {
				t.Errorf("%v: %s is bound twice", scopes, b.Action)
			}
			actions[b.Action] = true
			for _, key := range b.Keys {
				if other, taken := keys[key]; taken && (other != SendLine || b.Action != Answer) { // Attention has only the second
					t.Errorf("%v: %q is both %s and %s", scopes, key, other, b.Action)
				}
				keys[key] = b.Action
			}
		}
	}
}

func TestEveryBindingHasAKeyAndHelp(t *testing.T) {
	for _, b := range table() {
		if len(b.Keys) == 0 || b.Help == "" {
			t.Errorf("%s in %q is incomplete", b.Action, b.Scope)
		}
	}
}
