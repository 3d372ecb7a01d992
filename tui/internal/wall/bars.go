package wall

import (
	"fmt"
	"image"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// roll names every tile, in lines.
func roll(tiles []*tile, width int) []string {
	lines := []string{""}
	for _, t := range tiles {
		name := theme.Clean(view.Name(t.pane))
		if t.missed {
			name += " (dropped)"
		}
		if last := &lines[len(lines)-1]; *last == "" {
			*last = name
		} else if ansi.StringWidth(*last+name)+4 <= width {
			*last += "  " + name
		} else {
			lines = append(lines, name)
		}
	}
	return lines
}

// banner returns the rows above the tiles. While browsing, drawBars fills the one row.
func (w *wall) banner(width int) []string {
	panes := strings.ToUpper(theme.Count(len(w.targets), "pane"))
	switch w.mode {
	case typing:
		return []string{"TYPING IN " + theme.Clean(view.Name(w.focused().pane))}
	case confirming:
		return append([]string{"TYPE IN " + panes + " AT ONCE? Every key will go to:"}, roll(w.targets, width)...)
	case broadcasting:
		return append([]string{"!! EVERY KEY GOES TO " + panes + " !!"}, roll(w.targets, width)...)
	}
	return []string{""}
}

func (w *wall) drawBars(g grid) {
	width, height := w.cols, w.rows
	style := tone(theme.Bad, screen.Reverse)
	if w.mode == typing {
		style = tone(theme.Good, screen.Bold, screen.Reverse)
	}
	if w.mode == browsing {
		w.drawCounts(g, width)
	} else {
		w.fill(image.Rect(0, 0, width, g.area.Min.Y), " ", style)
		for y, line := range w.banner(width) {
			w.text(1, y, width, span{line, style})
		}
	}
	if w.Notice == "" {
		w.text(1, height-1, width, w.hints(g, width-1)...)
		return
	}
	lines := wrap(theme.Clean(w.Notice), width-2)
	for i, line := range lines {
		y := height - len(lines) + i
		w.fill(image.Rect(0, y, width, y+1), " ", tone(theme.Plain))
		w.text(1, y, width, span{line, tone(theme.Warn)})
	}
}

func (w *wall) drawCounts(g grid, width int) {
	var place string
	if w.Zoomed {
		place = fmt.Sprintf("zoomed, %d of %d ", g.at+1, len(g.all))
	} else if g.pages() > 1 {
		place = fmt.Sprintf("page %d of %d ", g.first/g.size()+1, g.pages())
	}
	waiting := 0
	for _, t := range w.tiles {
		if t.waiting() {
			waiting++
		}
	}
	spans := []span{{" Wall ", tone(theme.Selected)}, {text: " " + theme.Count(len(w.tiles), "pane")}}
	if waiting > 0 {
		spans = append(spans, span{fmt.Sprintf("  ▲ %d waiting", waiting), tone(theme.Warn)})
	}
	if n := len(w.marked()); n > 0 {
		spans = append(spans, span{fmt.Sprintf("  ◆ %d marked", n), tone(theme.Accent)})
	}
	w.text(0, 0, width-len(place)-1, spans...)
	w.text(max(width-len(place), 0), 0, width, span{text: place})
}

// hints returns the keys that apply, dropping from the end all but the way out until they fit.
func (w *wall) hints(g grid, width int) (spans []span) {
	scope, lead, kept := keys.OnWall, "", 2
	switch {
	case w.helped:
		return []span{{"any key returns", tone(theme.Dim)}}
	case w.mode == confirming:
		scope = keys.InConfirm
	case w.prefixed:
		scope, kept = keys.InTile, 1
		spans = []span{{" " + w.Prefix.String() + " ", tone(theme.Selected)}, {text: " "}}
		width -= len(w.Prefix.String()) + 3
	case w.sending():
		scope, lead, kept = keys.InTile, w.Prefix.String()+" ", 1
	}
	var hints [][]span
	for _, b := range keys.In(scope) {
		if b.Hint == "" || b.Action == keys.PageDown && g.pages() < 2 || b.Action == keys.TypeMarked && len(w.marked()) == 0 {
			continue
		}
		key, word := theme.Accent, theme.Plain
		if w.whyNot(b.Action) != "" {
			key, word = theme.Dim, theme.Dim
		}
		hint := []span{{lead + keys.LabelIn(scope, b.Action), tone(key)}, {" " + b.Hint + "  ", tone(word)}}
		hints, width = append(hints, hint), width-ansi.StringWidth(hint[0].text+hint[1].text)
	}
	for i := len(hints) - kept - 1; i > 0 && width < -2; i-- {
		hints[i], width = nil, width+ansi.StringWidth(hints[i][0].text+hints[i][1].text)
	}
	for _, hint := range hints {
		spans = append(spans, hint...)
	}
	last := &spans[len(spans)-1]
	last.text = strings.TrimRight(last.text, " ")
	return spans
}
