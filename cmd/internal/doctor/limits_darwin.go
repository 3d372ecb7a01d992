package doctor

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
)

func usages(*proto.DaemonStatus) []usage {
	limit, err := unix.SysctlUint32("kern.tty.ptmx_max")
	if err != nil {
		return nil
	}
	open, _ := filepath.Glob("/dev/ttys[0-9][0-9][0-9]") // the pattern is sound
	return []usage{{"PTYs", uint64(len(open)), uint64(limit), "raise it with sysctl kern.tty.ptmx_max, or close some panes"}}
}
