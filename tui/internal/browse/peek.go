package browse

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// A preview reads peekBytes of a file, or peekEntries of a folder.
	peekBytes, peekEntries = 16 << 10, 200
	// peekAfter lets a held key pass over rows without reading each.
	peekAfter = 40 * time.Millisecond
)

// peek is the preview of the row with an id.
type peek struct {
	id    string
	lines []string
	// at is the line that was found, or -1.
	at int
}

// Reading implements [view.Reader]. It previews the selected row, and lists the folder again once the grants have changed.
func (v *View) Reading() view.Reading {
	r, selected := v.table.Selected()
	here, relist := v.path, v.epoch != v.env.Epoch && v.found == nil && len(v.rows) <= proto.MaxListing
	if !v.env.Reachable(v.machine) {
		return view.Reading{}
	} else if relist {
		return view.Reading{What: v.env.Epoch, Read: func(ctx context.Context) func() {
			f, err := v.list(ctx, here, "")
			return func() { v.relisted(here, f, err) }
		}}
	} else if !selected {
		return view.Reading{}
	}
	return view.Reading{What: id(r), Read: func(ctx context.Context) func() {
		select {
		case <-ctx.Done():
		case <-time.After(peekAfter):
		}
		p := v.look(ctx, r)
		return func() { v.peek = p }
	}}
}

func (v *View) relisted(at proto.Path, f folder, err error) {
	switch code := proto.CodeOf(err); {
	case v.path != at:
	case err == nil:
		v.show(f, "")
	case code == proto.CodeNotFound || code == proto.CodeDenied:
		v.show(folder{path: at}, "")
		v.fault = err
	default:
		v.epoch = v.env.Epoch // what is shown stands, and the fleet's own fault says why
	}
}

func (s source) look(ctx context.Context, r row) peek {
	p := peek{id: id(r), at: -1}
	var err error
	if r.Type != proto.TypeFile {
		var page proto.Listing
		if page, err = s.client.ListDir(ctx, s.machine, proto.ListDirArgs{Path: r.Path, Limit: peekEntries}); page.Of.Type == proto.TypeDir {
			p.lines = entryLines(page)
			return p
		}
	}
	var w window
	if err == nil {
		w, err = s.window(ctx, r.Path, r.Offset-peekBytes/2, peekBytes)
	}
	switch {
	case err != nil:
		cause, _, _ := strings.Cut(err.Error(), "; ")
		p.lines = []string{theme.Dim.Render(theme.Clean(cause))}
	case len(w.lines) == 0:
		p.lines = []string{theme.Dim.Render("empty")}
	default:
		if p.lines = w.lines; r.Line > 0 {
			p.at = w.lineAt(r.Offset)
		}
	}
	return p
}

func entryLines(page proto.Listing) (lines []string) {
	rows := make([]row, len(page.Files))
	for i, f := range page.Files {
		rows[i].File = f
	}
	slices.SortFunc(rows, foldersFirst)
	for _, r := range rows {
		cell := new(View).nameCell(r)
		lines = append(lines, cell.Tone.Render(theme.Clean(cell.Text)))
	}
	if len(lines) == 0 {
		return []string{theme.Dim.Render("empty")}
	}
	return lines
}

// Detail implements [view.Detailed].
func (v *View) Detail(width int) (title string, lines []string) {
	r, ok := v.table.Selected()
	if !ok {
		return "", nil
	} else if title = r.Name.Show(); v.peek.id != id(r) {
		return title, []string{""}
	}
	height := max(v.env.DetailSize.Rows, 1)
	from := max(v.peek.at-height/3, 0)
	for i, line := range v.peek.lines[from:min(from+height+1, len(v.peek.lines))] {
		if line = theme.Cut(line, width); from+i == v.peek.at {
			line = theme.Warn.Render(line)
		}
		lines = append(lines, line)
	}
	return title, lines
}

// window is a part of a file, as lines that are safe to draw.
type window struct {
	file proto.File
	// The lines are of the bytes from from up to to. starts holds where each begins.
	from, to int64
	lines    []string
	starts   []int64
}

// window reads about size bytes from an offset, or if that is past the end the last so many. Of text it keeps whole lines.
func (s source) window(ctx context.Context, at proto.Path, from, size int64) (w window, err error) {
	const perLine = 16
	var content bytes.Buffer
	args := proto.CatArgs{Path: at, From: max(from, 0) / perLine * perLine, Limit: size}
	if from == atEnd {
		args.From = -size
	}
	if w.file, err = s.client.Cat(ctx, s.machine, args, &capped{&content, size}); err != nil {
		return w, err
	}
	w.from, _ = args.Span(w.file.Size)
	data := content.Bytes()
	if w.to = w.from + int64(len(data)); bytes.IndexByte(data, 0) >= 0 {
		for part := range slices.Chunk(data, perLine) {
			offset := w.from + int64(len(w.lines)*perLine)
			codes, text, _ := strings.Cut(strings.TrimSuffix(hex.Dump(part)[8:], "|\n"), "|") // without its bars, it fits 80 columns
			w.lines, w.starts = append(w.lines, fmt.Sprintf("%08x", offset)+codes+text), append(w.starts, offset)
		}
		return w, nil
	}
	if cut := bytes.IndexByte(data, '\n') + 1; w.from > 0 && cut < len(data)/4 {
		data, w.from = data[cut:], w.from+int64(cut)
	}
	if cut := bytes.LastIndexByte(data, '\n') + 1; w.to < w.file.Size && cut > len(data)*3/4 {
		data, w.to = data[:cut], w.from+int64(cut)
	}
	offset := w.from
	for line := range bytes.Lines(data) {
		w.lines, w.starts = append(w.lines, untab(strings.TrimSuffix(proto.SpellOut(string(line)), "\n"))), append(w.starts, offset)
		offset += int64(len(line))
	}
	return w, nil
}

// atEnd is an offset past any file's end.
const atEnd = 1 << 62

func (w window) lineAt(offset int64) int {
	i, exact := slices.BinarySearch(w.starts, offset)
	if !exact {
		i--
	}
	return max(i, 0)
}

// capped fails if a machine sends more than it was asked for.
type capped struct {
	*bytes.Buffer
	limit int64
}

func (c *capped) Write(p []byte) (int, error) {
	if int64(c.Len()+len(p)) > c.limit {
		return 0, proto.Errorf(proto.CodeProtocol, "the machine sent more of the file than it was asked for")
	}
	return c.Buffer.Write(p)
}

func untab(line string) string {
	const stop = 4
	var b strings.Builder
	for column := 0; ; {
		before, after, found := strings.Cut(line, "\t")
		if b.WriteString(before); !found {
			return b.String()
		}
		column += ansi.StringWidth(before)
		b.WriteString(strings.Repeat(" ", stop-column%stop))
		line, column = after, 0
	}
}
