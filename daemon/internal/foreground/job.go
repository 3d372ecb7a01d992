package foreground

import (
	"path"
	"slices"
	"strings"
)

// Name returns the name of the program that leads a job, or "".
func Name(job [][]string) string {
	if len(job) == 0 || len(job[0]) == 0 {
		return ""
	}
	return strings.TrimPrefix(path.Base(job[0][0]), "-")
}

// IsShell reports whether a job is led by a shell that has no script.
func IsShell(job [][]string) bool {
	if !slices.Contains([]string{"sh", "dash", "ash", "bash", "zsh", "fish", "ksh", "mksh", "tcsh", "csh", "nu"}, Name(job)) {
		return false
	}
	for args, i := job[0], 1; i < len(args); i++ {
		if args[i] == "--rcfile" || args[i] == "--init-file" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return false
		}
	}
	return true
}
