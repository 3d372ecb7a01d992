package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// The commands that bring sessions to this machine, and let them leave it.

func describeChoice(c proto.SyncChoice) string {
	what := map[proto.Holding]string{proto.HoldsSummary: "summaries", proto.HoldsTranscript: "full transcripts, with well-known secrets masked"}[c.Send]
	return cmp.Or(what, "nothing") + when(len(c.Include) > 0, "; only from "+strings.Join(c.Include, ", ")) + when(len(c.Exclude) > 0, "; never from "+strings.Join(c.Exclude, ", "))
}

func (a *app) captured(c proto.Capture) error {
	for _, problem := range c.Problems {
		note("purser: %s", problem)
	}
	if c.Beyond > 0 {
		note("Sessions of which the catalog has more than that covers: %d. `purser sessions sync --withdraw` takes it out.", c.Beyond)
	}
	lines := []string{
		"folders    " + cmp.Or(strings.Join(c.Folders, ", "), "none"),
		fmt.Sprintf("sessions   %d%s", c.Sessions, when(c.Synced > 0, fmt.Sprintf(", of which the catalog has %d", c.Synced))),
		"sends      " + describeChoice(c.Sync),
	}
	return a.result(c, proto.CleanText(strings.Join(lines, "\n"), proto.MaxRequest))
}

func (a *app) captureCommand() *cobra.Command {
	var off bool
	cmd := a.command("capture [claude | codex | FOLDER]...", "Have this machine read the sessions in a folder, from now on; bare, say what it reads", 0, -1, func(ctx context.Context, words []string) (err error) {
		if off && len(words) == 0 {
			return usage("--off needs a folder; `purser sessions capture` lists them")
		}
		c, err := a.client.Capture(ctx, proto.CaptureArgs{})
		for i := 0; err == nil && i < len(words); i++ {
			args := proto.CaptureArgs{Off: off}
			if args.Folder, err = client.HarnessFolder(words[i]); err == nil {
				c, err = a.client.Capture(ctx, args)
			}
		}
		if err != nil {
			return err
		}
		return a.captured(c)
	})
	cmd.Flags().BoolVar(&off, "off", false, "stop reading it; the catalog keeps what it has")
	return cmd
}

func (a *app) importCommand() *cobra.Command {
	return a.command("import FILE", "Keep a copy of one transcript of Claude Code or Codex, and print its id", 1, 1, func(ctx context.Context, args []string) error {
		path, err := client.Folder(args[0])
		if err != nil {
			return err
		}
		s, err := a.client.ImportSession(ctx, path)
		if err != nil {
			return err
		}
		for _, flaw := range s.Warnings() {
			note("purser: %s: %s", args[0], flaw)
		}
		return a.result(s, s.ID)
	})
}

func (a *app) syncCommand() *cobra.Command {
	var (
		full, summaries, off, everywhere bool
		include, exclude                 []string
		args                             proto.SyncArgs
	)
	cmd := a.command("sync [--full | --summaries | --off]", "Choose what this machine sends to the team's catalog, and send it", 0, 0, func(ctx context.Context, _ []string) error {
		if (full || summaries || off) && !exactlyOne(full, summaries, off) {
			return usage("give one of --full, --summaries and --off")
		}
		was, err := a.client.Capture(ctx, proto.CaptureArgs{})
		if err != nil {
			return err
		}
		choice := was.Sync
		if full || summaries || off {
			choice.Send = proto.Holding(when(full, string(proto.HoldsTranscript)) + when(summaries, string(proto.HoldsSummary)))
		}
		if everywhere {
			choice.Include, choice.Exclude = nil, nil
		}
		if choice.Include, err = withFolders(choice.Include, include); err != nil {
			return err
		} else if choice.Exclude, err = withFolders(choice.Exclude, exclude); err != nil {
			return err
		}
		if full || summaries || off || everywhere || len(include)+len(exclude) > 0 {
			args.Choice = &choice
		}
		now, err := a.client.SyncSessions(ctx, args)
		if err != nil {
			return err
		} else if args.Choice == nil && !args.Withdraw && now.Sync.Send == "" {
			return proto.Errorf(proto.CodeRefused, "nothing leaves this machine until you choose: `purser sessions sync --summaries` sends titles, folders and token counts, and --full sends transcripts too")
		}
		return a.captured(now)
	})
	cmd.Long = cmd.Short + ".\n\nThe choice lasts, and sessions are sent as they grow. What is left out of a command stays as it was.\nA session is private to you until you share it."
	flags := cmd.Flags()
	flags.BoolVar(&full, "full", false, "send whole transcripts, with well-known secrets masked")
	flags.BoolVar(&summaries, "summaries", false, "send only titles, folders, times and token counts")
	flags.BoolVar(&off, "off", false, "send nothing more")
	flags.StringArrayVar(&include, "include", nil, "send only the sessions that began in or under a `folder` given so; repeatable")
	flags.StringArrayVar(&exclude, "exclude", nil, "never send one that ran in or under this `folder`; repeatable")
	flags.BoolVar(&everywhere, "all-folders", false, "forget the folders that were included and excluded before")
	flags.BoolVar(&args.Withdraw, "withdraw", false, "take out of the catalog what the choice does not cover, of the sessions that this machine still has")
	return cmd
}

// withFolders returns a list with those that were typed added to it.
func withFolders(list, typed []string) ([]string, error) {
	for _, word := range typed {
		folder, err := client.Folder(word)
		if err != nil || strings.TrimSpace(word) == "" {
			return nil, cmp.Or(err, usage("a folder is empty; give its path"))
		} else if !slices.Contains(list, folder) {
			list = append(list, folder)
		}
	}
	return list, nil
}
