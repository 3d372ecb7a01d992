package tui

import (
	"context"
	"os"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
)

// Settings are the person's choices. The zero Settings are the defaults.
type Settings struct {
	// Prefix is the one key that an attached pane does not get. The default is Ctrl-].
	Prefix screen.Key
	// NoMouse leaves the mouse to the terminal, unless the attached program asks for it.
	NoMouse bool
	// Keys is nil for the default keys.
	Keys *Keymap
	// Background is [Dark] or [Light], and Glyphs [Unicode] or [ASCII]. Empty, each is found out.
	Background, Glyphs string
	// Source, if set, gives an open console each edit of the settings.
	Source Source
	// NoBell, NoDesktop and NoTitle each turn off one way of telling the terminal that something new is waiting.
	NoBell, NoDesktop, NoTitle bool
	// Doctor, if set, checks this machine.
	Doctor Doctor
	// Banner is a few words kept at the console's top right, to tell it from the person's usual one.
	Banner string
	// Warning is a line to show at the start, such as why these are not the person's own settings.
	Warning string
}

// Keymap is the key table as the person has changed it.
type Keymap = keys.Map

// KeyChange gives an action other keys.
type KeyChange = keys.Change

// Rebind returns the key table with those changes, or an error that starts with the line of a bad one.
func Rebind(changes []KeyChange, prefix screen.Key) (*Keymap, error) {
	return keys.Rebind(changes, keys.Prefix(prefix))
}

// Source is where settings come from.
type Source interface {
	// Follow calls changed after each edit, with the new settings or what is wrong with them, until ctx ends.
	Follow(ctx context.Context, changed func(Settings, error))
}

// The choices of [Settings.Background] and [Settings.Glyphs].
const (
	Dark    = "dark"
	Light   = "light"
	Unicode = "unicode"
	ASCII   = "ascii"
)

// edited is what a [Source] said.
type edited struct {
	settings Settings
	err      error
}

// use applies the settings that hold for the whole process. seemsLight is what the terminal has said of itself.
func (s Settings) use(seemsLight bool) {
	keys.Use(s.Keys)
	theme.SetLight(s.Background == Light || s.Background == "" && seemsLight)
	theme.SetASCII(s.Glyphs == ASCII || s.Glyphs == "" && theme.LacksUnicode(os.Getenv))
}

func (m *root) takeSettings(e edited) {
	if e.err != nil {
		m.say("✗ Keeping the last good settings: "+e.err.Error(), theme.Bad)
		return
	}
	m.settings = e.settings
	m.settings.use(m.seemsLight)
	m.stage.use(m.settings)
	m.say("applied the new settings", theme.Plain)
}
