package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// storedDir has a folder for each generation of the formats: the homes alice and bob, a manifest, and
// a dump of the team that alice hosts, after a move to PostgreSQL.
const storedDir, postgresDump = "testdata/stored", "postgres.sql"

// manifest says where a generation was made, and what it held.
type manifest struct {
	// Root held the homes. Listen was the address of the server that alice hosts, and Webhook that of her alerts.
	Root, Listen, Webhook string
	// Invite is an unused one, and Link a shared one.
	Invite  proto.Invite
	Link    proto.Link
	Answers []answer
}

// answer is what a command printed with --json, before the daemons were stopped.
type answer struct {
	Who  string
	Args []string
	// Grows says that opening the homes adds to its lists.
	Grows   bool `json:",omitempty"`
	Printed json.RawMessage
}

// storedHomes is two homes, and a webhook.
type storedHomes struct {
	manifest
	t            *testing.T
	root, listen string
	alice, bob   *fleettest.Home
	webhook      *httptest.Server
	alerts       chan proto.Alert
}

// newStoredHomes makes empty homes in root, which it removes at the end, or with "" in a scratch folder.
func newStoredHomes(t *testing.T, root string) *storedHomes {
	if root == "" {
		root = fleettest.NewHome(t).Dir
	} else {
		orFatal(t, os.Mkdir(root, 0o700))
		t.Cleanup(func() { os.RemoveAll(root) })
	}
	s := &storedHomes{t: t, root: root, listen: idlePort(t), alerts: make(chan proto.Alert, 16)}
	s.webhook = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var a proto.Alert
		if json.NewDecoder(r.Body).Decode(&a) == nil && len(s.alerts) < cap(s.alerts) {
			s.alerts <- a
		}
	}))
	t.Cleanup(s.webhook.Close)
	self, err := os.Executable()
	orFatal(t, err)
	tmux, _ := exec.LookPath("tmux") // only populate needs it
	for name, h := range map[string]**fleettest.Home{"alice": &s.alice, "bob": &s.bob} {
		*h = fleettest.NewHome(t).At(filepath.Join(root, name))
		(*h).Env = append((*h).Env, "NO_PROXY=example.org", "TZ=UTC", "PATH=/usr/bin:/bin:"+filepath.Dir(cmp.Or(tmux, "/bin/"))) // a chat stores it
		orFatal(t, os.Symlink(self, filepath.Join((*h).Dir, "agent.link")))
	}
	return s
}

// idlePort finds a free address below the range from which the system gives ports to other tests.
func idlePort(t *testing.T) string {
	for range 100 {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.N(20000))); err == nil {
			defer l.Close()
			return l.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func (s *storedHomes) home(who string) *fleettest.Home {
	return map[string]*fleettest.Home{"alice": s.alice, "bob": s.bob}[who]
}

// generations returns their folders, oldest first.
func generations(t *testing.T) []string {
	dirs, _ := filepath.Glob(filepath.Join(storedDir, "[0-9]*")) // the pattern is sound
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	slices.SortFunc(dirs, func(a, b string) int {
		m, _ := strconv.Atoi(filepath.Base(a))
		n, _ := strconv.Atoi(filepath.Base(b))
		return m - n
	})
	return dirs
}

// readTree returns the regular files under dir by their paths in it, with those that end in .gz unpacked.
func readTree(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	orFatal(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if plain, packed := strings.CutSuffix(name, ".gz"); packed && err == nil {
			var r *gzip.Reader
			if r, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
				name = plain
				data, err = io.ReadAll(r)
			}
		}
		files[name] = data
		return err
	}))
	return files
}

func writeTree(t *testing.T, dir string, files map[string][]byte) {
	for name, data := range files {
		path := filepath.Join(dir, name)
		orFatal(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	}
}

// editable reports whether a file is text that no hash or checksum covers.
func editable(name string) bool {
	return !strings.Contains(name, "/audit/") && slices.Contains([]string{".json", ".jsonl", ".toml", ".md"}, filepath.Ext(name))
}

// unpack lays a generation out in new homes, with its paths and addresses made theirs. The product's
// receipt names a port that is anyone's by now, so it goes beside the homes.
func unpack(t *testing.T, dir string) *storedHomes {
	s, files := newStoredHomes(t, ""), readTree(t, dir)
	orFatal(t, json.Unmarshal(files["manifest.json"], &s.manifest))
	moved := strings.NewReplacer(s.Root, s.root, s.Listen, s.listen, s.Webhook, s.webhook.URL)
	receiptOf := func(root string) string {
		sum := sha256.Sum256([]byte(root + "/alice/" + claudeSettings))
		return fmt.Sprintf("setup/%x.json", sum[:8])
	}
	renamed := strings.NewReplacer(receiptOf(s.Root), receiptOf(s.root), "alice/state/products/", "")
	for name, data := range files {
		if editable(name) {
			data = []byte(moved.Replace(string(data)))
		}
		writeTree(t, s.root, map[string][]byte{renamed.Replace(name): data})
	}
	return s
}

// find returns the one file of the homes that a pattern matches and that holds text.
func (s *storedHomes) find(pattern, text string) string {
	s.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.root, pattern)) // the patterns are sound
	paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(fileText(path), text) })
	if len(paths) != 1 {
		s.t.Fatalf("%s, with %q, is %q", pattern, text, paths)
	}
	return paths[0]
}
