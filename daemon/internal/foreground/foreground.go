// Package foreground asks the kernel about the job in a terminal's foreground.
package foreground

import "golang.org/x/sys/unix"

// maxProcesses and maxArguments bound what is read of a job, the latter in bytes for each process.
const (
	maxProcesses = 16
	maxArguments = 4096
)

// Terminal is the part of a View that is cheap to get.
type Terminal struct {
	// Reading says that a process is blocked in a read of it. Blind says that this cannot be told here.
	Reading, Blind  bool
	Canonical, Echo bool
	// Group is the process group in its foreground.
	Group int
}

// View is the kernel's.
type View struct {
	Terminal
	// Job holds the arguments of each process in the foreground that can be found from its leader.
	Job [][]string
	// Polling says that one is asleep waiting for the terminal among other things, as an event loop always is.
	Polling bool
}

// Glance describes the terminal whose master side is fd. It changes nothing, and takes no input.
func Glance(fd int) (t Terminal) {
	t = editing(fd)
	t.Group, _ = unix.IoctlGetInt(fd, unix.TIOCGPGRP) // 0 if it has none
	t.Reading, t.Blind = reading(fd)
	return t
}

func editing(fd int) (t Terminal) {
	if attrs, err := unix.IoctlGetTermios(fd, getTermios); err == nil {
		t.Canonical, t.Echo = attrs.Lflag&unix.ICANON != 0, attrs.Lflag&unix.ECHO != 0
	}
	return t
}

// Look adds the job to a glance.
func Look(t Terminal) (v View) {
	if v.Terminal = t; v.Group > 1 {
		v.Job, v.Polling = job(v.Group, !v.Canonical)
	}
	return v
}
