package daemon

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// loadAverage returns that of the last minute, or 0.
func loadAverage() float64 {
	data, err := unix.SysctlRaw("vm.loadavg") // three 32-bit loads, padding, and their 64-bit scale
	if err != nil || len(data) < 24 {
		return 0
	}
	return float64(binary.NativeEndian.Uint32(data)) / float64(max(binary.NativeEndian.Uint64(data[16:]), 1))
}
