package pane

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// A pane's state is recorded up to stateBurst times in a stateWindow, and then once at its end.
const stateBurst, stateWindow = 20, time.Second

// recording paces the events of a pane whose state flaps, which would push all others out.
type recording struct {
	windowEnd time.Time
	inWindow  int
}

func (p *Pane) record(e proto.Event) {
	if e.Pane, e.Name = p.ID, p.rec.Name; e.Kind != proto.EventCommand {
		e.Offset, e.NextOffset = p.term.Offset(), p.term.Offset()
	}
	p.reg.settings.Record(e)
}

// recordChange records how a pane differs from what it was. A new daemon has no was for the panes that it restores.
func (p *Pane) recordChange(was, is *proto.Pane) {
	switch {
	case was == nil && !p.launchedAt.IsZero():
		p.record(proto.Event{Kind: proto.EventCreated})
	case was == nil:
	case was.Name != is.Name:
		p.record(proto.Event{Kind: proto.EventRenamed, Message: "it was " + was.Name})
	case was.ExitCode == nil && is.ExitCode != nil:
		p.record(proto.Event{Kind: proto.EventExited, State: is.State, ExitCode: is.ExitCode})
	case was.ExitCode != nil && is.ExitCode == nil:
		p.record(proto.Event{Kind: proto.EventRespawned})
	case was.State == is.State && (was.Message == is.Message || !is.Attention):
	case is.State == proto.Unknown && p.rec.Shell.Phase != starting && was.Source == proto.SourceShell, // a short command is one event
		is.State == proto.Idle && was.State == proto.Unknown && is.Source == proto.SourceShell:
	default:
		p.recordState()
	}
}

func (p *Pane) recordState() {
	if now := time.Now(); now.After(p.windowEnd) {
		p.windowEnd, p.inWindow = now.Add(stateWindow), 0
	}
	state := func() {
		status := p.rec.Attention.Status
		p.record(proto.Event{Kind: proto.EventState, State: status.State, Message: status.Message})
	}
	if p.inWindow++; p.inWindow <= stateBurst {
		state()
	} else if p.inWindow == stateBurst+1 {
		time.AfterFunc(time.Until(p.windowEnd), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !p.stopped && p.rec.Exit == nil {
				state()
			}
		})
	}
}

func (p *Pane) recordClosed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script("").Remove()
	p.record(proto.Event{Kind: proto.EventClosed})
}
