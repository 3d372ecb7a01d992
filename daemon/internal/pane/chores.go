package pane

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/daemon/internal/outlog"
)

// After this much output in all, the memory that it passed through goes back to the system.
const giveBackAfter = 4 << 20

// chores is the registry's work in the background, which Shutdown waits for.
type chores struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	choresMu  sync.Mutex
	toPack    []*outlog.Log
	churn     int64
	expiry    *time.Timer
	glancing  *time.Timer
	glanceDue time.Time
}

// run calls f, unless the registry is shutting down.
func (c *chores) run(f func()) {
	c.choresMu.Lock()
	ok := c.ctx.Err() == nil
	if ok {
		c.running.Add(1)
		defer c.running.Done()
	}
	c.choresMu.Unlock()
	if ok {
		f()
	}
}

func (c *chores) finish() {
	c.choresMu.Lock()
	c.cancel()
	c.expiry.Stop()
	c.choresMu.Unlock()
	c.running.Wait()
}

// pack compresses a log's full segments, one log at a time for the whole machine.
func (r *Registry) pack(log *outlog.Log) {
	r.choresMu.Lock()
	defer r.choresMu.Unlock()
	if slices.Contains(r.toPack, log) {
		return
	}
	if r.toPack = append(r.toPack, log); len(r.toPack) > 1 {
		return
	}
	go r.run(func() {
		for more := true; more; {
			if err := log.Pack(r.ctx); err != nil {
				r.settings.Log.Warn("compressing a log", "error", err)
			}
			r.choresMu.Lock()
			r.toPack = r.toPack[1:]
			if more = len(r.toPack) > 0; more {
				log = r.toPack[0]
			}
			r.choresMu.Unlock()
		}
		r.quiet(giveBackAfter)
	})
}

// quiet is told that a pane has gone quiet after so much output. An idle Go program collects no
// garbage, so without this it would keep a flood's for minutes.
func (c *chores) quiet(output int64) {
	c.choresMu.Lock()
	defer c.choresMu.Unlock()
	if c.churn += output; c.churn >= giveBackAfter {
		c.churn = 0
		go c.run(debug.FreeOSMemory)
	}
}

// expire applies the logs' limits now, and again each eighth of their age limit. It is the one
// timer that idle panes have, for all of them.
func (r *Registry) expire() {
	for _, p := range r.List() {
		p.mu.Lock()
		if p.log != nil && !p.stopped {
			p.tendLog(quietCheckpoint)
		}
		p.mu.Unlock()
	}
	r.tendClosed()
	r.choresMu.Lock()
	defer r.choresMu.Unlock()
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.expiry = time.AfterFunc(min(max(r.config.Load().Log.MaxAge/8, time.Second), time.Hour), func() { r.run(r.expire) })
}
