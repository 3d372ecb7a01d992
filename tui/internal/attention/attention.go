// Package attention is the view of the panes that are waiting for a person, longest wait first.
package attention

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/paneops"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// View implements [view.PaneView].
type View struct {
	env   *view.Env
	table *table.Table[proto.Pane]
}

// New returns the view.
func New(env *view.Env) *View {
	return &View{env: env, table: paneops.NewTable(env,
		paneops.Since(env, "WAIT", 1),
		paneops.Column{Title: "SOURCE", Min: 7, Max: 10, Spare: 2, Cell: func(p proto.Pane) table.Cell {
			return table.Cell{Text: p.Source, Tone: theme.Dim}
		}},
		paneops.Column{Title: "MESSAGE", Min: 12, Cell: func(p proto.Pane) table.Cell { return table.Cell{Text: p.Message} }},
	)}
}

// Refresh implements [view.View].
func (v *View) Refresh() { v.table.SetRows(v.env.Waiting) }

// Selected implements [view.PaneView].
func (v *View) Selected() (proto.Pane, bool) { return v.table.Selected() }

// Select implements [view.PaneView].
func (v *View) Select(p proto.Pane) bool { return v.table.Select(client.Ref(p)) }

// Title implements [view.View].
func (v *View) Title() string { return "Attention" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnAttention, keys.OnPane} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	p, ok := v.Selected()
	name := view.Name(p)
	seen := view.Command{Why: v.env.WhyNot(access.Interact, p.Caps, p.MachineID, name), Run: func() view.Outcome {
		return view.Outcome{Doing: "marking " + name, Work: func(ctx context.Context) view.Outcome {
			_, err := v.env.Client.Acknowledge(ctx, client.Ref(p))
			return view.Done(err, "marked "+name+" as seen")
		}}
	}}
	if !ok {
		seen = view.Command{Why: "nothing is selected to mark", Hidden: true}
	}
	commands := paneops.Commands(v.env, p, ok, v.env.Here())
	commands[keys.MarkSeen] = seen
	return commands
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	if len(v.env.Waiting) > 0 {
		return nil
	}
	return []string{"Nothing needs you.", "A pane appears here when it asks, rings the bell or ends.", "Press 2 to see every pane."}
}
