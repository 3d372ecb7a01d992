package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) driveCommands() []*cobra.Command {
	return []*cobra.Command{a.execCommand(), a.waitCommand(), a.eventsCommand(), a.clawsCommand()}
}

func (a *app) sendCommand() *cobra.Command {
	var in client.Input
	var file string
	var paste bool
	var cmd *cobra.Command
	cmd = a.command("send PANE [TEXT]", "Type into a pane: the text (- for standard input), then the keys, then Enter", 1, 2, func(ctx context.Context, args []string) (err error) {
		if cmd.Flags().Changed("paste") {
			in.Paste = &paste
		}
		if len(args) == 1 && file == "" && len(in.Keys) == 0 && !in.Enter && piped() { // a bare --enter in a script must not eat the script's input
			file = "-"
		}
		switch {
		case len(args) == 2 && file != "":
			return usage("give the text or --file, not both")
		case len(args) == 2 && args[1] != "-":
			in.Text = []byte(args[1])
		case len(args) == 2 || file != "":
			if in.Text, err = readInput(cmp.Or(file, "-")); err != nil {
				return err
			}
		}
		if len(args) == 1 && len(in.Text)+len(in.Keys) == 0 && !in.Enter && (file == "" || file == "-") {
			return usage("there is nothing to send; give some text, --file, --key or --enter")
		}
		sent, err := a.client.Send(ctx, args[0], in)
		if err != nil {
			return err
		} else if sent.Warning != "" && !a.json {
			note("purser: sent, but %s", sent.Warning)
		}
		return a.result(sent, "")
	})
	cmd.Flags().BoolVar(&in.Enter, "enter", false, "press Enter last")
	cmd.Flags().StringArrayVar(&in.Keys, "key", nil, "press these `keys`, by their tmux names: C-c, Escape, \"Down Enter\"; repeatable")
	cmd.Flags().StringVar(&file, "file", "", "type the text of this `file`, or - for standard input")
	cmd.Flags().BoolVar(&paste, "paste", false, "send the text as one paste, if the program takes pastes; =false types it (default: paste several lines)")
	cmd.Flags().BoolVar(&in.Strict, "strict", false, "refuse unless a shell is in the foreground")
	cmd.Flags().BoolVar(&in.Force, "force", false, "type even into a person's half-typed line")
	return cmd
}

// piped reports whether standard input is a pipe or a file.
func piped() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeNamedPipe != 0)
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
	if err == nil && len(text)%2 == 0 && (bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff})) {
		text, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text)
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), err
}
