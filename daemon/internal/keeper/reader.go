package keeper

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto/link/quick"
)

// A PTY gives at most ptyRead bytes a read and holds about three times that, and each read wakes a
// kernel worker and the program. So a program that writes without a break is cheapest to read in
// whole loads, and reading it eagerly would take the time that other panes' keys need.
const (
	ptyRead  = 4096
	readSize = 64 << 10
	// tick is the shortest sleep that frees the thread for other panes.
	tick = time.Millisecond
	// A program that writes less than torrentRate a tick is not held up by being read once a tick.
	torrentRate = 7 << 10
	// turn is how long a torrent is read before its output is sent, and other panes are let in.
	turn = 500 * time.Microsecond
)

var scratch = sync.Pool{New: func() any { return new([readSize]byte) }}

// pace is how a program has been writing lately.
type pace int

const (
	sporadic pace = iota // as in an echo: read and send at once
	steady               // read once a tick
	torrent              // read in turns, giving the PTY a moment to fill between reads
)

// reader reads one PTY at its program's pace. It has a buffer only between next and release.
type reader struct {
	raw syscall.RawConn
	try func(fd uintptr) bool

	buf  *[readSize]byte
	n    int
	wait bool

	pace pace
	// reads and bytes count from since.
	since        time.Time
	reads, bytes int
}

func (r *reader) open(master *os.File) {
	r.raw, _ = master.SyscallConn() // fails only on a nil file
	r.try = r.fill
}

// next returns what the PTY has, first waiting for something if wait is set.
func (r *reader) next(wait bool) ([]byte, error) {
	switch r.pace {
	case steady:
		time.Sleep(tick)
	case torrent:
		quick.Yield()
	}
	r.n, r.wait = 0, wait
	err := r.raw.Read(r.try)
	if r.measure(time.Now()); r.n == 0 {
		return nil, err
	}
	return r.buf[:r.n], err
}

func (r *reader) release() {
	if r.buf != nil {
		scratch.Put(r.buf)
		r.buf = nil
	}
}

func (r *reader) fill(fd uintptr) bool {
	read := quick.ReadTerminal
	if !r.wait || r.pace == torrent { // waiting for the kernel's worker misses no last byte, and fills a load
		read = quick.Read
	}
	r.buf = scratch.Get().(*[readSize]byte)
	for began := time.Now(); ; {
		n, err := read(fd, r.buf[r.n:])
		if r.n += n; r.n == 0 && r.wait && errors.Is(err, syscall.EAGAIN) {
			r.release()
			return false
		}
		short := n < ptyRead-256
		if n == 0 || short && r.pace != torrent || r.n > readSize-ptyRead || time.Since(began) > turn {
			return true
		} else if short {
			quick.Nap()
		}
	}
}

func (r *reader) measure(now time.Time) {
	r.reads, r.bytes = r.reads+1, r.bytes+r.n
	elapsed := now.Sub(r.since)
	if elapsed < tick {
		return
	}
	switch {
	case r.bytes/torrentRate >= int(elapsed/tick):
		r.pace = torrent
	case elapsed < 4*tick && (r.reads >= 8 || r.pace != sporadic && r.bytes >= ptyRead/8):
		r.pace = steady
	default:
		r.pace = sporadic
	}
	r.since, r.reads, r.bytes = now, 0, 0
}
