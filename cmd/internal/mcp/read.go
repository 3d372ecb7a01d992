package mcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

func readTool() tool {
	return tool{
		name: "read", title: "Read a pane's output", effect: looks,
		description: "Read what a pane has printed, as plain text: by default the end of it, or a page from an offset that send, exec, wait or read gave. " +
			"It does not wait for more. For a full-screen program or an agent, which redraws itself, use screen.",
		bounds: map[string]bound{"from": between(0, 1<<53), "to": between(1, 1<<53), "max_bytes": outputSizes()},
	}
}

type readArgs struct {
	Pane     string `json:"pane" jsonschema:"NAME, or MACHINE/NAME."`
	From     *int64 `json:"from,omitempty" jsonschema:"The offset to start at; 0 is the pane's start. Offsets count raw bytes, not this text's. Default: the last page."`
	To       int64  `json:"to,omitempty" jsonschema:"The offset to stop at. Without from, you get the page that ends there."`
	MaxBytes int    `json:"max_bytes,omitempty" jsonschema:"The most text to return. Default 16384, from 256 to 65536."`
}

type page struct {
	Text       string `json:"text"`
	Offset     int64  `json:"offset"`
	NextOffset int64  `json:"next_offset" jsonschema:"Give this as from, to read on."`
	Total      int64  `json:"total" jsonschema:"The offset of the end of all output so far."`
	Gap        bool   `json:"gap" jsonschema:"Some output before offset was asked for, and is not available."`
	Note       string `json:"note,omitempty"`
}

// readPage reads so many raw bytes.
func (s *Server) readPage(ctx context.Context, args readArgs, size int64) (out proto.Output, err error) {
	from := -size
	if args.From != nil {
		from = *args.From
	} else if args.To > 0 {
		from = max(args.To-size, 0)
	}
	if args.To > 0 {
		size = min(size, args.To-from)
	}
	err = s.Client.Read(ctx, args.Pane, proto.ReadArgs{From: from, Limit: int(size)}, func(o proto.Output) error { out = o; return nil })
	if rest := args.To - out.NextOffset; err == nil && args.From == nil && rest > 0 {
		// The daemon leaves a line that is cut short for the next page, but this reader is going backwards.
		err = s.Client.Read(ctx, args.Pane, proto.ReadArgs{From: out.NextOffset, Limit: int(rest)}, func(o proto.Output) error {
			if !o.Gap {
				out.Text, out.NextOffset = out.Text+o.Text, o.NextOffset
			}
			return nil
		})
	}
	return out, err
}

func (s *Server) read(ctx context.Context, args readArgs) (page, error) {
	if args.From != nil && args.To > 0 && args.To <= *args.From {
		return page{}, invalid("there is nothing from %d to %d; give a later to, or leave it out", *args.From, args.To)
	}
	limit := cmp.Or(args.MaxBytes, defaultOutput)
	var out proto.Output
	// Text can be longer than the bytes that it is made from. A shorter page then loses nothing, as cutting it would.
	for size := int64(limit); ; size /= 2 {
		var err error
		if out, err = s.readPage(ctx, args, size); err != nil {
			return page{}, err
		} else if len(out.Text) <= limit || size < minOutput/4 {
			break
		}
	}
	text, left := clip(out.Text, limit)
	more := out.NextOffset < min(cmp.Or(args.To, out.Total), out.Total) && (out.NextOffset > out.Offset || out.Gap)
	return page{text, out.Offset, out.NextOffset, out.Total, out.Gap, notes(
		when(out.Gap, "Output before offset %d is no longer kept, or is from before your access began.", out.Offset),
		when(!out.Gap && args.From == nil && out.Offset > 0, "There is earlier output: read with to %d.", out.Offset),
		when(more, "There is more: read from %d.", out.NextOffset),
		when(left > 0, "Some of this page is left out: raise max_bytes."),
		aboutBinary(text),
	)}, nil
}

func screenTool() tool {
	return tool{
		name: "screen", title: "See a pane's screen", effect: looks,
		description: "See what a pane shows now, as a person would, a line for each row. " +
			"Use it for a full-screen program, a menu or another agent, and before you answer a question with send.",
		bounds: map[string]bound{"history": between(0, 2000), "max_bytes": outputSizes()},
	}
}

type screenArgs struct {
	Pane     string `json:"pane" jsonschema:"NAME, or MACHINE/NAME."`
	History  int    `json:"history,omitempty" jsonschema:"Rows of scrollback to put above it, at most 2000."`
	MaxBytes int    `json:"max_bytes,omitempty" jsonschema:"The most text to return. Default 16384, from 256 to 65536."`
}

type shown struct {
	Text      string `json:"text" jsonschema:"The rows, without blank ones at the bottom."`
	Cols      int    `json:"cols"`
	Rows      int    `json:"rows"`
	CursorX   int    `json:"cursor_x" jsonschema:"The cursor's column, from 0."`
	CursorY   int    `json:"cursor_y" jsonschema:"Its row on the screen, from 0."`
	Truncated bool   `json:"truncated"`
	Note      string `json:"note,omitempty"`
}

func (s *Server) screen(ctx context.Context, args screenArgs) (shown, error) {
	view, err := s.Client.Screen(ctx, args.Pane, args.History)
	rows := make([]string, len(view.Lines))
	for i, packed := range view.Lines {
		rows[i] = screen.Line(packed).Text()
	}
	whole := strings.TrimRight(strings.Join(rows, "\n"), "\n")
	text := lastOf(whole, cmp.Or(args.MaxBytes, defaultOutput)) // the bottom is where a program asks
	left := len(whole) - len(text)
	return shown{text, view.Cols, view.Rows, view.CursorX, view.CursorY, left > 0,
		when(left > 0, "%d bytes are left out at the top: raise max_bytes, or use read.", left)}, err
}
