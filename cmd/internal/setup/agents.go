package setup

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/purserhq/purser/cmd/internal/hooks"
)

// Agent says where an agent keeps its hooks, and which it is given.
type Agent struct {
	Name, Title string
	// Advice is what its user should know once the hooks are in.
	Advice string

	// The file is in the folder that the variable names, or else in that folder of the home.
	variable, folder, file string
	comments               bool
	// timeout is in the agent's own unit, and longer than `purser hook` ever takes.
	timeout int
	events  string
}

// Find returns the agent of that name.
func Find(name string) (Agent, bool) {
	switch name {
	case hooks.Claude:
		return Agent{
			Name: name, Title: "Claude Code", Advice: "Sessions that start from now on report, in folders that you have trusted.",
			variable: "CLAUDE_CONFIG_DIR", folder: ".claude", file: "settings.json", timeout: 3,
			events: "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure " +
				"Notification Stop StopFailure PreCompact PostCompact SessionEnd",
		}, true
	case hooks.Codex:
		return Agent{
			Name: name, Title: "Codex",
			Advice:   "Codex asks you once to trust them. Start it as `codex --no-daemon`: its shared server cannot tell one pane's hooks from another's.",
			variable: "CODEX_HOME", folder: ".codex", file: "hooks.json", timeout: 3,
			events: "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop Interrupt PreCompact PostCompact SessionEnd",
		}, true
	case hooks.Gemini:
		return Agent{
			Name: name, Title: "Gemini CLI", Advice: "Sessions that start from now on report.",
			folder: ".gemini", file: "settings.json", comments: true, timeout: 3000,
			events: "SessionStart BeforeAgent BeforeTool Notification AfterTool AfterAgent SessionEnd",
		}, true
	}
	return Agent{}, false
}

func (a Agent) path() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil && os.Getenv(a.variable) == "" {
		return "", err
	}
	return filepath.Abs(filepath.Join(cmp.Or(os.Getenv(a.variable), filepath.Join(home, a.folder)), a.file))
}

// guard keeps a hook from running outside a pane.
const guard = `[ -z "$PURSER_PANE" ] || `

// ending makes a hook succeed even if the binary has gone, or is too old: to an agent, exit code 2 is a veto.
func (a Agent) ending() string { return " hook " + a.Name + " || true" }

// command is the same for every event and pane, since Codex asks again about a hook that changes.
func (a Agent) command(binary string) string {
	if strings.Trim(binary, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+") != "" {
		binary = "'" + strings.ReplaceAll(binary, "'", `'\''`) + "'"
	}
	return guard + binary + a.ending()
}

// wrote reports whether a command is one of Purser's, wherever its binary was.
func (a Agent) wrote(command string) bool {
	return strings.HasPrefix(command, guard) && strings.HasSuffix(command, a.ending())
}
