package keeper

import "golang.org/x/sys/unix"

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA

// MaxLine is the longest line, with its end, that the kernel's line editor takes without cutting it.
const MaxLine = 1024

// processes lists the live processes. One that cannot be read has ended.
func processes() []process {
	const zombie = 5
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var all []process
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		if session, err := unix.Getsid(pid); err == nil && pid > 0 && info.Proc.P_stat != zombie {
			all = append(all, process{pid: pid, session: session, start: uint64(info.Proc.P_starttime.Nano())})
		}
	}
	return all
}
