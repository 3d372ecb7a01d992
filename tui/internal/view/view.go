// Package view is the contract between the console's root, which routes, and the views and dialogs,
// which decide. They change their own state at once, and ask for all else with an [Outcome].
package view

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
)

// View is one of the console's lists.
type View interface {
	// Title names the list as it now is.
	Title() string
	// Scopes says which bindings apply, in the order of the hint bar.
	Scopes() []keys.Scope
	// Commands has an entry for every action of those scopes.
	Commands() Commands
	// Refresh takes in a new fleet.
	Refresh()
	List() table.List
	// Advice says, in paragraphs, why the list is bare and what to press. It is nil if the list is not.
	Advice() []string
}

// PaneView is a list of panes, and so has a preview.
type PaneView interface {
	View
	Selected() (proto.Pane, bool)
	// Select reports whether the list has the pane.
	Select(proto.Pane) bool
}

// Screen is a view that draws all of the body itself, and has the keyboard as a text field does: only its
// own scopes apply, and Input gets the rest.
type Screen interface {
	View
	Render(width, height int) []string
	Input(tea.Msg) Outcome
	// Touched is called before each key.
	Touched()
	Scroll(lines int)
}

// Sectioned is a view of several lists, of which it shows one. Its scopes include [keys.InSections],
// whose commands the root supplies.
type Sectioned interface {
	Sections() (names []string, shown int)
	ShowSection(int)
}

// Narrowed is a view that can show part of what it has.
type Narrowed interface {
	// Widen returns what shows all of it again, or nil if there is nothing to undo.
	Widen() func()
}

// Footed is a view with a few words to say under its list.
type Footed interface{ Footer() (string, theme.Tone) }

// Detailed is a view that can say more of its selected row, where a pane's preview would be.
type Detailed interface {
	// Detail returns no lines if there is no more to say.
	Detail(width int) (title string, lines []string)
}

// Reader is a view of something that is not pushed. While it is shown, the root reads for it without
// holding up the keys: at first, after any work, and soon after [Env.Changes] rises.
type Reader interface{ Reading() Reading }

// Reading is how a Reader gets what it shows.
type Reading struct {
	// What is comparable, and is read at once whenever it changes.
	What any
	// Every, if set, is how often to read even though nothing is known to have changed.
	Every time.Duration
	// Read does the I/O, and returns the change to make to the view. With none, nothing is read.
	Read func(context.Context) (show func())
}

// Dialog takes every key while it is open.
type Dialog interface {
	// Scopes and Commands are as for a View. Input gets the keys and pastes that no command takes.
	Scopes() []keys.Scope
	Commands() Commands
	Input(tea.Msg)
	// Render returns lines of equal width, within the space given.
	Render(width, height int) []string
}

// Fallible is a dialog that stays open when its work fails, to show why.
type Fallible interface{ Fail(error) }

// Commands says what each action would do now.
type Commands map[keys.Action]Command

// Command is what a key would do now.
type Command struct {
	Run func() Outcome
	// Why, if set, says why it cannot run. Its hint is then greyed out.
	Why string
	// Hidden keeps a command that makes no sense here out of the hint bar.
	Hidden bool
	// Hint, if set, replaces the key table's word.
	Hint string
}

// Do is a command that needs nothing of the root.
func Do(change func()) Command {
	return Command{Run: func() Outcome { change(); return Outcome{} }}
}

// Opens is the command that opens a dialog, unless there is a reason why not.
func Opens(why string, dialog func() Dialog) Command {
	return Command{Why: why, Run: func() Outcome { return Outcome{Open: dialog()} }}
}

// Needless turns commands that act on a row into ones that say why they cannot, and hides them.
func (c Commands) Needless(why string) Commands {
	for action := range c {
		c[action] = Command{Why: why, Hidden: true}
	}
	return c
}

// Dismiss is the command that closes a dialog.
func Dismiss() Command { return Command{Run: func() Outcome { return Outcome{Close: true} }} }

// Outcome is what the root is to do next. It is returned rather than sent, so that it has happened
// before the next key is read.
type Outcome struct {
	// Say and Err are shown until the next key.
	Say string
	Err error
	// Close closes the dialog, and Open opens one.
	Close bool
	Open  Dialog
	// Work is I/O, described by Doing. Keys typed meanwhile are kept until it has succeeded, and
	// dropped if it fails. Its own outcome follows; success closes the dialog.
	Work  func(context.Context) Outcome
	Doing string
	// Change is made first, even if there is an Err. It is how Work changes a view.
	Change func()
	// Until, if set, keeps the keys that follow waiting until the fleet shows what Work has done.
	Until func() bool
	// Then is how Work goes on with what only Update may do.
	Then func() Outcome
	// Push shows a view over the present one, until Esc or Back.
	Push View
	Back bool
	// Chat opens a chat's room.
	Chat *proto.Chat
	// Select shows a pane, waiting for it if the fleet does not have it yet.
	Select *proto.Pane
	// Narrow shows the panes of one machine.
	Narrow *proto.Machine
	// Attach gives the terminal to a pane.
	Attach *proto.Pane
	Watch  bool
	// Replay gives it to a pane's log.
	Replay *Cue
	// Ports shows those ports, and forwards Port among them, if that is set.
	Ports *PortsOf
	Port  int
	// Files shows a machine's files.
	Files *FilesAt
	// Task is started, and goes on behind whatever the person does next.
	Task *Task
	// Copy goes to the terminal's clipboard.
	Copy string
}

// PortsOf names a list of ports by ids: a pane's, or without one the whole machine's.
type PortsOf struct{ Machine, Pane string }

// ShowPorts is the command that shows a list of ports, and forwards the one with that number, if it is not 0.
func ShowPorts(machineID, paneID string, port int) Command {
	return Command{Run: func() Outcome { return Outcome{Ports: &PortsOf{machineID, paneID}, Port: port} }}
}

// FilesAt says where on a machine to browse: at a path, in the directory of the pane with an id, or with neither at home.
type FilesAt struct {
	Machine, Pane string
	Path          proto.Path
}

// ShowFiles is the command that opens the file browser.
func ShowFiles(env *Env, at FilesAt) Command {
	return Command{Why: env.WhyUnreachable(at.Machine), Run: func() Outcome { return Outcome{Files: &at} }}
}

// Task is a transfer. Run may report its progress at any time, and of its outcome only Change, Say and Err count.
type Task struct {
	Name string
	Run  func(ctx context.Context, report func(progress string)) Outcome
}

// Cue is where a replay begins: at the line at an offset, with some text highlighted.
type Cue struct {
	Pane   proto.Pane
	From   int64
	Mark   string
	Paused bool
}

// Done is the outcome of work that has nothing to show but how it went.
func Done(err error, say string) Outcome {
	if err != nil {
		return Outcome{Err: err}
	}
	return Outcome{Say: say}
}

// Try is the outcome that does some work, and then says done or why not.
func Try[T any](doing, done string, work func(context.Context) (T, error)) Outcome {
	return Outcome{Doing: doing, Work: func(ctx context.Context) Outcome {
		_, err := work(ctx)
		return Done(err, done)
	}}
}

// Invalid is the outcome of a form that cannot be submitted as it is.
func Invalid(why string) Outcome { return Outcome{Err: proto.Errorf(proto.CodeInvalid, "%s", why)} }

// Awaiting returns o with an Until for when its Work succeeds.
func (o Outcome) Awaiting(until func() bool) Outcome {
	if work := o.Work; work != nil {
		o.Work = func(ctx context.Context) Outcome {
			outcome := work(ctx)
			outcome.Until = until
			return outcome
		}
	}
	return o
}
