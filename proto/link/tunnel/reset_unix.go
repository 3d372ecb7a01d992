package tunnel

import (
	"errors"
	"syscall"
)

// write gives the connection some bytes, and notes if that is how the system reports a reset.
func (t *Tunnel) write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	n, err := t.conn.Write(p)
	t.reset = t.reset || errors.Is(err, syscall.ECONNRESET)
	return n, err
}

// wasReset tells a reset from the end that it looks like to a read, once a write has been told of it.
func (t *Tunnel) wasReset() bool {
	var gone error
	if raw, err := t.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, gone = syscall.Getpeername(int(fd)) }) // a closed one has no more to say
	}
	if gone == nil { // it is only half closed, and a write may be waiting for ever
		return false
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	return t.reset
}
