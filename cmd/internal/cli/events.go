package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		args    proto.EventsArgs
		machine string
		kinds   []string
		limit   int
		output  bool
		cmd     *cobra.Command
	)
	cmd = a.command("events", "List what has happened to a machine's panes: commands, states, starts and ends", 0, 0, func(ctx context.Context, _ []string) error {
		for _, kind := range keywords(kinds...) {
			args.Kinds = append(args.Kinds, proto.EventKind(kind))
		}
		named, pane := client.Split(args.Pane)
		if machine, args.Pane = cmp.Or(named, machine), pane; client.IsGlob(machine) {
			return usage("events are numbered for each machine; name one")
		} else if limit < 0 || args.MaxOutput < 0 {
			return usage("--limit and --max-output take a number that is not negative")
		} else if args.MaxOutput > proto.MaxEventOutput {
			return usage("--max-output takes up to %d MiB; lower it, and get the rest from `purser read`", proto.MaxEventOutput>>20)
		}
		if args.MaxOutput == 0 || !a.json && !output {
			args.MaxOutput = -1
		}
		// Without a cursor nothing is missed, and a limit means the latest.
		resumed := cmd.Flags().Changed("since")
		args.Limit, args.Newest = limit, limit > 0 && !resumed
		all, count := []proto.Event{}, 0
		for more := true; more; {
			err := a.client.Events(ctx, machine, args, func(page proto.Events) error {
				for _, e := range page.Events {
					if count++; e.Kind == proto.EventGap && !resumed {
						count--
					} else if a.json && !args.Follow {
						all = append(all, e)
					} else if err := a.result(e, eventText(e)); err != nil {
						return err
					}
				}
				resumed, more = true, page.More && (limit == 0 || count < limit)
				if args.Since, args.Newest = page.Cursor, false; limit > 0 {
					args.Limit = limit - count
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		if count == 0 && !a.json {
			note("There are no events after number %d that you can see. --follow waits for the next.", args.Since)
		}
		return a.result(all, "")
	})
	flags := cmd.Flags()
	flags.Uint64Var(&args.Since, "since", 0, "only those after this `number`; if some are no longer kept, a gap event says so")
	flags.BoolVar(&args.Follow, "follow", false, "go on as they happen")
	flags.StringVar(&machine, "machine", "", "those of this `machine`")
	flags.StringVar(&args.Pane, "pane", "", "only those of this `pane`")
	flags.StringArrayVar(&kinds, "kind", nil, "only these `kinds`: command, state, created, exited, respawned, renamed, closed")
	flags.IntVar(&limit, "limit", 0, "only the last `N`, or with --since the first N")
	flags.BoolVar(&output, "output", false, "print each command's output under it; --json always has it")
	flags.IntVar(&args.MaxOutput, "max-output", proto.DefaultEventOutput, fmt.Sprintf("keep this many `bytes` of the end of each command's output, up to %d MiB", proto.MaxEventOutput>>20))
	return cmd
}

func eventText(e proto.Event) string {
	what := strings.TrimSuffix(string(e.State)+": "+e.Message, ": ")
	switch {
	case e.Kind == proto.EventGap:
		return fmt.Sprintf("%6d  the events up to this one are no longer kept", e.Seq)
	case e.Kind == proto.EventCommand && e.ExitCode != nil:
		line := proto.Clean(strings.ReplaceAll(cmp.Or(e.Command, "(a command)"), "\n", " ⏎ "), proto.MaxAlert)
		what = fmt.Sprintf("%s  (exit %d, %s%s)", line, *e.ExitCode, e.EndedAt.Sub(e.StartedAt).Round(time.Millisecond), when(e.By != "", ", by "+e.By))
		if e.Output != "" {
			what += strings.ReplaceAll("\n"+when(e.Truncated, "…\n")+strings.TrimSuffix(e.Output, "\n"), "\n", "\n        | ")
		}
	case e.ExitCode != nil:
		what = fmt.Sprint("with code ", *e.ExitCode)
	case e.State == "":
		what = e.Message
	}
	return strings.TrimRight(fmt.Sprintf("%6d  %s  %-12s  %-9s  %s", e.Seq, e.Time.Local().Format("Jan _2 15:04:05"), e.Name, e.Kind, what), " ")
}
