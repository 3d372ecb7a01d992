package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// splitTarget reads [MACHINE/]TARGET, in which a bare name is a pane's.
func splitTarget(s string) (machine string, on access.Target, err error) {
	if before, after, ok := strings.Cut(s, "/"); ok && !strings.Contains(before, ":") {
		machine, s = before, cmp.Or(after, "*")
	}
	if s != "*" && !strings.Contains(s, ":") {
		s = string(access.Pane(s))
	}
	if on, err = access.ParseTarget(s); err != nil {
		err = usage("%v", err)
	}
	return machine, on, err
}

func (a *app) accessCommand() *cobra.Command {
	var as, machine string
	cmd := a.command("access [TARGET] [--as WHO]", "Say who can reach a pane or other target, through which grant and until when", 0, 1, func(ctx context.Context, args []string) (err error) {
		var on access.Target
		if len(args) == 1 {
			var named string
			if named, on, err = splitTarget(args[0]); err != nil {
				return err
			}
			machine = cmp.Or(named, machine)
		} else if machine != "" {
			on = access.Machine
		} else if as == "" {
			return usage("name a target, such as build, alpha/build, alpha/root:/srv or 'alpha/*'; or give --as to see all that someone reaches")
		}
		reaches, err := a.client.Access(ctx, machine, on, proto.Holder(as))
		if err != nil {
			return err
		}
		none := proto.Holder(as) + " reaches nothing that you keep."
		if as == "" {
			none = "Nobody reaches that from afar: it is above the machine's ceiling, or Purser's own state."
		} else if on != "" {
			none = "To " + proto.Holder(as) + " this is hidden, as if it did not exist."
		}
		return listing(a, reaches, none, "WHO MACHINE CAN THROUGH GRANT ON HISTORY UNTIL", func(r proto.Reach) []string {
			until := "no end"
			if r.ExpiresAt != nil {
				until = r.ExpiresAt.Local().Format("2 Jan 15:04") + " (" + timeLeft(r.ExpiresAt) + " left)"
			}
			return []string{r.Who, r.Machine, r.Caps.Strongest().String(), r.Through, r.Grant, string(r.On.WithPane(r.PaneName)), when(r.History, "yes"), until}
		})
	})
	cmd.Long = cmd.Short + ".\n\nTARGET is a PANE, or [MACHINE/] and a target as `grant --on` takes it. `purser ls --as WHO` lists the panes that someone sees."
	cmd.Flags().StringVar(&as, "as", "", "only what this `member` reaches; with no target, on all that you keep")
	cmd.Flags().StringVar(&machine, "machine", "", "the `machine` that the target is on (default: this one)")
	return cmd
}
