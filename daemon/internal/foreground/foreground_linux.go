package foreground

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

// reading tries a read of no bytes. A blocked reader holds the terminal's read lock, so a read that may
// not wait fails exactly while there is one. Unlike /proc, this also tells of sudo and the like.
func reading(master int) (reading, blind bool) {
	slave, ok := peer(master)
	if !ok {
		return false, true
	}
	defer unix.Close(slave)
	return slaveReading(slave)
}

func slaveReading(slave int) (reading, blind bool) {
	_, err := unix.Read(slave, nil)
	reading = errors.Is(err, unix.EAGAIN)
	return reading, err != nil && !reading
}

func peer(master int) (slave int, ok bool) {
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC)
	return int(fd), errno == 0
}

// Unread reports whether the terminal whose master side is fd holds input that a program could read.
func Unread(fd int) bool {
	slave, ok := peer(fd)
	if !ok {
		return false
	}
	defer unix.Close(slave)
	return slaveUnread(slave)
}

func slaveUnread(slave int) bool {
	// Unlike asking for the count, a poll waits for what was just written to arrive.
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(slave), Events: unix.POLLIN}}, 0)
	return n > 0
}

// foregroundOf returns the process group in the foreground of a process's terminal, or 0.
func foregroundOf(pid int) (group int) {
	stat := head(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > 5 {
		group, _ = strconv.Atoi(fields[5]) // the kernel writes a number
	}
	return max(group, 0)
}

// polls reports whether a process is asleep waiting for the terminal. Which descriptors it waits for is
// in its memory. But one that has the terminal in raw mode can be taken to, and a select on one can only be on standard input.
func polls(pid int, raw bool) bool {
	if wait := head(fmt.Sprintf("/proc/%d/wchan", pid)); !strings.Contains(wait, "poll") && !strings.Contains(wait, "select") {
		return false
	}
	return raw || strings.HasPrefix(head(fmt.Sprintf("/proc/%d/syscall", pid)), fmt.Sprint(unix.SYS_PSELECT6, " 0x1 "))
}

func job(group int, raw bool) (all [][]string, polling bool) {
	for pids := []int{group}; len(pids) > 0 && len(all) < maxProcesses; pids = pids[1:] {
		if in, err := unix.Getpgid(pids[0]); err != nil || in != group {
			continue
		}
		if args := strings.TrimRight(head(fmt.Sprintf("/proc/%d/cmdline", pids[0])), "\x00"); args != "" {
			all, polling = append(all, strings.Split(args, "\x00")), polling || polls(pids[0], raw)
		}
		for child := range strings.FieldsSeq(head(fmt.Sprintf("/proc/%d/task/%[1]d/children", pids[0]))) {
			if pid, err := strconv.Atoi(child); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return all, polling
}

// head returns the start of a file, or nothing if its process has ended. Every send waits for several of these, and
// package os would triple the system calls by offering each file to the poller.
func head(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var data [maxArguments]byte
	n, _ := unix.Read(fd, data[:]) // one read of /proc yields all that there is, up to a page
	return string(data[:max(n, 0)])
}

// OpenFiles lists the files that are open in the processes of some name, among one and its descendants.
func OpenFiles(root int, name string) (paths []string) {
	for pids, seen := []string{strconv.Itoa(root)}, 0; len(pids) > 0 && seen < maxProcesses; pids, seen = pids[1:], seen+1 {
		dir := "/proc/" + pids[0]
		if !strings.HasPrefix(head(dir+"/comm"), name) {
			pids = append(pids, strings.Fields(head(dir+"/task/"+pids[0]+"/children"))...)
			continue
		}
		open, _ := os.ReadDir(dir + "/fd") // it may have ended
		for _, fd := range open {
			if path, err := os.Readlink(dir + "/fd/" + fd.Name()); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
