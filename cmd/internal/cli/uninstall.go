package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/purserhq/purser/cmd/internal/uninstall"
	"github.com/purserhq/purser/proto"
)

// uninstallResult is what `purser uninstall` did, or with --dry-run would do.
type uninstallResult struct {
	*uninstall.Plan
	// RemoveBinary is the shell command that removes the program itself.
	RemoveBinary string `json:"remove_binary"`
}

func (a *app) uninstallCommand() *cobra.Command {
	var dry, keepState bool
	cmd := a.command("uninstall", "List what Purser put on this machine, ask, and remove only that", 0, 0, func(ctx context.Context, _ []string) error {
		return a.uninstall(ctx, dry, keepState)
	})
	cmd.Long = cmd.Short + ": its service, its hooks and MCP entries in agents' settings, and its state.\n\n" +
		"Every pane and chat ends. A team that is hosted here goes with the state. In any other team, the machine is taken out and\n" +
		"this device signed out; you leave the team if you have no other device or machine in it.\n\n" +
		"Your config.toml stays, and so does any file that Purser did not write. The binary stays too: this prints the command that\n" +
		"removes it. Without a terminal to ask at, it needs --yes. It is safe to run again."
	cmd.Flags().BoolVar(&dry, "dry-run", false, "list, and change nothing")
	cmd.Flags().BoolVar(&keepState, "keep-state", false, "keep the logs, the credentials and a hosted team, and stay in every team")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (a *app) uninstall(ctx context.Context, dry, keepState bool) error {
	if os.Getenv(proto.EnvSocket) != "" {
		return proto.Errorf(proto.CodeDenied, "an agent's credential does not uninstall Purser; ask a person, with `purser notify`")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	plan, err := uninstall.Survey(ctx, uninstall.Settings{Home: a.home, Client: a.client, KeepState: keepState})
	if err != nil {
		return err
	}
	result, obstacle := uninstallResult{plan, uninstall.BinaryCommand(self)}, plan.Obstacle(ctx)
	if !a.json {
		if err := a.result(nil, describePlan(plan)); err != nil {
			return err
		}
	}
	var failure error
	switch {
	case len(plan.Items) == 0:
		note("There is nothing of Purser's to remove for %s.", a.home)
	case dry && obstacle != nil:
		note("Nothing was changed. As things stand it would be refused: %v", obstacle)
	case dry:
		note("Nothing was changed.")
	case obstacle != nil:
		return obstacle
	case !a.yes && (!term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd()))):
		return usage("there is no terminal to ask at, so nothing was removed; give --yes to go ahead, or --dry-run only to list")
	default:
		if err := a.confirm("Remove all that? It cannot be undone."); err != nil {
			return err
		}
		failure = plan.Apply(ctx)
		noteOutcome(plan, failure)
	}
	if failure == nil {
		note("To remove the program itself: %s", result.RemoveBinary)
	}
	if err := a.result(result, ""); err != nil || failure == nil {
		return err
	}
	return exitWith{code: 1} // the items say what failed
}

func describePlan(plan *uninstall.Plan) string {
	var lines []string
	add := func(label, where, text string) {
		lines = append(lines, fmt.Sprintf("  %-8s %s\n  %-8s   %s", label, proto.Clean(where, proto.MaxRequest), "", proto.Clean(text, proto.MaxRequest)))
	}
	if len(plan.Items) > 0 {
		lines = append(lines, "To be removed:")
	}
	for _, item := range plan.Items {
		add(string(item.Kind), item.Where, item.Detail+when(item.Problem != "", "; but "+item.Problem))
	}
	if len(plan.Kept) > 0 {
		lines = append(lines, "To be kept:")
	}
	for _, kept := range plan.Kept {
		add("", kept.Path, kept.Why)
	}
	return strings.Join(lines, "\n")
}

func noteOutcome(plan *uninstall.Plan, failure error) {
	for _, item := range plan.Items {
		if item.Kind == uninstall.Team && item.Detail != "" {
			note("At %s, %s.", item.Where, item.Detail)
		}
		if item.Problem != "" && strings.Contains(item.Problem, item.Where) && item.Kind == uninstall.Agent {
			note("purser: %s", item.Problem)
		} else if item.Problem != "" {
			note("purser: %s: %s", item.Where, item.Problem)
		}
	}
	if failure != nil {
		note("purser: %v", failure)
	} else {
		note("Removed.")
	}
}
