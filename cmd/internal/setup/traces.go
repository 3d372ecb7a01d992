package setup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/proto/home"
)

// Trace is an agent's file that has something of Purser's in it, or may have.
type Trace struct {
	Agent         Agent
	Path          string
	Hooks, Server bool
	// Problem says why the file cannot be edited. It is then not known what it has.
	Problem error

	place place
	home  home.Dir
}

// Traces looks in every agent's files: where they are by default, where its variable says, and where the
// home's receipts say. They come in the order in which to remove them.
func Traces(dir home.Dir) (traces []Trace) {
	kept := receipts(dir)
	for _, name := range []string{hooks.Claude, hooks.Codex, hooks.Gemini} {
		agent, _ := Find(name)
		usual, _ := agent.placesIn("") // without HOME there are none
		moved, _ := agent.places()
		places := slices.Concat(usual, moved)
		for _, r := range kept {
			if r.Agent == name && filepath.IsAbs(r.Path) {
				places = append(places, place{r.Path, r.Hooks, r.Server})
			}
		}
		// As in Apply, the server's file goes before the hooks', with which the folder goes.
		hooksFiles := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return !p.hooks })
		places = append(slices.DeleteFunc(places, func(p place) bool { return p.hooks }), hooksFiles...)
		seen := map[string]bool{}
		for _, p := range places {
			if t, found := trace(agent, p, dir); found && !seen[p.path] {
				traces, seen[p.path] = append(traces, t), true
			}
		}
	}
	return traces
}

func receipts(dir home.Dir) (all []receipt) {
	entries, _ := os.ReadDir(dir.Path(ReceiptDir)) // there may be none
	for _, entry := range entries {
		var r receipt
		if c, err := read(dir.Path(ReceiptDir, entry.Name())); err == nil && json.Unmarshal([]byte(c.text), &r) == nil {
			all = append(all, r)
		}
	}
	return all
}

func trace(agent Agent, p place, dir home.Dir) (t Trace, found bool) {
	t = Trace{Agent: agent, Path: p.path, place: p, home: dir}
	f, err := open(agent, p)
	if t.Problem = err; err != nil {
		// A broken file that never names Purser is no concern of ours. In UTF-16 the name has NULs in it.
		c, _ := read(p.path)
		return t, !c.exists || strings.Contains(strings.ToLower(strings.ReplaceAll(c.text, "\x00", "")), serverName)
	}
	var status Status
	f.settings.inspect(&status)
	t.Hooks, t.Server = len(status.Hooks.Binaries) > 0, len(status.Server.Binaries) > 0
	return t, t.Hooks || t.Server
}

// Remove takes Purser's entries out of the file as it is now, since its agent may have rewritten it.
func (t Trace) Remove() error {
	c := &Change{home: t.home, removing: true}
	if err := c.add(t.Agent, t.place, ""); err != nil {
		return err
	}
	return c.Apply()
}
