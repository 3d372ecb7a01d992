package doctor

import (
	"os/exec"
	"strings"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/setup"
	"github.com/purserhq/purser/proto"
)

// agents has a line for each agent whose settings are found.
func (e *exam) agents() {
	before := len(e.checks)
	for _, name := range [...]string{hooks.Claude, hooks.Codex, hooks.Gemini} {
		agent, _ := setup.Find(name) // each is one
		if status, err := setup.Inspect(agent); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "; ")
			e.add(name, proto.Fault, "mend that file, which "+agent.Title+" must read too", "%s", cause)
		} else if status.Found {
			e.agent(agent, status)
		}
	}
	if len(e.checks) == before {
		e.sound("agents", "no settings of Claude Code, Codex or Gemini CLI were found")
	}
}

// agent reports the worst that it finds. What is broken is a fault; what the user may have chosen, a warning.
func (e *exam) agent(agent setup.Agent, s setup.Status) {
	install := "`purser setup " + agent.Name + "`"
	warn := func(fix, format string, args ...any) { e.add(agent.Name, proto.Warning, fix, format, args...) }
	hasServer := len(s.Server.Binaries) > 0 || s.OwnServer
	switch hooksRun, serverRuns := gone(s.Hooks), gone(s.Server); {
	case hooksRun != "":
		e.add(agent.Name, proto.Fault, install+" moves to this binary", "its hooks run %s, which is no longer a program", hooksRun)
	case serverRuns != "":
		e.add(agent.Name, proto.Fault, install+" moves to this binary", "its MCP entry runs %s, which is no longer a program", serverRuns)
	case len(s.Hooks.Binaries) == 0 && !hasServer:
		warn(install, "it has no hooks and no MCP entry, so its state is read from its screen, and it cannot drive panes")
	case len(s.Hooks.Binaries) == 0:
		warn(install, "it has no hooks, so its state is read from its screen")
	case s.Hooks.OffBy != "":
		warn("take out "+s.Hooks.OffBy, "its hooks are turned off, so its state is read from its screen")
	case len(s.MissingEvents) > 0:
		warn(install, "it has no hook for %s, so its state may lag", strings.Join(s.MissingEvents, ", "))
	case !hasServer:
		warn(install, "it has its hooks but no MCP entry, so it cannot drive panes")
	case s.Server.OffBy != "":
		warn("take out "+s.Server.OffBy, "its MCP entry is turned off, so it cannot drive panes")
	case s.OwnServer:
		e.sound(agent.Name, "its hooks are in order; its MCP entry is your own, and was not checked")
	default:
		e.sound(agent.Name, "its hooks and MCP entry are in order")
	}
}

// gone returns a binary of the part's that cannot be run, if there is one.
func gone(part setup.Part) string {
	for _, binary := range part.Binaries {
		if _, err := exec.LookPath(binary); err != nil {
			return binary
		}
	}
	return ""
}
