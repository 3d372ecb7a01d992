package cli

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/setup"
)

// setupResult is what `purser setup` did, or with --print would do.
type setupResult struct {
	Agent   string `json:"agent"`
	Path    string `json:"path"`
	Diff    string `json:"diff"`
	Changed bool   `json:"changed"`
}

func (a *app) setupCommand() *cobra.Command {
	var remove, onlyShow bool
	cmd := a.command("setup claude|codex|gemini", "Install the hooks by which an agent says what it is doing", 1, 1, func(_ context.Context, args []string) error {
		agent, known := setup.Find(strings.ToLower(args[0]))
		if !known {
			return usage("%.40q has no hooks that Purser knows; name claude, codex or gemini, or see `purser rules` for other programs", args[0])
		}
		binary, err := lastingPath()
		if err != nil {
			return err
		}
		change, err := setup.Plan(agent, a.home, binary, remove)
		if err != nil {
			return err
		}
		result := setupResult{Agent: agent.Name, Path: change.Path, Diff: change.Diff()}
		if !a.json {
			if err := a.result(nil, inertLines(result.Diff)); err != nil {
				return err
			}
		}
		if result.Changed = result.Diff != "" && !onlyShow; result.Changed {
			if err := a.confirm("Make this change to %s?", change.Path); err != nil {
				return err
			} else if err := change.Apply(); err != nil {
				return err
			}
		}
		switch {
		case result.Diff == "" && remove:
			note("%s has none of Purser's hooks.", change.Path)
		case result.Diff == "":
			note("%s has the hooks already.", change.Path)
		case onlyShow:
			note("Nothing was changed.")
		case remove:
			note("Removed the hooks of %s.", agent.Title)
		default:
			note("Installed the hooks of %s. %s", agent.Title, agent.Advice)
			note("`purser setup %s --remove` undoes this.", agent.Name)
		}
		if change.Disabled && !remove {
			note("The file sets disableAllHooks, and no hook runs while it does.")
		}
		return a.result(result, "")
	})
	cmd.Flags().BoolVar(&remove, "remove", false, "take the hooks out again")
	cmd.Flags().BoolVar(&onlyShow, "print", false, "show the change, and do not make it")
	cmd.ValidArgs = []string{hooks.Claude, hooks.Codex, hooks.Gemini}
	return a.asking(cmd)
}

// lastingPath returns this binary's name on PATH if it has one, since that outlasts an upgrade which
// moves the file behind a link.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if named, notFound := exec.LookPath("purser"); err == nil && notFound == nil {
		one, _ := os.Stat(self) // SameFile takes nil for another file
		if other, _ := os.Stat(named); os.SameFile(one, other) {
			return named, nil
		}
	}
	return self, err
}

// inertLines keeps a file's text from driving the terminal.
func inertLines(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.TrimSuffix(text, "\n"))
}
