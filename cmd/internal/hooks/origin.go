package hooks

import (
	"os"
	"path"
	"slices"
	"strings"
)

const maxAncestors = 64

// process is one of a hook's ancestors.
type process struct {
	pid  int
	args []string
}

// SpeaksFor reports whether this process, as a hook, can be believed about the pane that its environment
// names, whose program has that process id.
func SpeaksFor(pane int) bool {
	var ancestors []process
	for pid := os.Getppid(); pid > 0 && len(ancestors) < maxAncestors; {
		parent, args := describe(pid)
		if ancestors = append(ancestors, process{pid, args}); pid == pane {
			break
		}
		pid = parent
	}
	return believable(ancestors, pane)
}

// believable takes the ancestors, nearest first. Codex's shared server runs the hooks of every pane in
// the environment of the first. And an agent that another one runs as a tool is only its helper.
func believable(ancestors []process, pane int) bool {
	agents, within := 0, false
	for _, p := range ancestors {
		name := p.agent()
		if name == Codex && agents == 0 && slices.Contains(p.args, "app-server") {
			return false
		} else if name != "" && !within { // a launcher and the binary that it starts are one agent
			agents++
		}
		if within = name != ""; p.pid == pane {
			return agents <= 1
		}
	}
	return true
}

// agent names the agent that the process is, if it is one.
func (p process) agent() string {
	for _, arg := range p.args {
		switch name := strings.TrimSuffix(path.Base(arg), ".js"); {
		case name == Claude || name == Codex || name == Gemini || name == "opencode":
			return name
		case name != "node" && name != "bun" && !strings.HasPrefix(arg, "--"):
			return ""
		}
	}
	return ""
}
