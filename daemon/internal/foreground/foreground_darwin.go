package foreground

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TIOCGETA

func reading(int) (reading, blind bool) { return false, true }

// Unread reports whether the terminal holds input that a program could read, which cannot be told here.
func Unread(int) bool { return false }

func slaveReading(int) (reading, blind bool) { return false, true }

func slaveUnread(int) bool { return false }

func foregroundOf(pid int) int {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return max(int(p.Eproc.Tpgid), 0)
}

func job(group int, _ bool) (all [][]string, polling bool) {
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group) // a group that has ended has none
	for _, p := range procs[:min(len(procs), maxProcesses)] {
		// The count of arguments, the executable's path, padding, and then the arguments.
		data, err := unix.SysctlRaw("kern.procargs2", int(p.Proc.P_pid))
		if err != nil || len(data) < 4 {
			continue
		}
		_, rest, _ := strings.Cut(string(data[4:min(len(data), maxArguments)]), "\x00")
		args := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
		all = append(all, args[:min(len(args), int(binary.NativeEndian.Uint32(data)))])
	}
	return all, false
}

// OpenFiles knows of none here.
func OpenFiles(int, string) []string { return nil }
