package config

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
)

// profile is a table [profiles.NAME].
type profile struct {
	Command          []string          `toml:"command"`            // Runs the agent as an ACP agent. A built-in profile keeps the keys that are left out.
	PaneCommand      []string          `toml:"pane_command"`       // Runs it in a pane, for `agent start`.
	GuidanceArgs     []string          `toml:"guidance_args"`      // Follows `command`. `{guidance}` stands for the guidance, and `{guidance_json}` for that as a JSON string.
	PaneGuidanceArgs []string          `toml:"pane_guidance_args"` // The same for `pane_command`.
	Env              map[string]string `toml:"env"`                // Variables for the agent, with the same placeholders.
	Guidance         string            `toml:"guidance"`           // Added to [Purser's own](briefs.md).
	Brief            string            `toml:"brief"`              // The file of its brief; by default `profiles/NAME.md` beside `config.toml`.
	Auth             string            `toml:"auth"`               // The agent's way of logging in, tried if it asks.
	StartTimeout     age               `toml:"start_timeout"`      // How long it has to answer anything but a prompt; by default 1 minute<!--profile.defaultStart-->.
	SilenceAfter     age               `toml:"silence_after"`      // How long a turn may be silent before a person is told; by default 5 minutes<!--profile.defaultSilence-->.
}

// profiles returns the tables by their names in lower case, or an error that names the line of a bad one.
func profiles(data []byte, tables map[string]profile) (all map[string]daemon.Profile, _ error) {
	for _, written := range slices.Sorted(maps.Keys(tables)) {
		name, p := strings.ToLower(written), tables[written]
		err := proto.CheckName("profile", name)
		if _, twice := all[name]; twice {
			err = fmt.Errorf("there are two profiles named %s, since letter case does not count; merge them", name)
		} else if strings.HasPrefix(name, ".") {
			err = fmt.Errorf("a profile's name cannot start with a dot; choose another")
		}
		if err != nil {
			line := 1
			if at := regexp.MustCompile(`(?m)^[^#\n]*` + regexp.QuoteMeta(written)).FindIndex(data[max(bytes.Index(data, []byte("profiles")), 0):]); at != nil {
				line += bytes.Count(data[:max(bytes.Index(data, []byte("profiles")), 0)+at[1]], []byte("\n"))
			}
			return nil, fmt.Errorf("line %d: %w", line, err)
		} else if all == nil {
			all = map[string]daemon.Profile{}
		}
		all[name] = daemon.Profile{
			Command: p.Command, PaneCommand: p.PaneCommand, GuidanceArgs: p.GuidanceArgs, PaneGuidanceArgs: p.PaneGuidanceArgs, Env: p.Env,
			Guidance: strings.TrimSpace(strings.ReplaceAll(p.Guidance, "\r\n", "\n")), Brief: strings.TrimSpace(p.Brief), Auth: strings.TrimSpace(p.Auth),
			StartTimeout: p.StartTimeout.length, SilenceAfter: p.SilenceAfter.length,
		}
	}
	return all, nil
}
