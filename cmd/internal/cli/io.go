package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

func (a *app) ioCommands() []*cobra.Command {
	return []*cobra.Command{a.screenCommand(), a.sendCommand(), a.readCommand(), a.grepCommand(), a.replayCommand()}
}

func (a *app) screenCommand() *cobra.Command {
	var history int
	var ansi bool
	cmd := a.command("screen PANE", "Print a pane's screen as text, a line per row", 1, 1, func(ctx context.Context, args []string) error {
		if history < 0 {
			return usage("--history is negative; give a number of rows")
		}
		s, err := a.client.Screen(ctx, args[0], history)
		if err != nil {
			return err
		}
		lines := make([]string, len(s.Lines))
		for i, packed := range s.Lines {
			if line := screen.Line(packed); ansi {
				text, _ := screen.Full().AppendANSI(nil, line, 0, proto.MaxCols)
				lines[i] = string(text)
			} else {
				lines[i] = line.Text()
			}
		}
		if !a.json {
			_, err = io.WriteString(a.out, strings.Join(lines, "\n")+"\n")
			return err
		}
		return a.printJSON(struct {
			proto.Size
			Lines   []string `json:"lines"`
			CursorX int      `json:"cursor_x"`
			CursorY int      `json:"cursor_y"`
		}{s.Size, lines, s.CursorX, s.CursorY})
	})
	cmd.Flags().IntVar(&history, "history", 0, "put up to `N` rows of scrollback above it")
	cmd.Flags().BoolVar(&ansi, "ansi", false, "keep colours, styles and links")
	return cmd
}

func (a *app) readCommand() *cobra.Command {
	var read proto.ReadArgs
	cmd := a.command("read PANE", "Print a pane's output log, as clean text or raw", 1, 1, func(ctx context.Context, args []string) error {
		if read.Raw && !a.json && isTerminal(os.Stdout) {
			return proto.Errorf(proto.CodeRefused, "raw output could command this terminal; send it to a file or a pipe, or leave out --raw")
		} else if read.Limit > proto.MaxRead {
			return usage("--limit takes up to %d MiB; lower it, or leave it out to read to the end", proto.MaxRead>>20)
		}
		// Without a limit, text is printed to the end. One JSON object is one page.
		all, end, midLine := !a.json && !read.Follow && read.Limit == 0, int64(-1), false
		for more := true; more; {
			err := a.client.Read(ctx, args[0], read, func(out proto.Output) error {
				if end < 0 {
					end = out.Total
				}
				more = all && out.NextOffset < end && (out.NextOffset > out.Offset || out.Gap)
				read.From = out.NextOffset
				if out.Gap && midLine && !a.json { // the text on its two sides is not one line
					_, _ = io.WriteString(a.out, "\n") // the next write reports a failure
				}
				if out.Gap || out.Text != "" {
					midLine = out.Text != "" && !strings.HasSuffix(out.Text, "\n")
				}
				return a.printOutput(out, read.Raw)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Flags().Int64Var(&read.From, "from", 0, "start at this byte `offset` of the raw output; negative counts from the end")
	cmd.Flags().IntVar(&read.Limit, "limit", 0, fmt.Sprintf("read at most so many `bytes` of it, up to %d MiB (default: all, or with --json %[1]d MiB)", proto.MaxRead>>20))
	cmd.Flags().BoolVar(&read.Raw, "raw", false, "keep escape sequences and control characters")
	cmd.Flags().BoolVar(&read.Follow, "follow", false, "go on until the pane ends")
	return cmd
}

func (a *app) printOutput(out proto.Output, raw bool) error {
	if a.json {
		if utf8.Valid(out.Data) { // only what "text" cannot carry stays in "data", as base64
			out.Text, out.Data = out.Text+string(out.Data), nil
		}
		return a.printJSON(out)
	}
	if out.Gap {
		note("purser: some output before offset %d is not available", out.Offset)
	}
	text := out.Text + string(out.Data)
	if !raw { // it is clean already, unless the other machine lies
		text = withoutControls(text)
	}
	_, err := io.WriteString(a.out, text)
	return err
}
