package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/purserhq/purser/proto"
)

const (
	maxRules = 200
	maxLines = 200
	known    = "a file has format, revision, replace, programs, paths and except_args, and each [[rule]] has " +
		"id, state, priority, region, lines, all, any, none, quote, message and disabled"
)

func (f *File) check(at places) error {
	switch {
	case at.has(top, "rule"):
		return at.errorf(top, "rule", "begin each rule with a line [[rule]]")
	case len(f.Rules) > maxRules:
		return at.errorf(maxRules, "", "a file can have at most %d rules", maxRules)
	case len(f.Programs)+len(f.Paths) == 0 && len(f.Rules) > 0:
		return at.errorf(top, "programs", `say what the rules are for, as in programs = [%q]`, f.Name)
	case slices.Contains(f.Paths, ""):
		return at.errorf(top, "paths", "an empty path would match every program")
	}
	return nil
}

// fault returns what is wrong with a rule, and the key that it is at.
func (r Rule) fault() (key, cause string) {
	switch {
	case r.ID == "":
		return "id", `the rule needs a name, as in id = "permission"`
	case r.Disabled && r.State == "":
		return "id", fmt.Sprintf("there is no built-in rule %q to disable; `purser rules` lists them", r.ID)
	case !slices.Contains([]proto.State{proto.Working, proto.NeedsYou, proto.Idle, proto.Unknown}, r.State):
		return "state", fmt.Sprintf("the state of %q is %q; write working, needs-you, idle or unknown", r.ID, r.State)
	case !slices.Contains([]string{regionTitle, regionBottom, regionPanel, regionAbovePrompt}, r.Region):
		return "region", fmt.Sprintf("%q is not a region; write title, bottom, panel or above-prompt", r.Region)
	case r.Lines < 0 || r.Lines > maxLines:
		return "lines", fmt.Sprintf("lines goes from 1 to %d", maxLines)
	case len(r.All)+len(r.Any) == 0:
		return "all", fmt.Sprintf("the rule %q needs a pattern in all or any", r.ID)
	}
	for i, patterns := range [...][]string{r.All, r.Any, r.None, {r.Quote}} {
		key := [...]string{"all", "any", "none", "quote"}[i]
		for _, pattern := range patterns {
			_, err := compile(pattern)
			if bad, ok := errors.AsType[*syntax.Error](err); ok {
				return key, fmt.Sprintf("'%.80s' is not a regular expression: %s", pattern, bad.Code)
			} else if pattern == "" && key != "quote" {
				return key, "an empty pattern would match everything"
			}
		}
	}
	return "", ""
}

// top stands for the keys above the first rule.
const top = -1

// place is a key of the nth rule, or with no key its heading.
type place struct {
	rule int
	key  string
}

// places knows which keys a file has, and on what lines.
type places struct {
	path  string
	lines map[place]int
}

func placesIn(path string, text []byte) places {
	at, rule := places{path, map[place]int{}}, top
	var p unstable.Parser
	for p.Reset(text); p.NextExpression(); {
		keys := p.Expression().Key()
		keys.Next()
		key := strings.ToLower(string(keys.Node().Data)) // as the decoder takes it
		if p.Expression().Kind == unstable.ArrayTable {
			rule, key = rule+1, ""
		}
		at.lines[place{rule, key}] = p.Shape(keys.Node().Raw).Start.Line
	}
	return at
}

func (at places) has(rule int, key string) bool { return at.lines[place{rule, key}] > 0 }

func (at places) errorf(rule int, key, format string, args ...any) error {
	return errorAt(at.path, cmp.Or(at.lines[place{rule, key}], at.lines[place{rule, ""}], 1), fmt.Sprintf(format, args...))
}

func errorAt(path string, line int, cause string) error {
	return fmt.Errorf("%s, line %d: %s", path, line, proto.Clean(cause, proto.MaxAlert))
}

// explain words an error of the decoder's.
func explain(path string, text []byte, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok && len(unknown.Errors) > 0 {
		line, _ := unknown.Errors[0].Position()
		return errorAt(path, line, fmt.Sprintf("%.60q is not a key; %s", strings.Join(unknown.Errors[0].Key(), "."), known))
	}
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	line, _ := bad.Position()
	lines, cause := bytes.Split(text, []byte("\n")), strings.TrimPrefix(bad.Error(), "toml: ")
	switch {
	case strings.Contains(cause, "[]string"):
		cause = "write a list of text, as in ['one', 'two']"
	case strings.HasPrefix(cause, "cannot "):
		cause = `that is the wrong kind of value; text goes in "quotes", and numbers, true and false do not`
	case strings.Contains(cause, "escape"):
		cause = "write a pattern in 'single quotes', where a backslash is only a backslash"
	case strings.Contains(cause, "U+"): // it names a byte, not the character that the person sees
		cause = fmt.Sprintf("cannot read %.60q; write NAME = VALUE, with text in plain quotes", bytes.TrimSpace(lines[min(line, len(lines))-1]))
	}
	return errorAt(path, line, cause)
}
