package tui

import (
	"image/color"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/theme"
)

func TestALargeUpdateBetweenKeysIsDrawnWithTheNextKey(t *testing.T) {
	fleet := crowded()
	fleet.Panes = nil
	for range largeFleet + 1 {
		fleet.Panes = append(fleet.Panes, proto.Pane{ID: proto.NewID('p'), Name: "job", Machine: "far", MachineID: "m-far", State: proto.Working, Since: noon()})
	}
	m := console(t, fleet)
	for _, next := range []func(){func() { press(m, "j") }, func() { m.Update(tick(m.due)) }} {
		press(m, "g")
		before := m.View().Content
		fleet.Panes = slices.Clone(fleet.Panes)
		fleet.Panes[2].Name += "x"
		if m.Update(fleet); m.View().Content != before || m.due.Sub(m.env.Now) > keyBurst {
			t.Errorf("the update was drawn at once, or will not be soon (%v)", m.due.Sub(m.env.Now))
		}
		if next(); !strings.Contains(m.View().Content, fleet.Panes[2].Name) {
			t.Errorf("the update is not drawn:\n%s", m.View().Content)
		}
	}
}

func TestThePaletteRunsCommandsAndJumps(t *testing.T) {
	m := console(t, crowded())
	press(m, ":wtchd\r")
	expectSelected(t, m, "watched")
	press(m, ":close")
	expectShown(t, m, "✗ that needs operate on far")
	if press(m, "\r"); m.dialog == nil || m.job != nil {
		t.Error("a command that is greyed out ran")
	}
	press(m, "\x1b:far\r")
	expectShown(t, m, "Panes on far")
	press(m, ":grants\r")
	expectShown(t, m, "─ Grants")
	press(m, ":mine\r:rename\r")
	expectShown(t, m, "Rename here/mine")
}

func TestABulkActionAsksFirstAndNamesItsPanes(t *testing.T) {
	m := console(t, crowded())
	press(m, " j ")
	expectShown(t, m, "* 2 marked")
	for _, typed := range []string{"x", "ils\r", "p"} {
		press(m, typed+"\r")
		if expectShown(t, m, "here/mine, far/watched"); m.job != nil {
			t.Fatalf("%q did not wait for a y", typed)
		}
		press(m, "n")
	}
	if press(m, "\x1b"); len(m.env.Marked()) != 0 {
		t.Error("Esc left the marks")
	}
}

func TestTheWheelAndClicksAreOffWithTheMouse(t *testing.T) {
	m := console(t, crowded())
	m.Update(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
	expectSelected(t, m, "listed")
	m.Update(edited{settings: Settings{NoMouse: true, Glyphs: Unicode}})
	m.Update(tea.MouseClickMsg{X: 5, Y: 3, Button: tea.MouseLeft})
	if expectSelected(t, m, "listed"); m.View().MouseMode != tea.MouseModeNone {
		t.Error("the console still asks for the mouse")
	}
}

func TestWhatNamesAKeyFollowsItsBinding(t *testing.T) {
	keymap, err := Rebind([]KeyChange{{Action: "new-pane", Keys: []string{"M-n"}}}, screen.Key{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Settings{Glyphs: Unicode}.use(false) })
	m := console(t, alone())
	m.Update(edited{settings: Settings{Keys: keymap, Glyphs: Unicode}})
	expectShown(t, m, "Press Alt-N to start a shell")
	expectShown(t, m, "Alt-N new")
	press(m, "?")
	expectShown(t, m, "│ Alt-N")
	if press(m, "\x1bn"); m.job != nil {
		t.Error("the old key still works")
	}
	if m.Update(tea.KeyPressMsg{Code: 'n', Mod: tea.ModAlt}); m.job == nil {
		t.Error("the new key does nothing")
	}
}

func TestALightBackgroundGetsNoYellowOrCyan(t *testing.T) {
	t.Cleanup(func() { Settings{Glyphs: Unicode}.use(false) })
	m := console(t, crowded())
	for background, want := range map[color.Color]bool{color.Black: true, color.White: false} {
		m.Update(tea.BackgroundColorMsg{Color: background})
		if shown := m.View().Content; strings.Contains(shown, "33m") != want || strings.Contains(shown, "36m") != want {
			t.Errorf("on %v the screen is %q", background, shown)
		}
	}
}

func TestEveryScreenHasAnASCIIForm(t *testing.T) {
	theme.SetASCII(true)
	t.Cleanup(func() { theme.SetASCII(false) })
	eachScreen(t, func(name string, m *root) {
		for line := range strings.SplitSeq(m.View().Content, "\n") {
			if utf8.RuneCountInString(line) != len(line) || ansi.StringWidth(line) > m.env.Size.Cols {
				t.Errorf("%s: a line is %q", name, line)
			}
		}
	})
}
