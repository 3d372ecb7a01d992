package attention

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// What follows is what people do.

// Typed says that someone typed, and reports whether that changed anything. It settles whatever was only
// waiting for a key. A program that reports its own state says for itself when it has had its answer.
func (t *Tracker) Typed(kinds Typing, now time.Time) bool {
	ends := kinds&(Entered|Cancelled) != 0
	if t.Drafting = !ends && (t.Drafting || kinds&Wrote != 0); !ends && !t.Status.Wanted && t.Status.State != proto.NeedsYou && t.Notice.State == "" {
		return false // most keys
	}
	if t.Notice = (Status{}); t.Notified.State == proto.NeedsYou || t.Notified.State == proto.Idle && ends {
		t.Notified = Status{}
	}
	switch asked := t.Hooked.State == proto.NeedsYou; { // no hook says that a dialog was answered, or a turn interrupted
	case kinds&Cancelled != 0 && (asked || t.Hooked.State == proto.Working):
		t.Hooked = Status{}
	case asked && kinds&(Wrote|Entered) != 0:
		t.Hooked = say(proto.Working, proto.SourceHook, "", "someone answered "+t.Agent.Agent+"'s "+t.Agent.Event, now)
	}
	if ends && t.Kernel.State == proto.NeedsYou {
		t.Kernel = Status{Why: "it was just answered"}
	}
	if kinds&Entered != 0 && t.Resting() && !t.Shell.MarksStart {
		t.beginCommand(now)
	}
	t.Item.Typed++
	t.decide(now)
	return true
}

// Seen says that a person has looked, which settles what is done or has failed.
func (t *Tracker) Seen(now time.Time) {
	t.Exit.Wanted, t.Shell.Ended, t.Turn = false, Status{}, Status{}
	for i, r := range t.Records {
		if r.State == stateDone || r.State == stateError {
			t.Records[i] = record{ID: r.ID, State: stateIdle}
		}
	}
	if t.Hooked.finished() && t.Agent.Agent != "" {
		t.Hooked = say(proto.Idle, proto.SourceHook, "", t.Hooked.Why+", and that was seen", now)
	}
	for _, s := range [...]*Status{&t.Notified, &t.Hooked, &t.Progress} {
		if s.finished() {
			*s = Status{}
		}
	}
	if t.Resting() { // whatever reported it has gone
		t.Records = nil
	}
	t.decide(now)
}

// Acknowledged says that a person has dealt with the pane, whatever it wanted.
func (t *Tracker) Acknowledged(now time.Time) {
	for i := range t.Records {
		t.Records[i].Acknowledged = true
	}
	t.Notice, t.Notified = Status{}, Status{}
	t.Hooked.Wanted, t.Kernel.Wanted, t.Title.Wanted, t.Screen.Wanted = false, false, false, false
	t.Seen(now)
}
