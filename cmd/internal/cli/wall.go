package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui"
)

func (a *app) wallCommand() *cobra.Command {
	return a.command("wall [PANE...]", "Show a grid of live panes: these, or all that you may watch", 0, -1, func(ctx context.Context, args []string) error {
		panes := make([]proto.Pane, len(args))
		for i, name := range args {
			var err error
			if panes[i], err = a.client.Pane(ctx, name); err != nil {
				return err
			}
		}
		return tui.Wall(ctx, a.client, panes, a.consoleSettings())
	})
}
