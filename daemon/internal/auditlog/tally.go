package auditlog

import (
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/proto/audit"
)

// Within each tallyWindow, the first tallyBurst entries of a kind get a line each and the rest share
// one. So nobody can flush the log's history out by asking for things in a loop.
const (
	tallyWindow = 5 * time.Second
	tallyBurst  = 4
)

// alike is what entries must share to be counted together.
type alike struct {
	event                        audit.Event
	who, whoID, device, pane, op string
	through                      string
}

type tally struct {
	seen int
	// pending is what has not been written, if its Count or Bytes is above zero.
	pending audit.Entry
}

// tallies has a lock of its own, which is never held during I/O: a key's echo waits for it.
type tallies struct {
	tallyMu    sync.Mutex
	counted    map[alike]*tally
	tallyTimer *time.Timer
}

func (l *Log) tally(e *audit.Entry) *tally {
	key := alike{e.Event, e.Who, e.WhoID, e.Device, e.Pane, e.Op, ""}
	switch e.Event { // any other entry's target is the caller's to vary without end
	case audit.Forwarded:
		key.through = e.On
	case audit.ProductOpened:
		key.through = e.Detail // the product
	}
	if l.counted == nil {
		l.counted, l.tallyTimer = map[alike]*tally{}, time.AfterFunc(tallyWindow, l.writeTallies)
	}
	if l.counted[key] == nil {
		l.counted[key] = new(tally)
	}
	return l.counted[key]
}

// Repeat is Record for what a caller can bring about at will.
func (l *Log) Repeat(e audit.Entry) { _ = l.repeat(e) } // Fault reports a failure

// Require is Repeat for what must not happen unrecorded, and returns why it could not be.
func (l *Log) Require(e audit.Entry) error {
	if l.Fault() != nil { // counting it would prove nothing
		return l.record(e)
	}
	return l.repeat(e)
}

func (l *Log) repeat(e audit.Entry) error {
	l.tallyMu.Lock()
	t := l.tally(&e)
	t.seen++
	burst := t.seen <= tallyBurst
	if !burst {
		e.Count, e.Time = t.pending.Count+1, l.now()
		t.pending = e
	}
	l.tallyMu.Unlock()
	if burst {
		return l.record(e)
	}
	return nil
}

// Count adds so many bytes to an entry that is written within the window, or before the next Record.
// It does no I/O.
func (l *Log) Count(e *audit.Entry, bytes int) {
	l.tallyMu.Lock()
	defer l.tallyMu.Unlock()
	t := l.tally(e)
	if t.pending.Bytes == 0 {
		t.pending = *e
	}
	t.pending.Bytes, t.pending.Time = t.pending.Bytes+int64(bytes), l.now()
}

func (l *Log) writeTallies() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(l.takeTallies(true))
}

// takeTallies returns the counted bytes, oldest first; and with all, the repeats too, ending the window.
func (l *Log) takeTallies(all bool) (entries []audit.Entry) {
	l.tallyMu.Lock()
	defer l.tallyMu.Unlock()
	for _, t := range l.counted {
		if t.pending.Bytes > 0 || all && t.pending.Count > 0 {
			entries, t.pending = append(entries, t.pending), audit.Entry{}
		}
	}
	if all && l.counted != nil {
		l.counted = nil
		l.tallyTimer.Stop()
	}
	slices.SortFunc(entries, func(a, b audit.Entry) int { return a.Time.Compare(b.Time) })
	return entries
}
