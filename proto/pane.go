package proto

import (
	"fmt"
	"slices"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// State says what a pane is doing.
type State string

// The states of a pane.
const (
	Working  State = "working"
	NeedsYou State = "needs-you"
	Done     State = "done"
	Failed   State = "failed"
	Idle     State = "idle"
	Unknown  State = "unknown"
)

// Pane describes a pane to one caller.
type Pane struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Machine string `json:"machine"`
	// MachineID is empty on a machine that is in no team.
	MachineID string `json:"machine_id,omitempty"`
	Title     string `json:"title"`
	State     State  `json:"state"`
	// Attention says that the pane is waiting for a person to answer it or look at it.
	Attention bool `json:"attention"`
	// Since is when State began, Source which signal set it, and Message what that signal said.
	Since   time.Time `json:"since"`
	Source  string    `json:"source"`
	Message string    `json:"message"`
	// Item names what the pane is waiting for, exactly: it changes with the prompt, and when anyone types.
	Item string `json:"item,omitempty"`
	// ClaimedBy names who is dealing with that. SnoozedUntil is when it comes back to the queue; until
	// then Attention is false.
	ClaimedBy    *string    `json:"claimed_by"`
	SnoozedUntil *time.Time `json:"snoozed_until,omitempty"`
	// BeingSeen says that someone with interact is attached, and their terminal has focus. Nobody is alerted meanwhile.
	BeingSeen bool `json:"being_seen,omitempty"`

	PID  int `json:"pid"`
	Cols int `json:"cols"`
	Rows int `json:"rows"`
	// ExitCode is nil while the program runs, 128+N after signal N, and ExitLost if nobody saw it end.
	ExitCode *int `json:"exit_code"`
	// Suspended says that remote input is refused.
	Suspended bool `json:"suspended"`
	// Viewers names everyone attached. A preview does not count.
	Viewers []string `json:"viewers"`
	// Keyboard names the viewer who holds the keyboard, if one does.
	Keyboard string    `json:"keyboard,omitempty"`
	Created  time.Time `json:"created_at"`
	Logged   bool      `json:"logged"`
	// Tmux is set on a pane that was adopted from tmux. It is another name for it, which a program inside can work out.
	Tmux string `json:"tmux,omitempty"`
	// Closed is set on a pane of which only the log is left.
	Closed *time.Time `json:"closed_at,omitempty"`

	// Command, Dir, Shared and Session are shown only to a caller who holds operate. Session is an agent's own id for
	// the conversation that it last had here.
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"cwd,omitempty"`
	Shared  []Share  `json:"shared,omitempty"`
	Session string   `json:"session,omitempty"`

	// Caps is what the caller may do with the pane.
	Caps access.Caps `json:"caps"`
}

// ExitLost is the exit code of a pane that ended with its keeper, as in a reboot.
const ExitLost = -1

// Share is one grant that reaches a pane or a chat. Name is a member's, or "group:NAME".
type Share struct {
	Name  string      `json:"name"`
	Caps  access.Caps `json:"caps"`
	Until *time.Time  `json:"until"`
	Grant string      `json:"grant"`
}

// String says who can do what, and until when in the local time zone.
func (s Share) String() string {
	switch {
	case s.Until == nil:
		return fmt.Sprintf("%s (%s, no end)", s.Name, s.Caps)
	case time.Until(*s.Until) < 20*time.Hour:
		return fmt.Sprintf("%s (%s, until %s)", s.Name, s.Caps, s.Until.Local().Format("15:04"))
	}
	return fmt.Sprintf("%s (%s, until %s)", s.Name, s.Caps, s.Until.Local().Format("2 Jan 15:04"))
}

// Among reports whether one of some names is p's id, or its name in Tmux.
func (p Pane) Among(names []string) bool {
	return slices.Contains(names, p.ID) || p.Tmux != "" && slices.Contains(names, p.Tmux)
}

// For returns p as a caller who holds caps on it may see it.
func (p Pane) For(caps access.Caps) Pane {
	p.Caps = caps
	if !caps.Has(access.Operate) {
		p.Command, p.Dir, p.Shared, p.Session = nil, "", nil, ""
	}
	if !caps.Has(access.Observe) {
		p.Message, p.Item, p.Viewers, p.Keyboard, p.BeingSeen = "", "", []string{}, "", false
	}
	return p
}

// PaneUpdate changes a set of panes.
type PaneUpdate struct {
	// Reset empties the set first.
	Reset bool     `json:"reset,omitempty"`
	Set   []Pane   `json:"set,omitempty"`
	Gone  []string `json:"gone,omitempty"`
}

// Empty reports whether u changes nothing.
func (u PaneUpdate) Empty() bool { return !u.Reset && len(u.Set) == 0 && len(u.Gone) == 0 }

// MachineUpdate changes a caller's picture of one machine.
type MachineUpdate struct {
	PaneUpdate
	// Chats, if present, replaces the whole list.
	Chats *[]Chat `json:"chats,omitempty"`
}
