//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

// awaitSignals returns once every interrupt, hang-up or termination that the process has been sent is in the
// channels that wait for it. The kernel delivers them before a signal with a higher number, and Stop waits
// for deliveries that are under way.
func awaitSignals() {
	marker := make(chan os.Signal, 1)
	signal.Notify(marker, syscall.SIGWINCH)
	defer signal.Stop(marker)
	if syscall.Kill(os.Getpid(), syscall.SIGWINCH) == nil {
		<-marker
	}
}
