package ports

import (
	"slices"

	"golang.org/x/sys/unix"
)

// listening returns the sockets that listen on a port, or with 0 on any. Only this user's can be seen.
func listening(port uint16) ([]socket, error) { return fromLsof("/usr/sbin/lsof", port) }

// candidates returns, in order, the processes that may hold the sockets.
func candidates(sockets []socket) (pids []int) {
	for _, s := range sockets {
		pids = append(pids, s.pids...)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func describe(pid int) process {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}
	}
	session, _ := unix.Getsid(pid) // -1 is no pane's
	return process{parent: int(info.Eproc.Ppid), session: session, name: unix.ByteSliceToString(info.Proc.P_comm[:])}
}

func (h holder) holds(s socket) bool { return slices.Contains(s.pids, h.pid) }

// held returns the ids of the sockets that a process holds. Its descriptors are not needed here.
func held(pid int, sockets map[uint64]socket) map[uint64]int {
	fds := map[uint64]int{}
	for id, s := range sockets {
		if slices.Contains(s.pids, pid) {
			fds[id] = 0
		}
	}
	return fds
}
