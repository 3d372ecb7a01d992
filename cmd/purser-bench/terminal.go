package main

import (
	"bytes"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
)

const patience = 2 * time.Minute

// ready is what a pane prints to say so. Like every text that is waited for, it is a character of
// two bytes that no workload or escape sequence holds.
const ready = "Ø"

func until(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			must(fmt.Errorf("timed out waiting for %s", what))
		}
	}
}

// terminal is the person's end of an attach. It draws nothing, so it is never the slow part unless asked to be.
type terminal struct {
	master *os.File
	// received counts bytes, and if rate is set it reads no more than so many a second.
	received, rate atomic.Int64
	sought         atomic.Pointer[string]
	found          chan time.Time
	// shown is when it was first sent ready.
	shown time.Time
}

// attached returns a terminal on the contender's main pane, once that has printed ready.
func (c *contender) attached() *terminal {
	t, cmd := &terminal{found: make(chan time.Time, 1)}, c.attach()
	t.sought.Store(new(ready))
	var err error
	t.master, err = pty.StartWithSize(cmd, &pty.Winsize{Cols: cols, Rows: rows})
	must(err)
	go t.read() // ends when the terminal is closed
	c.cleanups = append(c.cleanups, func() {
		t.rate.Store(0)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		t.master.Close()
	})
	t.shown = t.await()
	time.Sleep(300 * time.Millisecond) // for the attach to finish whatever it does first
	return t
}

func (t *terminal) read() {
	buf := make([]byte, 1+64<<10) // the first byte is the last one read before
	var next time.Time
	for {
		room, rate := buf[1:], t.rate.Load()
		if rate > 0 {
			room = room[:2048]
		}
		n, err := t.master.Read(room)
		if err != nil {
			return
		}
		now := time.Now()
		t.received.Add(int64(n))
		if text := t.sought.Load(); text != nil && bytes.Contains(buf[:1+n], []byte(*text)) && t.sought.CompareAndSwap(text, nil) {
			t.found <- now
		}
		if buf[0] = buf[n]; rate > 0 {
			if now.Sub(next) > 2*time.Millisecond { // waiting saves up no allowance
				next = now
			}
			next = next.Add(time.Duration(n) * time.Second / time.Duration(rate))
			time.Sleep(time.Until(next))
		}
	}
}

func (t *terminal) await() (at time.Time) {
	select {
	case at = <-t.found:
	case <-time.After(patience):
		must(fmt.Errorf("timed out waiting for the terminal to show %q", *t.sought.Load()))
	}
	return at
}

func (t *terminal) press(keys string) {
	_, err := t.master.WriteString(keys)
	must(err)
}

// timed types keys and returns how long it is until the terminal is sent text.
func (t *terminal) timed(keys, text string) time.Duration {
	t.sought.Store(&text)
	began := time.Now()
	t.press(keys)
	return t.await().Sub(began)
}
