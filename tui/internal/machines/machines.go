// Package machines is the view of the machines that the person may see, this one first.
package machines

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/paneops"
	"github.com/purserhq/purser/tui/internal/reach"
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
		column{Title: "NAME", Min: 10, Max: 32, Cell: v.name},
		column{Title: "LINK", Min: 9, Max: 16, Cell: v.link},
		column{Title: "PING", Max: 7, Spare: 2, Sparse: true, Cell: v.latency},
		column{Title: "LOAD", Max: 9, Spare: 1, Sparse: true, Cell: v.load},
		column{Title: "CUSTODIAN", Max: 32, Spare: 2, Cell: custodian},
		column{Title: "VERSION", Max: 12, Spare: 3, Cell: func(r row) table.Cell { return table.Cell{Text: r.Version, Tone: theme.Dim} }},
		column{Title: "PANES", Max: 5, Spare: 4, Extra: true, Cell: func(r row) table.Cell { return table.Cell{Text: strconv.Itoa(r.panes)} }},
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

func custodian(r row) table.Cell {
	if r.TransferTo != "" {
		return table.Cell{Text: r.Custodian + " → " + r.TransferTo + "?", Tone: theme.Warn}
	}
	return table.Cell{Text: cmp.Or(r.Custodian, "you")}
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
	for i, m := range v.env.Fleet.Machines {
		rows[i] = row{Machine: m, states: v.env.Tally(m.ID)}
		for _, n := range rows[i].states {
			rows[i].panes += n
		}
	}
	v.table.SetRows(rows)
}

// Panes returns the selected machine's.
func (v *View) Panes() (panes []proto.Pane) {
	r, ok := v.table.Selected()
	for _, p := range v.env.Fleet.Panes {
		if m, _ := v.env.Machine(p.MachineID); ok && m.ID == r.ID {
			panes = append(panes, p)
		}
	}
	return panes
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
	env, m := v.env, r.Machine
	commands := view.Commands{
		keys.Open:            {Run: func() view.Outcome { return view.Outcome{Narrow: &m} }},
		keys.NewPane:         paneops.NewShell(env, m),
		keys.Share:           grants.GrantOn(env, m),
		keys.Ask:             grants.Ask(env, proto.Grant{Machine: m.Name, MachineID: m.ID, On: access.Machine, Caps: access.Operate}),
		keys.WhoHasAccess:    reach.Show(env, m, nil),
		keys.OpenAudit:       auditlog.Open(env, auditlog.Scope{Log: m.ID}),
		keys.ShowFiles:       view.ShowFiles(env, view.FilesAt{Machine: m.ID}),
		keys.ShowPorts:       view.ShowPorts(m.ID, "", 0),
		keys.Describe:        describe(env, m),
		keys.Rename:          view.Opens(whyNoChange(env, m), func() view.Dialog { return rename(env, m) }),
		keys.Remove:          view.Opens(whyNoChange(env, m), func() view.Dialog { return confirmRemove(env, m) }),
		keys.Transfer:        transfer(env, m),
		keys.ConfirmTransfer: confirmTransfer(env, m),
	}
	if !ok {
		commands.Needless("no machine is selected; " + keys.Label(keys.Back) + " clears the filter")
	}
	commands[keys.Invite] = joining.Enrol(env)
	return commands
}

// Advice implements [view.View]. This machine is always listed, so a list of one is bare.
func (v *View) Advice() []string {
	if len(v.env.Fleet.Machines) > 1 {
		return nil
	} else if !v.env.InTeam() {
		return []string{"This is the only machine.", "Others join through a team. Press " + keys.Label(keys.ShowTeam) + " to host one here."}
	}
	return []string{"This is the only machine that you can see.", "Press " + keys.Label(keys.Invite) + " for a code that enrols another of yours."}
}
