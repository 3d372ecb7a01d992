package form

import (
	"errors"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/keys"
)

func typeText(into interface{ Input(tea.Msg) }, text string) {
	for _, r := range text {
		into.Input(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func TestTypingReplacesAnOfferedValueAndEditingKeepsIt(t *testing.T) {
	typed, edited := NewText("For", "1h"), NewText("For", "1h")
	typeText(typed, "2d")
	edited.Input(tea.KeyPressMsg{Code: tea.KeyBackspace})
	typeText(edited, "w")
	if typed.Value() != "2d" || edited.Value() != "1w" {
		t.Errorf("typing gave %q and editing %q", typed.Value(), edited.Value())
	}
}

func TestAPasteStaysOnOneLine(t *testing.T) {
	field := NewText("Line", "")
	if field.Input(tea.PasteMsg{Content: "one\ntwo\x1b\x03"}); field.Value() != "one two" {
		t.Errorf("the field holds %q", field.Value())
	}
}

func TestALongLineShowsTheCursorsEnd(t *testing.T) {
	field := NewText("Line", "")
	typeText(field, "start"+strings.Repeat("漢字", 40)+"end")
	for width := 10; width < 14; width++ {
		if line := ansi.Strip(field.Render(width, true)); !strings.HasSuffix(line, "end ") || ansi.StringWidth(line) > width {
			t.Errorf("at width %d the field shows %q", width, line)
		}
	}
	field.Input(tea.KeyPressMsg{Code: tea.KeyHome})
	if line := ansi.Strip(field.Render(12, true)); !strings.HasPrefix(line, "start") {
		t.Errorf("after Home the field shows %q", line)
	}
}

func TestKeysGoToTheFocusedField(t *testing.T) {
	who, note, changes := NewChoice("Who", "ada", "bob", "Bea"), NewText("Note", ""), 0
	f := &Form{Fields: []Field{who, note}, Changed: func() { changes++ }}
	f.Commands()[keys.PreviousChoice].Run()
	if who.Value() != "Bea" || changes != 1 {
		t.Errorf("stepping back from the first option chose %q, with %d changes", who.Value(), changes)
	}
	if typeText(f, "bz"); who.Value() != "bob" {
		t.Errorf("typing a letter chose %q", who.Value())
	}
	f.Commands()[keys.NextField].Run()
	if _, taken := f.Commands()[keys.NextChoice]; taken {
		t.Error("a text field loses Space and the arrows")
	}
	if typeText(f, "a b"); note.Value() != "a b" || who.Value() != "bob" {
		t.Errorf("the fields hold %q and %q", who.Value(), note.Value())
	}
}

func TestAnErrorShowsUntilTheNextEdit(t *testing.T) {
	f := &Form{Fields: []Field{NewText("Name", "")}}
	shown := func() bool { return strings.Contains(strings.Join(f.Render(80, 20), ""), "that name is taken") }
	if f.Fail(errors.New("that name is taken")); !shown() {
		t.Error("the error is not shown")
	}
	if typeText(f, "x"); shown() {
		t.Error("the error outlasts an edit")
	}
}

func TestOnlyYConfirms(t *testing.T) {
	for _, b := range keys.In(Confirm{}.Scopes()[0]) {
		if b.Action == keys.Accept && strings.Join(b.Keys, " ") != "y" {
			t.Errorf("%q confirm", b.Keys)
		}
	}
	var c Confirm
	if c.Yes.Say = "done"; c.Commands()[keys.Accept].Run().Say != "done" {
		t.Error("agreeing does not give the outcome")
	}
	if o := c.Commands()[keys.Cancel].Run(); o.Say != "" || !o.Close {
		t.Errorf("refusing gives %+v", o)
	}
}
