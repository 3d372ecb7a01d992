package preview

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/screen"
)

func TestCropKeepsWhatMatters(t *testing.T) {
	for _, c := range []struct {
		name, rows string
		cursor     screen.Cursor
		modes      screen.ModeFlags
		want       string
	}{
		{"a fresh shell", "ab......", screen.Cursor{Y: 1, Visible: true}, 0, "ab."},
		{"a full shell", "abcdefgh", screen.Cursor{Y: 7, Visible: true}, 0, "fgh"},
		{"a menu under the prompt", "abcdef..", screen.Cursor{Y: 4, Visible: true}, 0, "def"},
		{"an editor", "abcdefgh", screen.Cursor{Y: 2, Visible: true}, screen.AltScreen, "bcd"},
		{"a monitor", "abcdefgh", screen.Cursor{Y: 7}, screen.AltScreen, "abc"},
		{"a progress bar", "abcdefg.", screen.Cursor{Y: 6}, 0, "efg"},
	} {
		s := screen.Screen{State: screen.State{Cursor: c.cursor, Modes: screen.Modes{Flags: c.modes}}}
		for _, r := range c.rows {
			s.Lines = append(s.Lines, screen.Line(strings.Trim(string(r), ".")))
		}
		var got string
		for _, line := range crop(s, 3) {
			got += (line.Text() + ".")[:1]
		}
		if got != c.want {
			t.Errorf("%s shows %q, want %q", c.name, got, c.want)
		}
	}
}
