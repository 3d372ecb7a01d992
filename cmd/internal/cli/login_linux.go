package cli

import (
	"os"
	"os/exec"
	"os/user"
	"strings"
)

// outliveLogin returns a command prefix that moves the daemon out of this login's cgroup, which
// systemd may kill at logout, and what to say if that cannot be done.
func outliveLogin() (wrapper []string, warning string) {
	cgroup, _ := os.ReadFile("/proc/self/cgroup") // without one, nothing kills by cgroup
	lingers := false
	if me, err := user.Current(); err == nil {
		_, err = os.Stat("/var/lib/systemd/linger/" + me.Username)
		lingers = err == nil
	}
	systemdRun, _ := exec.LookPath("systemd-run")
	return loginPlan(string(cgroup), lingers, systemdRun)
}

func loginPlan(cgroup string, lingers bool, systemdRun string) (wrapper []string, warning string) {
	inSession := strings.Contains(cgroup, "/session-") && strings.Contains(cgroup, ".scope")
	switch {
	case !inSession && !strings.Contains(cgroup, "/user@"):
		return nil, ""
	case !lingers || systemdRun == "":
		// Without lingering the user's own manager ends at logout, so the session is the safer place.
		return nil, "systemd may end these panes when you log out; `loginctl enable-linger`, before the daemon next starts afresh, prevents that"
	}
	return []string{systemdRun, "--user", "--scope", "--quiet", "--collect"},
		"systemd may end these panes when you log out, because `systemd-run --user` failed; check that XDG_RUNTIME_DIR is set"
}
