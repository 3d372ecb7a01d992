package proto

import "time"

// SendArgs describes input for a pane: Bytes of text, then Keys, then Enter. The text can be
// longer than a request line and need not be UTF-8, so it follows the reply as FrameInput frames.
// The daemon types nothing until it has all of it, then answers with a FrameItem holding a Sent,
// or a FrameEnd.
type SendArgs struct {
	Bytes int      `json:"bytes"`
	Keys  []string `json:"keys,omitempty"`
	Enter bool     `json:"enter,omitempty"`
	// Paste says whether the text goes as a bracketed paste, to a program that has asked for those.
	// If it is left out, text of several lines does.
	Paste *bool `json:"paste,omitempty"`
	// Strict refuses with CodeBusy unless a shell is in the foreground.
	Strict bool `json:"strict,omitempty"`
	// Force types even into a person's half-typed line, which is otherwise refused with CodeDraft.
	Force bool `json:"force,omitempty"`
}

// Sent reports delivered input.
type Sent struct {
	Bytes int `json:"bytes"`
	// Offset is the end of the output log before the input went in.
	Offset int64 `json:"offset"`
	// Warning names the program that got it, if that is not a shell.
	Warning string `json:"warning"`
	// Pasted says that the text went as a bracketed paste.
	Pasted bool `json:"pasted"`
}

// SendTimeout is how long a send waits for a program that has stopped reading.
const SendTimeout = 10 * time.Second

// DefaultExecTimeout is how long an exec waits for its command, unless it says otherwise.
const DefaultExecTimeout = 3 * time.Minute

// ExecArgs runs a command in a pane's own shell. The reply, an Executed without a result, comes once
// it has been typed. Then each FrameItem holds an ExecPart.
type ExecArgs struct {
	Command string `json:"command"`
	// Seconds bounds the wait, after which the command runs on; 0 means DefaultExecTimeout.
	Seconds float64 `json:"seconds,omitempty"`
	// Force erases a half-typed line first.
	Force bool `json:"force,omitempty"`
	// Work is for OpWork alone. Its Name, "work" by default, names a family of panes: the first that is
	// free is used, and if none is, one is started as the rest of Work describes.
	Work NewArgs `json:"work,omitzero"`
}

// Executed is the result of an exec.
type Executed struct {
	Machine string `json:"machine"`
	// Pane is the pane's id, and Name its name.
	Pane    string `json:"pane"`
	Name    string `json:"name"`
	Command string `json:"command"`
	// Output is standard output and error together, as clean text. Truncated says that some is left out.
	Output    string `json:"output"`
	Truncated bool   `json:"truncated"`
	// ExitCode is nil if the command is still running.
	ExitCode *int `json:"exit_code"`
	TimedOut bool `json:"timed_out"`
	// Offset and NextOffset say where the output lies in the pane's log.
	Offset     int64     `json:"offset"`
	NextOffset int64     `json:"next_offset"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
}

// ExecPart is more of a command's output. The last has the Result, whose own Output is empty.
type ExecPart struct {
	Output string    `json:"output,omitempty"`
	Result *Executed `json:"result,omitempty"`
}

// Exited is what WaitArgs.Until takes besides the states: the pane's program has ended.
const Exited State = "exited"

// WaitArgs waits for any of some states, or for a line of output that matches. Only this turn counts:
// what has happened since input was last submitted to the pane, or else since the offset From.
type WaitArgs struct {
	Until []State `json:"until,omitempty"`
	// Match is a regular expression in RE2's syntax. The echo of the input is not searched.
	Match string `json:"match,omitempty"`
	From  *int64 `json:"from,omitempty"`
}

// Waited says what ended a wait. It comes in a FrameItem after an empty reply; a caller who tires of
// waiting closes the stream.
type Waited struct {
	Pane string `json:"pane"`
	// State is the one that was reached, or after a match the pane's own.
	State   State  `json:"state"`
	Message string `json:"message"`
	// ExitCode is that of the command or the program whose end it was, if any.
	ExitCode *int `json:"exit_code"`
	// Line is the line that matched, and Groups the match and its groups.
	Line   string   `json:"line,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// NextOffset is where to go on from, in the pane's log.
	NextOffset int64 `json:"next_offset"`
}

// EventKind says what an Event is about.
type EventKind string

// The kinds of event.
const (
	EventCreated   EventKind = "created"
	EventRespawned EventKind = "respawned"
	EventRenamed   EventKind = "renamed"
	EventState     EventKind = "state"
	EventCommand   EventKind = "command" // a shell finished a command
	EventExited    EventKind = "exited"
	EventClosed    EventKind = "closed"
	// EventGap stands for events that were asked for and are no longer kept. Its Seq is the last of them.
	EventGap EventKind = "gap"
)

// Event is something that happened to a pane.
type Event struct {
	// Seq rises by one for each event on a machine, whoever may see it.
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Machine string    `json:"machine"`
	// Pane is the pane's id, and Name its name at the time.
	Pane string `json:"pane"`
	Name string `json:"name"`

	State    State  `json:"state,omitempty"`
	Message  string `json:"message,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`

	// Command is the line that was run, and By who entered it, where those are known.
	Command   string    `json:"command,omitempty"`
	By        string    `json:"by,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Output is the end of what it printed, as clean text. Truncated says that there was more.
	Output    string `json:"output,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	// Offset and NextOffset say where that lies in the pane's log. For another kind, both are its end.
	Offset     int64 `json:"offset"`
	NextOffset int64 `json:"next_offset"`
}

// Bounds on events.
const (
	// MaxEvents bounds one page.
	MaxEvents = 1000
	// DefaultEventOutput and MaxEventOutput bound a command's output in an event, in bytes.
	DefaultEventOutput = 16 << 10
	MaxEventOutput     = 1 << 20
)

// EventsArgs asks for the events after the number Since.
type EventsArgs struct {
	Since uint64 `json:"since"`
	// Kinds and Pane, a name or an id, leave out the rest if they are given.
	Kinds []EventKind `json:"kinds,omitempty"`
	Pane  string      `json:"pane,omitempty"`
	// Limit bounds a page; 0 means MaxEvents. With Newest, a first page that is over it holds the
	// last ones and not the first.
	Limit  int  `json:"limit,omitempty"`
	Newest bool `json:"newest,omitempty"`
	// MaxOutput bounds each Output; 0 means DefaultEventOutput, and a negative one leaves them out.
	MaxOutput int `json:"max_output,omitempty"`
	// Follow goes on, with a FrameItem for each further page.
	Follow bool `json:"follow,omitempty"`
}

// Events is a page of events, oldest first.
type Events struct {
	Events []Event `json:"events"`
	// Cursor is the Since of the next call. More says that it has something to return already.
	Cursor uint64 `json:"cursor"`
	More   bool   `json:"more"`
	// Skipped counts the older events that Newest passed over.
	Skipped int `json:"skipped,omitempty"`
}
