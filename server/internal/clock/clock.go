// Package clock is the server's source of time, which a test can replace.
package clock

import "time"

// Clock tells the time and sets timers.
type Clock interface {
	Now() time.Time
	// At calls f on a goroutine of its own once Now reaches t, unless stop is called first.
	At(t time.Time, f func()) (stop func())
}

// System is the machine's clock.
type System struct{}

// Now returns the present time.
func (System) Now() time.Time { return time.Now() }

// At sets a timer.
func (System) At(t time.Time, f func()) (stop func()) {
	timer := time.AfterFunc(time.Until(t), f)
	return func() { timer.Stop() }
}

// Alarm returns a channel that is closed once c reaches t.
func Alarm(c Clock, t time.Time) (ring <-chan struct{}, stop func()) {
	ch := make(chan struct{})
	return ch, c.At(t, func() { close(ch) })
}

// Wait reports true once c reaches t, or false if done is closed first.
func Wait(c Clock, t time.Time, done <-chan struct{}) bool {
	ring, stop := Alarm(c, t)
	defer stop()
	select {
	case <-ring:
		return true
	case <-done:
		return false
	}
}
