package cli

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) driveCommands() []*cobra.Command { return nil }

func (a *app) sendCommand() *cobra.Command {
	var in client.Input
	var file string
	cmd := a.command("send PANE [TEXT]", "Type into a pane: the text, then the keys, then Enter", 1, 2, func(ctx context.Context, args []string) (err error) {
		switch {
		case len(args) == 2 && file != "":
			return usage("give the text or --file, not both")
		case len(args) == 2:
			in.Text = []byte(args[1])
		case file != "":
			if in.Text, err = readInput(file); err != nil {
				return err
			}
		case len(in.Keys) == 0 && !in.Enter:
			return usage("there is nothing to send; give some text, --file, --key or --enter")
		}
		sent, err := a.client.Send(ctx, args[0], in)
		if err != nil {
			return err
		}
		return a.result(sent, "")
	})
	cmd.Flags().BoolVar(&in.Enter, "enter", false, "press Enter last")
	cmd.Flags().StringArrayVar(&in.Keys, "key", nil, "press these `keys`, by their tmux names: C-c, Escape, \"Down Enter\"; repeatable")
	cmd.Flags().StringVar(&file, "file", "", "type the text of this `file`, or - for standard input")
	return cmd
}

// readInput returns a file's text, without a byte-order mark or the CR of a CRLF. It reads only
// enough of one that is too large for the daemon to refuse it.
func readInput(path string) ([]byte, error) {
	source := os.Stdin
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, proto.Errorf(proto.CodeNotFound, "%v; check the path after --file", err)
		}
		defer source.Close()
	}
	text, err := io.ReadAll(io.LimitReader(source, proto.MaxInput+1))
	if len(text) > proto.MaxInput {
		return text, err
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), err
}
