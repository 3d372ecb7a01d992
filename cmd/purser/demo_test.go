package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// demoHome has its own name for the binary, by which ps tells the demo's processes from any others.
func demoHome(t *testing.T) *fleettest.Home {
	fleettest.Need(t, "ps")
	h := fleettest.NewHome(t)
	h.Binary = filepath.Join(h.Dir, "purser")
	if err := os.Link(fleettest.Binary(), h.Binary); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { // after a failure, the demo is killed before it can do this
		for _, dir := range demoMachines(h) {
			h.With("PURSER_HOME="+string(dir)).Try("daemon", "stop", "--panes")
		}
	})
	return h
}

func demoMachines(h *fleettest.Home) (dirs []home.Dir) {
	logs, _ := filepath.Glob(filepath.Join(h.Dir, "purser-demo-*", "*", "daemon.log")) // the pattern is sound
	for _, log := range logs {
		dirs = append(dirs, home.Dir(filepath.Dir(log)))
	}
	return dirs
}

// demoPrograms returns the process ids of the demo's running panes.
func demoPrograms(t *testing.T, h *fleettest.Home) (pids []int) {
	t.Helper()
	machines := demoMachines(h)
	if len(machines) != 3 {
		t.Fatalf("the machines are %q", machines)
	}
	for _, dir := range machines {
		panes, err := client.New(dir, nil).Panes(context.Background(), "")
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range panes {
			if p.ExitCode == nil {
				pids = append(pids, p.PID)
			}
		}
	}
	return pids
}

func checkDemoGone(t *testing.T, h *fleettest.Home, programs []int) {
	t.Helper()
	fleettest.Until(t, "the demo's processes to end", func() (bool, any) {
		for _, pid := range programs {
			if fleettest.Alive(pid) {
				return false, pid
			}
		}
		out, err := exec.Command("ps", "-Awwo", "args=").Output()
		for line := range strings.Lines(string(out)) {
			if strings.HasPrefix(line, h.Binary) {
				return false, line
			}
		}
		return err == nil, err
	})
	entries, err := os.ReadDir(h.Dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "purser" && name != "rc" {
			t.Errorf("the demo left %s behind", name)
		}
	}
}

func TestDemoIsARealFleet(t *testing.T) {
	t.Parallel()
	h := demoHome(t)
	rc := h.WriteFile("rc", "touch "+h.Dir+"/rc-was-read\n")
	x := h.With("ENV="+rc, "BASH_ENV="+rc).Terminal(100, 30, "demo")
	screen := x.Wait("DEMO", "3 machines · 8 panes", "▲ needs-you", "✗ failed", "● working", "○ idle", "[y/n]")
	if strings.Contains(screen, "private") {
		t.Errorf("a pane that was never granted is listed:\n%s", screen)
	}
	x.Type("iy\r")
	x.Wait("rolling out to web-1")
	x.Type("4")
	x.Wait("laptop/deploy", "ada (you)", "db/migrate", "group:oncall")
	x.Type("3/linus\r")
	x.Wait("linus asks for control on build/tests", "a cent short")
	x.Type("A")
	x.Wait("granted linus control on build/tests for 1h")
	x.Type("2n\r")
	x.Wait("d detaches")
	x.Type("echo \"at $HOME\"\r")
	x.Wait("at " + h.Dir + "/purser-demo-")
	x.Type(detach)
	x.Wait("Detached from")

	programs := demoPrograms(t, h)
	quitConsole(t, x)
	checkDemoGone(t, h, programs)
}

func TestDemoIsRemovedOnASignal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		signal syscall.Signal
		after  string
	}{{syscall.SIGINT, "Starting a server"}, {syscall.SIGTERM, "DEMO"}, {syscall.SIGHUP, "DEMO"}} {
		t.Run(c.signal.String(), func(t *testing.T) {
			h := demoHome(t)
			x := h.Terminal(100, 30, "demo")
			x.WaitRaw(c.after)
			if err := x.Cmd.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			x.Exit()
			x.CheckRestored()
			checkDemoGone(t, h, nil)
		})
	}
}

func TestDemoIsRemovedAfterAFailedStart(t *testing.T) {
	t.Parallel()
	h := demoHome(t)
	x := h.With("PATH="+h.Dir).Terminal(200, 30, "demo") // the daemons start, and then there is no sh
	if x.Exit() == 0 || !strings.Contains(x.Screen(), "starting the demo") {
		t.Errorf("the demo did not say that it failed:\n%s", x.Screen())
	}
	checkDemoGone(t, h, nil)
}
