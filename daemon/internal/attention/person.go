package attention

import (
	"time"
	"unicode"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// What follows is what people do.

// Typing says what kinds of key some input held.
type Typing uint8

// The kinds of key.
const (
	// Moved is a key that answers nothing by itself, such as an arrow.
	Moved Typing = 1 << iota
	Wrote
	Entered
	Cancelled
)

// TypingOf returns a key's kind.
func TypingOf(k screen.Key) Typing {
	switch {
	case k.Code == screen.KeyEnter || k.Mod == screen.Ctrl && (k.Code == 'j' || k.Code == 'm' || k.Code == 'd'):
		return Entered
	case k.Code == screen.KeyEscape || k.Mod == screen.Ctrl && k.Code == 'c':
		return Cancelled
	case k.Code <= unicode.MaxRune && unicode.IsPrint(k.Code) && k.Mod&^screen.Shift == 0:
		return Wrote
	}
	return Moved
}

// TypingOfText returns the kinds of key that would type some text.
func TypingOfText(text []byte) (kinds Typing) {
	for _, b := range text {
		switch {
		case b == '\r' || b == '\n':
			kinds |= Entered
		case b == 3:
			kinds |= Cancelled
		case b >= ' ':
			kinds |= Wrote
		default:
			kinds |= Moved
		}
	}
	return kinds
}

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
