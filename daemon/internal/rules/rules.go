// Package rules reads what agents draw, by rules that are kept as data: the files of assets/rules, and
// the user's own.
package rules

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/proto"
)

// Set is the built-in files with a user's laid over them. The nil Set is the built-in files alone.
type Set struct{ files []*File }

// NewSet takes the user's files, which are tried first.
func NewSet(user []*File) *Set {
	s := &Set{slices.Clone(user)}
	for _, f := range builtIn() {
		if !slices.ContainsFunc(user, func(u *File) bool { return u.Name == f.Name }) {
			s.files = append(s.files, f)
		}
	}
	return s
}

// Files returns the files in force. They must not be changed.
func (s *Set) Files() []*File {
	if s == nil {
		return builtIn()
	}
	return s.files
}

// Knows reports whether a file applies to the job.
func (s *Set) Knows(job [][]string) bool { return s.fileFor(job) != nil }

// fileFor goes by the first process that any file names, so an agent that another runs is not taken for it.
func (s *Set) fileFor(job [][]string) *File {
	for _, args := range job {
		if len(args) == 0 {
			continue
		}
		script := scriptIn(args)
		for _, f := range s.Files() {
			if !f.names(args[0]) && !f.names(args[script]) {
				continue
			} else if slices.ContainsFunc(args[script+1:], func(arg string) bool { return slices.Contains(f.ExceptArgs, arg) }) {
				return nil
			}
			return f
		}
	}
	return nil
}

// scriptIn returns which argument an interpreter was given to run, or 0.
func scriptIn(args []string) int {
	switch strings.TrimRight(path.Base(args[0]), "0123456789.") {
	case "node", "nodejs", "bun", "deno", "python", "sh", "bash", "dash", "zsh":
		for i, arg := range args[1:] {
			if arg == "-c" || arg == "-e" {
				break
			} else if !strings.HasPrefix(arg, "-") && arg != "run" {
				return i + 1
			}
		}
	}
	return 0
}

func (f *File) names(program string) bool {
	name := path.Base(program)
	return slices.Contains(f.Programs, name) || slices.Contains(f.Programs, strings.TrimSuffix(name, path.Ext(name))) ||
		slices.ContainsFunc(f.Paths, func(part string) bool { return strings.Contains(program, part) })
}

// Read returns what the first matching rule says of the title, and of the screen.
func (s *Set) Read(scene attention.Scene) (title, screen attention.Reading) {
	f := s.fileFor(scene.Job)
	if f == nil {
		return title, screen
	}
	rows := rowsOf(scene.Lines)
	for _, r := range f.matchers() {
		reading, text := &title, strings.TrimSpace(scene.Title)
		if r.Region != regionTitle {
			reading = &screen
		}
		if reading.State != "" {
			continue
		} else if r.Region != regionTitle {
			text = region(rows, r.Region, cmp.Or(r.Lines, defaultLines))
		}
		if text != "" && r.matches(text) {
			*reading = attention.Reading{State: r.State, Rule: f.Name + "/" + r.ID, Message: r.message(text)}
		}
	}
	// A title goes on saying that all is at rest behind a dialog, and is brief about what is asked.
	if title.State == proto.Unknown || title.State == proto.Idle && (screen.State == proto.Unknown || screen.State == proto.NeedsYou) {
		title = attention.Reading{}
	} else if title.State == screen.State {
		title.Message = cmp.Or(screen.Message, title.Message)
	}
	if screen.State == proto.Unknown {
		screen = attention.Reading{}
	}
	return title, screen
}
