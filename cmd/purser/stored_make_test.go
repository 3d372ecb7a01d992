package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/pgtest"
	"github.com/purserhq/purser/cmd/internal/scripted"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/product"
)

var generation = flag.String("generation", "", "write the fixtures of this generation of the stored formats")

const (
	claudeSettings = ".claude/settings.json"
	// ownSettings has an empty object, which only the receipt of `setup` remembers.
	ownSettings = "{\"model\": \"large\", \"hooks\": { }}\n"
	// longest is the longest lifetime that a code or a link can have. All else lasts for ever.
	longest = "3650d"
)

const storedConfig = `format = 1

[panes]
scrollback = 500

[log]
max_age = "36500d"

[attach]
prefix = "C-a"

[keys]
close = ["K", "C-k"]

[alerts]
webhook = %q
after = "1ms"
done = false

[chats]
profile = "script"

[profiles.script]
command = ["%[2]s/agent.link", %[3]q, "--state", "%[2]s/agent"]
guidance = "Answer briefly."

[prices."model"]
input = 3
output = 15
`

const storedRules = `format = 1
programs = ["mytool"]

[[rule]]
id = "menu"
state = "needs-you"
priority = 50
all = ['enter to choose\z']
`

// storedSession is a transcript of Claude Code's, with a session's id and a word in it.
const storedSession = `{"type":"user","uuid":"u1","sessionId":"%[1]s","cwd":"/srv/shop","timestamp":"2026-01-02T03:04:05Z","message":{"role":"user","content":"mend the %[2]s"}}
{"type":"assistant","uuid":"u2","parentUuid":"u1","sessionId":"%[1]s","cwd":"/srv/shop","timestamp":"2026-01-02T03:04:06Z","message":{"id":"m-%[2]s","role":"assistant","model":"model-1","content":[{"type":"text","text":"It is mended."}],"usage":{"input_tokens":1000,"output_tokens":200}}}
`

// TestEveryStoredFormatHasAFixture uses the product, and compares the kinds and versions of the files
// that it writes with the last generation's. With -generation it first keeps them as one.
func TestEveryStoredFormatHasAFixture(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "tmux")
	root := ""
	if *generation != "" {
		root = "/tmp/purser-fixture" // it is hashed into the audit log, so it must say nothing of this machine
	}
	files := populate(t, newStoredHomes(t, root))
	if *generation != "" {
		keep(t, withPostgreSQL(t, files), filepath.Join(storedDir, *generation))
	}
	all := generations(t)
	last := readTree(t, all[len(all)-1])
	delete(last, postgresDump)
	now, kept := kinds(files), kinds(last)
	for _, kind := range slices.Concat(now, kept) {
		if stored, fixed := slices.Contains(now, kind), slices.Contains(kept, kind); stored != fixed {
			t.Errorf("%s: stored now, %t; in the last fixtures, %t; see docs/compatibility.md", kind, stored, fixed)
		}
	}
	for name := range files {
		_, inState, _ := strings.Cut(name, "/state/")
		if formatOf(files[name]) != "" && !slices.ContainsFunc(newer(), func(n newerFile) bool {
			matches, _ := filepath.Match(n.pattern, inState) // the patterns are sound
			return matches
		}) && inState != "" {
			t.Errorf("no test gives %s a newer format", name)
		}
	}
}

// versionIn finds the version of each format that is a file, but the database.
var versionIn = regexp.MustCompile(`\A(?:\{\s*"format": ?|format = |purser-[a-z]+ )(\d+)`)

func formatOf(data []byte) string {
	if match := versionIn.FindSubmatch(data); match != nil {
		return string(match[1])
	}
	return ""
}

func kinds(files map[string][]byte) (all []string) {
	varies := regexp.MustCompile(`(panes|chats|agent|words|setup)/[^/.]+`)
	for name, data := range files {
		all = append(all, strings.TrimSpace(varies.ReplaceAllString(name, "${1}/ID")+" "+formatOf(data)))
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// populate has alice and bob store something in every format, and returns their files with a manifest.
func populate(t *testing.T, s *storedHomes) map[string][]byte {
	alice, bob := s.alice, s.bob
	s.manifest = manifest{Root: s.root, Listen: s.listen, Webhook: s.webhook.URL}
	alice.WriteFile("state/config.toml", fmt.Sprintf(storedConfig, s.Webhook, alice.Dir, scripted.Command))
	alice.WriteFile("state/rules/mytool.toml", storedRules)
	alice.Run("host", "--listen", s.listen, "--tls", "self", "--as", "alice", "--machine", "alpha", "--context", "team")
	bob.Run("join", alice.Run("invite", "bob"), "--machine", "beta", "--context", "team")

	alice.Shell("build", `seq 600; printf '\033]2;the title\a\033[1;31mred\033[m 漢字 \033]8;;https://example.org\033\\link\033]8;;\033\\\n'; exit 3`, "--cwd", "/", "--size", "60x10")
	alice.WaitExit("build")
	if a := <-s.alerts; a.Name != "build" {
		t.Fatalf("the first alert is %+v", a)
	}
	fleettest.Until(t, "the alert to be noted", func() (bool, any) { return alice.ReadFile("state/alerts.json") != "", nil })
	alice.Shell("old", "yes compressible | head -n 8000; echo the end", "--cwd", "/")
	alice.WaitExit("old")
	alice.Run("close", "old")
	fleettest.Until(t, "the closed pane's log to be packed", func() (bool, any) {
		packed, err := filepath.Glob(alice.State.Path("panes/*/*.zlog"))
		return len(packed) == 1, err
	})
	alice.Shell("held", "seq 100", "--cwd", "/", "--size", "60x10") // bob gets its screen, and none of what scrolled off it
	alice.WaitExit("held")
	x := newTmux(t, alice)
	x.session("work", `printf '\033]2;in tmux\a'; cd /; echo adopted; exec cat`, "adopted")
	adopted := x.adopt()[0]
	claws := startClaws(t, alice, "workspace")
	claws.dial().list() // which gives each pane a number
	claws.stop(syscall.SIGTERM)
	alice.Run("close", adopted.ID)

	for _, chat := range []string{"talk", "ended"} {
		alice.Run("chat", "new", chat, "--cwd", "/")
		alice.Run("chat", "prompt", chat, "say an answer", "--wait")
	}
	alice.Run("chat", "close", "ended")
	alice.Run("agent", "new", "helper", "--reference", "/usr")

	alice.Run("groups", "add", "ops", "bob")
	alice.Run("share", "build", "--to", "group:ops", "--history", "--ttl", "never")
	alice.Run("share", "held", "--to", "bob", "--ttl", "never")
	alice.Run("suspend", "held")
	alice.Run("chat", "share", "talk", "--to", "bob", "--ttl", "never")
	alice.Run("revoke", alice.Run("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "pane:*"))
	s.Link = fleettest.JSON[proto.Link](alice, "share", "build", "--link", "--name", "guest", "--ttl", longest)
	s.Invite = fleettest.JSON[proto.Invite](alice, "invite", "carol", "--ttl", longest)
	alice.Run("apps", "add", "wiki", "--issuer", s.Webhook, "--consent", "delegation.surfaces,delegation.sessions")
	alice.Run("publish", "pane", "build", "--room", "lobby", "--workplace", s.Webhook, "--record-only")
	talk, err := bob.Client().Chat(t.Context(), "alpha/talk")
	orFatal(t, err)
	orFatal(t, bob.Client().SaveDraft(t.Context(), talk, "half a thought"))
	bob.Run("describe", "alpha")

	alice.WriteFile(claudeFile, fmt.Sprintf(storedSession, claudeID, "checkout"))
	alice.Run("sessions", "capture", "claude")
	captured := waitFound(t, alice, "checkout", 1)[0].ID
	imported := alice.Run("sessions", "import", alice.WriteFile("import.jsonl", fmt.Sprintf(storedSession, strings.Replace(claudeID, "0b", "1c", 1), "basket")))
	alice.Run("sessions", "sync", "--full")
	alice.Run("sessions", "share", captured, "--to", "bob")
	alice.Run("sessions", "bind", captured, "--room", "lobby", "--conversation", "one", "--workplace", s.Webhook)
	alice.Run("sessions", "token", "new", "collector")

	alice.WriteFile(claudeSettings, ownSettings)
	alice.Run("setup", "claude", "--yes", "--no-mcp")
	notes := serveNotes(t, alice)
	receipt := alice.ReadFile("state/products/notes.json")
	orFatal(t, notes.Close())
	alice.Run("serve", "backup", "team.backup")

	for _, question := range []string{
		"alice config", "alice rules", "alice ls", "alice ls --closed", "alice screen build --history 40 --ansi",
		"alice read build --raw", "alice read old --from -200", "alice grep -i end|^599$ old build", "alice chat ls", "alice chat ls --closed",
		"+alice chat transcript talk", "alice chat transcript ended", "alice agent ls", "alice agent brief helper",
		"alice sessions capture", "alice sessions search basket", "alice sessions show " + imported, "alice sessions usage",
		"alice sessions bindings", "alice sessions token", "+alice events --since 0", "+alice audit", "+alice audit --team",
		"alice context", "alice members", "alice groups", "alice devices", "alice machines", "alice invites", "alice grants", "alice apps", "alice publications",
		"bob context", "bob describe alpha", "bob access alpha/build", "bob screen alpha/build", "bob screen alpha/held --history 40", "bob sessions search checkout", "bob sessions show " + captured,
	} {
		words := strings.Fields(question)
		who, grows := strings.CutPrefix(words[0], "+")
		s.Answers = append(s.Answers, answer{who, words[1:], grows, fleettest.JSON[json.RawMessage](s.home(who), words[1:]...)})
	}
	bob.Run("daemon", "stop")
	alice.Run("daemon", "stop")

	files := readTree(t, s.root)
	scratch := regexp.MustCompile(`\.lock$|/daemon\.log$|/heard$|/import\.jsonl$|/workspace/|/shell/`)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return scratch.MatchString(name) })
	files["alice/state/products/notes.json"] = []byte(receipt)
	files["manifest.json"], err = json.MarshalIndent(s.manifest, "", " ")
	orFatal(t, err)
	return files
}

// withPostgreSQL adds the same team as it is kept there.
func withPostgreSQL(t *testing.T, files map[string][]byte) map[string][]byte {
	pg, host := pgtest.New(t), fleettest.NewHome(t)
	host.Run("serve", "restore", host.WriteFile("team.backup", string(files["alice/state/server/team.db"])))
	host.Run("serve", "migrate", "--db", pg.URL)
	all := maps.Clone(files)
	all[postgresDump] = pg.Dump()
	return all
}

func serveNotes(t *testing.T, h *fleettest.Home) *product.Server {
	notes, err := product.Listen(product.Settings{Home: h.State, Name: "notes", Kinds: []string{"notes"}, Names: []string{"todo"}},
		func(context.Context, *product.Call) error { return nil })
	orFatal(t, err)
	return notes
}

// keep writes the files of a generation, unless one says something of this machine.
func keep(t *testing.T, files map[string][]byte, dir string) {
	host, _ := os.Hostname() // without one, none can be in them
	checkout, _ := filepath.Abs("../..")
	private := []string{`"` + host + `"`, checkout, "/tmp/pt", "/go-build", filepath.Dir(fleettest.Binary())}
	if me, err := user.Current(); err == nil {
		private = append(private, `"`+me.Username+`"`, cmp.Or(me.HomeDir, "/home")+"/")
	}
	packed := map[string][]byte{}
	for name, data := range files {
		if editable(name) {
			data = bytes.ReplaceAll(data, []byte(fleettest.Binary()), []byte("/usr/bin/purser"))
		}
		for _, text := range private {
			if at := bytes.Index(data, []byte(text)); at >= 0 {
				t.Errorf("%s holds %s: %q", name, text, data[max(at-40, 0):min(at+80, len(data))])
			}
		}
		if bytes.HasPrefix(data, []byte("SQLite")) || name == postgresDump { // they are mostly empty pages, and repeats
			var small bytes.Buffer
			w := gzip.NewWriter(&small)
			_, _ = w.Write(data) // a buffer takes all
			orFatal(t, w.Close())
			name, data = name+".gz", small.Bytes()
		}
		packed[name] = data
	}
	if t.Failed() {
		t.FailNow()
	}
	orFatal(t, os.RemoveAll(dir))
	writeTree(t, dir, packed)
}
