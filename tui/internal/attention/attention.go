// Package attention is the view of the panes, chats and requests that are waiting for a person, longest wait first.
package attention

import (
	"maps"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/chats"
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
		paneops.Column{Title: "CLAIMED", Max: 24, Sparse: true, Whole: true, Cell: func(p proto.Pane) table.Cell { return claimed(env, p) }},
		paneops.Column{Title: "SOURCE", Min: 7, Max: 10, Spare: 2, Cell: table.Faint(func(p proto.Pane) string { return p.Source })},
		paneops.Column{Title: "MESSAGE", Min: 20, Cell: table.Text(func(p proto.Pane) string { return p.Message })},
	)
	columns := make([]table.Column[view.Item], len(panes))
	for i, c := range panes {
		columns[i] = table.Column[view.Item]{Title: c.Title, Min: c.Min, Max: c.Max, Spare: c.Spare, Sparse: c.Sparse, Whole: c.Whole, Cell: func(item view.Item) table.Cell {
			if item.Request == nil {
				return c.Cell(item.Pane)
			} else if c.Title == paneops.StateTitle {
				return table.Cell{Text: "▲ request", Tone: theme.Warn}
			}
			return c.Cell(asRow(*item.Request))
		}}
	}
	v := &View{env: env, table: table.New(view.Item.ID, columns...)}
	v.table.Dim = func(item view.Item) bool {
		return item.Request == nil && (item.Pane.SnoozedUntil != nil || !env.Reachable(item.Pane.MachineID))
	}
	return v
}

// Refresh implements [view.View].
func (v *View) Refresh() {
	before := v.requestID()
	v.table.SetRows(slices.Concat(v.env.Waiting, v.env.Snoozed)) // the snoozed come last, where they can be woken
	v.guard.moved(before, v.requestID(), v.env.Now)
}

// Item returns the selected row.
func (v *View) Item() (view.Item, bool) { return v.table.Selected() }

// SelectItem reports whether the list has the item.
func (v *View) SelectItem(item view.Item) bool { return v.table.Select(item.ID()) }

// Selected implements [view.PaneView].
func (v *View) Selected() (proto.Pane, bool) {
	item, ok := v.Item()
	return item.Pane, ok && item.IsPane()
}

// Select implements [view.PaneView].
func (v *View) Select(p proto.Pane) bool { return v.SelectItem(view.Item{Pane: p}) }

// Title implements [view.View].
func (v *View) Title() string { return "Attention" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope {
	if v.requestID() != "" {
		return []keys.Scope{keys.OnRequest}
	} else if item, _ := v.Item(); item.Chat != nil {
		return []keys.Scope{keys.OnChat}
	}
	return []keys.Scope{keys.OnAttention, keys.OnPane}
}

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	if item, _ := v.Item(); item.Request != nil {
		return v.onRequest(*item.Request)
	} else if item.Chat != nil {
		return chats.Commands(v.env, *item.Chat, true)
	}
	p, ok := v.Selected()
	commands := onItem(v.env, p)
	if snooze := commands[keys.Snooze]; p.SnoozedUntil == nil { // the cursor stays with the queue
		run := snooze.Run
		snooze.Run = func() view.Outcome { v.stepAside(); return run() }
		commands[keys.Snooze] = snooze
	}
	if !ok {
		commands.Needless("nothing is selected")
	}
	maps.Copy(commands, paneops.Commands(v.env, p, ok, v.env.Here()))
	send := commands[keys.SendLine]
	send.Hidden = true // an answer has its key
	commands[keys.SendLine] = send
	return commands
}

// stepAside selects a neighbouring row that is awake, if there is one.
func (v *View) stepAside() {
	was, _ := v.Item()
	for _, move := range [...]keys.Action{keys.Down, keys.Up} {
		v.table.Move(move)
		if item, _ := v.Item(); item.ID() != was.ID() && item.Pane.SnoozedUntil == nil {
			return
		}
		v.SelectItem(was)
	}
}

// claimed says who is dealing with an item, and how long it has left to sleep.
func claimed(env *view.Env, p proto.Pane) table.Cell {
	who := env.Claimant(p)
	if p.SnoozedUntil != nil {
		return table.Cell{Text: strings.TrimSpace(who + " snoozed " + proto.FormatDuration(max(p.SnoozedUntil.Sub(env.Now), 0)))}
	}
	return table.Cell{Text: who, Tone: theme.Accent}
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	if _, _, total := v.table.Position(); total > 0 {
		return nil
	}
	return []string{"Nothing needs you.", "A pane appears here when it asks, rings the bell or ends, and so do a chat and a request for access.", "Press " + keys.Label(keys.ShowPanes) + " to see every pane."}
}
