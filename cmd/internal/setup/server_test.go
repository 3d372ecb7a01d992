package setup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// serverScratch is newScratch, about the file that holds the agent's servers.
func serverScratch(t *testing.T, name string) scratch {
	s := newScratch(t, name)
	s.file = filepath.Join(filepath.Dir(s.file), map[string]string{"claude": ".claude.json", "codex": "config.toml", "gemini": "settings.json"}[name])
	return s
}

type serverEntry struct {
	Command, Type string
	Args          []string
	Timeout       int
	EnvVars       []string `toml:"env_vars"`
	ToolTimeout   int      `toml:"tool_timeout_sec"`
}

func TestTheServerGoesInAndOutByteForByte(t *testing.T) {
	inJSON := []string{
		"", "{}", "{ }\n", `{"mcpServers":{}}`, "{\n  \"mcpServers\": {},\n  \"n\": 1e3\n}", bom + "{\r\n\t\"a\": 1\r\n}\r\n",
		"{\n  \"projects\": {\"/p\": {\"mcpServers\": {\"purser\": {}}}},\n  \"mcpServers\": {\n    \"other\": {\n      \"command\": \"x\"\n    }\n  }\n}\n",
	}
	const old, moved = `/old "one"\/purser`, "/new/purser"
	for name, originals := range map[string][]string{"claude": inJSON, "gemini": inJSON, "codex": {
		"", "\n", bom, "a = 1", "a = 1\n", "a = 1\n\n\n", "# only this", bom + "a = 1\r\n[b]\r\nc = 2", "a = 1\r\n", "a = 1\r\nb = 2\n",
		"[mcp_servers]\n", "[mcp_servers.other] # mine\ncommand = 'x'\n\n# the end\n", "mcp_servers.other.command = 'x'\n",
		"text = '''\n[mcp_servers.purser]\ncommand = \"/x\"\n'''\n", "[[list]]\n[profiles.p.mcp_servers.purser]\n",
	}} {
		for _, original := range originals {
			s := serverScratch(t, name)
			s.put(original)
			installed := s.run(old, false)
			if again := s.run(old, false); again != installed || name == "codex" && !strings.HasPrefix(installed, strings.TrimSpace(original)) {
				t.Errorf("%q became\n%s\nand then\n%s", original, installed, again)
			}
			var settings struct {
				MCPServers map[string]serverEntry `toml:"mcp_servers"`
			}
			decode := json.Unmarshal
			if name == "codex" {
				decode = toml.Unmarshal
			}
			s.must(decode([]byte(strings.TrimPrefix(installed, bom)), &settings))
			e := settings.MCPServers["purser"]
			if e.Command != old || !slices.Equal(e.Args, []string{"mcp"}) || !map[string]bool{
				"claude": e.Type == "stdio", "gemini": e.Timeout == 660_000, "codex": e.ToolTimeout == 660 && slices.Contains(e.EnvVars, "PURSER_PANE"),
			}[name] {
				t.Errorf("%s's entry in %q is %+v", name, original, e)
			}
			s.run(moved, false)
			if status, err := Inspect(s.agent); err != nil || !slices.Equal(slices.Concat(status.Hooks.Binaries, status.Server.Binaries), []string{moved, moved}) {
				t.Errorf("after the binary moved, %s has %+v (%v)", name, status, err)
			}
			if removed := s.run("", true); removed != original {
				t.Errorf("%s's %q came back as %q", name, original, removed)
			}
		}
	}
}

func TestWhatIsAddedToTheServerLastsAndGoesWithIt(t *testing.T) {
	s := serverScratch(t, "codex")
	s.put("a = 1\n")
	const later = "\n# about that folder\n[projects.\"/p\"]\ntrust_level = \"trusted\"\n"
	edited := strings.Replace(s.run("/bin/purser", false), "660", "900 # longer\nenabled_tools = [\n  'list',\n]", 1) +
		later + "\n[ mcp_servers . 'purser'.tools.exec ]\napproval_mode = \"approve\"\n"
	s.put(edited)
	if got := s.run("/usr/bin/purser", false); got != strings.Replace(edited, "/bin/", "/usr/bin/", 1) {
		t.Errorf("the file is\n%s", got)
	}
	if got := s.run("", true); got != "a = 1\n"+later {
		t.Errorf("without the server, the file is\n%s", got)
	}
}

func TestTheUsersOwnEntryIsLeftAlone(t *testing.T) {
	for _, own := range [][2]string{
		{"codex", "[mcp_servers.purser]\ncommand = '/bin/purser'\nargs = ['mcp']\n"},
		{"codex", "mcp_servers = { purser = { command = 1, args = 2 } }\n"},
		{"claude", `{"mcpServers": {"purser": {"type": "stdio", "command": "/bin/ssh", "args": ["far", "purser", "mcp"]}}}`},
		{"claude", `{"mcpServers": {"purser": {"type": "stdio", "command": "purser", "args": ["mcp"]}}}`},
	} {
		s := serverScratch(t, own[0])
		s.put(own[1])
		installed := s.run("/new/purser", false)
		if status, err := Inspect(s.agent); err != nil || !status.OwnServer || installed != own[1] || s.run("", true) != own[1] {
			t.Errorf("%q became %q, with %+v (%v)", own[1], installed, status, err)
		}
	}
}

func TestTheServerCanBeLeftOutAndAddedLater(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini"} {
		s := serverScratch(t, name)
		hooksOnly := s
		hooksOnly.agent = s.agent.WithoutServer()
		for i, step := range []struct {
			scratch
			remove, hooks, server bool
		}{{hooksOnly, false, true, false}, {s, false, true, true}, {hooksOnly, false, true, true}, {hooksOnly, true, false, true}, {s, false, true, true}, {s, true, false, false}} {
			step.run("/bin/purser", step.remove)
			if status, err := Inspect(s.agent); err != nil || (status.Hooks.Binaries != nil) != step.hooks || (status.Server.Binaries != nil) != step.server {
				t.Errorf("after step %d %s has %+v (%v)", i, name, status, err)
			}
		}
		if left, _ := os.ReadDir(filepath.Dir(s.file)); len(left) > 0 {
			t.Errorf("%s's folder still holds %v", name, left)
		}
	}
}

func TestClaudesServersAreInTheHomeItself(t *testing.T) {
	s := newScratch(t, "claude")
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	s.file = filepath.Join(os.Getenv("HOME"), ".claude.json")
	if got := s.run("/bin/purser", false); got != "{\n  \"mcpServers\": {\n    \"purser\": "+`{"command": "/bin/purser", "args": ["mcp"], "type": "stdio"}`+"\n  }\n}\n" {
		t.Errorf("the file is\n%s", got)
	}
}

func TestABadServerFileStopsEverything(t *testing.T) {
	for _, bad := range [][3]string{
		{"codex", "a = 1\nb = \n", "line 2"},
		{"codex", "[a]\n\n[a]\n", "line 3"},
		{"codex", "mcp_servers = { other = { command = 'x' } }\n", "a table of its own"},
		{"codex", "[[mcp_servers]]\n", "a table of its own"},
		{"claude", "{\n\"mcpServers\": []}", `line 2: "mcpServers" should be an object`},
	} {
		s := serverScratch(t, bad[0])
		s.put(bad[1])
		if _, err := Plan(s.agent, s.state, "/bin/purser", false); err == nil || !strings.Contains(err.Error(), bad[2]) || !strings.Contains(err.Error(), s.file) {
			t.Errorf("%q gives %v, not %s", bad[1], err, bad[2])
		}
		if _, err := Plan(s.agent.WithoutServer(), s.state, "/bin/purser", false); err != nil {
			t.Errorf("%q keeps the hooks out: %v", bad[1], err)
		}
	}
}
