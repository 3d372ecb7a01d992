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

const knownProfiles = "[chats] profile; [profiles.NAME] command, pane_command, guidance_args, pane_guidance_args, env, guidance, brief, auth, start_timeout, silence_after"

// profile is a table [profiles.NAME].
type profile struct {
	Command          []string          `toml:"command"`
	PaneCommand      []string          `toml:"pane_command"`
	GuidanceArgs     []string          `toml:"guidance_args"`
	PaneGuidanceArgs []string          `toml:"pane_guidance_args"`
	Env              map[string]string `toml:"env"`
	Guidance         string            `toml:"guidance"`
	Brief            string            `toml:"brief"`
	Auth             string            `toml:"auth"`
	StartTimeout     age               `toml:"start_timeout"`
	SilenceAfter     age               `toml:"silence_after"`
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
