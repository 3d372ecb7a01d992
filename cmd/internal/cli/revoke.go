package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
)

func (a *app) revokeCommand() *cobra.Command {
	var to string
	var all bool
	cmd := a.command("revoke (ID | --to WHO | --all)", "End a grant, cutting off whoever is using it", 0, 1, func(ctx context.Context, args []string) error {
		if !exactlyOne(len(args) == 1, to != "", all) {
			return usage("give one of a grant's id, --to and --all; `purser grants` lists them")
		} else if len(args) == 0 {
			return a.revokeAll(ctx, to)
		}
		g, err := a.client.Revoke(ctx, strings.TrimSpace(args[0]))
		if err != nil {
			return err
		}
		if noteRevoked(g); strings.HasPrefix(g.To, "user:") {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the revoking is done, and needed no server
			defer cancel()
			still, _ := a.client.Access(ctx, g.MachineID, g.On, proto.Holder(g.To))
			noteStillHeld(still)
		}
		return a.result(g, "")
	})
	cmd.Flags().StringVar(&to, "to", "", "end all that this member or group (`who`) was given on your machines")
	cmd.Flags().BoolVar(&all, "all", false, "end every grant on your machines")
	return cmd
}

func noteRevoked(g proto.Grant) {
	note("Revoked %s's %s on %s of %s.", proto.Holder(g.To), g.Caps, targetName(g), g.Machine)
	if strings.HasPrefix(g.To, proto.SubjectHolder) {
		note("purser: a fresh token from the workplace would let them in again; `purser unpublish` stops that")
	}
}

func noteStillHeld(reaches []proto.Reach) {
	for _, r := range reaches {
		note("purser: %s still has %s on %s of %s, through %s (%s)", r.Who, r.Caps.Strongest(), r.On.WithPane(r.PaneName), r.Machine, r.Through, r.Grant)
	}
}

func (a *app) revokeAll(ctx context.Context, to string) error {
	ended, err := a.client.RevokeAll(ctx, to)
	for _, g := range ended {
		noteRevoked(g)
	}
	if err != nil && (len(ended) == 0 || proto.CodeOf(err) != proto.CodeUnreachable) {
		return err
	} else if err != nil {
		note("purser: that is this machine only; any other that you keep needs the server, or the same command there: %v", err)
	}
	var still []proto.Reach
	if to != "" && err == nil && !strings.Contains(strings.TrimPrefix(to, "user:"), ":") {
		still, err = a.client.Access(ctx, "", "", proto.Holder(to)) // it names the near matches of an unknown member
		machines, _ := a.client.Machines(ctx)                       // only for the warnings
		still = slices.DeleteFunc(still, func(r proto.Reach) bool {
			return r.Grant == "" || !slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Mine && m.Name == r.Machine })
		})
	}
	noteStillHeld(still)
	if len(ended) == 0 && proto.CodeOf(err) == proto.CodeNotFound {
		return err
	} else if len(ended) == 0 && to != "" {
		return proto.Errorf(proto.CodeNotFound, "%s was given no grant on a machine of yours; `purser grants` lists them", to)
	} else if len(ended) == 0 {
		note("There are no grants on your machines. To give up one that you hold, name its id.")
	}
	return a.result(struct {
		Revoked []proto.Grant `json:"revoked"`
	}{append([]proto.Grant{}, ended...)}, "")
}
