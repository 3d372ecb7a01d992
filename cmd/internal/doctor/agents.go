package doctor

import (
	"os"
	"path/filepath"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/setup"
	"github.com/purserhq/purser/proto"
)

// agents reports on each agent that has a folder for its settings.
func (e *exam) agents() {
	const topic = "hooks"
	found := false
	for _, name := range [...]string{hooks.Claude, hooks.Codex, hooks.Gemini} {
		agent, _ := setup.Find(name) // each is one
		fix := "`purser setup " + name + "`"
		removal, err := setup.Plan(agent, e.Home, "", true)
		if err != nil {
			found = true
			e.fault(topic, err.Error(), "mend that file")
			continue
		} else if _, err := os.Stat(filepath.Dir(removal.Path)); err != nil {
			continue
		}
		found = true
		if removal.Diff() == "" {
			e.add(topic, proto.Warning, fix, "%s has none, so its state is read from its screen", agent.Title)
		}
	}
	if !found {
		e.sound(topic, "no agent's settings were found")
	}
}
