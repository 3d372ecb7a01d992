// Package foreground asks the kernel about the job in a terminal's foreground.
package foreground

import "golang.org/x/sys/unix"

// maxProcesses and maxArguments bound what is read of a job, the latter in bytes for each process.
const (
	maxProcesses = 16
	maxArguments = 4096
)

// View is the kernel's.
type View struct {
	// Job holds the arguments of each process in the foreground that can be found from its leader.
	Job [][]string
	// Reading says that a process is blocked in a read of the terminal; one that polls does not count.
	// Blind says that this cannot be told here.
	Reading, Blind bool
	// Polling says that one is asleep waiting for the terminal among other things, as an event loop always is.
	Polling         bool
	Canonical, Echo bool
}

// Look describes the terminal whose master side is fd. It changes nothing, and takes no input.
func Look(fd int) (v View) {
	if attrs, err := unix.IoctlGetTermios(fd, getTermios); err == nil {
		v.Canonical, v.Echo = attrs.Lflag&unix.ICANON != 0, attrs.Lflag&unix.ECHO != 0
	}
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group > 1 {
		v.Job, v.Polling = job(group, !v.Canonical)
	}
	v.Reading, v.Blind = reading(fd)
	return v
}
