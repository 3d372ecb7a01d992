package attention

import "github.com/purserhq/purser/proto"

// Rules reads what the programs that it knows draw. It must be safe for concurrent use.
type Rules interface {
	// Knows reports whether it has rules for any of a job's processes. Only then is the screen read.
	Knows(job [][]string) bool
	// Read returns what the title says, and what the screen does.
	Read(scene Scene) (title, screen Reading)
}

// Scene is a pane at one moment.
type Scene struct {
	// Job holds the arguments of each process in the foreground.
	Job   [][]string
	Title string
	// Lines are the screen's rows as text, without the blank ones at the bottom.
	Lines []string
}

// Reading is what a rule found. The zero Reading says nothing.
type Reading struct {
	// State is Working, NeedsYou or Idle.
	State proto.State `json:"state,omitempty"`
	// Rule names the rule, as in "claude/permission", and Message is a line for the queue.
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message,omitempty"`
}
