// Package playback turns a pane's log back into the screens that it showed, with their times.
package playback

import (
	"bytes"
	"context"
	"time"

	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
)

const (
	// runUp is how much earlier output is played unseen before the first screen, so that a seek takes the
	// same time anywhere. Only what has stood unchanged through all of it is missing.
	runUp = 8 << 20
	// frameTime is the least time between two screens.
	frameTime = 30 * time.Millisecond
	// scrollback is for the rows that come back when the screen grows.
	scrollback = 200
	// partSize is how many bytes of frames are sent together.
	partSize = 32 << 10
)

// Tape is the part of a log from a floor to where it ended when it was opened.
type Tape struct {
	// Start and End are the times of its first and last output, or zero.
	Start, End time.Time

	log      *outlog.Log
	from, to int64
}

// Open finds a tape's ends.
func Open(log *outlog.Log, floor int64) *Tape {
	t := &Tape{log: log, to: log.End()}
	for r := range log.Records(floor) {
		if r.Offset+int64(len(r.Data)) > floor {
			t.Start, t.End, t.from = r.Time, r.Time, max(r.Offset, floor)
			break
		}
	}
	for r := range log.Records(t.to) {
		if r.Offset < t.to && !t.Start.IsZero() {
			t.End = r.Time
		}
		break
	}
	return t
}

// Play passes emit the tape's screens. The screen is blank at the floor, so none shows anything from below it.
func (t *Tape) Play(ctx context.Context, args proto.ReplayArgs, emit func(proto.ReplayPart) error) error {
	if t.Start.IsZero() {
		return emit(proto.ReplayPart{Moments: []proto.Moment{}, Last: true})
	}
	p := player{emit: emit, whole: args.Whole, first: max(t.firstOffset(args), t.from)}
	from := max(p.first-runUp, t.from)
	for r := range t.log.Records(from) {
		if r.Offset >= t.to {
			break
		} else if r.Offset < from {
			r.Offset, r.Data = from, r.Data[from-r.Offset:]
		}
		if p.take(r); p.err != nil {
			return p.err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if p.first = 0; p.term != nil {
		p.shoot()
	}
	p.part.Last = true
	p.send()
	return p.err
}

// firstOffset returns how much output the first screen has taken in, at least.
func (t *Tape) firstOffset(args proto.ReplayArgs) int64 {
	if !args.At.IsZero() {
		return min(t.log.After(args.At), t.to)
	} else if args.From <= t.from {
		return t.from
	}
	line, start, _ := t.log.Read(args.From, proto.MaxFoundLine)
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		line = line[:end+1]
	}
	return min(start+int64(len(line)), t.to)
}

type player struct {
	emit  func(proto.ReplayPart) error
	err   error
	whole bool
	// first is the offset before which no screen is shown.
	first int64

	term *vt.Terminal
	view vt.View
	// now is the time of the last record, and since that of the first which no screen shows yet.
	now, since time.Time
	gap        bool
	// lines is about how many rows have been filled since the last screen.
	lines int
	part  proto.ReplayPart
	size  int
}

func (p *player) take(r outlog.Record) {
	size := proto.Size{Cols: r.Cols, Rows: r.Rows}
	if p.term == nil {
		p.term, p.now, p.since = vt.New(r.Cols, r.Rows, scrollback), r.Time, r.Time
		p.term.Skip(r.Offset)
	}
	// A program that has asked for an update to be shown whole has a second to finish it.
	waited := r.Time.Sub(p.since)
	if waited >= frameTime && (!p.term.Synchronizing() || waited > time.Second) || p.term.Offset() == p.first && p.first > 0 ||
		r.Kind != outlog.Output || size != p.term.Size() {
		p.shoot()
		p.since = r.Time
	}
	if r.Time.After(p.now) { // the clock may have been set back
		p.now = r.Time
	}
	if lost := r.Offset - p.term.Offset(); lost > 0 {
		p.term.Skip(lost)
		p.gap = true
	}
	if size != p.term.Size() {
		p.term.Resize(r.Cols, r.Rows)
	}
	if r.Kind == outlog.Restart {
		p.term.Restart()
	}
	for data := r.Data; len(data) > 0; {
		n, show := p.stride(data)
		for part := data[:n]; len(part) > 0; p.term.Drain() {
			part = part[p.term.Feed(part):]
		}
		if data = data[n:]; show {
			p.shoot()
		}
	}
}

// stride returns how much of data to take in at once, and whether a screen is due after it.
func (p *player) stride(data []byte) (n int, show bool) {
	if ahead := p.first - p.term.Offset(); ahead > 0 {
		return int(min(ahead, int64(len(data)))), ahead < int64(len(data))
	} else if !p.whole {
		return len(data), false
	}
	size := p.term.Size()
	for n < len(data) && p.lines < max(size.Rows/2, 1) {
		row := data[n:min(n+size.Cols, len(data))]
		if end := bytes.IndexByte(row, '\n'); end >= 0 {
			row = row[:end+1]
		}
		n, p.lines = n+len(row), p.lines+1
	}
	return n, n < len(data) || p.lines >= size.Rows/2
}

// shoot adds the screen as it is, unless it has not changed or it is too early.
func (p *player) shoot() {
	if p.lines = 0; p.term.Offset() < p.first {
		p.gap = false
		return
	}
	if frame := p.term.AppendFrame(nil, &p.view, 0); len(frame) > 0 {
		p.part.Moments = append(p.part.Moments, proto.Moment{Time: p.now, Offset: p.term.Offset(), Frame: frame, Gap: p.gap})
		if p.gap, p.size = false, p.size+len(frame)+64; p.size >= partSize {
			p.send()
		}
	}
}

func (p *player) send() {
	if p.err == nil {
		p.err = p.emit(p.part)
	}
	p.part.Moments, p.size = []proto.Moment{}, 0
}
