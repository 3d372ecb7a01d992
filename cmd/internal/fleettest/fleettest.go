// Package fleettest runs the real binary for tests: scratch homes, a server on loopback, and
// terminals on real PTYs. Everything that it starts ends with the test.
package fleettest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, because no test is about speed; -patience shortens it.
var Patience = 45 * time.Second

var binary string

// Binary returns the path of the purser that Main built.
func Binary() string { return binary }

// Main builds the binary, with the race detector if the tests have it, runs the tests, and returns
// the exit code. A race in any process that the tests started fails the run.
func Main(m *testing.M) int {
	flag.DurationVar(&Patience, "patience", Patience, "the longest wait for any one event")
	flag.Parse()
	// Children inherit a signal that is ignored, as under nohup, but not one that is caught.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "purser-test")
	if err == nil {
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "purser")
		err = Build(binary, "test")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	code := m.Run()
	reports, _ := filepath.Glob(filepath.Join(dir, "race.*")) // the pattern is sound
	for _, path := range reports {
		report, _ := os.ReadFile(path) // its being there is the failure
		fmt.Fprintf(os.Stderr, "FAIL: a process found a data race:\n%s\n", report)
		code = 1
	}
	return code
}

// Build builds a purser that reports the given version.
func Build(path, version string) error { return build(path, "cmd/purser", "-X main.version="+version) }

// BuildExample builds a program in docs/examples.
func BuildExample(path, name string) error { return build(path, "docs/examples/"+name, "") }

// build takes the compiler's flags from the running test, so that nearly all is compiled already.
func build(path, dir, linkFlags string) error {
	args := []string{"build", "-o", path, "-ldflags", "-w " + linkFlags}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "-race" || s.Key == "-gcflags" {
				args = append(args, s.Key+"="+s.Value)
			}
		}
	}
	if out, err := exec.Command("go", append(args, "github.com/purserhq/purser/"+dir)...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", dir, err, out)
	}
	return nil
}

// Need skips the test if a program is missing, or with PURSER_TEST_NO_SKIP set fails it.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("PURSER_TEST_NO_SKIP") != "" {
			t.Fatalf("%s is not installed", program)
		} else if err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// Until waits for something outside the test's process. check returns whether it has happened, and
// what it saw, for the failure's message.
func Until(t testing.TB, what string, check func() (bool, any)) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		done, saw := check()
		if done {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s; last saw:\n%v", what, saw)
		}
		time.Sleep(pause)
	}
}

// Alive reports whether a process is running. A zombie is not.
func Alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // the last of them closes its sockets
		return !strings.Contains(string(stat), ") Z ") || len(threads) > 1
	} else if _, err := os.Stat("/proc/self"); err == nil {
		return false
	}
	state, err := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}
