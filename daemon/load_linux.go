package daemon

import "golang.org/x/sys/unix"

// loadAverage returns that of the last minute, or 0.
func loadAverage() float64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return float64(info.Loads[0]) / (1 << unix.SI_LOAD_SHIFT)
}
