package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func (a *app) requestCommands() []*cobra.Command {
	var read func() (proto.GrantChange, error)
	approve := a.command("approve ID", "Grant what a request asks for, from now, and print the grant's id", 1, 1, func(ctx context.Context, args []string) error {
		change, err := read()
		if err != nil {
			return err
		}
		g, err := a.client.Approve(ctx, strings.TrimSpace(args[0]), change)
		return a.granted(ctx, g, err)
	})
	read = changeFlags(approve)
	return []*cobra.Command{
		a.requestCommand(), approve,
		a.lister("requests", "List the requests for access that you made or can answer", func(ctx context.Context, _ []string) error {
			requests, err := a.client.Requests(ctx)
			if err != nil {
				return err
			}
			return listing(a, requests, "No requests.", "REQUEST FROM MACHINE ON CAPS TTL HISTORY WAITING NOTE", func(r proto.AccessRequest) []string {
				return []string{r.ID, r.From, r.Machine, string(r.On.WithPane(r.PaneName)), r.Caps.String(), r.Text(), when(r.History, "yes"), ago(r.CreatedAt), r.Note}
			})
		}),
		alias(a.command("deny ID", "Refuse a request, or withdraw your own", 1, 1, func(ctx context.Context, args []string) error {
			r, err := a.client.Deny(ctx, strings.TrimSpace(args[0]))
			return a.done(r, err, "Closed %s's request for %s on %s of %s.", r.From, r.Caps, r.On.WithPane(r.PaneName), r.Machine)
		}), "withdraw"),
	}
}

func (a *app) requestCommand() *cobra.Command {
	var t terms
	cmd := a.command("request (PANE | MACHINE --on TARGET) [--caps CAPS]", "Ask a machine's custodian for access, and print the request's id", 1, 1, func(ctx context.Context, args []string) (err error) {
		if err = t.parse(); err == nil && t.on != "" {
			t.Machine = args[0]
		} else if err == nil {
			t.Machine, t.On, err = splitTarget(args[0])
		}
		if err != nil {
			return err
		} else if t.on == "" && t.Caps == access.Operate {
			t.On = access.Machine
		}
		r, err := a.client.Request(ctx, t.GrantRequest)
		if err != nil {
			return err
		}
		note("Asked the custodian of %s for %s on %s. The clock starts when they approve; `purser deny %s` withdraws it.", r.Machine, r.Caps, r.On.WithPane(r.PaneName), r.ID)
		return a.result(r, r.ID)
	})
	t.register(cmd)
	cmd.Flags().StringVar(&t.caps, "caps", "control", capsHelp)
	cmd.Flags().StringVar(&t.on, "on", "", targetHelp)
	cmd.Flags().StringVar(&t.Note, "note", "", "a few `words` for the custodian")
	return cmd
}

func (a *app) suspendCommands() []*cobra.Command {
	var args proto.ResumeArgs
	resume := a.command("resume PANE [--input TEXT]", "Let a suspended pane take remote input again", 1, 1, func(ctx context.Context, words []string) error {
		p, err := a.client.Resume(ctx, words[0], args)
		return a.done(p, err, "%s takes remote input.", p.Name)
	})
	resume.Flags().StringVar(&args.Input, "input", "", "type this `text` first, before anyone else can")
	resume.Flags().BoolVar(&args.Enter, "enter", false, "press Enter after it")
	return []*cobra.Command{
		a.command("suspend PANE", "Refuse remote input to a pane at once, while watching goes on", 1, 1, func(ctx context.Context, words []string) error {
			p, err := a.client.Suspend(ctx, words[0])
			return a.done(p, err, "%s takes no remote input until its custodian runs `purser resume %s`.", p.Name, words[0])
		}),
		resume,
	}
}
