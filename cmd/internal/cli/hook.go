package cli

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/setup"
	"github.com/purserhq/purser/proto/client"
)

// hookLimit is as long as an agent is ever kept waiting.
const hookLimit = 2500 * time.Millisecond

// hookCommand never fails, not even in its usage: an agent takes exit code 2 as a veto, and may show
// standard output to its model.
func (a *app) hookCommand() *cobra.Command {
	cmd := a.command("hook claude|codex|gemini", "Report an agent's event, read from standard input; its hooks run this", 0, -1, func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			args = []string{""}
		}
		if _, known := setup.Find(args[0]); !known {
			note("purser: the form is `purser hook claude|codex|gemini`; `purser setup` installs it")
			return nil
		}
		ctx, cancel := context.WithTimeout(client.Passive(ctx), hookLimit)
		defer cancel()
		go func() { // a read of standard input cannot be cancelled
			defer cancel()
			a.reportEvent(ctx, args[0])
		}()
		<-ctx.Done()
		return nil
	})
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_ = run(cmd, args) // with no home there is no pane
		return nil
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		note("purser: %v", err)
		return nil
	})
	cmd.ValidArgs = []string{hooks.Claude, hooks.Codex, hooks.Gemini}
	return cmd
}

func (a *app) reportEvent(ctx context.Context, agent string) {
	if len(client.Inside()) == 0 {
		return
	}
	if args, says := hooks.Read(agent, os.Stdin); !says {
		_, _ = io.Copy(io.Discard, os.Stdin) // so that the agent's write of too long an event does not fail
	} else if p, err := a.client.OwnPane(ctx); err == nil && hooks.SpeaksFor(p.PID) {
		_, _ = a.client.Notify(ctx, p.ID, args) // there is nobody to tell; `attention explain` shows what arrived
	}
}
