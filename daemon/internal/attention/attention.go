// Package attention works out what a pane is doing, and whether it is waiting for a person, from
// what the pane says outright. Any program in the pane can forge these signals, so they are hints
// for people and authorise nothing.
package attention

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// Status is the verdict.
type Status struct {
	State proto.State `json:"state"`
	// Wanted says that a person should answer the pane or look at it.
	Wanted  bool      `json:"wanted"`
	Source  string    `json:"source"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// Tracker follows one pane. It is stored as JSON, and is not safe for concurrent use.
type Tracker struct {
	Status Status `json:"status"`
	// Records are the program's OSC 7501 reports, stalest first.
	Records []record `json:"records,omitempty"`
	// Alert is a bell or notification that nobody has answered.
	Alert *Status `json:"alert,omitempty"`
	// Exit outranks everything else.
	Exit *Status `json:"exit,omitempty"`
}

// New returns a tracker for a program that has just started.
func New(now time.Time) Tracker { return Tracker{Status: Status{State: proto.Unknown, Since: now}} }

// Report takes an OSC 7501 report.
func (t *Tracker) Report(text string, now time.Time) {
	r, ok := parseReport(text)
	if !ok {
		return
	}
	t.Records = slices.DeleteFunc(t.Records, func(old record) bool {
		return old.ID == r.ID || r.State == stateClear && (r.ID == "" || strings.HasPrefix(old.ID, r.ID+"/"))
	})
	if r.State != stateClear {
		t.Records = append(t.Records[max(len(t.Records)+1-maxRecords, 0):], r)
	}
	t.Alert = nil // the program has said what it is doing since
	t.decide(now)
}

// Ring takes a bell or a notification. A program that reports its own state is not second-guessed:
// its notification says that the state changed, not that it needs a person.
func (t *Tracker) Ring(source, message string, now time.Time) {
	reporting := slices.ContainsFunc(t.Records, func(r record) bool { return r.State != stateIdle })
	if !reporting && (t.Alert == nil || message != "") {
		t.Alert = &Status{State: proto.NeedsYou, Wanted: true, Source: source, Message: message}
		t.decide(now)
	}
}

// Prompt says that a shell is at its prompt, so whatever was working or blocked has ended.
func (t *Tracker) Prompt(now time.Time) {
	t.Records = slices.DeleteFunc(t.Records, func(r record) bool { return r.State == stateWorking || r.State == stateBlocked })
	t.decide(now)
}

// Reset says that the terminal was fully reset.
func (t *Tracker) Reset(now time.Time) {
	t.Records = nil
	t.decide(now)
}

// Exited says that the pane's program has ended.
func (t *Tracker) Exited(code int, now time.Time) {
	t.Exit = &Status{State: proto.Failed, Wanted: true, Source: "exit", Message: fmt.Sprintf("exited with code %d", code)}
	switch code {
	case 0:
		t.Exit.State = proto.Done
	case proto.ExitLost:
		t.Exit.Message = "ended by a reboot or the keeper's death"
	}
	t.Records, t.Alert = nil, nil
	t.decide(now)
}

// Answered says that a person typed, which settles an alert. A blocked program says for itself
// when it has had its answer.
func (t *Tracker) Answered(now time.Time) {
	t.Alert = nil
	t.decide(now)
}

// Seen says that a person has looked, which settles what is done or has failed.
func (t *Tracker) Seen(now time.Time) {
	if t.Exit != nil {
		t.Exit.Wanted = false
	}
	for i, r := range t.Records {
		if r.State == stateDone || r.State == stateError {
			t.Records[i] = record{ID: r.ID, State: stateIdle}
		}
	}
	t.decide(now)
}

// Acknowledged says that a person has dealt with the pane, whatever it wanted.
func (t *Tracker) Acknowledged(now time.Time) {
	for i := range t.Records {
		t.Records[i].Acknowledged = true
	}
	t.Alert = nil
	t.Seen(now)
}

func (t *Tracker) decide(now time.Time) {
	next := Status{State: proto.Unknown}
	switch {
	case t.Exit != nil:
		next = *t.Exit
	case t.Alert != nil:
		next = *t.Alert
	case len(t.Records) > 0:
		top := t.Records[0]
		for _, r := range t.Records {
			if r.urgency() >= top.urgency() {
				top = r
			}
		}
		next = top.status()
	}
	if next.Since = now; next.State == t.Status.State {
		next.Since = t.Status.Since
	}
	t.Status = next
}
