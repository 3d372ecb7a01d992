package cli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// shedStartup unmaps the pages of the binary that starting has touched. Every linked package's init runs, and the kernel maps
// the pages around each, so a keeper would hold half of a file of which it uses a sliver. What is used again is mapped again.
func shedStartup() {
	self, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is shed
	for _, span := range untouched(string(smaps), self) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, span.from, span.to-span.from, unix.MADV_DONTNEED)
	}
}

type addressSpan struct{ from, to uintptr }

// untouched returns the read-only mappings of a file that hold nothing but the file. One that the loader has relocated would lose that.
func untouched(smaps, file string) (spans []addressSpan) {
	var span addressSpan
	var mode string
	for line := range strings.Lines(smaps) {
		if strings.HasSuffix(line, " "+file+"\n") {
			if _, err := fmt.Sscanf(line, "%x-%x %s", &span.from, &span.to, &mode); err != nil {
				mode = ""
			}
		} else if written, ok := strings.CutPrefix(line, "Anonymous:"); ok {
			if strings.HasPrefix(mode, "r-") && strings.TrimSpace(written) == "0 kB" {
				spans = append(spans, span)
			}
			mode = ""
		}
	}
	return spans
}
