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
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, because no test is about speed; -patience shortens it.
var Patience = 45 * time.Second

// Main builds the binary, with the race detector if the tests have it, runs the tests, and returns
// the exit code. A race in any process that the tests started fails the run.
func Main(m *testing.M) int {
	flag.DurationVar(&Patience, "patience", Patience, "the longest wait for any one event")
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1)) // some tests only wait; the command line overrides it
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
