// Package attention is the view of the panes and requests that are waiting for a person, longest wait first.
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

// View implements [view.PaneView] and [view.Detailed].
type View struct {
	env   *view.Env
	table *table.Table[view.Item]
	guard guard
}

// New returns the view.
func New(env *view.Env) *View {
	panes := append(paneops.Columns(env),
		paneops.Since(env, "WAIT", 1),
		paneops.Column{Title: "SOURCE", Min: 7, Max: 10, Spare: 2, Cell: table.Faint(func(p proto.Pane) string { return p.Source })},
		paneops.Column{Title: "MESSAGE", Min: 20, Cell: table.Text(func(p proto.Pane) string { return p.Message })},
	)
	columns := make([]table.Column[view.Item], len(panes))
	for i, c := range panes {
		columns[i] = table.Column[view.Item]{Title: c.Title, Min: c.Min, Max: c.Max, Spare: c.Spare, Cell: func(item view.Item) table.Cell {
			if item.Request == nil {
				return c.Cell(item.Pane)
			} else if c.Title == paneops.StateTitle {
				return table.Cell{Text: "▲ request", Tone: theme.Warn}
			}
			return c.Cell(asRow(*item.Request))
		}}
	}
	v := &View{env: env, table: table.New(view.Item.ID, columns...)}
	v.table.Dim = func(item view.Item) bool { return item.Request == nil && !env.Reachable(item.Pane.MachineID) }
	return v
}

// Refresh implements [view.View].
func (v *View) Refresh() {
	before := v.requestID()
	v.table.SetRows(v.env.Waiting)
	v.guard.moved(before, v.requestID(), v.env.Now)
}

// Item returns the selected row.
func (v *View) Item() (view.Item, bool) { return v.table.Selected() }

// SelectItem reports whether the list has the item.
func (v *View) SelectItem(item view.Item) bool { return v.table.Select(item.ID()) }

// Selected implements [view.PaneView].
func (v *View) Selected() (proto.Pane, bool) {
	item, ok := v.Item()
	return item.Pane, ok && item.Request == nil
}

// Select implements [view.PaneView].
func (v *View) Select(p proto.Pane) bool { return v.SelectItem(view.Item{Pane: p}) }

// Title implements [view.View].
func (v *View) Title() string { return "Attention" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope {
	if v.requestID() != "" {
		return []keys.Scope{keys.OnRequest}
	}
	return []keys.Scope{keys.OnAttention, keys.OnPane}
}

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	if item, _ := v.Item(); item.Request != nil {
		return v.onRequest(*item.Request)
	}
	p, ok := v.Selected()
	name := view.Name(p)
	seen := view.Command{Why: v.env.WhyNot(access.Interact, p.Caps, p.MachineID, name), Run: func() view.Outcome {
		return view.Try("marking "+name, "marked "+name+" as seen", func(ctx context.Context) (proto.Pane, error) {
			return v.env.Client.Acknowledge(ctx, client.Ref(p))
		})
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
	return []string{"Nothing needs you.", "A pane appears here when it asks, rings the bell or ends, and so does a request for access.", "Press 2 to see every pane."}
}
