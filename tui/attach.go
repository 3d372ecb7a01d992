package tui

import (
	"context"
	"os"

	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/attach"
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
	// Banner is a few words kept at the console's top right, to tell it from the person's usual one.
	Banner string
	// Warning is a line to show at the start, such as why these are not the person's own settings.
	Warning string
}

// Attach shows one pane on the process's terminal until the person detaches or the attachment ends,
// and puts the terminal back as it was. It returns a line that says why it ended; that is an error
// unless the person left, or the pane ended or was closed.
func Attach(ctx context.Context, c *client.Client, pane string, watch bool, settings Settings) (string, error) {
	settings.use(false)
	result, err := attach.Run(ctx, attach.Options{
		Client: c, Pane: pane, Watch: watch, In: os.Stdin, Out: os.Stdout, Prefix: settings.Prefix, NoMouse: settings.NoMouse,
		Notice: settings.Warning,
	})
	return result.Farewell, err
}
