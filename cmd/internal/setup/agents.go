package setup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/mcp"
)

// Agent says where an agent keeps its hooks and its MCP servers, and which it is given.
type Agent struct {
	Name, Title string
	// Advice is what its user should know once the hooks are in.
	Advice string

	// The files are in the folder that the variable names, or else in that folder of the home.
	variable, folder      string
	hooksFile, serverFile string
	// serverInHome puts that file in the home itself, unless the variable is set.
	serverInHome bool
	comments     bool
	// timeout is in the agent's own unit, and longer than `purser hook` ever takes.
	timeout int
	events  string
	// serverKeys are those of the server's entry, besides its command and arguments.
	serverKeys []key
	// withoutServer leaves that entry as it is, there or not.
	withoutServer bool
}

// key is a setting, with its value as the file has it written.
type key struct{ name, value string }

// toolTimeout lets the server's longest call end by itself, with a result.
const toolTimeout = mcp.MaxWait + time.Minute

// codexForwards are what Codex must pass on, since it gives a server little more than HOME and PATH:
// the pane, where the daemon and its settings are, and how to reach the team's server.
const codexForwards = `["PURSER_PANE", "TMUX", "TMUX_PANE", "PURSER_HOME", "PURSER_CONTEXT", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", ` +
	`"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"]`

// WithoutServer returns the agent with only its hooks to install or remove.
func (a Agent) WithoutServer() Agent {
	a.withoutServer = true
	return a
}

// Find returns the agent of that name.
func Find(name string) (Agent, bool) {
	switch name {
	case hooks.Claude:
		return Agent{
			Name: name, Title: "Claude Code", Advice: "Sessions that start from now on report, in folders that you have trusted.",
			variable: "CLAUDE_CONFIG_DIR", folder: ".claude", hooksFile: "settings.json", timeout: 3,
			serverFile: ".claude.json", serverInHome: true, serverKeys: []key{{"type", `"stdio"`}},
			events: "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure " +
				"Notification Stop StopFailure PreCompact PostCompact SessionEnd",
		}, true
	case hooks.Codex:
		return Agent{
			Name: name, Title: "Codex",
			Advice:   "Codex asks you once to trust the hooks. Start it as `codex --no-daemon`: its shared server cannot tell one pane's hooks from another's.",
			variable: "CODEX_HOME", folder: ".codex", hooksFile: "hooks.json", timeout: 3,
			serverFile: "config.toml", serverKeys: []key{{"env_vars", codexForwards}, {"tool_timeout_sec", strconv.Itoa(int(toolTimeout.Seconds()))}},
			events: "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop Interrupt PreCompact PostCompact SessionEnd",
		}, true
	case hooks.Gemini:
		return Agent{
			Name: name, Title: "Gemini CLI", Advice: "Sessions that start from now on report.",
			folder: ".gemini", hooksFile: "settings.json", comments: true, timeout: 3000,
			serverFile: "settings.json", serverKeys: []key{{"timeout", strconv.FormatInt(toolTimeout.Milliseconds(), 10)}},
			events: "SessionStart BeforeAgent BeforeTool Notification AfterTool AfterAgent SessionEnd",
		}, true
	}
	return Agent{}, false
}

// place is one of an agent's files, and which of Purser's parts belong in it.
type place struct {
	path          string
	hooks, server bool
}

// places returns the hooks' file first.
func (a Agent) places() ([]place, error) { return a.placesIn(os.Getenv(a.variable)) }

// placesIn returns the places when the agent's variable has that value.
func (a Agent) placesIn(moved string) ([]place, error) {
	home, err := os.UserHomeDir()
	if err != nil && moved == "" {
		return nil, err
	}
	folder, err := filepath.Abs(cmp.Or(moved, filepath.Join(home, a.folder)))
	first := place{path: filepath.Join(folder, a.hooksFile), hooks: true, server: a.serverFile == a.hooksFile}
	if first.server {
		return []place{first}, err
	} else if a.serverInHome && moved == "" {
		folder = filepath.Dir(folder)
	}
	return []place{first, {path: filepath.Join(folder, a.serverFile), server: true}}, err
}

// guard keeps a hook from running outside a pane. One of tmux's may have been adopted.
const guard = `[ -z "$PURSER_PANE$TMUX_PANE" ] || `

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

// binaryOf undoes command.
func (a Agent) binaryOf(command string) string {
	binary := strings.TrimSuffix(strings.TrimPrefix(command, guard), a.ending())
	if inside, quoted := strings.CutPrefix(binary, "'"); quoted {
		return strings.ReplaceAll(strings.TrimSuffix(inside, "'"), `'\''`, "'")
	}
	return binary
}

// serverName is what the agent calls the server.
const serverName = "purser"

func (a Agent) entry(binary string) []key {
	return append([]key{{"command", quote(binary)}, {"args", `["mcp"]`}}, a.serverKeys...)
}

// wroteEntry reports whether a server's entry is one of Purser's, wherever its binary was, and whatever
// has been added to it since. Any other is the user's own.
func (a Agent) wroteEntry(command string, args []string, has func(name string) bool) bool {
	return filepath.IsAbs(command) && slices.Equal(args, []string{"mcp"}) && !slices.ContainsFunc(a.serverKeys, func(k key) bool { return !has(k.name) })
}
