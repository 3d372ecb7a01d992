package attention

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/proto"
)

// Look is what can be seen of a pane without its program's help.
type Look struct {
	Scene
	// Reading says that a process is blocked reading the terminal. Where that cannot be told, Blind is set.
	Reading, Blind bool
	// Polling says that one waits for the terminal among other things, and the cursor is visible.
	Polling bool
	// Canonical says that the kernel is editing lines for the program, and Echo that it shows what is typed.
	Canonical, Echo bool
	// Launched says that the job is the pane's own program, and not one that a shell in it started.
	Launched  bool
	Alternate bool
	// Cursor is the text before the cursor on its row, and Above the nearest row of text above that.
	Cursor, Above string
}

// Asks reports whether the text by the cursor looks like a question, which by itself means nothing.
func (l Look) Asks() bool {
	text := strings.ToLower(strings.TrimSpace(cmp.Or(strings.TrimSpace(l.Cursor), l.Above)))
	return !l.Alternate && text != "" && (strings.ContainsAny(text[len(text)-1:], "?:") || strings.HasPrefix(text, "? ") || strings.HasPrefix(text, "press ") ||
		strings.ContainsAny(text[len(text)-1:], "])") && strings.ContainsAny(text, "?/"))
}

// asksAtCursor reports whether the cursor stands right after a question. A program that relays another
// terminal always waits on this one, so there it must be a question beyond doubt.
func (l Look) asksAtCursor() bool {
	text := strings.ToLower(l.Cursor)
	return strings.TrimSpace(text) != "" && l.Asks() && (!l.runs("ssh", "mosh-client", "tmux", "screen", "script", "sudo", "docker", "podman", "kubectl", "purser") ||
		slices.ContainsFunc([]string{"?", "y/n", "password", "passphrase"}, func(sign string) bool { return strings.Contains(text, sign) }))
}

func (l Look) runs(names ...string) bool {
	return slices.Contains(names, foreground.Name(l.Job))
}

func (l Look) interactiveShell() bool { return foreground.IsShell(l.Job) }

// atShellPrompt reports whether the job is an interactive shell that is waiting for a command.
func (l Look) atShellPrompt() bool {
	prompt := strings.TrimSpace(l.Cursor)
	return len(l.Job) == 1 && l.interactiveShell() && (!l.Canonical || l.Echo) &&
		slices.ContainsFunc([]string{"$", "#", "%", ">", "❯"}, func(end string) bool { return strings.HasSuffix(prompt, end) })
}

// Looked takes a look at the pane. rules may be nil.
func (t *Tracker) Looked(l Look, rules Rules, now time.Time) {
	if t.Exit.State != "" {
		return
	}
	// A command that was typed ahead starts with no Enter, and a mark can be printed by anything. Raw mode
	// may be ssh, to a shell with marks of its own.
	t.Shell.Belied = t.Shell.AtPrompt && len(l.Job) > 0 && !l.Launched && !l.interactiveShell() && (l.Canonical || !t.Shell.MarksStart)
	if t.Asking = l.Asks(); t.Resting() {
		t.Title, t.Screen = Status{}, Status{}
		t.Kernel = Status{Why: "not needed at a marked prompt"}
		t.decide(now)
		return
	}
	known := rules != nil && rules.Knows(l.Job)
	l.Polling = l.Polling && !known // an agent always is, and its prose is full of questions
	kernel := t.kernelView(l, now)
	if kernel.State == proto.Idle && t.Kernel.State != proto.Idle && t.Kernel != (Status{}) {
		t.jobEnded(now)
	}
	keep(&t.Kernel, kernel)
	var title, screen Reading
	if known {
		title, screen = rules.Read(l.Scene)
	}
	keep(&t.Title, title.status(proto.SourceTitle, now))
	keep(&t.Screen, screen.status(proto.SourceScreen, now))
	t.followTurn(now)
	t.decide(now)
}

// keep replaces what a source said, unless it says the same again, which may have been acknowledged.
func keep(said *Status, now Status) {
	if said.State != now.State || said.Message != now.Message || said.Why != now.Why {
		*said = now
	}
}

func (r Reading) status(source string, now time.Time) Status {
	if r.State == "" {
		return Status{}
	}
	return say(r.State, source, r.Message, "the rule "+r.Rule+" matches", now)
}

// followTurn makes an item of going from work to rest, for an agent that says so in no better way.
func (t *Tracker) followTurn(now time.Time) {
	read := t.Title
	if read.State == "" || read.State == proto.Idle && t.Screen.State != "" {
		read = t.Screen
	}
	switch {
	case len(t.Records) > 0 || t.Agent.Agent != "":
		t.Turn, t.TurnBegan = Status{}, time.Time{}
	case read.State == proto.Working && t.TurnBegan.IsZero():
		t.Turn, t.TurnBegan = Status{}, now
	case read.State == proto.Idle && !t.TurnBegan.IsZero():
		if now.Sub(t.TurnBegan) >= longWork {
			t.Turn = say(proto.Done, read.Source, "it has stopped working", read.Why+", after a spell of work", now)
		}
		t.TurnBegan = time.Time{}
	}
}

// kernelView reads the terminal's state. A job that is waiting with no sign of a question, as cat or an
// editor does, is not said to need anyone; nor is one that shows a question and is not waiting.
func (t *Tracker) kernelView(l Look, now time.Time) Status {
	question := cmp.Or(strings.TrimSpace(l.Cursor), strings.TrimSpace(l.Above))
	asks := func(why string) Status {
		return say(proto.NeedsYou, proto.SourceKernel, cmp.Or(question, "it is waiting for a secret"), why, now)
	}
	switch {
	case l.atShellPrompt():
		return say(proto.Idle, proto.SourceKernel, "", "a shell is in the foreground, and shows a prompt", now)
	case t.Drafting && t.Kernel.State == proto.Idle && len(l.Job) == 1,
		t.Drafting && t.Kernel.State == proto.NeedsYou && l.Reading && l.Canonical && strings.HasPrefix(question, t.Kernel.Message):
		return t.Kernel // half a line has been typed since
	case l.Canonical && !l.Echo && (l.Reading || l.Blind && l.Asks()):
		return asks("the job is blocked reading a line, with echo off")
	case l.Reading && l.Canonical && (l.Asks() || !t.Drafting && strings.TrimSpace(l.Cursor) != ""):
		return asks("the job is blocked reading a line, after a prompt")
	case l.Reading && !l.Canonical && l.Asks():
		return asks("the job is blocked reading a key, after a question")
	case l.Polling && l.asksAtCursor():
		return asks("the job is waiting on the terminal, with the cursor after a question")
	case l.Reading:
		return Status{Why: "the job is blocked reading, but shows no prompt"}
	case !l.Canonical:
		return Status{Why: "the job has the terminal in raw mode, and may or may not be waiting"}
	case l.Blind:
		return Status{Why: "this system does not say whether the job is reading"}
	case l.Polling:
		return Status{Why: "the job is waiting on the terminal, but shows no question"}
	case l.Asks() || !l.Echo || strings.HasSuffix(strings.TrimSpace(l.Cursor), ">"):
		return Status{Why: "it looks like a question, but nothing is blocked reading the terminal"}
	}
	return say(proto.Working, proto.SourceKernel, "", "a job is running, and not reading the terminal", now)
}
