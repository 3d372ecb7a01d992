package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	fakeMachines, fakePanes = 20, 500
	// Each made-up machine changes a pane's state this often: 100 changes a second in all.
	churnEvery = 200 * time.Millisecond
)

// console opens the console in a home, and returns it with its process once it shows ready.
func (b *bench) console(s *scratch) (*terminal, *exec.Cmd) {
	cmd := s.command(b.purser)
	c := &contender{scratch: s, attach: func() *exec.Cmd { return cmd }}
	return c.attached(), cmd
}

// consoleKeys times keys in a list of 10,000 panes. The server, the links and the console are real;
// the machines at the links' far ends are made up.
func (b *bench) consoleKeys() {
	with(b.newRelayed, func(c *contender) {
		b.linkSynthetic(c.scratch, fakeMachines, fakePanes, churnEvery)
		until("every pane to be listed", func() bool {
			var panes []struct{}
			must(json.Unmarshal([]byte(c.output(b.purser, "ls", "--fleet", "--json")), &panes))
			return len(panes) == fakeMachines*fakePanes
		})
		t, _ := b.console(c.scratch)
		timings := func(step func(n int) (keys, shows string)) (samples []float64) {
			for n := range 40 * b.rounds {
				time.Sleep(time.Duration(2+rand.IntN(24)) * time.Millisecond)
				samples = append(samples, milliseconds(t.timed(step(n))))
			}
			return samples
		}
		down := func(n int) (string, string) { return "j", initial(n + 1) }
		prepare := func(keys string) {
			t.press(keys)
			time.Sleep(300 * time.Millisecond)
		}
		limit("key to paint among 10,000 panes, moving down", "ms", timings(down), 16)
		prepare("g/")
		limit("the same, typing a filter that reads every row", "ms", timings(func(n int) (string, string) {
			if n%2 == 0 {
				return "λ", "λ"
			}
			return "\x7f", initial(1)
		}), 16)
		prepare("-state:failed\r>>g")
		limit("the same, moving down while sorted and filtered", "ms", timings(down), 16)
	})
}

// twentyPanes starts a daemon with that many idle panes, the first of which is named ready.
func (b *bench) twentyPanes() *contender {
	c := b.newPurser()
	c.open(ready, "exec cat")
	for n := range 19 {
		c.open(fmt.Sprint("pane-", n), "exec cat")
	}
	return c
}

// consoleStart times from the fork until the list shows a pane's name.
func (b *bench) consoleStart() {
	with(b.twentyPanes, func(c *contender) {
		var samples []float64
		for range 5 * b.rounds {
			began := time.Now()
			t, cmd := b.console(c.scratch)
			samples = append(samples, milliseconds(t.shown.Sub(began)))
			must(cmd.Process.Signal(syscall.SIGTERM))
		}
		limit("first paint of the list, with a warm daemon", "ms", samples, 150)
	})
}

// consoleSignal times from telling a program to report a state, until a console in another home shows it.
func (b *bench) consoleSignal() {
	with(b.newRelayed, func(c *contender) {
		limit("a pane's OSC 7501 to a remote console", "ms", b.timeSignals(c), 100)
	})
}

func (b *bench) timeSignals(c *contender) []float64 {
	must(syscall.Mkfifo(c.path("states"), 0o600))
	states, err := os.OpenFile(c.path("states"), os.O_RDWR, 0)
	must(err)
	defer states.Close()
	c.open(ready, `while read state; do printf '\033]7501;state=%s\a' "$state"; done <`+c.path("states"))
	t, _ := b.console(c.guest)
	var samples []float64
	for n := range 30 * b.rounds {
		time.Sleep(time.Duration(30+rand.IntN(40)) * time.Millisecond)
		state, shows := "blocked", "▲"
		if n%2 == 1 {
			state, shows = "working", "●"
		}
		t.sought.Store(&shows)
		began := time.Now()
		_, err := fmt.Fprintln(states, state)
		must(err)
		samples = append(samples, milliseconds(t.await().Sub(began)))
	}
	return samples
}

// consoleIdle measures the costliest idleness: the first minute, in which ages are redrawn each second.
func (b *bench) consoleIdle() {
	const span, goal = 15 * time.Second, 0.5
	with(b.twentyPanes, func(c *contender) {
		_, cmd := b.console(c.scratch)
		pids := append(c.servers(), cmd.Process.Pid)
		time.Sleep(3 * time.Second)
		before := cpuSeconds(pids)
		time.Sleep(span)
		percent := 100 * (cpuSeconds(pids) - before) / span.Seconds()
		fmt.Printf("| share of a core, an idle console, daemon and keeper | %.3g%% | | | at most %.3g%% | %s |\n", percent, goal, verdict(percent <= goal))
	})
}
