package setup

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"github.com/purserhq/purser/proto/home"
)

// scratch is an agent whose file is in a scratch home.
type scratch struct {
	t     *testing.T
	agent Agent
	file  string
	state home.Dir
}

func newScratch(t *testing.T, name string) scratch {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(dir, "c"))
	t.Setenv("CODEX_HOME", filepath.Join(dir, "x"))
	agent, _ := Find(name)
	file := map[string]string{"claude": "c/settings.json", "codex": "x/hooks.json", "gemini": ".gemini/settings.json"}[name]
	return scratch{t, agent, filepath.Join(dir, file), home.Dir(filepath.Join(dir, "p"))}
}

func (s scratch) must(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s scratch) put(text string) {
	s.must(os.MkdirAll(filepath.Dir(s.file), 0o700), os.WriteFile(s.file, []byte(text), 0o600))
}

// run makes a change, and returns the file's text.
func (s scratch) run(binary string, remove bool) string {
	s.t.Helper()
	c, err := Plan(s.agent, s.state, binary, remove)
	if s.must(err); c.Diff() != "" {
		s.must(c.Apply())
	}
	now, err := read(s.file)
	s.must(err)
	return now.text
}

func TestInstallingKeepsEveryByteAndRemovingGivesThemBack(t *testing.T) {
	const theirs = `{"matcher": "x", "hooks": [{"type": "command", "command": "say <done> && purser hook gemini"}]}`
	for _, original := range []string{
		"", " \n", bom, "{}", "{}\n", "{ }", "{\n}\n", `{"hooks":{}}`, `{"hooks": { "AfterAgent": [ ] } }`, `{"a":1.50,"é":"\u00e9"}`,
		"{\n    \"z\": 1,\n    \"hooks\": {\n        \"AfterAgent\": [\n            " + theirs + "\n        ],\n        \"Other\": []\n    },\n    \"a\": 2\n}",
		"{\n  \"hooks\": {\"AfterAgent\": [" + theirs + "], \"Other\": []},\n  \"a\": 2\n}\n",
		"{\n  \"hooks\": { \"Other\": [] }\n}\n",
		bom + "{\r\n\t\"theme\": \"dark\"\r\n}\r\n",
		"// mine\n{\n  \"a\": 1 // why  \n  /* \"b\": 2 */\n\n}\n// end\n",
		"{\n  \"hooks\": { // none yet\n  }\n}\n", "{ /* nothing */ }", "{\"hooks\": 1,\n\"hooks\": {}}",
	} {
		s := newScratch(t, "gemini")
		s.put(original)
		installed := s.run("/old/purser", false)
		var settings struct {
			Hooks map[string][]struct{ Hooks []struct{ Timeout int } }
		}
		plain, err := hujson.Standardize([]byte(strings.Replace(strings.TrimPrefix(installed, bom), `"hooks": 1,`, "", 1)))
		s.must(err, json.Unmarshal(plain, &settings))
		for event := range strings.FieldsSeq(s.agent.events) {
			if groups := settings.Hooks[event]; len(groups) == 0 || groups[len(groups)-1].Hooks[0].Timeout != 3000 {
				t.Errorf("%q has no hook for %s:\n%s", original, event, installed)
			}
		}
		if crlf := strings.Count(installed, "\r\n"); crlf > 0 && crlf != strings.Count(installed, "\n") {
			t.Errorf("line ends are mixed in %q", installed)
		}
		if again := s.run("/old/purser", false); again != installed {
			t.Errorf("a second run made\n%s\nof\n%s", again, installed)
		}
		if moved := s.run("/new/purser", false); moved != strings.ReplaceAll(installed, "/old/", "/new/") {
			t.Errorf("after the binary moved, the file is\n%s", moved)
		}
		for range 2 {
			if removed := s.run("/other/purser", true); removed != original {
				t.Errorf("%q came back as %q", original, removed)
			}
		}
	}
}

func TestNewLinesAreIndentedAsTheFileIs(t *testing.T) {
	s := newScratch(t, "claude")
	s.put("{\n\t\"model\": \"m\"\n}\n")
	want := "{\n\t\"model\": \"m\",\n\t\"hooks\": {\n\t\t\"SessionStart\": [\n\t\t\t" +
		`{"hooks": [{"type": "command", "command": "[ -z \"$PURSER_PANE$TMUX_PANE\" ] || /bin/purser hook claude || true", "timeout": 3}]}` + "\n\t\t],\n"
	if got := s.run("/bin/purser", false); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "\n\t\t]\n\t}\n}\n") {
		t.Errorf("the file is\n%s", got)
	}
}

func TestRemovingKeepsLaterEdits(t *testing.T) {
	s := newScratch(t, "codex")
	text := strings.Replace(s.run("/bin/purser", false), `"timeout": 3}]}`, `"timeout": 3}, {"command": "mine"}]}`, 1)
	s.put(strings.Replace(text, "\n  }\n}", "\n  },\n  \"later\": true\n}", 1))
	want := "{\n  \"hooks\": {\n    \"SessionStart\": [\n      {\"hooks\": [ {\"command\": \"mine\"}]}\n    ]\n  },\n  \"later\": true\n}\n"
	if got := s.run("/bin/purser", true); got != want {
		t.Errorf("the file is\n%s", got)
	}
}

func TestWhatWasMadeIsRemoved(t *testing.T) {
	s := newScratch(t, "codex")
	if s.run("/bin/purser", false) == "" {
		t.Fatal("no file was made in CODEX_HOME")
	}
	s.run("/bin/purser", true)
	if _, err := os.Stat(filepath.Dir(s.file)); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestALinkAndAModeAreKept(t *testing.T) {
	s := newScratch(t, "claude")
	s.put("{}")
	target := filepath.Join(filepath.Dir(s.file), "..", "dotfile")
	s.must(os.Chmod(s.file, 0o664), os.Rename(s.file, target), os.Symlink("../dotfile", s.file))
	s.run("/bin/purser", false)
	link, _ := os.Readlink(s.file)
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o664 || info.Size() < 100 || link != "../dotfile" {
		t.Errorf("the link is %q, and its target %+v (%v)", link, info, err)
	}
}

func TestAFileThatChangesMeanwhileIsLeftAlone(t *testing.T) {
	s := newScratch(t, "claude")
	c, err := Plan(s.agent, s.state, "/bin/purser", false)
	s.must(err)
	s.put(`{"a":1}`)
	if err := c.Apply(); err == nil || s.run("", true) != `{"a":1}` {
		t.Errorf("applying gave %v", err)
	}
}

func TestABadFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":          "line 3",
		"{\n\"a\": 1,\n}":                 "line 2: JSON has no comma",
		"{\n\n// why\n}":                  "line 3: this agent reads plain JSON",
		"\n[]":                            "line 2: the file should be an object",
		"{\n\"hooks\": null}":             `line 2: "hooks" should be an object`,
		"{\"hooks\": {\n\"Stop\": {}\n}}": `line 2: "Stop" should be a list`,
		"\xff\xfe{\x00}\x00":              "not UTF-8",
	} {
		s := newScratch(t, "claude")
		s.put(text)
		if _, err := Plan(s.agent, s.state, "/bin/purser", false); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), s.file) {
			t.Errorf("%q gives %v, not %s", text, err, want)
		}
	}
}

func TestTheCommandIsQuotedAndHarmless(t *testing.T) {
	s := newScratch(t, "claude")
	binary := filepath.Join(t.TempDir(), `it's a $dir; "x"`)
	s.must(os.WriteFile(binary, []byte("#!/bin/sh\necho \"$@\"; exit 2\n"), 0o700))
	for pane, want := range map[string]string{"": "", "p_1": "hook claude\n"} {
		cmd := exec.Command("/bin/sh", "-c", s.agent.command(binary))
		cmd.Env = []string{"PURSER_PANE=" + pane}
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("in pane %q it prints %q (%v)", pane, out, err)
		}
	}
}
