package tty

import (
	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/theme"
)

// AppendText adds text to a line whose style is from, and returns the line with the new style.
func AppendText(line screen.Line, from, style screen.Style, text string) screen.Line {
	line = line.AppendStyle(from, style)
	for g := displaywidth.StringGraphemes(theme.Fold(text)); g.Next(); {
		if g.Width() > 0 && len(g.Value()) <= screen.MaxCluster {
			line = line.AppendCell([]byte(g.Value()), g.Width() > 1)
		}
	}
	return line
}
