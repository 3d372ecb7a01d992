package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/service"
	"github.com/purserhq/purser/proto"
)

// managedHome returns a home in which systemctl and loginctl are testdata/systemctl.sh, so that no
// test reaches the machine's own manager.
func managedHome(t *testing.T, state string) *fleettest.Home {
	if runtime.GOOS != "linux" {
		t.Skip("systemd is Linux's")
	}
	fleettest.Need(t, "flock", "setsid")
	h := fleettest.NewHomeAt(t, state)
	script, err := filepath.Abs("testdata/systemctl.sh")
	orFatal(t, err)
	manager := filepath.Dir(h.WriteFile("manager/journal", ""))
	for _, name := range []string{"systemctl", "loginctl"} {
		orFatal(t, os.Symlink(script, filepath.Join(manager, name)))
	}
	h.Env = append(h.Env, "PATH="+manager+":"+os.Getenv("PATH"))
	notices, err := net.ListenPacket("unixgram", filepath.Join(manager, "notify"))
	orFatal(t, err)
	t.Cleanup(func() {
		if notices.Close(); t.Failed() {
			t.Logf("the journal:\n%s", h.ReadFile("manager/journal"))
		}
	})
	// This runs first, while a daemon that has to be started can still say that it is ready.
	t.Cleanup(func() { h.Try("daemon", "stop", "--panes") })
	go func() {
		for notice := make([]byte, 64); ; {
			if n, _, err := notices.ReadFrom(notice); err != nil {
				return
			} else if string(notice[:n]) == "READY=1" {
				_ = os.WriteFile(filepath.Join(manager, "ready"), nil, 0o600) // without it, the start fails
			}
		}
	}()
	return h
}

// unitOf returns the unit that a process is in, as its cgroup would say.
func unitOf(pid int) string {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	_, rest, _ := strings.Cut(string(env), "\x00UNIT=")
	unit, _, _ := strings.Cut(rest, "\x00")
	return unit
}

func TestTheService(t *testing.T) {
	t.Parallel()
	alice, proxy, _ := teamAtAName(t, "https")
	h := managedHome(t, ".local/state/purser").With(proxy.Env())
	// bare is a shell that knows of no proxy.
	bare, start := h.With("HTTPS_PROXY="), func() {
		cmd := h.Command("--user", "start", "purser.service")
		cmd.Path = filepath.Join(h.Dir, "manager/systemctl")
		orFatal(t, cmd.Run())
	}
	h.Run("join", alice.Run("invite", "bob"), "--machine", "beta")
	probe := h.Probe("work", "")
	var now proto.DaemonStatus
	// next waits, without starting one, for a new daemon that has its link, and says where that runs.
	next := func(when, daemonUnit, keeperUnit string) {
		t.Helper()
		was := now.PID
		fleettest.Until(t, "a daemon "+when, func() (bool, any) {
			now, _ = h.Client().Status(t.Context())
			return now.PID != was && now.Linked, now
		})
		if unitOf(now.PID) != daemonUnit || unitOf(now.KeeperPID) != keeperUnit {
			t.Fatalf("%s, the daemon is in %q, and the keeper in %q", when, unitOf(now.PID), unitOf(now.KeeperPID))
		}
		probe.ExpectNothing()
	}
	next("before the install", "", "")
	if printed := h.Run("service", "install", "--print"); !strings.Contains(printed, "purser-keeper.service <==") || fleettest.JSON[service.Status](h, "service").Installed {
		t.Fatalf("a dry run printed:\n%s", printed)
	}

	if status := fleettest.JSON[service.Status](h, "service", "install"); !status.Daemon || status.Keeper || len(status.Problems) > 0 {
		t.Errorf("after the install: %+v", status)
	}
	next("after the install", "purser.service", "")
	if h.Run("service", "install"); h.Status().PID != now.PID {
		t.Error("installing again replaced the daemon")
	}
	if unit := h.ReadFile(".config/systemd/user/default.target.wants/purser.service"); !strings.Contains(unit, "ExecStart") || strings.Contains(unit, "hunter2") {
		t.Errorf("the unit that starts at boot is:\n%s", unit)
	}

	h.Run("daemon", "stop", "--panes")
	orFatal(t, os.Remove(filepath.Join(h.Dir, "work.fifo")))
	fleettest.Until(t, "both to end", func() (bool, any) { return !fleettest.Alive(now.PID) && !fleettest.Alive(now.KeeperPID), now })
	start()
	probe = bare.Probe("work", "")
	const daemon, keeper = "purser.service", "purser-keeper.service"
	next("after a reboot", daemon, keeper)
	h.Kill(now.PID)
	next("after a crash", daemon, keeper)
	h.Run("daemon", "restart")
	next("after a restart", daemon, keeper)
	orFatal(t, syscall.Kill(now.PID, syscall.SIGTERM))
	fleettest.Until(t, "the unit to stop", func() (bool, any) { return !fleettest.Alive(now.PID), now })
	start()
	next("after the unit's restart", daemon, keeper)
	h.Run("daemon", "stop")
	if status := h.Run("service"); !strings.Contains(status, "keeper   running under systemd") {
		t.Errorf("after a stop:\n%s", status)
	}
	bare.Run("ls")
	next("on first use", daemon, keeper)

	// With the manager out of reach the daemon runs all the same, until the unit takes over.
	h.Run("daemon", "stop")
	down := h.WriteFile("manager/down", "")
	bare.Run("ls")
	next("without the manager", "", keeper)
	orFatal(t, os.Remove(down))
	start()
	next("when the manager is back", daemon, keeper)

	dropIn := h.WriteFile(".config/systemd/user/purser.service.d/mine.conf", "[Service]\n")
	h.Run("service", "remove")
	if left, _ := filepath.Glob(filepath.Join(h.Dir, ".config/systemd/user/*/*")); !slices.Equal(left, []string{dropIn}) || h.ReadFile(".config/systemd/user/"+keeper) != "" {
		t.Errorf("removing left %q, or the keeper's unit", left)
	}
	if probe.ExpectNothing(); h.Status().PID == now.PID || unitOf(h.Status().PID) == daemon {
		t.Error("the daemon is still the service's")
	}
	if r := h.Try("service", "remove"); r.Code != 0 || !strings.Contains(r.Stderr, "No service") {
		t.Errorf("removing again gave %+v", r)
	}
}

func TestAServiceThatCannotBeStarted(t *testing.T) {
	t.Parallel()
	h := managedHome(t, ".local/state/purser")
	theirs := h.WriteFile(".config/systemd/user/purser.service", "[Service]\nExecStart=/bin/true\n")
	h.Fails(1, "not one that purser wrote", "service", "install")
	if h.Run("service", "remove"); h.ReadFile(".config/systemd/user/purser.service") == "" || h.ReadFile(".config/systemd/user/purser-keeper.service") != "" {
		t.Error("someone else's unit was removed, or half a service written beside it")
	}
	orFatal(t, os.Remove(theirs))

	if r := h.With("PATH=/nowhere").Try("service", "install"); r.Code != 0 || !strings.Contains(r.Stderr, "there is no systemctl") ||
		!strings.Contains(r.Stderr, "systemctl --user start purser.service") || h.ReadFile(".config/systemd/user/default.target.wants/purser.service") == "" {
		t.Errorf("without systemctl: %+v", r)
	}
	h.WriteFile("manager/strict", "")
	if status := h.Run("service", "install"); !strings.Contains(status, "sudo loginctl enable-linger") || !strings.Contains(status, "daemon   running under systemd") {
		t.Errorf("when lingering is refused:\n%s", status)
	}
	if status := h.With("XDG_STATE_HOME=/elsewhere").Run("service"); !strings.Contains(status, "writes them anew") {
		t.Errorf("with other settings:\n%s", status)
	}
	h.With("PURSER_HOME="+h.Dir+"/a\nExecStartPre=b").Fails(2, "printable", "service", "install", "--print")
}

// TestSystemdReadsTheUnits has systemd's own parser say what it makes of awkward paths.
func TestSystemdReadsTheUnits(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "systemd-analyze")
	for _, odd := range []string{"two words 100%h <é&> ;#", `it's "$HOME" ${X} \n {{keeper}}`} {
		h := managedHome(t, odd)
		h.WriteFile("manager/down", "")
		h.Binary = filepath.Join(h.Dir, odd+" bin")
		orFatal(t, os.Symlink(fleettest.Binary(), h.Binary))
		status := fleettest.JSON[service.Status](h, "service", "install")
		if name := filepath.Base(status.Units[0]); name == "purser.service" {
			t.Errorf("another home's unit is %s", name)
		}
		verify := func(env ...string) string {
			cmd := exec.Command("systemd-analyze", append([]string{"--user", "--man=no", "verify"}, status.Units...)...)
			cmd.Env = append(env, "HOME="+h.Dir, "XDG_RUNTIME_DIR="+filepath.Join(h.Dir, "manager"))
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			return string(out)
		}
		if said := verify(); strings.Contains(said, "purser") {
			t.Errorf("systemd says %s", said)
		}
		// It shows a command line as a shell would take it, with each $ still doubled.
		dump, program := verify("SYSTEMD_LOG_LEVEL=debug"), strings.ReplaceAll(h.Binary, "$", "$$")
		program = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(program) + `" daemon `
		if strings.Count(dump, "Environment: PURSER_HOME="+string(h.State)+"\n") != 2 || !strings.Contains(dump, program+"run --service\n") || !strings.Contains(dump, program+"keeper\n") {
			t.Errorf("for %s, systemd reads:\n%s", program, strings.Join(slices.DeleteFunc(strings.Split(dump, "\n"), func(line string) bool { return !strings.Contains(line, h.Dir) }), "\n"))
		}
	}
}
