package keeper

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TCGETS, unix.TCSETS

// MaxLine is the longest line, with its end, that the kernel's line editor takes without cutting it.
const MaxLine = 4096

// processes lists the live processes. One that cannot be read has ended.
func processes() []process {
	entries, _ := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// After the name, which may hold anything, come the fields that proc(5) numbers from 3.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 20 || fields[0][0] == 'Z' {
			continue
		}
		p := process{pid: pid}
		p.session, _ = strconv.Atoi(string(fields[6-3]))
		p.start, _ = strconv.ParseUint(string(fields[22-3]), 10, 64)
		all = append(all, p)
	}
	return all
}
