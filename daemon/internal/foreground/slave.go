package foreground

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Slave is a terminal whose master side another program has: its device, and the process that was started on it.
// It is opened only for a moment, since that program learns of the end by the last close.
type Slave struct {
	Path string
	PID  int
}

func (s Slave) use(f func(fd int)) bool {
	fd, err := unix.Open(s.Path, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		f(fd)
		unix.Close(fd)
	}
	return err == nil
}

// Glance is as for a master. It reports false if the terminal has gone.
func (s Slave) Glance() (t Terminal, ok bool) {
	ok = s.use(func(fd int) {
		t = editing(fd)
		t.Reading, t.Blind = slaveReading(fd)
	})
	t.Group = foregroundOf(s.PID)
	return t, ok
}

// Canonical reports whether the kernel is editing lines for the program.
func (s Slave) Canonical() (on bool) {
	s.use(func(fd int) { on = editing(fd).Canonical })
	return on
}

// Unread is as for a master.
func (s Slave) Unread() (unread bool) {
	s.use(func(fd int) { unread = slaveUnread(fd) })
	return unread
}

// Signal sends sig to the job in the foreground.
func (s Slave) Signal(sig syscall.Signal) error {
	if group := foregroundOf(s.PID); group > 1 {
		return syscall.Kill(-group, sig)
	}
	return os.ErrClosed
}
