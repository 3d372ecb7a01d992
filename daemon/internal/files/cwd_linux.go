package files

import (
	"context"
	"os"
	"strconv"
)

// WorkingDir returns the directory that a process is in, or "".
func WorkingDir(_ context.Context, pid int) string {
	dir, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd") // it may have ended, or be another user's
	return dir
}
