package files

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
)

// WorkingDir returns the directory that a process is in, or "".
func WorkingDir(ctx context.Context, pid int) string {
	out, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", "-a", "-p", strconv.Itoa(pid), "-d", "cwd", "-Fn").Output() // it may have ended
	_, dir, _ := strings.Cut(string(out), "\nn")
	return strings.TrimSuffix(dir, "\n")
}
