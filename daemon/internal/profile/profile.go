// Package profile says how each kind of agent is run, in a chat and in a pane, and how it is given guidance.
package profile

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/near"
)

// Written is a profile as daemon.Profile describes it.
type Written struct {
	Command, PaneCommand           []string
	GuidanceArgs, PaneGuidanceArgs []string
	Env                            map[string]string
	Guidance, Brief, Auth          string
	StartTimeout, SilenceAfter     time.Duration
}

// Profile is one with its defaults filled in.
type Profile struct {
	Name string
	Written
	// GuidanceInMeta says that the guidance goes with each session that is opened.
	GuidanceInMeta bool
	// guidanceInConfig names a variable that holds a JSON object of settings, to which the guidance is added.
	guidanceInConfig string
	// Install says how to get the program of Command, and Login how to log it in.
	Install, Login string
}

func builtIn() map[string]Profile {
	return map[string]Profile{
		"claude": {
			Written:        Written{Command: []string{"claude-agent-acp"}, PaneCommand: []string{"claude"}, PaneGuidanceArgs: []string{"--append-system-prompt", "{guidance}"}},
			GuidanceInMeta: true, Install: "npm install -g @agentclientprotocol/claude-agent-acp", Login: "claude /login",
		},
		"codex": {
			Written:          Written{Command: []string{"codex-acp"}, PaneCommand: []string{"codex", "--no-daemon"}, PaneGuidanceArgs: []string{"-c", "developer_instructions={guidance_json}"}},
			guidanceInConfig: "CODEX_CONFIG", Install: "npm install -g @agentclientprotocol/codex-acp", Login: "codex login",
		},
		"gemini": { // its only flag for guidance replaces the whole system prompt
			Written: Written{Command: []string{"gemini", "--acp"}, PaneCommand: []string{"gemini"}},
			Install: "npm install -g @google/gemini-cli", Login: "gemini",
		},
	}
}

// Set is a machine's profiles.
type Set struct {
	// Written amends the built-in profiles, and adds others.
	Written map[string]Written
	Default string
	// ConfigDir is the folder of config.toml, if there is one.
	ConfigDir string
}

// Names lists the profiles, in order.
func (s Set) Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(builtIn())), maps.Keys(s.Written)))))
}

// Find returns a profile by its name, in any letter case.
func (s Set) Find(name string) (Profile, error) {
	name = strings.ToLower(name)
	p, known := builtIn()[name]
	w, written := s.Written[name]
	if !known && !written {
		return p, proto.Errorf(proto.CodeNotFound, "there is no profile %.80q; %s", name, near.Suggest(name, s.Names(), "there are"))
	}
	or := func(written, builtIn []string) []string {
		if written == nil {
			return builtIn
		}
		return written
	}
	w.Command, w.PaneCommand, w.PaneGuidanceArgs = or(w.Command, p.Command), or(w.PaneCommand, p.PaneCommand), or(w.PaneGuidanceArgs, p.PaneGuidanceArgs)
	if s.ConfigDir != "" {
		if w.Brief = cmp.Or(w.Brief, filepath.Join("profiles", name+".md")); strings.HasPrefix(w.Brief, "~") {
			w.Brief = environ.BeforeLogin().Resolve(w.Brief)
		} else if !filepath.IsAbs(w.Brief) {
			w.Brief = filepath.Join(s.ConfigDir, w.Brief)
		}
	}
	p.Name, p.Written = name, w
	return p.withDefaults(), nil
}

// Of returns the profile of a bare command.
func Of(command []string) Profile {
	return Profile{Written: Written{Command: command, PaneCommand: command}}.withDefaults()
}

const defaultStart, defaultSilence = time.Minute, 5 * time.Minute

func (p Profile) withDefaults() Profile {
	p.StartTimeout, p.SilenceAfter = cmp.Or(p.StartTimeout, defaultStart), cmp.Or(p.SilenceAfter, defaultSilence)
	return p
}

// Choose returns the named profile, else the default, else the first whose program env has.
func (s Set) Choose(name string, env environ.List, inPane bool) (Profile, error) {
	if name = cmp.Or(name, s.Default); name != "" {
		return s.Find(name)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.Written)), s.Names()) {
		p, _ := s.Find(name) // it is one of them
		command := p.Command
		if inPane {
			command = p.PaneCommand
		}
		if len(command) == 0 {
			continue
		} else if _, err := env.Find(command[0], "/"); err == nil {
			return p, nil
		}
	}
	return Profile{}, proto.Errorf(proto.CodeNotFound, "no profile's agent is on the PATH; `purser chat profiles` lists them, or give a command after --")
}

// HasBrief reports whether there is anything where the profile's brief would be.
func (p Profile) HasBrief() bool {
	_, err := os.Lstat(p.Brief)
	return err == nil
}

// Launch returns the command, and the variables to set on top of env, with the guidance in its places.
func (p Profile) Launch(env environ.List, guidance string, inPane bool) (argv, set []string, err error) {
	command, flags, setting := p.Command, p.GuidanceArgs, "command"
	if inPane {
		command, flags, setting = p.PaneCommand, p.PaneGuidanceArgs, "pane_command"
	}
	if len(command) == 0 {
		return nil, nil, proto.Errorf(proto.CodeInvalid, "the profile %s has no %s; give it one under [profiles.%[1]s] in config.toml", p.Name, setting)
	}
	quoted, _ := json.Marshal(guidance) // a string, which TOML reads alike
	fill := strings.NewReplacer("{guidance}", guidance, "{guidance_json}", string(quoted)).Replace
	argv = slices.Clone(command)
	for _, flag := range flags {
		argv = append(argv, fill(flag))
	}
	for _, key := range slices.Sorted(maps.Keys(p.Env)) {
		set = append(set, key+"="+fill(p.Env[key]))
	}
	if key := p.guidanceInConfig; key != "" && !inPane {
		var settings map[string]json.RawMessage
		if json.Unmarshal([]byte(cmp.Or(env.With(set...).Get(key), "{}")), &settings) == nil && settings != nil && settings["developer_instructions"] == nil {
			settings["developer_instructions"] = quoted
			merged, _ := json.Marshal(settings) // it has just been decoded
			set = append(set, key+"="+string(merged))
		}
	}
	return argv, set, nil
}
