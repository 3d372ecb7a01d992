package proto

import "time"

// The sources of a pane's state, most trusted first. Notices have their own names: osc9, osc99, osc777,
// bell, and progress for OSC 9;4.
const (
	SourceExit   = "exit"
	SourceStatus = "osc7501"
	SourceNotify = "notify"
	SourceHook   = "hook"
	SourceShell  = "shell"
	SourceKernel = "kernel"
	SourceTitle  = "title"
	SourceScreen = "screen"
)

// NotifyArgs says what a pane is doing, on behalf of its program.
type NotifyArgs struct {
	// State is NeedsYou if it is empty, and Unknown takes back what was said before.
	State State  `json:"state,omitempty"`
	Text  string `json:"text,omitempty"`
	// Hook is set if an agent's hook is speaking.
	Hook *Hook `json:"hook,omitempty"`
}

// Hook is the event behind a NotifyArgs. From the first until one that Ends, the agent's own bells and
// notifications are passed over.
type Hook struct {
	// Agent is its name, such as claude, and Event the agent's own word for what happened.
	Agent string `json:"agent"`
	Event string `json:"event"`
	// Session and Transcript are the agent's id for the conversation, and the path of its file.
	Session    string `json:"session,omitempty"`
	Transcript string `json:"transcript,omitempty"`
	// Call tells one use of a tool from another, in an event about one. While an agent waits for leave
	// to use a tool, its other tools' events do not say that it has had its answer.
	Call string `json:"call,omitempty"`
	// Repeat marks a reminder of something already said. It leaves an item that was seen, or is waiting, as it is.
	Repeat bool `json:"repeat,omitempty"`
	// Ends says that the agent's session is over.
	Ends bool `json:"ends,omitempty"`
}

// ClaimArgs claims an item, or releases it.
type ClaimArgs struct {
	// Force takes it from whoever has it.
	Force bool `json:"force,omitempty"`
}

// SnoozeArgs takes an item off the queue for a time, or with 0 puts it back. A new item is not snoozed.
type SnoozeArgs struct {
	Seconds float64 `json:"seconds"`
}

// DefaultSnooze is how long an item is snoozed for unless someone says otherwise.
const DefaultSnooze = 15 * time.Minute

// AnswerArgs types an answer to an item: Text, then Keys by their tmux names, then Enter. It is refused
// with CodeChanged unless Item is still the pane's.
type AnswerArgs struct {
	Item  string   `json:"item"`
	Text  string   `json:"text,omitempty"`
	Keys  []string `json:"keys,omitempty"`
	Enter bool     `json:"enter,omitempty"`
}

// Explanation says why a pane is in its state, at one moment.
type Explanation struct {
	Pane Pane `json:"pane"`
	// Signals has every source, most trusted first.
	Signals []Signal `json:"signals"`
	// Prompt is the end of the screen, as text: what Pane.Item is tied to.
	Prompt []string `json:"prompt"`
	// Secret says that the program does not echo what it is typed, and Line that it reads a whole line,
	// so that an answer needs Enter.
	Secret bool `json:"secret"`
	Line   bool `json:"line"`
}

// Signal is what one source says of a pane.
type Signal struct {
	Source string `json:"source"`
	// State is empty if the source says nothing.
	State State `json:"state,omitempty"`
	// Why is its evidence, in a few words.
	Why     string `json:"why"`
	Decided bool   `json:"decided"`
}

// Vitals say how a machine is doing. A linked one reports them every PolicyRenewal.
type Vitals struct {
	// Load is the load average over a minute, of so many CPUs. Both are 0 if unknown.
	Load float64 `json:"load"`
	CPUs int     `json:"cpus"`
	// LatencyMS is the round trip of its link; 0 without one.
	LatencyMS float64 `json:"latency_ms"`
}

// Alert is the body that a webhook is posted, when an item has waited too long.
type Alert struct {
	Format int `json:"format"`
	// ID is the same in each retry.
	ID      string    `json:"id"`
	Machine string    `json:"machine"`
	Pane    string    `json:"pane"`
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Message string    `json:"message"`
	Source  string    `json:"source"`
	Since   time.Time `json:"since"`
	// Text says all that in a line, in the field that chat services show.
	Text string `json:"text"`
}
