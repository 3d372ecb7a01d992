// Package retry tries a failed write again by itself, so that nothing stays only in memory once a disk has room.
package retry

import (
	"sync"
	"time"
)

// The pause doubles with each failure in a row.
const (
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
)

// Writer follows how one thing's writes go. It has a timer only while they fail. The zero value is ready,
// and it is safe for concurrent use.
type Writer struct {
	mu    sync.Mutex
	fault error
	pause time.Duration
	timer *time.Timer
}

// Note takes how a write went, and returns that. After a failure it calls again, on a goroutine of its own, unless a
// call is due already. again must find out for itself whether there is still anything to do.
func (w *Writer) Note(err error, again func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fault = err; err == nil {
		w.pause = 0
	} else if w.timer == nil {
		w.pause = min(max(2*w.pause, firstPause), maxPause)
		w.timer = time.AfterFunc(w.pause, func() {
			w.mu.Lock()
			w.timer = nil
			w.mu.Unlock()
			again()
		})
	}
	return err
}

// Fault returns why the last write failed, or nil if it did not.
func (w *Writer) Fault() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault
}
