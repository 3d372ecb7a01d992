package fleettest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Probe is a pane whose program sets its terminal raw and records what it reads.
type Probe struct {
	ID   string
	home *Home
	file string
	seen int
}

// Probe starts a probe. It first prints output, which is a format for printf(1).
func (h *Home) Probe(name, output string, flags ...string) *Probe {
	h.t.Helper()
	p := &Probe{home: h, file: name + ".input"}
	// A second process prints what Print writes to a FIFO, which it holds open both ways so that it never ends.
	p.ID = h.Shell(name, fmt.Sprintf(`mkfifo %[1]s.fifo; exec 3<>%[1]s.fifo; stty raw -echo; printf '%s'; cat <&3 & : >%[3]s; printf probing; exec cat >>%[3]s`, name, output, p.file), flags...)
	h.WaitScreen(name, "probing")
	return p
}

// Print makes the probe's pane print text.
func (p *Probe) Print(text string) {
	p.home.t.Helper()
	fifo := filepath.Join(p.home.Dir, strings.TrimSuffix(p.file, ".input")+".fifo")
	if err := os.WriteFile(fifo, []byte(text), 0); err != nil {
		p.home.t.Fatal(err)
	}
}

// Expect waits until the probe has read exactly want since the last call.
func (p *Probe) Expect(want string) {
	p.home.t.Helper()
	var got string
	Until(p.home.t, "the probe's input", func() (bool, any) {
		got = p.home.ReadFile(p.file)[p.seen:]
		return len(got) >= len(want) || !strings.HasPrefix(want, got), []string{strconv.Quote(got), strconv.Quote(want)}
	})
	if p.seen += len(got); got != want {
		p.home.t.Fatalf("the probe read %.300q, want %.300q", got, want)
	}
}

// ExpectNothing shows that the probe has read nothing since the last call, by sending a marker after it.
func (p *Probe) ExpectNothing() {
	p.home.t.Helper()
	p.home.Run("send", p.ID, "--force", "§")
	p.Expect("§")
}
