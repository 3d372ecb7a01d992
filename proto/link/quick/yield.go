package quick

import (
	"os"
	"sync"
)

type turnstile struct {
	sync.Mutex
	in, out *File
	token   [1]byte
	// sent says that the token is in the pipe.
	sent bool
	try  func(fd uintptr) bool
}

var theTurnstile = sync.OnceValue(func() *turnstile {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	in, _ := r.SyscallConn() // fails only on a nil file
	out, _ := w.SyscallConn()
	t := &turnstile{in: NewFile(in, Read), out: NewFile(out, Read)}
	t.try = func(fd uintptr) bool {
		if t.sent = !t.sent; t.sent {
			_, err := t.out.Write(t.token[:])
			return err != nil
		}
		_, _ = Read(fd, t.token[:])
		return true
	}
	return t
})

// Yield lets goroutines whose descriptors have become ready run first. Go looks for those only when
// it has nothing else to run, or every 10 ms, so on one thread a flood would hold up every other
// pane's keys for that long; runtime.Gosched does not look. Yield waits on a pipe of its own, which
// makes Go look.
func Yield() {
	if t := theTurnstile(); t != nil {
		t.Lock()
		defer t.Unlock()
		_ = t.in.raw.Read(t.try) // if it fails, the others only wait longer
	}
}
