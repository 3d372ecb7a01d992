package pane

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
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
	n, err := p.tty.Write(c.data[c.sent:])
	if n > 0 && c.from != nil {
		c.from.Typed(n)
	}
	if c.sent += n; c.done == nil {
		p.trackPaste(c.data[max(c.sent-n-len(pasteEnd)+1, 0):c.sent])
	}
	return err != nil || c.sent == len(c.data)
}

// trackPaste tells the keeper when the program is inside a viewer's paste. If this daemon dies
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
		tty := p.tty
		p.mu.Unlock()
		tty.AwaitRoom(50 * time.Millisecond)
		p.mu.Lock()
	}
}

// answer writes replies to the program's queries. One that asks without ever reading loses the rest.
func (p *Pane) answer(replies []byte) {
	if p.input.answers < maxAnswers {
		p.writeFrom(nil, replies)
	}
}

var errNotReading = proto.Errorf(proto.CodeRefused, "the program is not reading its input, so that was not typed; interrupt it with `purser signal`, or wait")

// Send types text and then keys, whole, and waits until the terminal has taken them or ctx ends.
func (p *Pane) Send(ctx context.Context, from *Caller, text []byte, keys []screen.Key) (proto.Sent, error) {
	return p.send(ctx, from, text, func() ([]screen.Key, error) { return keys, nil })
}

// send is Send, with keys that are decided on, or the whole refused, under the same hold of mu as the typing.
func (p *Pane) send(ctx context.Context, from *Caller, text []byte, keys func() ([]screen.Key, error)) (proto.Sent, error) {
	c := &chunk{from: from, done: make(chan struct{})}
	offset, err := p.startSend(c, text, keys)
	if err != nil {
		return proto.Sent{}, err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.abandoned = true
	code, cause := proto.CodeTimeout, "the program is not reading its input"
	switch {
	case c.sent == len(c.data):
		return proto.Sent{Bytes: c.sent, Offset: offset}, nil
	case !from.Rights().Caps.Has(access.Control):
		code, cause = proto.CodeAccessRevoked, "your access ended"
	case c.barred || !p.accepts(from):
		code, cause = proto.CodeSuspended, "the pane was suspended"
	case p.tty == nil || p.stopped:
		code, cause = proto.CodeExited, "the program or the daemon ended"
	}
	return proto.Sent{}, proto.Errorf(code, "%s: %d of %d bytes went in, and the rest were dropped", cause, c.sent, len(c.data))
}

func (p *Pane) startSend(c *chunk, text []byte, decide func() ([]screen.Key, error)) (offset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tty == nil {
		return 0, p.errEnded()
	} else if !c.from.Local && p.rec.SuspendedBy != "" {
		return 0, p.errSuspended()
	}
	keys, err := decide()
	if err != nil {
		return 0, err
	}
	kinds := attention.TypingOfText(text)
	c.data = slices.Clip(text)
	for _, k := range keys {
		c.data, kinds = p.term.Modes().AppendKey(c.data, k), kinds|attention.TypingOf(k)
	}
	if n := longestLine(c.data); n >= keeper.MaxLine && p.tty.Canonical() {
		return 0, proto.Errorf(proto.CodeTooLarge, "a line of %d bytes would be cut, since this program takes lines of up to %d; nothing was typed, so split it", n, keeper.MaxLine-1)
	}
	offset = p.term.Offset()
	if !p.write(c) {
		return 0, errNotReading
	}
	if len(c.data) == 0 {
		return offset, nil
	}
	if p.typed(kinds); p.holder != nil && p.holder.caller.Person != c.from.Person && !c.barred {
		p.holder.post(proto.FrameNotice, fmt.Appendf(nil, "%s sent input to this pane, without attaching.", c.from.Name))
	}
	return offset, nil
}

func longestLine(data []byte) (longest int) {
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' || r == '\x04' }) {
		longest = max(longest, len(line))
	}
	return longest
}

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
	if p.tty == nil {
		return p.errEnded()
	} else if !from.Local && p.rec.SuspendedBy != "" {
		return p.errSuspended()
	}
	return p.tty.Signal(sig)
}
