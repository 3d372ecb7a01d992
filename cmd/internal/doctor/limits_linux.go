package doctor

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
)

func usages(status *proto.DaemonStatus) (all []usage) {
	files := func(whose string, pid int) {
		var limit unix.Rlimit
		if open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)); err == nil && unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit) == nil {
			all = append(all, usage{whose + " open files", uint64(len(open)), limit.Cur, fmt.Sprintf("raise it: prlimit --pid %d --nofile=65536, and for later ones, nofile in limits.conf", pid)})
		}
	}
	counted := func(what, used, limit, fix string) {
		if u := (usage{what, number(used), number(limit), fix}); u.limit > 0 {
			all = append(all, u)
		}
	}
	if status != nil {
		files("daemon", status.PID)
		files("keeper", status.KeeperPID)
		groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", status.KeeperPID)) // without one, there is no such limit
		if _, group, ok := strings.Cut(string(groups), "0::"); ok {
			dir := "/sys/fs/cgroup" + strings.TrimSpace(group)
			counted("tasks", dir+"/pids.current", dir+"/pids.max", "raise TasksMax for the keeper's unit or your login's, or close some panes")
		}
	}
	counted("PTYs", "/proc/sys/kernel/pty/nr", "/proc/sys/kernel/pty/max", "raise it with sysctl kernel.pty.max, or close some panes")
	return all
}

// number is 0 for a file that is missing or says "max".
func number(path string) uint64 {
	text, _ := os.ReadFile(path)
	n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return n
}
