package main

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// runTool runs a program that must succeed, in dir, and returns all that it printed. It has the tests' own
// build cache, but none of the user's settings for git, of an outer make's variables, or of the network.
func runTool(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.HasPrefix(name, "GIT_") || slices.Contains([]string{"MAKEFLAGS", "VERSION", "SOURCE_DATE_EPOCH", "DESTDIR"}, name)
	})
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GOPROXY=off", "LC_ALL=C.UTF-8")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return string(out)
}

func onlyMatch(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q", pattern, found)
	}
	return found[0]
}

// TestRelease builds for this platform only, from a repository with no tags that holds the working tree.
func TestRelease(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "git", "make", "tar")
	dir := t.TempDir()
	origin, clone, other := filepath.Join(dir, "origin.git"), filepath.Join(dir, "clone"), filepath.Join(dir, "another clone")
	runTool(t, dir, "git", "init", "-q", "--bare", origin)
	git := []string{"git", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.invalid"}
	runTool(t, "../..", append(git, "add", "-A")...)
	runTool(t, "../..", append(git, "commit", "-qm", "The working tree")...)
	runTool(t, dir, "git", "clone", "-q", "file://"+origin, clone)
	commit := strings.TrimSpace(runTool(t, clone, "git", "rev-parse", "--short=12", "HEAD"))
	version := regexp.MustCompile(`^v0\.0\.0-\d{14}-g` + commit + `$`)
	platforms := "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH
	runTool(t, clone, "make", "dist", platforms)
	dist := filepath.Join(clone, "dist")

	t.Run("the same commit gives the same bytes", func(t *testing.T) {
		runTool(t, dir, "git", "clone", "-q", "--depth=1", "file://"+origin, other)
		orFatal(t, os.WriteFile(filepath.Join(other, "untracked"), nil, 0o600))
		runTool(t, other, "sh", "-c", "umask 077; TZ=Asia/Tokyo make dist "+platforms)
		var want string
		packages, _ := filepath.Glob(filepath.Join(dist, "purser_*"))
		for _, path := range packages {
			data, err := os.ReadFile(path)
			orFatal(t, err)
			want += fmt.Sprintf("%x  %s\n", sha256.Sum256(data), filepath.Base(path))
		}
		for _, checkout := range []string{clone, other} {
			if got, _ := os.ReadFile(filepath.Join(checkout, "dist/SHA256SUMS")); string(got) != want || want == "" {
				t.Errorf("%s has the sums\n%swant\n%s", checkout, got, want)
			}
		}
	})

	t.Run("clone", func(t *testing.T) {
		prefix := filepath.Join(t.TempDir(), "my prefix")
		installAndUse(t, prefix, version, func() { runTool(t, clone, "make", "install", "PREFIX="+prefix) })
	})

	t.Run("archive", func(t *testing.T) {
		fleettest.Need(t, "bash")
		prefix := filepath.Join(t.TempDir(), "my prefix")
		removal := installAndUse(t, prefix, version, func() {
			runTool(t, prefix, "tar", "-xzf", onlyMatch(t, dist+"/*.tar.gz"), "--strip-components=1")
		})
		for _, name := range []string{"doc/purser/LICENSE", "doc/purser/README.md", "doc/purser/docs/install.md", "man/man1/purser-files-get.1", "zsh/site-functions/_purser"} {
			onlyMatch(t, filepath.Join(prefix, "share", name))
		}
		if notices := treeOf(t, prefix)["/share/doc/purser/THIRD-PARTY"]; !strings.Contains(notices, "==> github.com/spf13/cobra") {
			t.Errorf("the notices are:\n%.500s", notices)
		}
		t.Run("completion", func(t *testing.T) {
			fleettest.Need(t, "fish")
			fish := fleettest.NewHome(t).With("PATH=" + prefix + "/bin:" + os.Getenv("PATH")).Command()
			ask := exec.Command("fish", "--no-config", "-c", "source share/fish/vendor_completions.d/purser.fish; complete -C 'purser unins'")
			ask.Dir, ask.Env = prefix, fish.Env
			if out, err := ask.CombinedOutput(); !strings.HasPrefix(string(out), "uninstall\t") {
				t.Errorf("fish offers %q, %v", out, err)
			}
		})
		runTool(t, dir, "bash", "-c", removal)
		for name, what := range treeOf(t, prefix) {
			if what != os.ModeDir.String() {
				t.Errorf("%s is left by %s", name, removal)
			}
		}
	})

	t.Run("deb", func(t *testing.T) {
		fleettest.Need(t, "dpkg", "dpkg-deb")
		if runtime.GOOS != "linux" {
			t.Skip("the package is Linux's")
		}
		root, deb := t.TempDir(), onlyMatch(t, dist+"/*.deb")
		orFatal(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg/updates"), 0o755))
		orFatal(t, os.WriteFile(filepath.Join(root, "var/lib/dpkg/status"), nil, 0o644))
		dpkg := []string{"dpkg", "--root=" + root, "--log=" + os.DevNull, "--force-not-root", "--force-bad-path"}
		if removal := installAndUse(t, root+"/usr", version, func() { runTool(t, root, append(dpkg, "-i", deb)...) }); removal != "sudo apt remove purser" {
			t.Errorf("it is to be removed by %q", removal)
		}
		for name := range treeOf(t, root) { // there is no script to start anything, nor a link to enable it
			if strings.Contains(name, ".wants") || strings.HasPrefix(name, "/var/lib/dpkg/info/purser.p") {
				t.Errorf("the package brings %s", name)
			}
		}
		checkPackagedUnits(t, root)
		checkManPages(t, root+"/usr/share/man/man1")
		runTool(t, root, append(dpkg, "--purge", "purser")...)
		if _, err := os.Stat(root + "/usr"); err == nil {
			t.Errorf("removing it leaves %q", treeOf(t, root+"/usr"))
		}
	})
}

// installAndUse installs over an older binary that is running a pane, does the main job with the new one, and
// uninstalls. It returns the command that is said to remove the binary.
func installAndUse(t *testing.T, prefix string, version *regexp.Regexp, install func()) (removal string) {
	binary := filepath.Join(prefix, "bin/purser")
	orFatal(t, os.MkdirAll(filepath.Dir(binary), 0o755))
	runTool(t, prefix, "cp", fleettest.Binary(), binary)
	alice, bob := fleettest.NewHome(t), fleettest.NewHome(t)
	for _, h := range []*fleettest.Home{alice, bob} {
		h.Binary, h.Env = binary, append(h.Env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	}
	defer func() { alice.Binary, bob.Binary = fleettest.Binary(), fleettest.Binary() }() // to tidy up with, once that one has gone
	alice.Run("new", "old")
	alice.Run("exec", "old", "--", "kept=through")

	install()
	alice.Run("exec", "old", "--", "kept=$kept-the-upgrade")
	alice.Run("daemon", "restart")
	if got := alice.Run("exec", "old", "--", "echo $kept"); got != "through-the-upgrade" || !version.MatchString(alice.Status().Version) {
		t.Errorf("the old pane says %q, under version %s", got, alice.Status().Version)
	}
	if program, err := elf.Open(binary); err == nil {
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}

	alice.Run("new", "build")
	alice.Run("send", "build", "echo built-$((6*7)); purser notify review-me", "--enter")
	alice.WaitScreen("build", "built-42")
	fleettest.Until(t, "the pane to need someone", func() (bool, any) {
		queue := alice.Run("attention")
		return strings.Contains(queue, "review-me"), queue
	})
	alice.Run("host", "--listen", "127.0.0.1:0", "--as", "alice", "--machine", "alpha")
	bob.Run("join", alice.Run("invite", "bob"), "--machine", "beta")
	grant := alice.Run("share", "build", "--to", "bob", "--history")
	bob.WaitScreen("alpha/build", "built-42")
	alice.Run("revoke", grant)
	if r := bob.Try("screen", "alpha/build"); r.Code != 3 && r.Code != 4 || len(fleettest.JSON[[]proto.Grant](bob, "grants")) > 0 {
		t.Errorf("after the revocation: %+v", r)
	}

	bob.Run("uninstall", "--yes")
	removal = fleettest.JSON[struct {
		Command string `json:"remove_binary"`
	}](alice, "uninstall", "--yes").Command
	for _, h := range []*fleettest.Home{alice, bob} {
		wantTree(t, h.Dir, map[string]string{"": os.ModeDir.String()})
	}
	return removal
}

func checkPackagedUnits(t *testing.T, root string) {
	t.Run("units", func(t *testing.T) {
		fleettest.Need(t, "systemd-analyze")
		h := fleettest.NewHome(t)
		for scope, count := range map[string]int{"user": 2, "system": 1} {
			units, _ := filepath.Glob(filepath.Join(root, "usr/lib/systemd", scope, "*.service"))
			for i, path := range units { // copies that name the binary where it is
				text, err := os.ReadFile(path)
				orFatal(t, err)
				units[i] = h.WriteFile(filepath.Join(scope, filepath.Base(path)), strings.ReplaceAll(string(text), "=/usr/bin/purser ", "="+root+"/usr/bin/purser "))
				orFatal(t, os.Chmod(units[i], 0o644))
			}
			verify := exec.Command("systemd-analyze", append([]string{"verify", "--" + scope, "--man=no"}, units...)...)
			verify.Env = append(h.Env, "XDG_RUNTIME_DIR="+h.Dir)
			if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "purser") || len(units) != count {
				t.Errorf("verifying %q: %v\n%s", units, err, out)
			}
		}
	})
}

func checkManPages(t *testing.T, dir string) {
	t.Run("man", func(t *testing.T) {
		fleettest.Need(t, "groff", "gzip")
		if warnings := runTool(t, dir, "sh", "-c", "gzip -dc *.gz | groff -k -man -Tutf8 -ww -z"); warnings != "" {
			t.Error(warnings)
		}
		page := runTool(t, dir, "sh", "-c", "gzip -dc purser-send.1.gz | groff -k -man -Tutf8 -P-cbou")
		for _, text := range []string{"purser send PANE [TEXT]", "--key keys", `C-c, Escape, "Down`, "purser(1)"} {
			if !strings.Contains(strings.Join(strings.Fields(page), " "), text) {
				t.Errorf("%q is not in:\n%s", text, page)
			}
		}
	})
}
