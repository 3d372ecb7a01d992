package tui

import (
	"cmp"
	"context"
	"os"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
)

// Keymap is the key table as the person has changed it.
type Keymap = keys.Map

// KeyChange gives an action other keys.
type KeyChange = keys.Change

// Rebind returns the key table with those changes, or an error that starts with the line of a bad one.
func Rebind(changes []KeyChange, prefix screen.Key) (*Keymap, error) {
	return keys.Rebind(changes, Settings{Prefix: prefix}.prefix())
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

func (s Settings) prefix() screen.Key {
	return cmp.Or(s.Prefix, screen.Key{Code: ']', Mod: screen.Ctrl})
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
