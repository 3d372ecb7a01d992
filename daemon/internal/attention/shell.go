package attention

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	// longWork is how long a command, or a turn that only rules saw, must take for its end to be news.
	longWork = 3 * time.Second
	// lastWords is how soon before a prompt something must have been said, to be meant for after it.
	lastWords = time.Second
	// interrupted and stopped are the codes of a command that a person's Ctrl-C or Ctrl-Z ended.
	interrupted, stopped = 130, 148
)

// shell is what a shell's marks (OSC 133) have said.
type shell struct {
	Marked   bool `json:"marked,omitempty"`
	AtPrompt bool `json:"at_prompt,omitempty"`
	// Belied says that at the last look, whatever the marks said, another job had the terminal.
	Belied bool `json:"belied,omitempty"`
	// MarksStart says that it marks where a command starts. For one that cannot, Enter at its prompt does.
	MarksStart bool      `json:"marks_start,omitempty"`
	Began      time.Time `json:"began,omitzero"`
	// Ended is the end of a long command that nobody has seen.
	Ended Status `json:"ended,omitzero"`
}

func (s shell) prompt() Status {
	if !s.AtPrompt || s.Belied {
		return Status{}
	}
	return Status{State: proto.Idle, Source: proto.SourceShell, Why: "the shell is at its prompt"}
}

// Resting reports whether the pane is a shell at its marked prompt.
func (t *Tracker) Resting() bool { return t.Shell.prompt().State != "" }

func (s shell) silence() string {
	if s.Marked {
		return "a command is running"
	}
	return "no shell marks its prompts here"
}

// beginCommand drops what the commands before had to say, since someone has moved on from them.
func (t *Tracker) beginCommand(now time.Time) {
	if t.Shell.AtPrompt {
		t.Records, t.Progress, t.Turn = nil, Status{}, Status{}
	}
	if t.Shell.AtPrompt && t.Agent.Agent == "" && t.Hooked.finished() {
		t.Hooked = Status{}
	}
	if t.Shell.AtPrompt && t.Notified.State != proto.NeedsYou {
		t.Notified = Status{}
	}
	t.Shell.AtPrompt, t.Shell.Began, t.Shell.Ended = false, now, Status{}
}

// Mark takes a shell's mark: "A" for a prompt, "C" for the start of a command, or "D;CODE" for its end.
func (t *Tracker) Mark(text string, now time.Time) {
	s, fields := &t.Shell, append(strings.Split(text, ";"), "")
	switch fields[0] {
	case "A":
		s.Marked, s.AtPrompt, s.Belied, s.Began = true, true, false, time.Time{}
		t.jobEnded(now)
	case "C":
		s.Marked, s.MarksStart = true, true
		t.beginCommand(now)
	case "D":
		code, err := strconv.Atoi(fields[1])
		if took := now.Sub(s.Began); err == nil && !s.Began.IsZero() && took >= longWork && code != interrupted && code != stopped {
			state, message := proto.Done, "a command finished after "+proto.FormatDuration(took)
			if code != 0 {
				state, message = proto.Failed, fmt.Sprintf("a command failed with code %d after %s", code, proto.FormatDuration(took))
			}
			s.Ended = say(state, proto.SourceShell, message, "the shell marked its end", now)
		}
		s.Began = time.Time{}
	}
	t.decide(now)
}

// Collected says that a script has the running command's result, so that its end is news to nobody.
func (t *Tracker) Collected() { t.Shell.Began = time.Time{} }

// jobEnded drops all that was said by a job that is no longer there. Its results stay.
func (t *Tracker) jobEnded(now time.Time) {
	t.Records = slices.DeleteFunc(t.Records, func(r record) bool { return r.State != stateDone && r.State != stateError })
	stale := func(s Status) bool { return !s.finished() && now.Sub(s.Since) > lastWords }
	if stale(t.Hooked) {
		t.Hooked = Status{}
	}
	if stale(t.Notified) && t.Notified.State != proto.NeedsYou {
		t.Notified = Status{}
	}
	if t.Progress.State != proto.Failed {
		t.Progress = Status{}
	}
	t.Agent, t.Kernel, t.Title, t.Screen, t.TurnBegan = proto.Hook{}, Status{}, Status{}, Status{}, time.Time{}
}
