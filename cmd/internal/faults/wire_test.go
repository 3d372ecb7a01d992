package faults

import (
	"net"
	"sync"
	"testing"
)

// wire carries loopback connections to one address, and can fail.
type wire struct {
	address string

	mu           sync.Mutex
	changed      *sync.Cond
	open         []net.Conn
	silent, down bool
}

func newWire(t *testing.T, to string) *wire {
	socket := must(net.Listen("tcp", "127.0.0.1:0"))
	w := &wire{address: socket.Addr().String()}
	w.changed = sync.NewCond(&w.mu)
	var carrying sync.WaitGroup
	carrying.Go(func() {
		for near, err := socket.Accept(); err == nil; near, err = socket.Accept() {
			far, err := net.Dial("tcp", to)
			w.set(func() {
				if err == nil && !w.down {
					w.open = append(w.open, near, far)
					carrying.Go(func() { w.carry(far, near) })
					carrying.Go(func() { w.carry(near, far) })
				} else if near.Close(); err == nil {
					far.Close()
				}
			})
		}
	})
	t.Cleanup(func() {
		socket.Close()
		w.cut()
		carrying.Wait()
	})
	return w
}

func (w *wire) carry(to, from net.Conn) {
	defer to.Close()
	for buf := make([]byte, 4<<10); ; {
		n, err := from.Read(buf)
		w.mu.Lock()
		for !w.down && w.silent {
			w.changed.Wait()
		}
		w.mu.Unlock()
		if errOf(to.Write(buf[:n])) != nil || err != nil {
			return
		}
	}
}

func (w *wire) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.changed.Broadcast()
}

// silence has every connection hold its bytes, and its end too.
func (w *wire) silence() { w.set(func() { w.silent = true }) }

// cut closes every connection, and those to come.
func (w *wire) cut() {
	w.set(func() {
		for _, conn := range w.open {
			conn.Close()
		}
		w.down, w.open = true, nil
	})
}

// mend has all work again. What was held arrives, however late.
func (w *wire) mend() { w.set(func() { w.silent, w.down = false, false }) }
