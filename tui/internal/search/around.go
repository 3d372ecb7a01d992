package search

import (
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// reach is how much output is read on either side of a line.
const reach = 8 << 10

// around is the lines on either side of the hit with an id.
type around struct {
	id            string
	before, after []string
}

// Reading implements [view.Reader].
func (v *View) Reading() view.Reading {
	h, ok := v.table.Selected()
	if !ok {
		return view.Reading{}
	}
	c := v.env.Client
	return view.Reading{What: h.id(), Read: func(ctx context.Context) func() {
		read := func(from, to int64) (lines []string) {
			_ = c.Read(ctx, client.Ref(*h.pane), proto.ReadArgs{From: from, Limit: int(to - from)}, func(out proto.Output) error { // if it fails, the line stands alone
				if out.Offset < to && out.Text != "" {
					lines = strings.Split(strings.TrimSuffix(out.Text, "\n"), "\n")
				}
				if out.Gap { // the limit then reaches too far
					lines = lines[:max(slices.Index(lines, h.Line), 0)]
				}
				return nil
			})
			return lines
		}
		a := around{id: h.id(), after: read(h.Offset, h.Offset+reach)}
		if a.after = a.after[min(len(a.after), 1):]; h.Offset > 0 {
			a.before = read(max(h.Offset-reach, 0), h.Offset)
		}
		return func() { v.around = a }
	}}
}

// Detail implements [view.Detailed].
func (v *View) Detail(int) (title string, lines []string) {
	h, ok := v.table.Selected()
	if !ok {
		return "", nil
	}
	before, after, found := strings.Cut(row(h.excerpt()), h.matched())
	if lines = []string{theme.Accent.Render("▸ ") + theme.Strong.Render(before)}; found {
		lines[0] += theme.Warn.Render(h.matched()) + theme.Strong.Render(after)
	}
	if height := v.env.DetailSize.Rows; v.around.id == h.id() {
		after := v.around.after[:min(len(v.around.after), max(height-1-min(len(v.around.before), height/2), 0))]
		for _, text := range slices.Backward(v.around.before[max(len(v.around.before)-max(height-1-len(after), 0), 0):]) {
			lines = slices.Insert(lines, 0, "  "+row(text))
		}
		for _, text := range after {
			lines = append(lines, "  "+row(text))
		}
	}
	return view.Name(*h.pane) + "  " + h.Time.Local().Format("2 Jan 15:04:05"), lines
}

// row keeps a line's indentation, which cleaning would drop.
func row(line string) string {
	line = strings.ReplaceAll(line, "\t", "    ")
	return line[:len(line)-len(strings.TrimLeft(line, " "))] + theme.Clean(line)
}
