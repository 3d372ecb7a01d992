// Package config reads config.toml into the typed settings that each part takes.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/purserhq/purser/cmd/internal/claws"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui"
)

const (
	fileName = "config.toml"
	maxFile  = 1 << 20
	format   = 1
)

// Config is the user's settings.
type Config struct {
	Daemon  daemon.Config
	Console tui.Settings
	Claws   claws.Config
}

// file is the file's shape. The comment after a field is its meaning in docs/settings.md.
type file struct {
	Format formatNumber `toml:"format"` // The file's [format](compatibility.md#stored-formats). It may be left out.
	Panes  struct {
		Scrollback rows `toml:"scrollback"`  // Rows that a pane keeps, up to 1,000,000<!--config.maxScrollback-->; more while the same text is wrapped narrower.
		ShellMarks bool `toml:"shell_marks"` // New panes' shells [mark their prompts](attention.md#shells).
	} `toml:"panes"`
	Alerts alerts `toml:"alerts"`
	Log    struct {
		Enabled bool `toml:"enabled"`  // New panes' output is [logged](logs.md).
		MaxSize size `toml:"max_size"` // On disk, for each pane, besides its checkpoint.
		MaxAge  age  `toml:"max_age"`  // Older output is dropped.
	} `toml:"log"`
	Events struct {
		Keep count `toml:"keep"` // [Events](scripting.md#events) that the machine keeps.
	} `toml:"events"`
	Attach struct {
		Prefix       prefix `toml:"prefix"`        // The one key that an attached pane does not get.
		Mouse        bool   `toml:"mouse"`         // `false` leaves clicks, the wheel and selection to your terminal.
		KeyboardIdle age    `toml:"keyboard_idle"` // After this, the keyboard's holder yields to someone who has asked.
	} `toml:"attach"`
	Console console            `toml:"console"`
	Keys    map[string]keyList `toml:"keys" each:"ACTION"` // The key, or keys, of [an action](console.md#keys).
	Remote  struct {
		Ceiling     capabilities `toml:"ceiling"`      // The most that any remote caller may hold. `operate` includes all.
		MinProtocol count        `toml:"min_protocol"` // Remote clients that speak an older protocol are refused.
	} `toml:"remote"`
	Limits struct {
		Attachments count `toml:"attachments"` // For each person. All of a console's previews count as one.
	} `toml:"limits"`
	Audit struct {
		MaxSize size  `toml:"max_size"` // At this size the [audit log](audit.md) is rotated.
		Keep    count `toml:"keep"`     // Rotated files that are kept.
	} `toml:"audit"`
	Claws clawsTable `toml:"claws"`
	Chats struct {
		Profile string `toml:"profile"` // The [profile](chats.md) of a chat that names none. Without it, the first whose program is installed.
	} `toml:"chats"`
	Profiles map[string]profile `toml:"profiles" each:"NAME"`
	Prices   map[string]price   `toml:"prices" each:"MODEL"`
}

// Path returns where the file is: in PURSER_HOME if that names another place than the default, else
// in $XDG_CONFIG_HOME/purser. Panes get PURSER_HOME, and must not read another file for that.
func Path(dir home.Dir) string {
	inHome := dir.Path(fileName)
	if standard, err := home.Standard(); err != nil || dir != standard {
		return inHome
	} else if _, err := os.Stat(inHome); err == nil && os.Getenv("PURSER_HOME") != "" {
		return inHome
	}
	return filepath.Join(home.StandardConfig(), fileName)
}

func defaultFile() file {
	defaults := daemon.DefaultConfig()
	var f file
	f.Panes.Scrollback.n, f.Log.MaxSize.bytes, f.Log.MaxAge.length = defaults.Scrollback, defaults.LogSize, defaults.LogAge
	f.Log.Enabled, f.Attach.Mouse = !defaults.NoLog, true
	f.Attach.KeyboardIdle.length, f.Limits.Attachments.n = defaults.KeyboardIdle, defaults.Attachments
	f.Remote.Ceiling, f.Remote.MinProtocol.n = capabilities{{defaults.Ceiling}}, defaults.MinProtocol
	f.Audit.MaxSize.bytes, f.Audit.Keep.n = defaults.AuditSize, defaults.AuditKeep
	f.Panes.ShellMarks, f.Alerts, f.Events.Keep.n = !defaults.NoMarks, defaultAlerts(), defaults.EventsKeep
	f.Claws = defaultClaws()
	f.Attach.Prefix.key = screen.Key{Code: ']', Mod: screen.Ctrl}
	return f
}

// Load reads the file. A missing one gives the defaults; so does a bad one, with an error that names the line.
func Load(path string) (Config, error) {
	defaults, f := daemon.DefaultConfig(), defaultFile()
	data, err := read(path)
	if err == nil {
		err = decode(data, &f)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{Daemon: defaults, Claws: claws.DefaultConfig()}, explain(path, data, err)
	}
	keys, err := keymap(data, f.Keys, f.Attach.Prefix.key)
	written, badProfile := profiles(data, f.Profiles)
	if err = cmp.Or(err, badProfile); err != nil {
		return Config{Daemon: defaults, Claws: claws.DefaultConfig()}, fmt.Errorf("%s, %s", path, proto.Clean(err.Error(), proto.MaxAlert))
	}
	return Config{
		Daemon: daemon.Config{
			Scrollback: f.Panes.Scrollback.n, NoLog: !f.Log.Enabled, LogSize: f.Log.MaxSize.bytes, LogAge: f.Log.MaxAge.length,
			KeyboardIdle: f.Attach.KeyboardIdle.length, Attachments: f.Limits.Attachments.n,
			Ceiling: f.Remote.Ceiling.set(), MinProtocol: f.Remote.MinProtocol.n, AuditSize: f.Audit.MaxSize.bytes, AuditKeep: f.Audit.Keep.n,
			NoMarks: !f.Panes.ShellMarks, Alerts: f.Alerts.posted(), EventsKeep: f.Events.Keep.n,
			Prices: prices(f.Prices), Profiles: written, DefaultProfile: strings.ToLower(strings.TrimSpace(f.Chats.Profile)),
		},
		Console: tui.Settings{
			Prefix: f.Attach.Prefix.key, NoMouse: !f.Attach.Mouse, Keys: keys, Background: f.Console.Background.choice, Glyphs: f.Console.Glyphs.choice,
			NoBell: !f.Alerts.Bell, NoDesktop: !f.Alerts.Desktop, NoTitle: !f.Alerts.Title,
		},
		Claws: f.Claws.config(),
	}, nil
}

func decode(data []byte, f *file) error {
	return toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).DisallowUnknownFields().Decode(f)
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	switch {
	case len(data) > maxFile:
		err = fmt.Errorf("it is over the limit of %d MiB; shorten it", maxFile>>20)
	case bytes.IndexByte(data, 0) >= 0:
		err = errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return data, err
}

func explain(path string, data []byte, err error) error {
	lines := bytes.SplitAfter(data, []byte("\n"))
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok && len(unknown.Errors) > 0 {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s, line %d: %q is not a setting; there are %s", path, line, strings.Join(unknown.Errors[0].Key(), "."), known())
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		cause := strings.TrimPrefix(bad.Error(), "toml: ")
		if strings.Contains(cause, "type bool") {
			cause = "write true or false, without quotes"
		} else if strings.Contains(cause, "type []string") {
			cause = `write a list of words, as in ["my-agent", "--acp"]`
		} else if strings.HasPrefix(cause, "cannot ") {
			cause = "that is the wrong kind of value; the settings are " + known()
		} else if strings.Contains(cause, "U+") { // it names a byte, not the character that the person sees
			cause = fmt.Sprintf("cannot read %+.60q; write NAME = VALUE, with text in plain \"quotes\"", bytes.TrimSpace(lines[min(line, len(lines))-1]))
		}
		return fmt.Errorf("%s, line %d: %s", path, line, proto.Clean(cause, proto.MaxAlert))
	}
	// The decoder gives no position for a bad number, so find the first lines that fail the same way.
	if n := sort.Search(len(lines), func(i int) bool {
		again := decode(bytes.Join(lines[:i+1], nil), new(file))
		return again != nil && again.Error() == err.Error()
	}); n < len(lines) {
		return fmt.Errorf("%s, line %d: %w", path, n+1, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}
