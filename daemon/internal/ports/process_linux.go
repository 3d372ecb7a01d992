package ports

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// numbered returns the entries of a folder that are numbers, in order. One that cannot be read has none.
func numbered(path string) (numbers []int) {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // its process may end meanwhile
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// candidates returns, in order, the processes that may hold the sockets.
func candidates([]socket) []int { return numbered("/proc") }

func describe(pid int) (p process) {
	stat, _ := os.ReadFile(procPath(pid, "stat")) // it may have ended
	// After the name, which may hold anything, come the state, the parent, the group and the session.
	from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if fields := strings.SplitN(string(stat[to+1:]), " ", 6); 0 <= from && from < to && len(fields) == 6 {
		p.name = string(stat[from+1 : to])
		p.parent, _ = strconv.Atoi(fields[2]) // the kernel writes numbers
		p.session, _ = strconv.Atoi(fields[4])
	}
	return p
}

// socketID returns that of the socket that the descriptor is, or 0.
func (h holder) socketID() uint64 {
	link, _ := os.Readlink(procPath(h.pid, "fd/"+strconv.Itoa(h.fd))) // it may have been closed
	inode, isSocket := strings.CutPrefix(link, "socket:[")
	if id, err := strconv.ParseUint(strings.TrimSuffix(inode, "]"), 10, 64); isSocket && err == nil {
		return id
	}
	return 0
}

func (h holder) holds(s socket) bool { return s.id != 0 && h.socketID() == s.id }

// held returns the descriptors by which a process holds any of the sockets. Another user's process holds none that can be seen.
func held(pid int, sockets map[uint64]socket) map[uint64]int {
	fds := map[uint64]int{}
	for _, fd := range numbered(procPath(pid, "fd")) {
		id := holder{pid, fd}.socketID()
		if _, wanted := sockets[id]; wanted && id != 0 {
			fds[id] = fd
		}
	}
	return fds
}
