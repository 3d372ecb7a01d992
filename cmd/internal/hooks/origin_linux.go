package hooks

import (
	"fmt"
	"os"
	"strings"
)

// describe returns a process's parent and arguments, or nothing if it has ended or is hidden.
func describe(pid int) (parent int, args []string) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent, strings.Split(string(line), "\x00")
}
