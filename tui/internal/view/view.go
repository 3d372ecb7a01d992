// Package view is the contract between the console's root, which routes, and the views and dialogs,
// which decide. They change their own state at once, and ask for all else with an [Outcome].
package view

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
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

// Dialog takes every key while it is open.
type Dialog interface {
	// Scope and Commands are as for a View. Input gets the keys and pastes that no command takes.
	Scope() keys.Scope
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
	// Select shows a pane, waiting for it if the fleet does not have it yet.
	Select *proto.Pane
	// Narrow shows the panes of one machine.
	Narrow *proto.Machine
	// Attach gives the terminal to a pane.
	Attach *proto.Pane
	Watch  bool
	// Copy goes to the terminal's clipboard.
	Copy string
}

// Done is the outcome of work that has nothing to show but how it went.
func Done(err error, say string) Outcome {
	if err != nil {
		return Outcome{Err: err}
	}
	return Outcome{Say: say}
}
