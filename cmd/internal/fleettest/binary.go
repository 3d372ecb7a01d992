package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon"
)

// binary is built as the tests are. plain is built as a release is, if the tests have the race detector.
var binary, plain string

// buildHome is where Go's caches are, though a test may change HOME.
var buildHome = os.Getenv("HOME")

// Binary returns the path of the purser that Main built.
func Binary() string { return binary }

func buildBoth(dir string) error {
	binary = filepath.Join(dir, "purser")
	if err := Build(binary, "test"); err != nil || !slices.Contains(testFlags(), "-race=true") {
		return err
	}
	plain = filepath.Join(dir, "plain", "purser")
	return build(plain, "cmd/purser", "-s -X main.version=test", []string{"-trimpath", "-tags=tcell_minimal"}, "CGO_ENABLED=0")
}

// Build builds a purser that reports the given version.
func Build(path, version string) error {
	return build(path, "cmd/purser", "-X main.version="+version, testFlags())
}

// BuildExample builds a program in docs/examples.
func BuildExample(path, name string) error {
	return build(path, "docs/examples/"+name, "", testFlags())
}

// testFlags are the running test's own, with which nearly all is compiled already.
func testFlags() (flags []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "-race" || s.Key == "-gcflags" {
				flags = append(flags, s.Key+"="+s.Value)
			}
		}
	}
	return flags
}

func build(path, dir, linkFlags string, flags []string, env ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path, "-ldflags", "-w " + linkFlags}, flags, []string{"github.com/purserhq/purser/" + dir})...)
	cmd.Env = slices.Concat(os.Environ(), []string{"HOME=" + buildHome}, env)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", dir, err, out)
	}
	return nil
}

// sequential are the commands that only make one request after another, and so leave the race detector little to find.
var sequential = []string{
	"access", "attention", "audit", "chat ls", "chat prompt", "chat transcript", "close", "daemon start", "daemon status", "daemon stop",
	"events", "extend", "grant", "grants", "groups", "invite", "ls", "machines", "members", "new", "notify", "read", "rename", "resume",
	"revoke", "screen", "send", "share", "signal", "suspend", "title", "wait",
}

// quickest returns the binary to run a command with. The detector makes a start several times as dear, so a sequential command
// goes without, unless it might start the daemon from its own binary.
func (h *Home) quickest(args []string) string {
	line := strings.TrimPrefix(strings.Join(args[:min(len(args), 3)], " "), "--json ") + " "
	listed := slices.ContainsFunc(sequential, func(command string) bool { return strings.HasPrefix(line, command+" ") })
	if running, _ := daemon.Running(h.State); running && listed && plain != "" && h.Binary == binary {
		return plain
	}
	return h.Binary
}
