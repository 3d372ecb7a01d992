package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
)

func (a *app) waitCommand() *cobra.Command {
	var (
		wait    proto.WaitArgs
		until   []string
		from    int64
		timeout string
		cmd     *cobra.Command
	)
	cmd = a.command("wait PANE", "Wait until a pane reaches a state, or prints a line that matches", 1, 1, func(ctx context.Context, args []string) error {
		for _, state := range keywords(until...) {
			wait.Until = append(wait.Until, proto.State(state))
		}
		if cmd.Flags().Changed("from") {
			wait.From = &from
		}
		if timeout != "" {
			length, err := proto.ParseDuration(timeout)
			if err != nil {
				return err
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, length, proto.Errorf(proto.CodeTimeout,
				"that has not happened in %s after %s; `purser screen %[1]s` shows where it is", args[0], timeout))
			defer cancel()
		}
		waited, err := a.client.Wait(ctx, args[0], wait)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		} else if waited.Groups != nil {
			return a.result(waited, cmp.Or(waited.Line, " "))
		}
		return a.result(waited, string(waited.State))
	})
	cmd.Long = cmd.Short + ", and print that state or line.\n\n" +
		"Only this turn counts: what has happened since input was last submitted to the pane. The input's own echo is not searched."
	flags := cmd.Flags()
	flags.StringArrayVar(&until, "until", nil, "any of these `states`: working, needs-you, done, failed, idle, unknown, exited")
	flags.StringVar(&wait.Match, "match", "", "a line that matches this `regexp`")
	flags.Int64Var(&from, "from", 0, "count from this `offset` of the output, as send and read give it")
	flags.StringVar(&timeout, "timeout", "", "give up after this `long`, with exit code 124 (default: never)")
	return cmd
}
