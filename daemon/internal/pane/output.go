package pane

import (
	"runtime/debug"
	"time"

	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link/quick"
)

const (
	// settleEvery is how often a busy pane's log is flushed. After one such time without output the
	// pane is quiet, and has no timer.
	settleEvery = 250 * time.Millisecond
	// releaseEvery is how much logged output gathers before the keeper is told, in a flood.
	releaseEvery = 512 << 10
	// A restart replays at most busyCheckpoint of a busy pane, and quietCheckpoint of a quiet one.
	busyCheckpoint  = 16 << 20
	quietCheckpoint = 256 << 10
	// Nor does it replay more than took this long, since some output is far slower than the rest.
	busyEffort  = 500 * time.Millisecond
	quietEffort = 10 * time.Millisecond
	// A pane whose output comes floodRead at a time lets the others in after each turn of it.
	floodRead = 2 << 10
	turn      = 16 << 10
	// ownBell is how long after a key a bell is taken as the program's answer to the person typing.
	ownBell = time.Second
)

// flow is where a pane's output stands.
type flow struct {
	// handled is the offset up to which an earlier daemon answered queries.
	handled int64
	// released is what the keeper has been told it can drop.
	released int64
	// settled is the offset at the last settle, and rested at the last that found the pane quiet.
	settled, rested int64
	settling        bool
	// effort is the time that the emulator has spent since the last checkpoint.
	effort time.Duration
	// kept says that the checkpoint is with the keeper: there is no log, or the disk is full.
	kept bool
}

// follow reads a feed until the program ends, the keeper dies or the daemon lets go.
func (p *Pane) follow(feed *keeper.Feed, done chan struct{}) {
	defer close(done)
	feed.Each(p.take)
	p.mu.Lock()
	stopped := p.stopped
	p.mu.Unlock()
	if !stopped {
		code := proto.ExitLost
		if status, err := p.reg.settings.Keeper.Status(p.ID); err == nil && status.Exit != nil {
			code = *status.Exit
		}
		p.ended(code)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checkpoint()
	p.closeTerminal()
	feed.Close()
	p.feed = nil
}

// take shows, answers and logs a run of output.
func (p *Pane) take(data []byte) {
	for flood := len(data) >= floodRead; len(data) > 0; {
		p.mu.Lock()
		if p.stopped { // the keeper still has the rest
			p.mu.Unlock()
			return
		}
		at := p.term.Offset()
		part, fresh := data[:min(len(data), turn)], at >= p.flow.handled
		if !fresh {
			part = part[:min(int64(len(part)), p.flow.handled-at)]
		}
		n, replies, events := p.emulate(p.toEndOfEcho(part))
		p.watchCommand(data[:n])
		p.offset.Store(at + int64(n))
		if fresh && len(replies) > 0 && p.origin == nil { // else tmux has answered
			p.feed.MarkHandled(at + int64(n)) // first: an answer may be lost in a crash, but never repeated
			p.answer(replies)
		}
		p.showAll()
		var safe int64
		if p.log != nil { // first, so that whoever is told of a command's end can read its output
			safe = p.log.Append(at, data[:n])
		}
		p.hear(events, fresh)
		p.store(safe)
		p.mu.Unlock()
		if data = data[n:]; flood {
			quick.Yield()
		}
	}
}

// emulate feeds the screen. If that panics, the pane goes on with a blank screen.
func (p *Pane) emulate(data []byte) (n int, replies []byte, events []vt.Event) {
	end := p.term.Offset() + int64(len(data))
	defer p.guard(func() {
		n = len(data)
		p.term.Skip(end)
	})
	began := time.Now()
	n = p.term.Feed(data)
	p.flow.effort += time.Since(began)
	replies, events = p.term.Drain()
	return n, replies, events
}

// guard, deferred, confines a panic in the emulator to this pane. It replaces the terminal with a
// new one at offset 0, and calls recovered.
func (p *Pane) guard(recovered func()) {
	cause := recover()
	if cause == nil {
		return
	}
	p.reg.settings.Log.Error("the screen model failed, and the screen was cleared", "pane", p.ID, "cause", cause, "stack", string(debug.Stack()))
	size := p.rec.Size
	if info := p.info.Load(); info != nil {
		size = proto.Size{Cols: info.Cols, Rows: info.Rows}
	}
	p.term = p.reg.newTerminal(size)
	for _, v := range p.viewers {
		v.view = vt.View{}
	}
	recovered()
}

// hear acts on what the program did besides draw. Only fresh output reaches a viewer's bell or clipboard.
func (p *Pane) hear(events []vt.Event, fresh bool) {
	if len(events) == 0 && p.term.Title() == p.title {
		return
	}
	now, tracker := p.reg.settings.Now(), &p.rec.Attention
	for _, e := range events {
		if e.Offset <= p.rec.Heard {
			continue
		}
		switch e.Kind {
		case vt.Bell:
			if fresh {
				p.ringViewers()
			}
			if now.Sub(p.typedAt) > ownBell {
				tracker.Ring("bell", "", now)
			}
		case vt.Notify:
			tracker.Ring(e.Source, e.Text, now)
		case vt.Status:
			tracker.Report(e.Text, now)
		case vt.Mark:
			if p.mark(e, now) {
				tracker.Mark(e.Text, now)
			}
		case vt.Progress:
			tracker.Progressed(e.Text, now)
		case vt.KittyNotify:
			tracker.RingKitty(e.Text, now)
		case vt.Reset:
			tracker.Reset(now)
		case vt.Clipboard:
			if holder := p.holder; fresh && holder != nil && holder.canType() {
				p.feed.MarkHandled(e.Offset)
				holder.post(proto.FrameClipboard, []byte(e.Text))
			}
		}
		p.dirty = true
	}
	p.title = p.term.Title()
	p.noteSeen()
	p.publish()
}

// store lets the keeper drop the output that is safe in the log.
func (p *Pane) store(safe int64) {
	if p.log != nil && safe-p.flow.released >= releaseEvery {
		p.release(safe)
		p.tendLog(busyCheckpoint)
	}
	if p.flow.effort >= busyEffort || p.term.Offset()-p.flow.released >= keeper.BufferLimit/2 {
		p.checkpoint()
	}
	p.wakeReaders()
	p.settleSoon()
}

// release lets the keeper drop logged output, unless the log lacks some that a replay would need.
func (p *Pane) release(offset int64) {
	switch {
	case p.tty == nil || offset <= p.flow.released:
	case p.flow.kept || p.log.Gapped():
		p.checkpoint()
	default:
		p.flow.released = offset
		p.feed.Release(offset)
	}
}

// tendLog keeps the log within its limits, and a replay under checkpointAt bytes.
func (p *Pane) tendLog(checkpointAt int64) {
	if p.log.SinceCheckpoint() >= checkpointAt || !p.log.Trim() {
		p.checkpoint()
		p.log.Trim()
	}
	if some, urgent := p.log.Backlog(); urgent || some && checkpointAt == quietCheckpoint {
		p.reg.pack(p.log)
	}
}

// checkpoint stores the screen with the log, or failing that in the keeper's memory.
func (p *Pane) checkpoint() {
	state, wasKept := p.term.Checkpoint(), p.flow.kept
	p.flow.effort, p.flow.kept = 0, p.log == nil
	if p.log != nil {
		if err := p.log.Checkpoint(state); err == nil {
			state = nil
		} else if p.flow.kept = true; !wasKept {
			p.reg.settings.Log.Warn("writing a checkpoint", "pane", p.ID, "error", err)
		}
	}
	p.flow.released = p.term.Offset()
	p.feed.Keep(p.term.Offset(), state)
}

func (p *Pane) settleSoon() {
	if !p.flow.settling {
		p.flow.settling = true
		time.AfterFunc(settleEvery, func() { p.reg.run(p.settle) })
	}
}

// settle puts what has happened lately on disk.
func (p *Pane) settle() {
	p.saveOrWarn() // before a checkpoint, past which events are not heard again
	p.lookAfterOutput(p.settleOutput())
}

// settleOutput reports whether the pane is still printing.
func (p *Pane) settleOutput() (busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flow.settling = false; p.stopped {
		return false
	}
	at := p.term.Offset()
	busy = at != p.flow.settled
	if p.flow.settled = at; busy {
		if p.settleSoon(); p.log != nil {
			p.release(p.log.Flush())
		}
		return true
	}
	p.term.Compact()
	if p.flow.effort >= quietEffort || at-p.flow.released >= quietCheckpoint {
		p.checkpoint()
	}
	if p.log != nil {
		p.tendLog(quietCheckpoint)
		p.log.Rest()
	}
	p.reg.quiet(at - p.flow.rested)
	p.flow.rested = at
	return false
}

// ended records that the program has ended and all of its output is in.
func (p *Pane) ended(code int) {
	p.mu.Lock()
	p.term.EndUpdate()
	p.closeTerminal()
	if p.rec.Exit == nil { // else an earlier daemon saw it end
		p.endCommand(code, p.term.Offset())
		p.rec.Exit, p.dirty = &code, true
		p.rec.Attention.Exited(code, p.reg.settings.Now())
		p.noteSeen()
		p.publish()
		for _, v := range p.viewers {
			v.programEnded()
		}
	}
	p.wakeReaders()
	p.settleSoon()
	p.mu.Unlock()
	p.saveOrWarn()
}

func (p *Pane) closeTerminal() {
	p.tty.own().Close()
	p.tty = nil
}

// stop lets go of the pane, and waits until what it has seen is stored.
func (p *Pane) stop(reason *proto.Error) {
	p.mu.Lock()
	p.stopped = true
	if p.feed != nil {
		p.feed.Interrupt()
	} else {
		p.closeTerminal()
	}
	for _, v := range p.viewers {
		v.end(reason)
	}
	p.wakeReaders()
	following := p.following
	p.mu.Unlock()
	if following != nil {
		<-following
	}
	if p.log != nil {
		p.log.Rest()
	}
}
