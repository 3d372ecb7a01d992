package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui"
)

func (a *app) continueCommand() *cobra.Command {
	var (
		args    proto.ContinueArgs
		machine string
		attach  bool
	)
	cmd := a.command("continue ID", "Write a session as a new one, open that in a pane, and print its id", 1, 1, func(ctx context.Context, words []string) error {
		if attach && (args.NoOpen || tui.CheckTerminal() != nil) {
			return usage("--attach needs a terminal and a pane; leave it out in a script, or with --no-open")
		}
		s, err := a.client.Session(ctx, words[0])
		if args.BaseEnv = a.envFor(ctx, machine); err == nil && args.BaseEnv != nil && args.Dir != "" {
			args.Dir, err = client.Folder(args.Dir)
		}
		if err != nil {
			return err
		}
		made, err := a.client.Continue(ctx, s, machine, args)
		if err != nil {
			return err
		}
		note("Continued as %s on %s, in %s. Fidelity: %s.", made.Session.Harness, made.Session.Machine, made.Session.Dir, made.Fidelity)
		if lost := made.Losses(); lost != "" {
			note("Left out: %s.", lost)
		}
		for _, text := range made.Notes {
			note("Note: %s.", text)
		}
		if made.Pane == nil {
			note("To open it, run this in that folder: %s", shellLine(made.Command))
		} else if attach {
			return a.attach(ctx, client.Ref(*made.Pane), false)
		} else {
			note("`purser attach %s%s` shows it.", when(args.BaseEnv == nil, made.Pane.Machine+"/"), made.Pane.Name)
		}
		return a.result(made, made.Session.ID)
	})
	flags := cmd.Flags()
	flags.StringVar(&machine, "machine", "", "on this `machine`, where you need operate")
	flags.StringVar(&args.As, "as", "", "for this `harness`: claude or codex (default: its own)")
	flags.StringVar(&args.Dir, "cwd", "", "in this `folder` (default: the one that it began in)")
	flags.StringVar(&args.Name, "name", "", "the pane's `name`")
	flags.BoolVar(&args.Lossless, "lossless", false, "refuse if anything would be dropped, or was masked")
	flags.BoolVar(&args.NoOpen, "no-open", false, "only write it")
	flags.BoolVar(&attach, "attach", false, "attach to the pane")
	return cmd
}
