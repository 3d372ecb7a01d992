package view

import "context"

// Bell is how a goroutine says that there is news, without waiting for a console that may be standing still.
type Bell chan struct{}

// NewBell returns one that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never waits. Rings that nobody has heard yet count as one.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Follow calls heard after each ring, until ctx ends.
func (b Bell) Follow(ctx context.Context, heard func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b:
			heard()
		}
	}
}
