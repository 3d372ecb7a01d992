package hooks

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// describe returns a process's parent and arguments, or nothing if it has ended or is hidden.
func describe(pid int) (parent int, args []string) {
	if info, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
		parent = int(info.Eproc.Ppid)
	}
	// The count of arguments, the executable's path, padding, and then the arguments.
	if data, err := unix.SysctlRaw("kern.procargs2", pid); err == nil && len(data) >= 4 {
		_, rest, _ := strings.Cut(string(data[4:]), "\x00")
		args = strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
		args = args[:min(len(args), int(binary.NativeEndian.Uint32(data)))]
	}
	return parent, args
}
