package vt

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// unmatched names the fixtures whose screen differs, and why. docs/terminal.md lists the same.
var unmatched = map[string]string{
	"t0060-DECSC": "a pending wrap is saved with the cursor, as DEC specifies; the fixture's xterm forgot it",
	"t0061-CSI_s": "the same, through CSI s",
}

// TestFixtures compares with screens that xterm showed. The fixtures are the xterm.js project's,
// and are read in place from the folder in PURSER_VT_FIXTURES.
func TestFixtures(t *testing.T) {
	dir := os.Getenv("PURSER_VT_FIXTURES")
	inputs, _ := filepath.Glob(filepath.Join(dir, "*.in"))
	if dir == "" || len(inputs) == 0 {
		t.Skip("there are no terminal fixtures; set PURSER_VT_FIXTURES to a copy of xterm.js's escape_sequence_files")
	}
	matched := 0
	for _, path := range inputs {
		name := strings.TrimSuffix(filepath.Base(path), ".in")
		input, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		shown, err := os.ReadFile(filepath.Join(dir, name+".text"))
		if err != nil {
			t.Fatal(err)
		}
		term := New(80, 25, 100)
		feed(term, string(bytes.ReplaceAll(input, []byte("\n"), []byte("\r\n"))))
		var want []string
		for line := range strings.Lines(string(shown)) {
			want = append(want, strings.TrimRight(line, " \r\n"))
		}
		_, excused := unmatched[name]
		switch got, want := shownText(term), strings.TrimRight(strings.Join(want, "\n"), "\n"); {
		case got == want && excused:
			t.Errorf("%s matches now; take it off the list", name)
		case got == want:
			matched++
		case !excused:
			t.Errorf("%s:\n%s\n--- want\n%s", name, got, want)
		}
	}
	t.Logf("%d of %d screens match", matched, len(inputs))
}
