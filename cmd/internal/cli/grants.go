package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) grantCommands() []*cobra.Command {
	return []*cobra.Command{
		a.grantCommand(), a.shareCommand(), a.revokeCommand(),
		a.command("grants", "List the grants that you hold, made or can revoke", 0, 0, func(ctx context.Context, _ []string) error {
			grants, err := a.client.Grants(ctx)
			if err != nil {
				return err
			}
			return listing(a, grants, "No grants. `purser share PANE --to WHO` makes one.", "GRANT TO MACHINE ON CAPS LEFT HISTORY", func(g proto.Grant) []string {
				return []string{g.ID, g.To, g.Machine, targetName(g), g.Caps.String(), timeLeft(g), map[bool]string{true: "yes"}[g.History]}
			})
		}),
	}
}

func targetName(g proto.Grant) string {
	if g.PaneName != "" {
		return string(access.Pane(g.PaneName))
	}
	return string(g.On)
}

func timeLeft(g proto.Grant) string {
	if g.ExpiresAt == nil {
		return "no end"
	}
	return proto.FormatDuration(time.Until(*g.ExpiresAt))
}

// terms are the flags that grant and share have in common.
type terms struct {
	proto.GrantRequest
	ttl string
}

func (t *terms) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.To, "to", "", "`who` gets it: a member's name, or user:NAME")
	cmd.Flags().StringVar(&t.ttl, "ttl", "1h", "how `long` it lasts, or never")
	cmd.Flags().BoolVar(&t.History, "history", false, "also show what was printed before now")
}

func (a *app) grant(ctx context.Context, t terms) error {
	if t.To == "" {
		return usage("say who gets it, with --to; `purser members` lists the team")
	}
	if t.Forever = strings.EqualFold(t.ttl, "never"); !t.Forever {
		length, err := proto.ParseDuration(t.ttl)
		if err != nil {
			return err
		}
		t.TTLSeconds = length.Seconds()
	}
	g, err := a.client.Grant(ctx, t.GrantRequest)
	if err != nil {
		return err
	}
	who := strings.TrimPrefix(g.To, "user:")
	note("%s has %s on %s of %s (%s); `purser revoke %s` ends it.", who, g.Caps, targetName(g), g.Machine, timeLeft(g), g.ID)
	if g.Caps.Has(access.Control) {
		note("purser: whoever can type in a pane has a shell as its user, so %s can do all that you can on %s", who, g.Machine)
	}
	return a.result(g, g.ID)
}

func (a *app) grantCommand() *cobra.Command {
	var t terms
	var caps, on string
	cmd := a.command("grant MACHINE --to WHO --caps CAPS --on TARGET", "Give a member capabilities on a machine of yours, and print the grant's id", 1, 1, func(ctx context.Context, args []string) (err error) {
		if t.Caps, err = access.ParseCaps(caps); err != nil {
			return usage("--caps: %v", err)
		}
		if t.On, err = access.ParseTarget(on); err != nil {
			return usage("--on: %v", err)
		}
		t.Machine = args[0]
		return a.grant(ctx, t)
	})
	t.register(cmd)
	cmd.Flags().StringVar(&caps, "caps", "", "a `list` of view, observe, interact and control; on '*', view or operate")
	cmd.Flags().StringVar(&on, "on", "", "the `target`: pane:NAME, 'pane:*', or '*' for the whole machine")
	return cmd
}

func (a *app) shareCommand() *cobra.Command {
	var t terms
	var control bool
	cmd := a.command("share PANE --to WHO", "Let a member watch one pane, and print the grant's id", 1, 1, func(ctx context.Context, args []string) error {
		machine, name := client.Split(args[0])
		if name == "*" || name == "" {
			return usage("share takes one pane; for all of them, use `purser grant MACHINE --on 'pane:*'`")
		}
		if t.Machine, t.On, t.Caps = machine, access.Pane(name), access.Observe; control {
			t.Caps |= access.Control
		}
		return a.grant(ctx, t)
	})
	t.register(cmd)
	cmd.Flags().BoolVar(&control, "control", false, "let them type too")
	return cmd
}

func (a *app) revokeCommand() *cobra.Command {
	var to string
	var all bool
	cmd := a.command("revoke (ID | --to WHO | --all)", "End a grant, cutting off whoever is using it", 0, 1, func(ctx context.Context, args []string) error {
		if given := slices.DeleteFunc([]bool{len(args) == 1, to != "", all}, func(set bool) bool { return !set }); len(given) != 1 {
			return usage("give one of a grant's id, --to and --all; `purser grants` lists them")
		}
		if len(args) == 1 {
			g, err := a.revoke(ctx, args[0])
			if err != nil {
				return err
			}
			return a.result(g, "")
		}
		grants, err := a.myGrants(ctx, strings.TrimPrefix(to, "user:"))
		for i := 0; err == nil && i < len(grants); i++ {
			if _, err = a.revoke(ctx, grants[i].ID); proto.CodeOf(err) == proto.CodeNotFound { // it has just ended
				err = nil
			}
		}
		if err != nil {
			return err
		} else if len(grants) == 0 && to != "" {
			return proto.Errorf(proto.CodeNotFound, "%s holds no grant on a machine of yours; `purser grants` lists them", to)
		} else if len(grants) == 0 {
			note("There are no grants on your machines. To give up one that you hold, name its id.")
		}
		return a.result(struct {
			Revoked []proto.Grant `json:"revoked"`
		}{grants}, "")
	})
	cmd.Flags().StringVar(&to, "to", "", "end all that this `member` holds on your machines")
	cmd.Flags().BoolVar(&all, "all", false, "end every grant on your machines")
	return cmd
}

func (a *app) revoke(ctx context.Context, id string) (proto.Grant, error) {
	g, err := a.client.Revoke(ctx, id)
	if err == nil {
		note("Revoked %s's %s on %s of %s.", strings.TrimPrefix(g.To, "user:"), g.Caps, targetName(g), g.Machine)
	}
	return g, err
}

// myGrants lists the grants on the caller's own machines, to one member or if holder is empty to any.
func (a *app) myGrants(ctx context.Context, holder string) ([]proto.Grant, error) {
	machines, err := a.client.Machines(ctx)
	if err != nil {
		return nil, err
	}
	grants, err := a.client.Grants(ctx)
	return slices.DeleteFunc(grants, func(g proto.Grant) bool {
		mine := slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Mine && m.ID == g.MachineID })
		return !mine || holder != "" && !strings.EqualFold(g.To, "user:"+holder)
	}), err
}
