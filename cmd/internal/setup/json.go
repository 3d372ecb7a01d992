package setup

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// An agent that keeps JSON has its servers at "mcpServers" → NAME.
const serversKey = "mcpServers"

type jsonSettings struct {
	*document
	agent Agent
	place place
}

func (s jsonSettings) String() string { return s.text }

func stringsOf(v *hujson.Value) (all []string) {
	for _, n := range children(v) {
		all = append(all, stringOf(n.Value))
	}
	return all
}

// entry returns the server's entry if there is one, and whether it is Purser's.
func (s jsonSettings) entry() (v *hujson.Value, ours bool) {
	v = member(s.root, serversKey, serverName)
	return v, s.agent.wroteEntry(stringOf(member(v, "command")), stringsOf(member(v, "args")), func(name string) bool { return member(v, name) != nil })
}

func (s jsonSettings) inspect(status *Status) {
	if s.place.hooks {
		hooks, missing := &status.Hooks, strings.Fields(s.agent.events)
		for h := range s.agent.handlers(s.document) {
			missing = slices.DeleteFunc(missing, func(event string) bool { return event == h.event })
			if binary := s.agent.binaryOf(stringOf(member(h.self, "command"))); !slices.Contains(hooks.Binaries, binary) {
				hooks.Binaries = append(hooks.Binaries, binary)
			}
		}
		status.MissingEvents = missing
		if stringOf(member(s.root, "disableAllHooks")) == "true" {
			hooks.OffBy = "disableAllHooks in " + s.place.path
		} else if stringOf(member(s.root, "hooksConfig", "enabled")) == "false" {
			hooks.OffBy = "hooksConfig.enabled in " + s.place.path
		}
	}
	if s.place.server {
		entry, ours := s.entry()
		if status.OwnServer = entry != nil && !ours; ours {
			status.Server.Binaries = []string{stringOf(member(entry, "command"))}
		}
		if slices.Contains(stringsOf(member(s.root, "mcp", "excluded")), serverName) {
			status.Server.OffBy = "mcp.excluded in " + s.place.path
		}
	}
}

func (s jsonSettings) install(binary string, empty map[string]string) error {
	if s.place.hooks {
		if err := s.agent.install(s.document, binary, empty); err != nil {
			return err
		}
	}
	entry, ours := s.entry()
	switch command := member(entry, "command"); {
	case !s.place.server || s.agent.withoutServer:
		return nil
	case ours && stringOf(command) != binary:
		return s.replace(command, quote(binary))
	case entry != nil:
		return nil
	}
	s.noteEmpty(empty, serversKey)
	if err := s.ensure("{}", serversKey); err != nil {
		return err
	}
	var members []string
	for _, k := range s.agent.entry(binary) {
		members = append(members, quote(k.name)+": "+k.value)
	}
	return s.add(member(s.root, serversKey), quote(serverName)+": {"+strings.Join(members, ", ")+"}")
}

func (s jsonSettings) uninstall(empty map[string]string) error {
	if entry, ours := s.entry(); ours && s.place.server && !s.agent.withoutServer {
		if err := s.remove(member(s.root, serversKey), entry); err != nil {
			return err
		} else if err := s.prune(empty, serversKey); err != nil {
			return err
		}
	}
	if !s.place.hooks {
		return nil
	}
	return s.agent.uninstall(s.document, empty)
}
