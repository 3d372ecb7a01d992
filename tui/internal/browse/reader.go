package browse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// readBytes is how much of a file is held at once. Scrolling past it reads the part around that place.
const readBytes = 128 << 10

// reader is the dialog that pages through a file of any size.
type reader struct {
	v *View
	// of is the row that it was opened on. If that is a line, it is highlighted.
	of row
	window
	// anchor is the offset to put at the top when the lines are next wrapped, or -1.
	anchor int64

	// rows are the lines wrapped to width; lineOf has each one's line.
	rows               []string
	lineOf             []int
	top, width, height int
}

// read is the work that opens a file at an offset.
func (v *View) read(ctx context.Context, r row, at int64) view.Outcome {
	from := at - readBytes/2
	if at == atEnd {
		from = atEnd
	}
	w, err := v.window(ctx, r.Path, from, readBytes)
	if err != nil {
		return view.Outcome{Err: err}
	}
	opened := &reader{v: v, of: r, window: w, anchor: at}
	// Keys that were typed ahead come before it is drawn. The root keeps three lines for itself.
	return view.Outcome{Open: opened, Change: func() { opened.fit(v.env.Size.Cols, v.env.Size.Rows-3) }}
}

func (r *reader) Scopes() []keys.Scope { return []keys.Scope{keys.InFile} }

func (r *reader) Input(tea.Msg) {}

func (r *reader) Commands() view.Commands {
	scroll := func(by int) view.Command {
		return view.Command{Run: func() view.Outcome {
			r.top += by
			if r.top < 0 && r.from > 0 || r.top+r.height > len(r.rows) && r.to < r.file.Size {
				r.clamp()
				return r.jump(r.offsetPast(by))
			}
			r.clamp()
			return view.Outcome{}
		}}
	}
	return view.Commands{
		keys.Cancel: view.Dismiss(), keys.Down: scroll(1), keys.Up: scroll(-1), keys.PageDown: scroll(r.height), keys.PageUp: scroll(-r.height),
		keys.Top:      {Run: func() view.Outcome { return r.jump(0) }},
		keys.Bottom:   {Run: func() view.Outcome { return r.jump(atEnd) }},
		keys.Download: view.Opens("", func() view.Dialog { return r.v.downloadForm([]row{{File: r.file}}) }),
	}
}

// offsetPast returns where to read on from, at the window's edge. That is the top row, unless one long line
// fills so much of the window that reading around it would get no further.
func (r *reader) offsetPast(by int) int64 {
	if len(r.rows) == 0 || by < 0 {
		return r.from
	}
	return max(r.starts[r.lineOf[r.top]], r.to-readBytes/4)
}

func (r *reader) jump(at int64) view.Outcome {
	return view.Outcome{Doing: "reading", Work: func(ctx context.Context) view.Outcome { return r.v.read(ctx, r.of, at) }}
}

func (r *reader) clamp() { r.top = max(min(r.top, len(r.rows)-r.height), 0) }

func (r *reader) wrap(width int) {
	if r.anchor < 0 && len(r.rows) > 0 {
		r.anchor = r.starts[r.lineOf[r.top]]
	}
	r.width, r.rows, r.lineOf = width, nil, nil
	for i, line := range r.lines {
		for part := range strings.SplitSeq(ansi.Hardwrap(line, width, true), "\n") {
			r.rows, r.lineOf = append(r.rows, part), append(r.lineOf, i)
		}
	}
	if len(r.rows) > 0 {
		line := r.lineAt(r.anchor)
		first, _ := slices.BinarySearch(r.lineOf, line)
		r.top = first + int(min(max(r.anchor-r.starts[line], 0)/int64(width), int64(len(r.rows))))
	}
	if r.anchor == r.of.Offset && r.of.Line > 0 {
		r.top -= r.height / 3
	}
	r.anchor = -1
}

func (r *reader) fit(width, height int) {
	if r.height = max(height-2, 1); r.width != max(width-4, 2) {
		r.wrap(max(width-4, 2))
	}
	r.clamp()
}

func (r *reader) Render(width, height int) []string {
	r.fit(width, height)
	found, reached := -1, r.to
	if r.of.Line > 0 && r.from <= r.of.Offset && r.of.Offset < r.to {
		found = r.lineAt(r.of.Offset)
	}
	var lines []string
	for i := r.top; i < min(r.top+r.height, len(r.rows)); i++ {
		if lines = append(lines, " "+r.rows[i]); r.lineOf[i] == found {
			lines[len(lines)-1] = " " + theme.Warn.Render(r.rows[i])
		}
	}
	if next := r.top + r.height; next < len(r.rows) {
		reached = r.starts[r.lineOf[next]]
	}
	corner := fmt.Sprintf("%d%% of %s", 100*max(reached, 1)/max(r.file.Size, 1), proto.FormatSize(r.file.Size))
	return theme.Box{Title: theme.Strong.Render(theme.Clean(r.file.Name.Show())), Corner: theme.Dim.Render(corner), Border: theme.Accent}.Render(lines, width, height)
}
