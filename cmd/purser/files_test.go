package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/blake2b"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
)

// eachFolder runs a test on a folder of the host's: on one machine, and as a member who holds files on it.
// The viewer names what is in it there+NAME.
func eachFolder(t *testing.T, test func(t *testing.T, r fleettest.Route, there string)) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		there := r.Host.Dir + "/shared/"
		orFatal(t, os.Mkdir(there, 0o755))
		if r.Prefix != "" {
			r.Host.Run("grant", "alpha", "--to", "bob", "--caps", "files", "--on", "root:"+there)
			there = "alpha:" + there
		}
		test(t, r, there)
	})
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// describeTree returns all that a copy must keep of each file and folder below dir.
func describeTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	orFatal(t, filepath.Walk(dir, func(p string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(p) // a folder has none
			found[p[len(dir):]] = fmt.Sprintf("%v %d %x", info.Mode(), info.ModTime().UnixNano(), blake2b.Sum256(content))
		}
		return err
	}))
	return found
}

var oddNames = []string{"a b", " lead", "new\nline", "esc\x1b]0;x\a\x1b[2J", "not\xffutf8", "-rf", "a:b", "$(id)'\"", "漢字", "rtl\u202etxt.exe"}

func TestFoldersAndOddNamesRoundTrip(t *testing.T) {
	eachFolder(t, func(t *testing.T, r fleettest.Route, there string) {
		me := r.Viewer
		for i, name := range oddNames {
			path := me.WriteFile("up/"+name+"/"+name, name+noise(i*50_000))
			orFatal(t, os.Chmod(path, 0o640+fs.FileMode(i%8)))
			orFatal(t, os.Chtimes(path, time.Time{}, time.Date(2001+i, 2, 3, 4, 5, 6, 7, time.UTC)))
		}
		want := describeTree(t, me.Dir+"/up")
		if copied := fleettest.JSON[proto.Copied](me, "files", "put", "up", there); copied.Files != len(oddNames) || copied.Path != proto.Path(r.Host.Dir+"/shared/up") {
			t.Errorf("put: %+v", copied)
		}
		me.Run("files", "get", there+"up", "down")
		for _, dir := range []string{r.Host.Dir + "/shared/up", me.Dir + "/down"} {
			if got := describeTree(t, dir); !maps.Equal(got, want) {
				t.Errorf("%s holds %q, want %q", dir, got, want)
			}
		}

		var listed []string
		for after := ""; ; after = listed[len(listed)-1] {
			page := fleettest.JSON[[]proto.File](me, "files", "ls", there+"up", "--limit", "3", "--after", after)
			for _, f := range page {
				listed = append(listed, string(f.Name))
			}
			if len(page) < 3 {
				break
			}
		}
		if !slices.Equal(listed, slices.Sorted(slices.Values(oddNames))) {
			t.Errorf("the pages hold %q", listed)
		}
		odd := there + "up/" + oddNames[3] + "/" + oddNames[3]
		me.Run("files", "mv", odd, there+oddNames[4])
		shown := ""
		for _, args := range [][]string{{"ls", there + "up"}, {"search", there, "--name", "*"}, {"search", there, "esc"}, {"stat", there + oddNames[4]}, {"stat", odd}, {"get", there + oddNames[4]}} {
			result := me.Try(append([]string{"files"}, args...)...)
			shown += result.Stdout + result.Stderr
		}
		shown += r.Host.Run("audit")
		if !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x1b\a\u202e") || !strings.Contains(shown, `$'new\nline'/`) || !strings.Contains(shown, `not\xffutf8`) || !strings.HasPrefix(me.ReadFile(oddNames[4]), oddNames[3]) {
			t.Errorf("%q", shown)
		}
	})
}

func TestFileCommands(t *testing.T) {
	eachFolder(t, func(t *testing.T, r fleettest.Route, there string) {
		me, host := r.Viewer, r.Host
		equal := func(got, want string) {
			if t.Helper(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		host.WriteFile("shared/Report.txt", "0123456789")
		host.WriteFile("shared/logs/win.log", "\uFEFFerror: one\r\nfine\r\nlast ERROR")
		host.WriteFile("shared/logs/long.log", strings.Repeat("é", 1<<20)+"error"+strings.Repeat("x", 1000)+"\nerror: two\n")
		host.WriteFile("shared/logs/binary", "error\x00")

		equal(me.Run("files", "cat", there+"Report.txt", "--from", "2", "--limit", "3"), "234")
		equal(me.Run("files", "cat", there+"Report.txt", "--from", "-4"), "6789")
		equal(me.Run("files", "cat", there+"Report.txt", "--from", "99"), "")
		equal(fmt.Sprint(fleettest.JSON[struct {
			Text string
			Next int `json:"next_offset"`
		}](me, "files", "cat", there+"Report.txt", "--limit", "4")), "{0123 4}")
		if f := fleettest.JSON[proto.File](me, "files", "stat", there+"Report.txt"); f.Size != 10 || f.Mode != 0o700 || f.Type != proto.TypeFile {
			t.Errorf("%+v", f)
		}
		found := func(args ...string) (all string) {
			for _, m := range fleettest.JSON[[]proto.Match](me, append([]string{"files", "search", there}, args...)...) {
				if all += fmt.Sprint(m.Name, ":", m.Line, " "); len(m.Text) > 600 {
					t.Errorf("a line of %d bytes", len(m.Text))
				}
			}
			return all
		}
		equal(found("--name", "report"), "Report.txt:0 ")
		equal(found("--name", "*.LOG"), "long.log:0 win.log:0 ")
		equal(found("^error: (one|two)$"), "long.log:2 win.log:1 ")
		equal(found("-i", "error", "--name", "win"), "win.log:1 win.log:3 ")
		equal(found("error", "--limit", "1"), "long.log:1 ")
		me.Fails(2, "not a regular expression", "files", "search", there, "(")
		me.Fails(2, "nothing to look for", "files", "search", there)
		me.Fails(1, "nothing matches; files that are not text (1)", "files", "search", there, "absent")

		me.Fails(3, "mkdir -p", "files", "mkdir", there+"a/b")
		me.Run("files", "mkdir", "-p", there+"a/b", there+"a")
		me.Fails(1, "there already", "files", "mkdir", there+"a")
		me.WriteFile("new.txt", "new")
		me.Fails(3, "no folder", "files", "put", "new.txt", there+"none/")
		me.Fails(1, "there already", "files", "put", "-n", "new.txt", there+"Report.txt")
		sum := blake2b.Sum256([]byte("new"))
		equal(fleettest.JSON[proto.Copied](me, "files", "put", "new.txt", there+"a").Checksum, "blake2b-256:"+hex.EncodeToString(sum[:]))
		me.Fails(1, "--force", "files", "mv", there+"a/new.txt", there+"Report.txt")
		me.Fails(2, "inside itself", "files", "mv", there+"a", there+"a/b")
		me.Run("files", "mv", there+"a/new.txt", there+"a/b")
		me.Run("files", "mv", "-f", there+"a/b/new.txt", there+"Report.txt")
		equal(host.ReadFile("shared/Report.txt"), "new")
		piped := me.Command("files", "put", "-", there+"Report.txt")
		piped.Stdin = strings.NewReader("piped")
		orFatal(t, piped.Run())
		equal(me.Run("files", "get", there+"Report.txt", "-"), "piped")
		me.Fails(5, "not a regular file", "files", "get", there+"Report.txt", "/dev/null")
		me.Fails(2, "have one name", "files", "get", there+"Report.txt", there+"a/Report.txt", ".")
		me.Fails(2, "is a folder", "files", "cat", there+"a")
		me.Fails(5, "-r removes it", "files", "rm", there+"a")
		me.Fails(5, "never moved or removed", "files", "rm", "-r", there+"a/.")
		me.Run("files", "rm", "-r", there+"a", there+"logs")
		me.Fails(3, "there is no", "files", "rm", there+"a")
		equal(fmt.Sprint(len(fleettest.JSON[[]proto.File](me, "files", "ls", there))), "1")

		var story []string
		for _, e := range fleettest.JSON[[]audit.Entry](host, "audit") {
			if strings.HasPrefix(string(e.Event), "file.") && (e.Who == "bob") == (r.Prefix != "") {
				story = append(story, string(e.Event[5:])+" "+strings.TrimPrefix(e.On, "root:"+host.Dir+"/shared/"))
			}
		}
		equal(strings.Join(story, ", "), "mkdir a/b, put a/new.txt, mv a/new.txt, mv a/b/new.txt, put Report.txt, rm a, rm logs")
		host.Run("audit", "verify")
	})
}

func TestObserveReadsAndAGrantNamesTheRealFolder(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	report := alice.WriteFile("releases/5/report", "\x1b[2Jall \xffwell\r\n")
	orFatal(t, os.Symlink("releases/5", alice.Dir+"/current"))
	alice.Fails(5, "own state", "grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "root:"+string(alice.State))
	id := alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "root:"+alice.Dir+"/current")
	if roots := bob.Run("files", "roots", "alpha"); !strings.Contains(roots, filepath.Dir(report)+"  observe") {
		t.Errorf("the roots are %s", roots)
	}
	bob.Fails(3, "purser files roots alpha", "files", "ls", "alpha:")
	bob.Fails(4, "--caps files", "files", "rm", "alpha:"+report)
	x := bob.Terminal(80, 24, "files", "cat", "alpha:"+report)
	if x.Wait("^[[2Jall <FF>well"); x.Exit() != 0 || strings.Contains(x.Raw(), "\x1b[") {
		t.Errorf("the terminal was sent %q", x.Raw())
	}
	bob.Fails(2, "the last must be a local folder", "files", "get", "alpha:"+report, "alpha:"+filepath.Dir(report))
	bob.Run("files", "get", "alpha:"+report)
	bob.Fails(2, "alpha is a machine", "files", "put", "report", "alpha")
	orFatal(t, os.Symlink("..", filepath.Dir(report)+"/up"))
	bob.Fails(4, "leads out", "files", "ls", "alpha:"+filepath.Dir(report)+"/up")
	if r := alice.Try("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "root:"+alice.Dir+"/typo"); !strings.Contains(r.Stderr, "reaches nothing") {
		t.Errorf("a grant on no folder gave %+v", r)
	}
	if log := alice.Run("audit", "--who", "bob"); !strings.Contains(log, "file.get") || !strings.Contains(log, "leads out") {
		t.Errorf("the get or the refusal is not in\n%s", log)
	}
	alice.Run("revoke", id)
	if bob.Try("files", "cat", "alpha:"+report).Code == 0 {
		t.Error("it was read after the revocation")
	}
}

func TestACutLinkLeavesTheOldFileWholeAndResumes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	const size, cutAt = 48 << 20, 24 << 20 // more is left than all the buffers on the way can hold
	content := noise(size)
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "files", "--on", "root:"+alice.Dir)
	for _, way := range []struct {
		verb     string
		copy     func(*client.Client, client.Copy) (proto.Copied, error)
		from, to *fleettest.Home
	}{
		{"get", func(c *client.Client, job client.Copy) (proto.Copied, error) { return c.Get(t.Context(), job) }, alice, bob},
		{"put", func(c *client.Client, job client.Copy) (proto.Copied, error) { return c.Put(t.Context(), job) }, bob, alice},
	} {
		name := way.verb + ".bin"
		way.from.WriteFile(name, content)
		way.to.WriteFile(name, "old")
		kill := sync.OnceFunc(team.Server.Kill)
		job := client.Copy{Machine: "alpha", Remote: proto.Path(name), Local: filepath.Join(bob.Dir, name), Progress: func(c proto.Copied) {
			if c.Bytes >= cutAt {
				kill()
			}
		}}
		if _, err := way.copy(bob.Client(), job); proto.CodeOf(err) != proto.CodeUnreachable || !strings.Contains(err.Error(), "unchanged") || way.to.ReadFile(name) != "old" {
			t.Fatalf("%s: %v, leaving %.20q", way.verb, err, way.to.ReadFile(name))
		}
		team.Server.Start()
		fleettest.Until(t, "the machine to be back", func() (bool, any) { r := bob.Try("files", "stat", "alpha:"); return r.Code == 0, r })
		args := map[string][]string{"get": {"alpha:" + name}, "put": {name, "alpha:"}}[way.verb]
		copied := fleettest.JSON[proto.Copied](bob, append([]string{"files", way.verb}, args...)...)
		if left, _ := filepath.Glob(way.to.Dir + "/.purser*"); copied.Resumed == 0 || way.to.ReadFile(name) != content || len(left) > 0 {
			t.Errorf("%s: %+v, leaving %q", way.verb, copied, left)
		}

		// With patience it carries on by itself.
		way.to.WriteFile(name, "old")
		kill, job.Patience, job.Waiting = sync.OnceFunc(team.Server.Kill), fleettest.Patience, func(error) { team.Server.Start() }
		if copied, err := way.copy(bob.Client(), job); err != nil || copied.Resumed == 0 || way.to.ReadFile(name) != content {
			t.Errorf("%s, by itself: %+v, %v", way.verb, copied, err)
		}
	}
}

func TestAPutShowsProgressAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("dest/f", "old")
	h.Status()
	cmd := exec.Command("sh", "-c", `while echo more; do sleep 0.05; done | "$0" files put - dest/f`, h.Binary)
	cmd.Env, cmd.Dir = h.Env, h.Dir
	x := fleettest.NewTerminal(t, 80, 24, cmd)
	x.Wait("B/s")
	x.Type("\x03")
	x.Wait("interrupted")
	fleettest.Until(t, "the stage to be cleared away", func() (bool, any) {
		left, _ := filepath.Glob(h.Dir + "/dest/*")
		return len(left) == 1 && h.ReadFile("dest/f") == "old", left
	})
}

func TestAFullDiskLeavesTheOldFileWhole(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "unshare", "mount")
	if out, err := exec.Command("unshare", "-rm", "true").CombinedOutput(); err != nil && os.Getenv("PURSER_TEST_NO_SKIP") == "" {
		t.Skipf("a mount namespace cannot be made: %s", out)
	}
	h := fleettest.NewHome(t)
	h.WriteFile("big", noise(3<<20))
	orFatal(t, os.Mkdir(h.Dir+"/small", 0o700))
	// The daemon starts in the namespace too. A stream's size is not known ahead, so that one fills the disk.
	cmd := exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=1m none small && echo old >small/f || exit
		for way in "put big small/f" "get big small/f" "put - small/f"; do purser files $way <big; echo "code $?" $(ls -A small) $(cat small/f); done; purser daemon stop --panes`)
	cmd.Env, cmd.Dir = h.Env, h.Dir
	out, err := cmd.CombinedOutput()
	if err != nil || bytes.Count(out, []byte("code 1 f old\n")) != 3 || bytes.Count(out, []byte("the disk has no room")) != 3 || !bytes.Contains(out, []byte("no space left")) {
		t.Errorf("%v:\n%s", err, out)
	}
}
