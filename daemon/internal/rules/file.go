package rules

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/purserhq/purser/assets"
	"github.com/purserhq/purser/proto"
)

const format = 1

// File holds the rules for one program.
type File struct {
	// Name is the file's, without its ending. Path is empty for a built-in file.
	Name string `toml:"-"`
	Path string `toml:"-"`

	Format   int `toml:"format"`
	Revision int `toml:"revision"`
	// Replace sets aside the built-in file of the same name, which is otherwise amended.
	Replace bool `toml:"replace"`
	// A process is the file's if it, or the script that it interprets, has a name in Programs or a path
	// that holds one of Paths; but not if it was given one of ExceptArgs.
	Programs   []string `toml:"programs"`
	Paths      []string `toml:"paths"`
	ExceptArgs []string `toml:"except_args"`
	Rules      []Rule   `toml:"rule"`

	compiling sync.Once
	compiled  []matcher
}

// Rule says that a pane is in a state if a region of it matches All the patterns, Any one, and None.
type Rule struct {
	ID string `toml:"id" json:"id"`
	// State is Unknown for a rule that only keeps lower ones from matching.
	State    proto.State `toml:"state" json:"state"`
	Priority int         `toml:"priority" json:"priority"`
	Region   string      `toml:"region" json:"region"`
	Lines    int         `toml:"lines" json:"lines,omitempty"`
	All      []string    `toml:"all" json:"all,omitempty"`
	Any      []string    `toml:"any" json:"any,omitempty"`
	None     []string    `toml:"none" json:"none,omitempty"`
	// Quote is a pattern that picks the message out of the region, and Message stands in for it.
	Quote    string `toml:"quote" json:"quote,omitempty"`
	Message  string `toml:"message" json:"message,omitempty"`
	Disabled bool   `toml:"disabled" json:"disabled"`
	// From is the user's file that wrote or amended the rule.
	From string `toml:"-" json:"from,omitempty"`
}

// BuiltIn returns the text of a built-in file.
func BuiltIn(name string) (string, bool) {
	text, err := assets.Rules.ReadFile("rules/" + name + ".toml")
	return string(text), err == nil
}

var builtIn = sync.OnceValue(func() (files []*File) {
	entries, _ := fs.ReadDir(assets.Rules, "rules") // they are embedded
	for _, entry := range entries {
		f := &File{Name: nameOf(entry.Name())}
		if text, _ := BuiltIn(f.Name); decode([]byte(text), f) == nil {
			files = append(files, f)
		}
	}
	return files
})

func nameOf(path string) string {
	return strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}

func decode(text []byte, f *File) error {
	return toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(f)
}

// Parse reads a user's file, and lays it over the built-in one of its name. An error names the line.
func Parse(path string, text []byte) (*File, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	f := &File{Name: nameOf(path), Path: path}
	// The format goes first: a newer file may have keys that this release does not know.
	if err := decode(text, f); f.Format > format {
		return nil, placesIn(path, text).errorf(top, "format", "this Purser reads format %d, not %d; upgrade purser", format, f.Format)
	} else if err != nil {
		return nil, explain(path, text, err)
	}
	at, base := placesIn(path, text), &File{}
	if i := slices.IndexFunc(builtIn(), func(b *File) bool { return b.Name == f.Name }); i >= 0 && !f.Replace {
		base = builtIn()[i]
	}
	has := func(key string) bool { return at.has(top, key) }
	f.Revision = cmp.Or(f.Revision, base.Revision)
	f.Programs, f.Paths = pick(has("programs"), f.Programs, base.Programs), pick(has("paths"), f.Paths, base.Paths)
	f.ExceptArgs = pick(has("except_args"), f.ExceptArgs, base.ExceptArgs)
	if err := f.check(at); err != nil {
		return nil, err
	}
	own := f.Rules
	f.Rules = slices.Clone(base.Rules)
	for n, r := range own {
		i := slices.IndexFunc(f.Rules, func(old Rule) bool { return old.ID == r.ID })
		switch {
		case i < 0:
			r.Region, i, f.Rules = cmp.Or(r.Region, regionBottom), len(f.Rules), append(f.Rules, Rule{})
		case f.Rules[i].From != "":
			return nil, at.errorf(n, "id", "there is already a rule %q in this file; give each its own id", r.ID)
		default:
			r = r.over(f.Rules[i], func(key string) bool { return at.has(n, key) })
		}
		if key, cause := r.fault(); cause != "" {
			return nil, at.errorf(n, key, "%s", cause)
		}
		r.From = path
		f.Rules[i] = r
	}
	return f, nil
}

// over returns old with the keys that r has.
func (r Rule) over(old Rule, has func(key string) bool) Rule {
	return Rule{
		ID: r.ID, State: pick(has("state"), r.State, old.State), Priority: pick(has("priority"), r.Priority, old.Priority),
		Region: pick(has("region"), r.Region, old.Region), Lines: pick(has("lines"), r.Lines, old.Lines),
		All: pick(has("all"), r.All, old.All), Any: pick(has("any"), r.Any, old.Any), None: pick(has("none"), r.None, old.None),
		Quote: pick(has("quote"), r.Quote, old.Quote), Message: pick(has("message"), r.Message, old.Message), Disabled: r.Disabled,
	}
}

func pick[T any](given bool, value, otherwise T) T {
	if given {
		return value
	}
	return otherwise
}
