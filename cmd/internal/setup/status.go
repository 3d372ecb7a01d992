package setup

import (
	"os"
	"path/filepath"
)

// Status is what an agent's files have of Purser's.
type Status struct {
	// Found says that the agent has a folder for its settings, or one of the files.
	Found         bool
	Hooks, Server Part
	// MissingEvents are those that have no hook.
	MissingEvents []string
	// OwnServer says that the user has written an entry of the server's name, which is left alone.
	OwnServer bool
}

// Part is the hooks, or the MCP server's entry.
type Part struct {
	// Binaries are those that it runs. There are none if it is not installed.
	Binaries []string
	// OffBy names the setting that keeps it from running, if one does, and that setting's file.
	OffBy string
}

// Inspect reads an agent's files. With an error, the status is that of the files before the one at fault.
func Inspect(agent Agent) (status Status, err error) {
	places, err := agent.places()
	if err != nil {
		return status, err
	}
	_, err = os.Stat(filepath.Dir(places[0].path))
	status.Found = err == nil
	for _, p := range places {
		f, err := open(agent, p)
		if err != nil {
			return status, err
		}
		status.Found = status.Found || f.before.exists
		f.settings.inspect(&status)
	}
	return status, nil
}
