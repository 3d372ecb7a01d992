// Package attention works out what a pane is doing, and whether it is waiting for a person. Each source
// has its say, and the most trusted one that says anything decides. Any program in the pane can forge
// these signals, so they are hints for people and authorise nothing.
package attention

import (
	"cmp"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
)

// Status is what one source says, or the verdict. The zero Status says nothing.
type Status struct {
	State proto.State `json:"state"`
	// Wanted says that a person should answer the pane or look at it.
	Wanted  bool   `json:"wanted,omitempty"`
	Source  string `json:"source,omitempty"`
	Message string `json:"message,omitempty"`
	// Why is the evidence, for explaining.
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

func say(state proto.State, source, message, why string, now time.Time) Status {
	wanted := state == proto.NeedsYou || state == proto.Done || state == proto.Failed
	return Status{state, wanted, source, proto.Clean(ansi.Strip(message), proto.MaxAlert), why, now}
}

func (s Status) finished() bool { return s.State == proto.Done || s.State == proto.Failed }

// Tracker follows one pane. It is stored as JSON, and is not safe for concurrent use.
type Tracker struct {
	Status Status `json:"status"`
	Item   Item   `json:"item,omitzero"`

	Exit Status `json:"exit,omitzero"`
	// Records are the program's OSC 7501 reports, stalest first.
	Records  []record `json:"records,omitempty"`
	Notified Status   `json:"notified,omitzero"`
	Hooked   Status   `json:"hooked,omitzero"`
	// Agent is the last event of the agent whose hooks are reporting, while one's are.
	Agent proto.Hook `json:"agent,omitzero"`
	Shell shell      `json:"shell,omitzero"`
	// Kernel, Title and Screen are as of the last look.
	Kernel Status `json:"kernel,omitzero"`
	Title  Status `json:"title,omitzero"`
	Screen Status `json:"screen,omitzero"`
	// Asking says that the text by the cursor then looked like a question.
	Asking bool `json:"asking,omitempty"`
	// Turn is the end of a spell of work that only the title or the screen told of, and TurnBegan the
	// start of one that is going on.
	Turn      Status    `json:"turn,omitzero"`
	TurnBegan time.Time `json:"turn_began,omitzero"`
	// Notice is a bell or notification that nobody has answered, and Partial one that is still arriving.
	Notice   Status `json:"notice,omitzero"`
	Partial  string `json:"partial,omitempty"`
	Progress Status `json:"progress,omitzero"`
	// Drafting says that something has been typed since the last Enter.
	Drafting bool `json:"drafting,omitempty"`

	// news is what has been said since News was last called.
	news []proto.State
}

// New returns a tracker for a program that has just started.
func New(now time.Time) Tracker { return Tracker{Status: Status{State: proto.Unknown, Since: now}} }

// Clone returns a copy that shares nothing.
func (t *Tracker) Clone() Tracker {
	c := *t
	c.Records, c.news = slices.Clone(t.Records), nil
	return c
}

// verdict picks the source that decides. Trust goes by the order here, with two exceptions. That a shell
// is at its prompt, or that a job is running, says nothing of what the job wants, so those come last.
// And idle is only the want of news, so it gives way to a source that has some.
func (t *Tracker) verdict() Status {
	reported := t.reported()
	if reported.State == t.Hooked.State {
		reported.Message = cmp.Or(t.Hooked.Message, reported.Message) // a hook knows the details
	}
	switch {
	case t.Exit.State != "":
		return t.Exit
	case reported.State != "" && (reported.State != proto.Idle || !t.Notified.Wanted):
		return reported
	}
	var asking, running, idle Status
	if t.Kernel.State == proto.NeedsYou {
		asking = t.Kernel
	} else if t.Kernel.State != "" {
		running = t.Kernel
	}
	for _, s := range [...]Status{t.Notified, t.Hooked, t.Shell.Ended, asking, t.Notice, t.Progress, t.Title, t.Screen, t.Turn} {
		switch {
		case s.State == "":
		case s.State == proto.Idle:
			idle = cmp.Or(idle, s)
		case idle.State == "" || s.Wanted || idle.Source == proto.SourceTitle:
			return s
		}
	}
	return cmp.Or(idle, t.Shell.prompt(), running, Status{State: proto.Unknown})
}

func (t *Tracker) decide(now time.Time) {
	was, next := t.Status, t.verdict()
	if next.finished() && t.Kernel.State == proto.NeedsYou && t.Asking { // a result can wait, and a question cannot
		next = t.Kernel
	}
	if next.State != was.State || next.Since.Equal(now) {
		t.tell(next.State)
	}
	if next.Since = now; next.State == was.State && (was.Wanted || !next.Wanted) {
		next.Since = was.Since
	}
	t.Status = next
	t.Item.follow(was, next)
}

func (t *Tracker) tell(state proto.State) {
	t.news = append(slices.DeleteFunc(t.news, func(old proto.State) bool { return old == state }), state)
}

// News returns the states that the pane has come to since the last call, or that their source has said
// again, however briefly they lasted. The latest is last.
func (t *Tracker) News() (news []proto.State) {
	news, t.news = t.news, nil
	return news
}

// Explain lists what each source says, most trusted first.
func (t *Tracker) Explain() []proto.Signal {
	var signals []proto.Signal
	add := func(source, silence string, said ...Status) {
		s := cmp.Or(said...)
		signal := proto.Signal{Source: cmp.Or(s.Source, source), State: s.State, Why: cmp.Or(s.Why, silence)}
		signal.Decided = s.State == t.Status.State && signal.Source == t.Status.Source
		if s.State == proto.NeedsYou && !s.Wanted {
			signal.Why += "; acknowledged"
		}
		signals = append(signals, signal)
	}
	hooks, shell, turns := "no agent's hook has reported; `purser setup` installs them", t.Shell.silence(), map[string]Status{t.Turn.Source: t.Turn}
	if t.Agent.Agent != "" {
		hooks = t.Agent.Agent + " was interrupted after " + t.Agent.Event + ", and has not reported since"
	}
	add(proto.SourceExit, "the program is running", t.Exit)
	add(proto.SourceStatus, "the program reports nothing", t.reported())
	add(proto.SourceNotify, "nothing was said with `purser notify`", t.Notified)
	add(proto.SourceHook, hooks, t.Hooked)
	add(proto.SourceShell, shell, t.Shell.Ended, t.Shell.prompt())
	add(proto.SourceKernel, "not looked at", t.Kernel)
	add("notice", "no bell, notification or progress", t.Notice, t.Progress)
	add(proto.SourceTitle, "no rule matches", turns[proto.SourceTitle], t.Title)
	add(proto.SourceScreen, "no rule matches", turns[proto.SourceScreen], t.Screen)
	return signals
}
