package cli

import (
	"slices"
	"testing"
)

func TestOnlyWhatCanBeReadBackIsShed(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7    /opt/my tools/purser
Rss:                   4 kB
Anonymous:             0 kB
2000-3000 r--p 00001000 fe:00 7    /opt/my tools/purser
Anonymous:             4 kB
3000-4000 rw-p 00002000 fe:00 7    /opt/my tools/purser
Anonymous:             0 kB
4000-5000 r--p 00003000 fe:00 7    /opt/my tools/purser
Anonymous:             0 kB
5000-6000 r--p 00000000 00:00 0
Anonymous:             0 kB
6000-7000 r-xp 00000000 fe:00 8    /usr/opt/my tools/purser
Anonymous:             0 kB
`
	if got := untouched(smaps, "/opt/my tools/purser"); !slices.Equal(got, []addressSpan{{0x1000, 0x2000}, {0x4000, 0x5000}}) {
		t.Errorf("got %x", got)
	}
}
