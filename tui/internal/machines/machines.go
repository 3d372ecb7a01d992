// Package machines is the view of the machines that the person may see, this one first.
package machines

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/paneops"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// row is a machine with a roll-up of its panes.
type row struct {
	proto.Machine
	panes  int
	states map[proto.State]int
}

// View implements [view.View].
type View struct {
	env   *view.Env
	table *table.Table[row]
}

// New returns the view.
func New(env *view.Env) *View {
	type column = table.Column[row]
	v := &View{env: env}
	v.table = table.New(func(r row) string { return r.ID },
		column{Title: "NAME", Min: 14, Max: 32, Cell: v.name},
		column{Title: "LINK", Min: 9, Max: 16, Cell: v.link},
		column{Title: "CUSTODIAN", Max: 20, Spare: 2, Cell: func(r row) table.Cell { return table.Cell{Text: cmp.Or(r.Custodian, "you")} }},
		column{Title: "VERSION", Max: 12, Spare: 3, Cell: func(r row) table.Cell { return table.Cell{Text: r.Version, Tone: theme.Dim} }},
		column{Title: "PANES", Max: 5, Spare: 1, Cell: func(r row) table.Cell { return table.Cell{Text: strconv.Itoa(r.panes)} }},
		column{Title: "STATES", Min: 20, Cell: rollUp},
	)
	v.table.Dim = func(r row) bool { return !env.Reachable(r.ID) }
	return v
}

func (v *View) name(r row) table.Cell {
	if v.env.IsHere(r.ID) {
		return table.Cell{Text: r.Name + " (here)"}
	}
	return table.Cell{Text: r.Name}
}

func (v *View) link(r row) table.Cell {
	switch {
	case v.env.Reachable(r.ID):
		return table.Cell{Text: "● online", Tone: theme.Good}
	case v.env.IsHere(r.ID):
		return table.Cell{Text: "○ stopped"}
	case r.Online: // as the server last said
		return table.Cell{Text: "○ unknown"}
	}
	return table.Cell{Text: "○ offline " + v.env.Ago(r.LastSeen)}
}

// rollUp counts the panes in each state, in the tone of the most pressing.
func rollUp(r row) table.Cell {
	var cell table.Cell
	var parts []string
	for _, state := range [...]proto.State{proto.NeedsYou, proto.Failed, proto.Working, proto.Done, proto.Idle, proto.Unknown} {
		if n := r.states[state]; n > 0 {
			if len(parts) == 0 {
				_, cell.Tone = theme.State(state)
			}
			parts = append(parts, strconv.Itoa(n)+" "+string(state))
		}
	}
	cell.Text = strings.Join(parts, ", ")
	return cell
}

// Refresh implements [view.View].
func (v *View) Refresh() {
	rows := make([]row, len(v.env.Fleet.Machines))
	byID := make(map[string]*row, len(rows))
	for i, m := range v.env.Fleet.Machines {
		rows[i] = row{Machine: m, states: map[proto.State]int{}}
		byID[m.ID] = &rows[i]
	}
	for _, p := range v.env.Fleet.Panes {
		if m, _ := v.env.Machine(p.MachineID); byID[m.ID] != nil {
			byID[m.ID].panes++
			byID[m.ID].states[p.State]++
		}
	}
	v.table.SetRows(rows)
}

// Title implements [view.View].
func (v *View) Title() string { return "Machines" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnMachine} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	r, ok := v.table.Selected()
	if !ok {
		none := view.Command{Why: "no machine is selected; Esc clears the filter", Hidden: true}
		return view.Commands{keys.Open: none, keys.NewPane: none}
	}
	return view.Commands{
		keys.Open:    {Run: func() view.Outcome { return view.Outcome{Narrow: &r.Machine} }},
		keys.NewPane: paneops.NewShell(v.env, r.Machine),
	}
}

// Advice implements [view.View]. This machine is always listed, so a list of one is bare.
func (v *View) Advice() []string {
	if len(v.env.Fleet.Machines) > 1 {
		return nil
	} else if !v.env.InTeam() {
		return []string{"This is the only machine.", "Others join through a team. Press 4 to host one here."}
	}
	return []string{"This is the only machine that you can see.", "`purser invite --machine` prints a code that enrols another of yours."}
}
