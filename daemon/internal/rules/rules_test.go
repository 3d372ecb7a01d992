package rules

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/purserhq/purser/assets"
)

func TestTheBuiltInFilesAreSound(t *testing.T) {
	entries, _ := fs.ReadDir(assets.Rules, "rules")
	if len(entries) != 4 || len(builtIn()) != 4 {
		t.Fatalf("%d of %d files were read", len(builtIn()), len(entries))
	}
	for _, f := range builtIn() {
		text, _ := BuiltIn(f.Name)
		if _, err := Parse("copy.toml", []byte(text)); err != nil || f.Format != format || f.Revision == 0 {
			t.Errorf("%s, of format %d and revision %d: %v", f.Name, f.Format, f.Revision, err)
		}
	}
}

func TestWhichJobsAreKnown(t *testing.T) {
	for job, want := range map[string]string{
		"claude --resume x": "claude", "/h/.local/share/claude/versions/2.1.3": "claude",
		"node --no-warnings /n/@anthropic-ai/claude-code/cli.js": "claude", "bun run /b/opencode": "opencode",
		"npm exec|sh -c gemini|node /n/.bin/gemini": "gemini", "node /n/bin/codex.js": "codex", "claude|codex exec x": "claude",
		"vim claude": "", "less codex.toml": "", "sh -c claude": "", "node server.js claude": "", "claude -p x|codex": "", "": "",
	} {
		var processes [][]string
		for line := range strings.SplitSeq(job, "|") {
			processes = append(processes, strings.Fields(line))
		}
		if f := (*Set)(nil).fileFor(processes); (f == nil) != (want == "") || f != nil && f.Name != want {
			t.Errorf("%s is not taken for %q", job, want)
		}
	}
}

func TestUsersFiles(t *testing.T) {
	const own = "[[rule]]\nid = 'own'\nstate = 'needs-you'\npriority = 99\nany = ['^Well\\?']\nquote = 'W\\w+'\n"
	for _, c := range []struct{ file, text, command, screen, want string }{
		{"claude", "", "claude", atRest, "idle/idle"},
		{"claude", own, "claude", "Well?\n" + atRest, "/needs-you Well"},
		{"claude", "[[rule]]\nid = 'prompt'\ndisabled = true", "claude", atRest, "idle/"},
		{"Claude", "\ufeff[[rule]]\r\nid = 'prompt'\r\nall = ['for help']\r\n", "claude", claudeBox + "? for help", "idle/idle"},
		{"claude", "programs = ['cc']", "cc", atRest, "idle/idle"},
		{"claude", "replace = true\nprograms = ['claude']\n" + own, "claude", atRest, "/"},
		{"claude", "replace = true", "claude", atRest, "/"},
		{"mine", "programs = ['mine']\n" + own, "python3.13 /x/mine.py", "Well?", "/needs-you Well"},
		{"mine", "programs = ['mine']\n" + own, "claude", atRest, "idle/idle"},
	} {
		f, err := Parse("/r/"+c.file+".toml", []byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got := read(NewSet([]*File{f}), c.command, "✳ x", c.screen); got != c.want {
			t.Errorf("with\n%s\n%s reads as %q, not %q", c.text, c.command, got, c.want)
		}
	}
}

func TestABadFileNamesItsLine(t *testing.T) {
	const rule = "# mine\n[[rule]]\nid = 'x'\nstate = 'idle'\n"
	for text, want := range map[string]string{
		"\nformat = 2":                          "line 2: this Purser reads format 1",
		"\nprogram = ['x']":                     `line 2: "program" is not a key`,
		"\n[rule]\nid = 'x'":                    "line 2: ",
		"\nrule = [{id = 'x'}]":                 "line 2: begin each rule",
		"\n[[rule]]\nstate = 'idle'":            "line 2: the rule needs a name",
		"[[rule]]\nid = 'y'\ndisabled = true":   `line 2: there is no built-in rule "y"`,
		"[[rule]]\nid = 'menu'\nstate = 'done'": "line 3: the state of",
		"replace = true\n" + rule:               "line 1: say what the rules are for",
		rule:                                    `line 2: the rule "x" needs a pattern`,
		rule + "all = ['(']":                    "line 5: '(' is not a regular expression",
		rule + "all = ['a']\nquote = '['":       "line 6: '[' is not a regular expression",
		rule + "all = 'a'":                      "line 5: write a list",
		rule + `all = ["\d"]`:                   "line 5: write a pattern in 'single quotes'",
		rule + "all = [‘a’]":                    "line 5: cannot read",
		rule + "any = ['']":                     "line 5: an empty pattern",
		rule + "region = 'top'":                 `line 5: "top" is not a region`,
		rule + "lines = '3'":                    "line 5: that is the wrong kind",
		rule + "all = ['a']\n" + rule:           "line 8: there is already a rule",
	} {
		if _, err := Parse("/r/claude.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), "/r/claude.toml, "+want) {
			t.Errorf("%q gives %v, not %s", text, err, want)
		}
	}
}
