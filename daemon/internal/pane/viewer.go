package pane

import (
	"context"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

const (
	maxViewers = 256
	// maxWithGuests leaves room for the team, however many links there are.
	maxWithGuests = 192
	// A viewer gets frameBurst frames at once, and then one every frameInterval. Typing renews the burst.
	frameBurst    = 4
	frameInterval = time.Second / 60
	// Guests who only watch share one allowance, so that a crowd cannot take the processor from the pane: each
	// waits as if all of them had been sent its frame, at crowdFrame a frame and crowdByte a byte.
	crowdFrame   = time.Millisecond
	crowdByte    = 500 * time.Nanosecond
	slowestFrame = time.Second
	// syncLimit is how long a program's synchronized update may hold the screen back.
	syncLimit = 200 * time.Millisecond
	// maxPosted bounds the notices and copies that wait for a slow viewer.
	maxPosted = 8
)

// Message is something for a viewer. The daemon fills in the payload of a FrameStatus.
type Message struct {
	Kind    proto.FrameKind
	Payload []byte
}

// batch is some messages, and the memory of the frames among them.
type batch struct {
	messages []Message
	frames   []byte
}

// Viewer is one attachment to a pane. Nothing that it does or fails to do holds the pane up.
type Viewer struct {
	pane   *Pane
	caller *Caller
	wake   chan struct{}
	offer  func(proto.FrameKind, []byte) bool

	// The rest is guarded by the pane's mu.
	args proto.AttachArgs
	view vt.View
	// unacked holds the size of each frame that is on its way.
	unacked []int
	// due is when the burst allowance will be whole again.
	due time.Time
	// rungAt is when it last had a bell, and announcedAt when the holder was last told of a tile's typing.
	rungAt, announcedAt time.Time
	timer               *time.Timer
	// outbox is filling, and taken is with whoever last called Next. They trade places.
	outbox, taken batch
	// idle says that all that was taken has been delivered.
	idle    bool
	reason  *proto.Error
	scanner screen.Scanner
	// pasting says that the program has been told of a paste's start and not its end; refusing, that
	// the rest of the present paste is being dropped.
	pasting, refusing bool
	blurred           bool
	encoded           []byte
}

// Attach adds a viewer, who must be closed. While Next is waiting, a frame is first given to offer,
// which delivers it if that takes no waiting: a key's echo then needs no second thread.
func (p *Pane) Attach(caller *Caller, args proto.AttachArgs, offer func(proto.FrameKind, []byte) bool) (*Viewer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.stopped:
		return nil, proto.Errorf(proto.CodeUnreachable, "the pane is being closed, or the daemon is stopping; try again")
	case len(p.viewers) >= maxWithGuests && caller.Guest:
		return nil, proto.Errorf(proto.CodeTooLarge, "the pane has %d viewers or more, which is the limit for a guest; wait for one to leave", maxWithGuests)
	case len(p.viewers) >= maxViewers:
		return nil, proto.Errorf(proto.CodeTooLarge, "the pane has its limit of %d viewers; wait for one to leave", maxViewers)
	}
	args.Preview, args.Tile = args.Preview || args.Tile, args.Tile && !args.Watch
	args.Watch = args.Watch || args.Preview
	v := &Viewer{pane: p, caller: caller, args: args, offer: offer, wake: make(chan struct{}, 1), due: time.Now()}
	if p.viewers = slices.Insert(p.viewers, 0, v); v.samePerson(p.holder) && v.canType() {
		p.hand(v) // so that a terminal left open elsewhere does not keep its size
	}
	if caller.Local && !args.Watch && args.SSHAgent != "" {
		p.reg.pointAgent(p.ID, args.SSHAgent)
	}
	p.viewersChanged()
	return v, nil
}

// Close removes the viewer.
func (v *Viewer) Close() {
	p := v.pane
	p.mu.Lock()
	defer p.mu.Unlock()
	v.endPaste()
	v.end(proto.Errorf(proto.CodeDetached, "detached"))
	p.viewers = slices.DeleteFunc(p.viewers, func(other *Viewer) bool { return other == v })
	p.viewersChanged()
}

// Refresh makes the pane look again at what the viewer may do.
func (v *Viewer) Refresh() {
	v.pane.mu.Lock()
	defer v.pane.mu.Unlock()
	v.pane.viewersChanged()
}

// viewersChanged applies the one rule for size: it is the keyboard holder's, and stays as it is
// while there is none. An adopted pane's is tmux's.
func (p *Pane) viewersChanged() {
	p.settleKeyboard()
	if holder := p.holder; holder != nil && holder.args.Size.Cols > 0 && holder.args.Size.Rows > 0 && p.tty != nil && p.origin == nil {
		p.resize(holder.args.Size)
	}
	p.noteSeen()
	p.publish()
	for _, v := range p.viewers {
		v.statusChanged()
	}
	p.showAll()
}

func (p *Pane) resize(size proto.Size) {
	before, offset, began := p.term.Size(), p.term.Offset(), time.Now()
	defer p.guard(func() { p.term.Skip(offset) })
	if p.term.Resize(size.Cols, size.Rows); p.term.Size() == before {
		return
	}
	if size = p.term.Size(); p.log != nil {
		p.log.Resize(size.Cols, size.Rows)
		p.flow.effort += time.Since(began)
		p.settleSoon()
	}
	if p.flow.kept {
		p.checkpoint()
	}
	_ = p.tty.own().Resize(size.Cols, size.Rows) // fails only once the program has ended, or if its size is tmux's
}

func (p *Pane) showAll() {
	if len(p.viewers) == 0 {
		return
	}
	if !p.term.Synchronizing() {
		if p.syncTimer != nil {
			p.syncTimer.Stop()
			p.syncTimer = nil
		}
		for _, v := range p.viewers {
			v.show()
		}
	} else if p.syncTimer == nil {
		p.syncTimer = time.AfterFunc(syncLimit, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.term.EndUpdate()
			p.showAll()
		})
	}
}

// show sends the viewer a frame, if there is news and the viewer is ready for it. If not, the next
// acknowledgement or the timer calls it again.
func (v *Viewer) show() {
	if v.behind() || v.timer != nil || v.reason != nil {
		return
	}
	p, now := v.pane, time.Now()
	if wait := v.due.Sub(now) - (frameBurst-1)*frameInterval; wait > 0 {
		v.timer = time.AfterFunc(wait, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if v.timer = nil; p.term.Synchronizing() {
				p.showAll()
			} else {
				v.show()
			}
		})
	} else if v.frame() {
		if v.due.Before(now) {
			v.due = now
		}
		v.due = v.due.Add(v.interval())
	}
}

// interval is what the frame that was just sent takes from the viewer's allowance.
func (v *Viewer) interval() time.Duration {
	if !v.caller.Guest || v.pane.holder == v {
		return frameInterval
	}
	each := crowdFrame + time.Duration(v.unacked[len(v.unacked)-1])*crowdByte
	return min(max(frameInterval, time.Duration(len(v.pane.viewers))*each), slowestFrame)
}

func (v *Viewer) behind() bool {
	bytes := 0
	for _, n := range v.unacked {
		bytes += n
	}
	return len(v.unacked) >= proto.WindowFrames || len(v.unacked) >= 2 && bytes >= proto.WindowBytes
}

func (v *Viewer) frame() bool {
	p := v.pane
	offset := p.term.Offset()
	defer p.guard(func() { p.term.Skip(offset) })
	rights := v.caller.Rights()
	if !rights.Caps.Has(access.Observe) {
		return false
	}
	start := len(v.outbox.frames)
	v.outbox.frames = p.term.AppendFrame(v.outbox.frames, &v.view, rights.Floor)
	frame := v.outbox.frames[start:]
	if len(frame) > 0 {
		v.unacked = append(v.unacked, len(frame))
		if v.idle && len(v.outbox.messages) == 0 && v.offer(proto.FrameScreen, frame) {
			v.outbox.frames = v.outbox.frames[:start]
		} else {
			v.send(Message{proto.FrameScreen, frame})
		}
	}
	return len(frame) > 0
}

func (v *Viewer) send(m Message) {
	v.outbox.messages = append(v.outbox.messages, m)
	v.signal()
}

func (v *Viewer) signal() {
	select {
	case v.wake <- struct{}{}:
	default:
	}
}

// post sends something other than a screen. A viewer that is far behind loses the oldest of its kind.
func (v *Viewer) post(kind proto.FrameKind, payload []byte) {
	var same []int
	for i, m := range v.outbox.messages {
		if m.Kind == kind {
			same = append(same, i)
		}
	}
	if len(same) >= maxPosted || len(same) > 0 && payload == nil {
		v.outbox.messages = slices.Delete(v.outbox.messages, same[0], same[0]+1)
	}
	v.send(Message{kind, payload})
}

func (v *Viewer) statusChanged() { v.post(proto.FrameStatus, nil) }

func (p *Pane) ringViewers() {
	for _, v := range p.viewers {
		if now := time.Now(); !v.args.Preview && now.Sub(v.rungAt) > time.Second/4 {
			v.rungAt = now
			v.post(proto.FrameBell, nil)
		}
	}
}

// programEnded shows the last screen. It ends an attachment, but not a preview.
func (v *Viewer) programEnded() {
	if v.reason == nil {
		v.frame()
	}
	if !v.args.Preview {
		v.end(proto.Errorf(proto.CodeExited, "%s", v.pane.rec.Attention.Status.Message))
	}
}

func (v *Viewer) end(reason *proto.Error) {
	if v.reason == nil {
		v.reason = reason
		v.signal()
	}
}

// Next waits for messages, which are valid until the next call. After the last of them it returns why the attachment ended.
func (v *Viewer) Next(ctx context.Context) ([]Message, error) {
	v.pane.mu.Lock()
	v.idle = true
	v.pane.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-v.wake:
		}
		v.pane.mu.Lock()
		if clear(v.taken.messages); cap(v.taken.frames) > 64<<10 {
			v.taken.frames = nil
		}
		v.outbox, v.taken = batch{v.taken.messages[:0], v.taken.frames[:0]}, v.outbox
		messages, reason := v.taken.messages, v.reason
		v.idle = len(messages) == 0
		v.pane.mu.Unlock()
		if reason != nil {
			return messages, reason
		} else if len(messages) > 0 {
			return messages, nil
		}
	}
}
