package golden

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/source"
)

var (
	record     = flag.Bool("record", false, "add the new lines to the lists")
	allowBreak = flag.Bool("break", false, "with -record, also drop the lines that no longer hold")
)

func TestNothingPromisedHasChanged(t *testing.T) {
	m, err := source.Load()
	if err != nil {
		t.Fatal(err)
	}
	for name, list := range map[string]func(*testing.T, *source.Module) []string{
		"commands": commands, "output": output, "codes": codes, "operations": operations, "routes": routes, "wire": wire,
		"mcp": tools, "settings": settings, "actions": actions, "go": exported, "stored": stored, "metrics": metrics,
	} {
		t.Run(name, func(t *testing.T) {
			if lines := list(t, m); !t.Failed() {
				if err := hold(filepath.Join("testdata", name+".txt"), lines, *record, *allowBreak); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

// hold compares lines with the list at path, or records them there.
func hold(path string, lines []string, record, allowBreak bool) error {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	kept := slices.Sorted(slices.Values(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })))
	gone, added := without(kept, lines, "- "), without(lines, kept, "+ ")
	switch {
	case gone != "" && (!record || !allowBreak):
		return errors.New("this breaks programs that rely on " + path + "; keep what was there, and add beside it:" + gone + added)
	case record:
		return os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644)
	case added != "":
		return errors.New(path + " lacks these; `make golden` records them, and so promises them for ever:" + added)
	}
	return nil
}

func without(all, sorted []string, mark string) (text string) {
	for _, line := range all {
		if _, found := slices.BinarySearch(sorted, line); !found {
			text += "\n" + mark + line
		}
	}
	return text
}

func TestRecordingRefusesARemovalUnlessTold(t *testing.T) {
	for _, c := range []struct {
		lines              string
		record, allowBreak bool
		says, leaves       string
	}{
		{"b a", false, false, "", "a b"},
		{"a b c", false, false, "make golden", "a b"},
		{"a b c", true, false, "", "a b c"},
		{"a c", false, false, "\n- b\n+ c", "a b"},
		{"a c", true, false, "breaks", "a b"},
		{"a c", false, true, "breaks", "a b"},
		{"a c", true, true, "", "a c"},
	} {
		path := filepath.Join(t.TempDir(), "list")
		if err := os.WriteFile(path, []byte("a\nb\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := hold(path, strings.Fields(c.lines), c.record, c.allowBreak)
		left, _ := os.ReadFile(path)
		if (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) || strings.Join(strings.Fields(string(left)), " ") != c.leaves {
			t.Errorf("%+v gave %v, and left %q", c, err, left)
		}
	}
}
