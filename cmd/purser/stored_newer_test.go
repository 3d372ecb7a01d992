package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// newerFile is a file in a home's state, and a way to be told that it is too new.
type newerFile struct {
	pattern string
	// command fails with the refusal, or without one the daemon starts and lists it among its problems.
	command string
	// who has the file, by default alice. beside is in the pane.json or chat.json of the folder that is meant.
	who, beside string
	// raise returns the file as a later release might write it. The default raises the number at its start.
	raise func([]byte) []byte
	// refusal takes the place of command.
	refusal func(*storedHomes) string
}

func newer() []newerFile {
	withUnknownKey := func(data []byte) []byte {
		return slices.Concat([]byte("invented = true\n"), raiseVersion(data), []byte("[future]\nx = 1\n"))
	}
	return []newerFile{
		{pattern: "config.toml", raise: withUnknownKey},
		{pattern: "rules/*.toml", raise: withUnknownKey},
		{pattern: "panes/*/pane.json", beside: `"build"`},
		{pattern: "panes/*/*.log", beside: `"build"`},
		{pattern: "panes/*/checkpoint", beside: `"build"`},
		{pattern: "panes/*/checkpoint", beside: `"build"`, raise: raiseScreen},
		{pattern: "panes/*/closed.json", beside: `"old"`},
		{pattern: "panes/*/*.zlog"},
		{pattern: "chats/*/chat.json", beside: `"talk"`},
		{pattern: "chats/*/transcript.jsonl", beside: `"talk"`},
		{pattern: "agents.json"},
		{pattern: "sessions.json"},
		{pattern: "sessions/index.jsonl"},
		{pattern: "tmux.json"},
		{pattern: "events.jsonl", command: "ls"},
		{pattern: "audit/head.json", command: "ls"},
		{pattern: "audit/log.jsonl", command: "ls", raise: raiseLastEntry},
		{pattern: "policy.json", command: "ls"},
		{pattern: "alerts.json", command: "ls"},
		{pattern: "machine.json", command: "daemon start"},
		{pattern: "host.json", command: "ls"},
		{pattern: "network.json", command: "daemon restart"},
		{pattern: "host-key.json", command: "describe alpha"},
		{pattern: "contexts.json", command: "context rename team other"},
		{pattern: "pins.json", who: "bob", refusal: func(s *storedHomes) string {
			s.alice.Status()
			return s.bob.Try("describe", "alpha").Stderr
		}},
		{pattern: "setup/*.json", command: "setup claude --remove --yes --no-mcp"},
		{pattern: "drafts.json", who: "bob", refusal: func(s *storedHomes) string {
			return fmt.Sprint(s.bob.Client().SaveDraft(s.t.Context(), proto.Chat{ID: "another"}, "text"))
		}},
		{pattern: "claws.json", command: "claws"},
		{pattern: "products/*.json", refusal: func(s *storedHomes) string {
			s.alice.Run("products")
			return s.alice.ReadFile("state/daemon.log")
		}},
	}
}

func raiseVersion(data []byte) []byte {
	at := versionIn.FindSubmatchIndex(data)
	return slices.Concat(data[:at[2]], []byte("99"), data[at[3]:])
}

// raiseScreen raises the version of the screen inside a checkpoint, which follows a line and a position.
func raiseScreen(data []byte) []byte {
	start, end := bytes.IndexByte(data, '\n')+1+12, len(data)-crc32.Size
	data[start] = 99
	return binary.BigEndian.AppendUint32(data[:end], crc32.ChecksumIEEE(data[start:end]))
}

func raiseLastEntry(data []byte) []byte {
	start := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1
	body := raiseVersion(data[start:bytes.LastIndex(data, []byte(`,"hash":"`))])
	return fmt.Appendf(data[:start], "%s,\"hash\":\"%x\"}\n", body, sha256.Sum256(body))
}

// The server's own tests do the same for a database, on SQLite and PostgreSQL, and for a backup.
func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	all := generations(t)
	for _, n := range newer() {
		t.Run(strings.ReplaceAll(n.pattern, "/", " "), func(t *testing.T) {
			t.Parallel()
			s, who := unpack(t, all[len(all)-1]), cmp.Or(n.who, "alice")
			h, pattern := s.home(who), filepath.Join(who, "state", n.pattern)
			if n.beside != "" {
				dir := filepath.Dir(s.find(filepath.Join(filepath.Dir(pattern), "*.json"), n.beside))
				pattern = filepath.Join(filepath.Dir(filepath.Dir(pattern)), filepath.Base(dir), filepath.Base(pattern))
			} else if strings.HasPrefix(n.pattern, "products/") {
				writeTree(t, h.Dir, map[string][]byte{"state/products/notes.json": []byte(fileText(filepath.Join(s.root, "notes.json")))})
			}
			if !strings.HasPrefix(n.pattern, "host") && who == "alice" { // starting a server is most of the cost
				orFatal(t, os.Remove(h.State.Path("host.json")))
			}
			if n.raise == nil {
				n.raise = raiseVersion
			}
			path := s.find(pattern, "")
			future := n.raise([]byte(fileText(path)))
			orFatal(t, os.WriteFile(path, future, 0o600))

			fleettest.Until(t, "a refusal with its cause and fix", func() (bool, any) {
				var said string
				if n.refusal != nil {
					said = n.refusal(s)
				} else if n.command == "" {
					said = strings.Join(h.Status().Problems, "\n")
				} else if r := h.Try(strings.Fields(n.command)...); r.Code != 0 {
					said = r.Stderr
				}
				return strings.Contains(said, "format") && strings.Contains(said, "99") && strings.Contains(said, "upgrade purser"), said
			})
			h.Try("daemon", "stop") // it writes what it has
			if left := fileText(path); left != string(future) {
				t.Errorf("it has become %.300q", left)
			}
			orFatal(t, os.Remove(path)) // so that the home can be shut down
		})
	}
}

func TestANewerCodeIsRefused(t *testing.T) {
	t.Parallel()
	fleettest.NewHome(t).Fails(2, "format 2, and this release reads up to 1; upgrade purser", "join", "purser2abcdefgh")
}

func TestUnreadSettingsPruneNothing(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("old", "echo kept")
	h.WaitExit("old")
	h.Run("close", "old")
	h.Run("daemon", "stop")
	logs, _ := filepath.Glob(h.State.Path("panes/*/*log")) // the pattern is sound
	for _, path := range logs {
		orFatal(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(-1, 0, 0)))
	}
	h.WriteFile("state/config.toml", "format = 99\n[log]\nmax_age = \"100w\"\n")
	if text := h.Run("read", "old"); text != "kept" {
		t.Errorf("the log has %q", text)
	}
	h.WriteFile("state/config.toml", "")
	fleettest.Until(t, "the defaults to prune it", func() (bool, any) {
		r := h.Try("read", "old")
		return r.Code == 3, r
	})
}
