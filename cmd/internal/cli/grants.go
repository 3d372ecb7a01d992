package cli

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/near"
)

const (
	capsHelp   = "a `list` of view, observe, interact, control, files, ports and operate"
	targetHelp = "the `target`: pane:NAME, runtime:CHAT, root:/PATH, port:PANE/N, a product's KIND:NAME, 'KIND:*', or '*' for the whole machine"
)

func (a *app) grantCommands() []*cobra.Command {
	return slices.Concat([]*cobra.Command{
		a.shareCommand(), a.grantCommand(), a.lister("grants", "List the grants that you hold, made or can revoke", a.listGrants),
		a.extendCommand(), a.revokeCommand(), a.accessCommand(),
	}, a.requestCommands(), a.suspendCommands(), []*cobra.Command{a.auditCommand()})
}

func (a *app) listGrants(ctx context.Context, _ []string) error {
	grants, err := a.client.Grants(ctx)
	if me, _ := a.client.Membership(); me.MachineID != "" && (proto.CodeOf(err) == proto.CodeUnreachable || me.Context == "") {
		if own, ownErr := a.client.LocalAccess(ctx); ownErr == nil {
			note("purser: these are only the grants on this machine, as it last heard of them: %v", err)
			grants, err = own.Grants, nil
		}
	}
	if err != nil {
		return err
	}
	return listing(a, grants, "No grants. `purser share PANE --to WHO` makes one.", "GRANT TO MACHINE ON CAPS LEFT HISTORY", func(g proto.Grant) []string {
		return []string{g.ID, g.To, g.Machine, targetName(g), g.Caps.String(), timeLeft(g.ExpiresAt), when(g.History, "yes")}
	})
}

func targetName(g proto.Grant) string {
	return string(g.On.WithPane(g.PaneName)) + when(g.Stale, " (an earlier conversation)")
}

func timeLeft(end *time.Time) string {
	if end == nil {
		return "no end"
	}
	return proto.FormatDuration(time.Until(*end))
}

// terms are the flags that describe a grant. Those left empty are left alone.
type terms struct {
	proto.GrantRequest
	ttl, caps, on string
	anyKind       bool
}

func (t *terms) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.ttl, "ttl", "1h", "how `long` it lasts, or never")
	cmd.Flags().BoolVar(&t.History, "history", false, "also show what was printed before it")
}

func (t *terms) parse() (err error) {
	if t.caps != "" {
		if t.Caps, err = access.ParseCaps(t.caps); err != nil {
			return usage("--caps: %v", err)
		}
	}
	if t.on != "" {
		if t.On, err = access.ParseTarget(t.on); err != nil {
			return usage("--on: %v", err)
		}
	}
	if t.ttl != "" {
		t.Lifetime, err = proto.ParseLifetime(t.ttl)
	}
	return err
}

// changeFlags gives cmd the flags that change a grant, and returns what reads them.
func changeFlags(cmd *cobra.Command) func() (proto.GrantChange, error) {
	var t terms
	cmd.Flags().StringVar(&t.ttl, "ttl", "", "how `long` it lasts from now, or never")
	cmd.Flags().StringVar(&t.caps, "caps", "", "give these instead: "+capsHelp)
	cmd.Flags().BoolVar(&t.History, "history", false, "show what was printed before it; --history=false stops that")
	return func() (change proto.GrantChange, err error) {
		if err = t.parse(); cmd.Flags().Changed("history") {
			change.History = &t.History
		}
		change.Caps, change.Lifetime = t.Caps, t.Lifetime
		return change, err
	}
}

func (a *app) grant(ctx context.Context, t terms) error {
	if t.To == "" {
		return usage("say who gets it, with --to; `purser members` and `purser groups` list the team")
	} else if t.ttl == "" {
		return usage("--ttl is empty; give a length of time such as 15m, or never")
	} else if err := t.parse(); err != nil {
		return err
	} else if err := a.checkKind(ctx, t); err != nil {
		return err
	}
	if !client.IsGlob(t.Machine) {
		g, err := a.client.Grant(ctx, t.GrantRequest)
		return a.granted(ctx, g, err)
	}
	grants, err := a.client.GrantEach(ctx, t.GrantRequest)
	if err != nil {
		return err
	}
	a.announce(ctx, grants...)
	var ids []string
	for _, g := range grants {
		ids = append(ids, g.ID)
	}
	return a.result(grants, strings.Join(ids, "\n"))
}

// checkKind refuses a product's kind that no such machine serves, since that is most often a slip.
func (a *app) checkKind(ctx context.Context, t terms) error {
	kind, _ := t.On.Split()
	if !t.On.Product() || t.anyKind {
		return nil
	}
	known := []string{access.KindPane, access.KindRuntime, access.KindRoot, access.KindPort, proto.BrowserKind}
	machines, _ := a.client.Machines(ctx) // without them, only Purser's own kinds are known
	for _, m := range machines {
		if match, _ := path.Match(t.Machine, m.Name); match || t.Machine == m.ID {
			known = append(known, m.Kinds...)
		}
	}
	if slices.Contains(known, kind) {
		return nil
	}
	return usage("--on: %s serves no kind %q (--any-kind is for a product that is not running yet); %s", t.Machine, kind, near.Suggest(kind, known, "it has"))
}

func (a *app) granted(ctx context.Context, g proto.Grant, err error) error {
	if err != nil {
		return err
	}
	a.announce(ctx, g)
	return a.result(g, g.ID)
}

// announce says what grants give, with all that their maker should be warned of.
func (a *app) announce(ctx context.Context, grants ...proto.Grant) {
	machines, _ := a.client.Machines(ctx) // without them, the warnings are those for any machine
	for _, g := range grants {
		who := proto.Holder(g.To)
		note("%s has %s on %s of %s (%s%s); `purser revoke %s` ends it.", who, g.Caps, targetName(g), g.Machine, timeLeft(g.ExpiresAt), when(g.History, ", with history"), g.ID)
		m := machineAmong(machines, g.MachineID, g.Machine)
		for _, warning := range m.Warnings(who, g.Caps, g.On) {
			note("purser: %s", warning)
		}
		if kind, at := g.On.Split(); kind == access.KindRoot && at != "*" && m.Online {
			if _, err := a.client.Stat(ctx, g.MachineID, proto.PathArgs{Path: proto.Path(at)}); proto.CodeOf(err) == proto.CodeNotFound {
				note("purser: there is no %s on %s now, so this reaches nothing until there is", at, g.Machine)
			}
		}
		if !m.Online {
			note("purser: %s is offline, and takes this up when it is back; the clock is running", m.Name)
		}
	}
}

// machineAmong finds a machine or, if it is not listed, stands in for it with one that has no ceiling.
func machineAmong(machines []proto.Machine, id, name string) proto.Machine {
	if i := slices.IndexFunc(machines, func(m proto.Machine) bool { return m.ID == id }); i >= 0 {
		return machines[i]
	}
	return proto.Machine{Name: name, Online: true, Facts: proto.Facts{Ceiling: access.Operate.Implied()}}
}

func (a *app) grantCommand() *cobra.Command {
	var t terms
	cmd := a.command("grant MACHINE --to WHO --caps CAPS --on TARGET", "Give capabilities on a machine of yours, or on each that a glob matches, and print the id", 1, 1, func(ctx context.Context, args []string) error {
		if t.Machine = args[0]; t.caps == "" || t.on == "" {
			return usage("a grant needs --caps and --on, as in `--caps observe --on 'pane:*'`; see `purser grant --help`")
		}
		return a.grant(ctx, t)
	})
	t.register(cmd)
	cmd.Flags().StringVar(&t.To, "to", "", "`who` gets it: NAME, user:NAME or group:NAME")
	cmd.Flags().StringVar(&t.caps, "caps", "", capsHelp)
	cmd.Flags().StringVar(&t.on, "on", "", targetHelp)
	cmd.Flags().BoolVar(&t.anyKind, "any-kind", false, "take a product's kind that the machine is not serving now")
	return cmd
}

func (a *app) extendCommand() *cobra.Command {
	var read func() (proto.GrantChange, error)
	cmd := a.command("extend ID [--ttl D] [--caps CAPS]", "Give a grant a new lifetime or other capabilities, without anyone reconnecting", 1, 1, func(ctx context.Context, args []string) error {
		change, err := read()
		if err != nil {
			return err
		} else if change == (proto.GrantChange{}) {
			return usage("say what to change: --ttl, which counts from now, --caps or --history")
		}
		before, _ := a.client.Grants(ctx) // only for the note below
		g, err := a.client.ChangeGrant(ctx, args[0], change)
		if i := slices.IndexFunc(before, func(old proto.Grant) bool { return old.ID == g.ID }); i >= 0 && g.ExpiresAt != nil {
			if was := before[i].ExpiresAt; was == nil || was.After(*g.ExpiresAt) {
				note("purser: --ttl counts from now, so that shortened it (from %s)", timeLeft(was))
			}
		}
		return a.granted(ctx, g, err)
	})
	read = changeFlags(cmd)
	return cmd
}
