package cli

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/setup"
)

// setupResult is what `purser setup` did, or with --print would do.
type setupResult struct {
	Agent string `json:"agent"`
	// Path is the file for the hooks, and Paths the files that Diff is about.
	Path    string   `json:"path"`
	Paths   []string `json:"paths"`
	Diff    string   `json:"diff"`
	Changed bool     `json:"changed"`
}

func (a *app) setupCommand() *cobra.Command {
	var remove, onlyShow, noMCP bool
	cmd := a.command("setup claude|codex|gemini", "Give an agent the hooks by which it says what it is doing, and the MCP tools to drive panes", 1, 1, func(_ context.Context, args []string) error {
		agent, known := setup.Find(strings.ToLower(args[0]))
		if !known {
			return usage("%.40q has no hooks that Purser knows; name claude, codex or gemini, or see `purser rules` for other programs", args[0])
		}
		parts := "hooks and MCP server"
		if noMCP {
			agent, parts = agent.WithoutServer(), "hooks"
		}
		binary, err := lastingPath()
		if err != nil {
			return err
		}
		change, err := setup.Plan(agent, a.home, binary, remove)
		if err != nil {
			return err
		}
		result := setupResult{Agent: agent.Name, Path: change.Path, Paths: append([]string{}, change.Paths...), Diff: change.Diff()}
		if !a.json {
			if err := a.result(nil, withoutControls(strings.TrimSuffix(result.Diff, "\n"))); err != nil {
				return err
			}
		}
		if result.Changed = result.Diff != "" && !onlyShow; result.Changed {
			if err := a.confirm("Make this change to %s?", strings.Join(change.Paths, " and ")); err != nil {
				return err
			} else if err := change.Apply(); err != nil {
				return err
			}
		}
		status, _ := setup.Inspect(agent) // it only adds to what is said, and --no-mcp must work beside a bad file
		if status.OwnServer && !noMCP {
			parts = "hooks"
			note("%s has an MCP server named purser that you set up yourself, which is left as it is.", agent.Title)
		}
		switch {
		case result.Diff == "" && remove:
			note("%s has none of Purser's %s.", agent.Title, parts)
		case result.Diff == "":
			note("%s has Purser's %s already.", agent.Title, parts)
		case onlyShow:
			note("Nothing was changed.")
		case remove:
			note("Removed Purser's %s from %s.", parts, agent.Title)
		default:
			note("Gave %s Purser's %s. %s", agent.Title, parts, agent.Advice)
			note("`purser setup %s --remove` undoes this.", agent.Name)
		}
		if status.Hooks.OffBy != "" && !remove {
			note("No hook runs until you take out %s.", status.Hooks.OffBy)
		}
		if status.Server.OffBy != "" && !remove && !noMCP {
			note("The MCP server is not used until you take out %s.", status.Server.OffBy)
		}
		return a.result(result, "")
	})
	cmd.Flags().BoolVar(&remove, "remove", false, "take them out again")
	cmd.Flags().BoolVar(&noMCP, "no-mcp", false, "only the hooks: neither add the MCP server nor remove it")
	cmd.Flags().BoolVar(&onlyShow, "print", false, "show the change, and do not make it")
	cmd.ValidArgs = []string{hooks.Claude, hooks.Codex, hooks.Gemini}
	return a.asking(cmd)
}

// lastingPath returns this binary's name on PATH if it has one, since that outlasts an upgrade which
// moves the file behind a link.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if named, notFound := exec.LookPath("purser"); notFound == nil && sameFile(self, named) {
		return named, nil
	}
	return self, err
}

func sameFile(a, b string) bool {
	one, _ := os.Stat(a) // SameFile takes nil for another file
	other, _ := os.Stat(b)
	return os.SameFile(one, other)
}
