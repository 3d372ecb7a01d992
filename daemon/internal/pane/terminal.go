package pane

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/daemon/internal/keeper"
)

// device is a pane's terminal, for everything but reading it: the keeper's, or tmux's.
type device interface {
	// Write types as much of p as there is room for, without waiting. AwaitRoom waits until there may be more, or for limit.
	Write(p []byte) (int, error)
	AwaitRoom(limit time.Duration)
	// Flush waits until what was written has reached the terminal, and returns why some has not since a time.
	Flush(ctx context.Context, since time.Time) error
	Signal(syscall.Signal) error
	Canonical() bool
	Glance() (foreground.Terminal, bool)
	Unread() bool
}

// terminal is a device. A nil one is a terminal that has gone.
type terminal struct{ device }

func (t *terminal) Write(p []byte) (int, error) {
	if t == nil {
		return 0, os.ErrClosed
	}
	return t.device.Write(p)
}

func (t *terminal) Canonical() bool { return t != nil && t.device.Canonical() }

func (t *terminal) Unread() bool { return t != nil && t.device.Unread() }

func (t *terminal) Glance() (foreground.Terminal, bool) {
	if t == nil {
		return foreground.Terminal{}, false
	}
	return t.device.Glance()
}

// own returns the keeper's terminal, which is nil, and so closed, if it is any other.
func (t *terminal) own() *keeper.TTY {
	if t != nil {
		if m, ok := t.device.(master); ok {
			return m.TTY
		}
	}
	return nil
}

// master is the device of a pane that the keeper started.
type master struct{ *keeper.TTY }

func ownTerminal(tty *keeper.TTY) *terminal {
	if tty == nil {
		return nil
	}
	return &terminal{master{tty}}
}

func (master) Flush(context.Context, time.Time) error { return nil }

func (m master) Glance() (t foreground.Terminal, ok bool) {
	err := m.Control(func(fd int) { t = foreground.Glance(fd) })
	return t, err == nil
}

func (m master) Unread() (unread bool) {
	_ = m.Control(func(fd int) { unread = foreground.Unread(fd) }) // a closed one holds nothing
	return unread
}
