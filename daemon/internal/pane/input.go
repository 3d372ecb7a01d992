package pane

import (
	"bytes"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
)

const (
	// maxQueued bounds the input that waits for a program to read it, and maxAnswers the part of
	// that which is answers to its own queries.
	maxQueued  = 2 * proto.MaxInput
	maxAnswers = 64 << 10
	// chunkCost is what a waiting chunk counts for beyond its bytes.
	chunkCost = 128

	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// chunk is input that goes in unbroken by any other.
type chunk struct {
	data []byte
	sent int
	// parts is what is left of a send's plan, whose first begins at the byte next.
	parts []part
	next  int
	// waitingSince and resumeAt are set while the first of them is being paused before.
	waitingSince, resumeAt time.Time
	// from is nil for the terminal's own answers.
	from *Caller
	// done, if there is one, is closed when the chunk has left the queue, whole or not.
	done      chan struct{}
	abandoned bool
	// barred says that its sender was not accepted at some time while it waited.
	barred bool
}

// inputQueue holds what the terminal had no room for, in order.
type inputQueue struct {
	chunks         []*chunk
	bytes, answers int
}

func (q *inputQueue) count(c *chunk, sign int) {
	cost := sign * (cap(c.data) + chunkCost)
	if q.bytes += cost; c.from == nil {
		q.answers += cost
	}
}

// write types a chunk, or queues what does not fit. It reports false, having typed nothing, if too
// much is waiting already. The chunk's data is not kept.
func (p *Pane) write(c *chunk) bool {
	q := &p.input
	if len(q.chunks) == 0 && p.advance(c) {
		c.finish()
		return true
	}
	if c.sent == 0 && q.bytes+len(c.data) > maxQueued {
		return false
	}
	c.data = bytes.Clone(c.data)
	q.count(c, 1)
	if q.chunks = append(q.chunks, c); len(q.chunks) == 1 {
		go p.reg.run(p.drain)
	}
	return true
}

// writeFrom is write for input that nobody waits on. It allocates only if some must be queued.
func (p *Pane) writeFrom(from *Caller, data []byte) bool {
	now := chunk{data: data, from: from}
	if len(p.input.chunks) == 0 && p.advance(&now) {
		return true
	}
	return p.write(&chunk{data: data, from: from, sent: now.sent})
}

func (c *chunk) finish() {
	if c.done != nil {
		close(c.done)
	}
}

// advance types what fits, if its sender still may, and reports whether the chunk is finished with.
func (p *Pane) advance(c *chunk) bool {
	if c.abandoned || p.stopped {
		return true
	}
	if c.barred = c.barred || c.from != nil && !p.accepts(c.from); c.barred {
		if !p.pasteOpen || c.done != nil || !bytes.Contains(c.data[c.sent:], []byte(pasteEnd)) {
			return true
		}
		// The rest of a paste is dropped, but not its end.
		c.data, c.sent = c.data[:bytes.LastIndex(c.data, []byte(pasteEnd))+len(pasteEnd)], bytes.LastIndex(c.data, []byte(pasteEnd))
	}
	end, ready := p.nextPart(c)
	if !ready {
		return false
	}
	n, err := p.tty.Write(c.data[c.sent:end])
	if n > 0 && c.from != nil {
		c.from.Typed(n)
	}
	c.sent += n
	p.trackPaste(c.data[max(c.sent-n-len(pasteEnd)+1, 0):c.sent])
	return err != nil || c.sent == len(c.data)
}

// trackPaste tells the keeper when the program is inside a paste. If this daemon dies
// there, the next must end the paste, or the program would take all that follows as part of it.
func (p *Pane) trackPaste(typed []byte) {
	start, end := bytes.LastIndex(typed, []byte(pasteStart)), bytes.LastIndex(typed, []byte(pasteEnd))
	if start == end || p.pasteOpen == (start > end) || p.feed == nil {
		return
	}
	if p.pasteOpen = start > end; p.pasteOpen {
		p.feed.Remember([]byte(pasteEnd))
	} else {
		p.feed.Remember(nil)
	}
}

// drain runs while the queue is not empty.
func (p *Pane) drain() {
	q := &p.input
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(q.chunks) > 0 {
		if c := q.chunks[0]; p.advance(c) {
			q.chunks[0], q.chunks = nil, q.chunks[1:]
			q.count(c, -1)
			c.finish()
			continue
		}
		tty, pausing := p.tty, !q.chunks[0].waitingSince.IsZero()
		if p.mu.Unlock(); pausing {
			time.Sleep(pauseStep)
		} else if tty != nil {
			tty.AwaitRoom(50 * time.Millisecond)
		}
		p.mu.Lock()
	}
}

// answer writes replies to the program's queries. One that asks without ever reading loses the rest.
func (p *Pane) answer(replies []byte) {
	if p.input.answers < maxAnswers {
		p.writeFrom(nil, replies)
		p.rec.Draft.Answered = p.rec.Draft.Answered || p.rec.Shell.Phase == running
	}
}

var errNotReading = proto.Errorf(proto.CodeRefused, "the program is not reading its input, so that was not typed; interrupt it with `purser signal`, or wait")

// Signal sends a signal, given by name or number, to the job in the foreground.
func (p *Pane) Signal(from *Caller, name string) error {
	sig := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	if n, err := strconv.Atoi(name); err == nil && unix.SignalName(syscall.Signal(n)) != "" {
		sig = syscall.Signal(n)
	}
	if sig == 0 {
		return proto.Errorf(proto.CodeInvalid, "%q is not a signal; use one such as INT, TERM, HUP or KILL", name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.takesInput(from); err != nil {
		return err
	}
	return p.tty.Signal(sig)
}
