package server

import (
	"sync"
	"time"
)

// skipClock can be moved forward. It runs at the real pace, unless it is frozen.
type skipClock struct {
	mu     sync.Mutex
	ahead  time.Duration
	frozen time.Time
	timers map[*time.Timer]time.Time
}

// briefPause is the longest wait that passes on a frozen clock, so that watchers keep up.
const briefPause = 100 * time.Millisecond

func (c *skipClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

func (c *skipClock) now() time.Time {
	if c.frozen.IsZero() {
		return time.Now().Add(c.ahead)
	}
	return c.frozen.Add(c.ahead)
}

func (c *skipClock) until(at time.Time) time.Duration {
	left := at.Sub(c.now())
	if !c.frozen.IsZero() && left > briefPause {
		return 1000 * time.Hour
	}
	return left
}

func (c *skipClock) At(at time.Time, f func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := time.AfterFunc(c.until(at), f)
	if c.timers == nil {
		c.timers = map[*time.Timer]time.Time{}
	}
	c.timers[timer] = at
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.timers, timer)
	}
}

func (c *skipClock) freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = time.Now().Truncate(time.Second).Add(time.Second).UTC()
}

func (c *skipClock) skip(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += d
	for timer, at := range c.timers {
		if timer.Stop() {
			timer.Reset(c.until(at))
		}
	}
}
