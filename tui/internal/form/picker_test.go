package form

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/keys"
)

func named(names ...string) (options []Option) {
	for _, name := range names {
		options = append(options, Option{Value: name, Name: name})
	}
	return options
}

func TestANameTypedInFullIsTheOnePicked(t *testing.T) {
	for typed, want := range map[string]string{"": "jim-bob", "bob": "bob", "BO": "bobby", "m-": "jim-bob"} {
		p := NewPicker("Who", named("jim-bob", "bobby", "bob"))
		typeText(p, typed)
		if got, err := p.Picked(); got.Value != want {
			t.Errorf("%q picks %q (%v), want %q", typed, got.Value, err, want)
		}
	}
}

func TestTickingClearsTheFilterForTheNextName(t *testing.T) {
	p := NewTicker("Members", named("ada", "bob", "cy"), []string{"bob"})
	f := &Form{Fields: []Field{p}}
	for _, name := range []string{"cy", "bob", "nobody"} {
		typeText(f, name)
		f.Commands()[keys.Tick].Run()
	}
	if got := p.Ticked(); !slices.Equal(got, []string{"cy"}) {
		t.Errorf("ticked are %q", got)
	}
}

func TestOptionsGiveWayToAWarning(t *testing.T) {
	f := &Form{Fields: []Field{NewPicker("Who", named(strings.Fields("a b c d e f g h")...))}, Notes: Says(Note{Text: "first"}, Warn("last"))}
	f.Commands()[keys.Up].Run()
	if text := ansi.Strip(strings.Join(f.Render(60, 7), "\n")); !strings.Contains(text, "▲ last") || !strings.Contains(text, "› h") {
		t.Errorf("the form is\n%s", text)
	}
}
