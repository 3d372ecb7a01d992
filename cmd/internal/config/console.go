package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui"
)

// console is the [console] table.
type console struct {
	Background background `toml:"background"` // `"auto"`, `"dark"` or `"light"`.
	Glyphs     glyphs     `toml:"glyphs"`     // `"auto"`, `"unicode"` or `"ascii"`.
}

type background struct{ choice string }

func (b *background) UnmarshalText(text []byte) (err error) {
	b.choice, err = oneOf(text, tui.Dark, tui.Light)
	return err
}

type glyphs struct{ choice string }

func (g *glyphs) UnmarshalText(text []byte) (err error) {
	g.choice, err = oneOf(text, tui.Unicode, tui.ASCII)
	return err
}

// oneOf returns a or b, or "" for auto.
func oneOf(text []byte, a, b string) (string, error) {
	switch choice := strings.ToLower(strings.TrimSpace(string(text))); choice {
	case a, b:
		return choice, nil
	case "auto":
		return "", nil
	}
	return "", fmt.Errorf("%q is not a choice; write \"auto\", %q or %q", text, a, b)
}

// keyList is a list of keys, or one key.
type keyList []string

func (k *keyList) UnmarshalText(text []byte) error {
	*k = keyList{string(text)}
	return nil
}

// keymap makes the changes of the [keys] table, which was decoded from data. With none it returns nil.
func keymap(data []byte, table map[string]keyList, prefix screen.Key) (*tui.Keymap, error) {
	var changes []tui.KeyChange
	var parser unstable.Parser
	var collect func(path []string, pair *unstable.Node)
	collect = func(path []string, pair *unstable.Node) {
		path, line := keyPath(&parser, path, pair)
		if len(path) == 2 && strings.EqualFold(path[0], "keys") {
			changes = append(changes, tui.KeyChange{Action: strings.ReplaceAll(strings.ToLower(path[1]), "_", "-"), Keys: table[path[1]], Line: line})
		} else if pair.Value().Kind == unstable.InlineTable {
			for inner := pair.Value().Children(); inner.Next(); {
				collect(path, inner.Node())
			}
		}
	}
	var heading []string
	for parser.Reset(bytes.TrimPrefix(data, []byte("\ufeff"))); len(table) > 0 && parser.NextExpression(); {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			collect(heading, e)
		} else {
			heading, _ = keyPath(&parser, nil, e)
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	return tui.Rebind(changes, prefix)
}

// keyPath returns the parts of a node's key after those of its table, and its line.
func keyPath(parser *unstable.Parser, table []string, node *unstable.Node) (path []string, line int) {
	path = append(path, table...)
	for parts := node.Key(); parts.Next(); {
		path, line = append(path, string(parts.Node().Data)), parser.Shape(parts.Node().Raw).Start.Line
	}
	return path, line
}

// Source is the path of a file, from which an open console takes each edit.
type Source string

// Settings returns the console's settings. An error names the file without its folder, to fit on a line.
func (s Source) Settings() (tui.Settings, error) {
	c, err := Load(string(s))
	if c.Console.Source = s; err != nil {
		err = errors.New(strings.Replace(err.Error(), filepath.Dir(string(s))+"/", "", 1))
	}
	return c.Console, err
}

// Follow implements [tui.Source].
func (s Source) Follow(ctx context.Context, changed func(tui.Settings, error)) {
	last, _ := read(string(s))
	err := Watch(ctx, string(s), func() {
		if now, _ := read(string(s)); !bytes.Equal(now, last) {
			last = now
			changed(s.Settings())
		}
	})
	if err != nil {
		changed(tui.Settings{}, fmt.Errorf("%s cannot be watched, so an edit needs a restart: %w", fileName, err))
	}
}
