// Package panes is the view of every pane that the person may see, or of one machine's.
package panes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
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
	// only is the machine that the list is narrowed to, or nil.
	only *proto.Machine
	// epoch is the Env's at the last refresh.
	epoch uint64
}

// New returns the view, showing every machine.
func New(env *view.Env) *View {
	v, since := &View{env: env}, paneops.Since(env, "FOR", 4)
	since.Extra = true
	v.table = table.New(client.Ref, append(paneops.Columns(env),
		since,
		paneops.Column{Title: "ACCESS", Min: 13, Max: 36, Spare: 1, Sparse: true, Whole: true, Cell: v.sharing},
		paneops.Column{Title: "VIEWERS", Min: 8, Max: 24, Spare: 2, Sparse: true, Cell: table.Text(viewers)},
		paneops.Column{Title: "TITLE", Min: 14, Spare: 3, Cell: title},
	)...)
	v.table.Dim = func(p proto.Pane) bool { return !env.Reachable(p.MachineID) }
	v.table.Unchanged = v.unchanged
	return v
}

// unchanged compares all that the columns read.
func (v *View) unchanged(a, b *proto.Pane) bool {
	return a.ID == b.ID && v.epoch == v.env.Epoch && a.MachineID == b.MachineID && a.Name == b.Name && a.Machine == b.Machine && a.State == b.State &&
		a.Since.Equal(b.Since) && a.Attention == b.Attention && a.Message == b.Message && a.Title == b.Title && a.Suspended == b.Suspended &&
		a.Caps == b.Caps && a.Keyboard == b.Keyboard && slices.Equal(a.Viewers, b.Viewers) && slices.Equal(a.Command, b.Command) && len(a.Shared) == len(b.Shared)
}

// sharing says who else can reach a pane of mine, or what I hold on someone else's, and for how long.
func (v *View) sharing(p proto.Pane) table.Cell {
	m, _ := v.env.Machine(p.MachineID)
	var parts []string
	tone, shares := theme.Busy, v.env.Shares(p)
	if p.Suspended {
		parts, tone = append(parts, "suspended"), theme.Warn
	}
	if !m.Mine {
		parts = append(parts, p.Caps.Strongest().String())
	}
	for _, g := range shares {
		if m.Mine {
			parts = append(parts, "+"+proto.Holder(g.To))
		}
		if left := v.env.LeftCell(g); g.ExpiresAt != nil {
			parts, tone = append(parts, left.Text), max(tone, left.Tone)
		}
	}
	return table.Cell{Text: strings.Join(parts, " "), Tone: tone}
}

// viewers names who is attached: first, with a star, whoever has the keyboard.
func viewers(p proto.Pane) string {
	names := slices.DeleteFunc(slices.Clone(p.Viewers), func(name string) bool { return name == p.Keyboard })
	if names = view.People(names); p.Keyboard != "" {
		names = slices.Insert(names, 0, "*"+p.Keyboard)
	}
	return strings.Join(names, " ")
}

func title(p proto.Pane) table.Cell {
	if p.Attention && p.Message != "" {
		return table.Cell{Text: p.Message}
	} else if text := cmp.Or(p.Title, p.Message); text != "" {
		return table.Cell{Text: text}
	}
	return table.Cell{Text: strings.Join(p.Command, " "), Tone: theme.Dim}
}

// Narrow shows only one machine's panes, or with nil, all.
func (v *View) Narrow(m *proto.Machine) {
	if v.only = m; m != nil {
		v.table.SetFilter("")
	}
	v.Refresh()
}

// Widen implements [view.Narrowed].
func (v *View) Widen() func() {
	if v.only == nil {
		return nil
	}
	return func() { v.Narrow(nil) }
}

// Refresh implements [view.View]. It widens the list if its machine has gone.
func (v *View) Refresh() {
	rows := v.env.Fleet.Panes
	if v.only != nil {
		m, ok := v.env.Machine(v.only.ID)
		if v.only = nil; ok {
			v.only = &m
			rows = v.onItsMachine(rows)
		}
	}
	v.table.SetRows(rows)
	v.epoch = v.env.Epoch
}

// onItsMachine relies on a fleet keeping each machine's panes together.
func (v *View) onItsMachine(all []proto.Pane) []proto.Pane {
	from := 0
	for from < len(all) && !v.shows(all[from].MachineID) {
		from++
	}
	to := from
	for to < len(all) && v.shows(all[to].MachineID) {
		to++
	}
	return all[from:to]
}

func (v *View) shows(machineID string) bool {
	return v.only == nil || machineID == v.only.ID || v.env.IsHere(v.only.ID) && v.env.IsHere(machineID)
}

// Selected implements [view.PaneView].
func (v *View) Selected() (proto.Pane, bool) { return v.table.Selected() }

// Select implements [view.PaneView], widening the list if it must.
func (v *View) Select(p proto.Pane) bool {
	if !v.shows(p.MachineID) {
		v.Narrow(nil)
	}
	return v.table.Select(client.Ref(p))
}

// Title implements [view.View].
func (v *View) Title() string {
	if v.only != nil {
		return "Panes on " + v.only.Name
	}
	return "Panes"
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnPane} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	p, ok := v.Selected()
	return paneops.Commands(v.env, p, ok, v.machine())
}

// machine is where a new shell starts.
func (v *View) machine() proto.Machine {
	if v.only != nil {
		return *v.only
	}
	return v.env.Here()
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	back := "Press " + keys.Label(keys.Back) + " to see every machine's."
	switch _, _, total := v.table.Position(); {
	case total > 0:
		return nil
	case v.only == nil:
		return []string{"No panes yet.", "Press " + keys.Label(keys.NewPane) + " to start a shell, then " + keys.Label(keys.Attach) + " to attach to it.", "A pane keeps running after you detach or quit."}
	case paneops.NewShell(v.env, *v.only).Why != "":
		return []string{"You can see no panes on " + v.only.Name + ".", back}
	}
	return []string{"No panes on " + v.only.Name + ".", "Press " + keys.Label(keys.NewPane) + " to start a shell there. " + back}
}
