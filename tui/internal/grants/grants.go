// Package grants is the view of who may reach what, with the forms that make, change and ask for a grant.
package grants

import (
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// row is a grant or, if pending is set, one that the person has asked for.
type row struct {
	proto.Grant
	pending *proto.AccessRequest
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
		column{Title: "WHO", Min: 6, Max: 24, Cell: table.Text(func(r row) string { return env.You(proto.Holder(r.To)) })},
		column{Title: "MAY", Min: 8, Max: 24, Cell: func(r row) table.Cell { return view.CapsCell(r.Caps) }},
		column{Title: "ON", Min: 14, Max: 48, Cell: table.Text(func(r row) string { return view.Where(r.Grant) })},
		column{Title: "LEFT", Min: 7, Max: 7, Cell: v.left},
		column{Title: "HISTORY", Max: 7, Spare: 2, Cell: func(r row) table.Cell { return view.HistoryCell(r.History) }},
		column{Title: "BY", Min: 6, Max: 24, Spare: 1, Cell: table.Text(func(r row) string { return r.By })},
		column{Title: "ID", Min: 14, Max: 14, Spare: 3, Extra: true, Cell: table.Faint(func(r row) string { return r.ID })},
	)
	v.table.Dim = func(r row) bool { return env.Fleet.ServerError != nil && !env.IsHere(r.MachineID) }
	return v
}

func (v *View) left(r row) table.Cell {
	if r.pending != nil {
		return table.Cell{Text: "pending", Tone: theme.Busy}
	}
	return v.env.LeftCell(r.Grant)
}

// Refresh implements [view.View].
func (v *View) Refresh() {
	rows := make([]row, 0, len(v.env.Fleet.Grants))
	for _, r := range v.env.Fleet.Requests {
		if v.env.Asked(r) {
			rows = append(rows, row{view.Wanted(r), &r})
		}
	}
	for _, g := range v.env.Fleet.Grants {
		rows = append(rows, row{Grant: g})
	}
	v.table.SetRows(rows)
}

// Select selects a grant, if it is listed.
func (v *View) Select(id string) { v.table.Select(id) }

// Title implements [view.View].
func (v *View) Title() string {
	if proto.CodeOf(v.env.Fleet.ServerError) == proto.CodeUnreachable && v.env.Enrolled(v.env.Here()) {
		return "Grants on " + v.env.Here().Name + ", as it knows them"
	}
	return "Grants"
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnGrant} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	env := v.env
	r, ok := v.table.Selected()
	commands := Commands(env, r.Grant)
	commands[keys.Open], commands[keys.Ask] = Show(env, r.Grant), Ask(env, r.Grant)
	commands[keys.ShowPorts], commands[keys.ShowFiles] = showPorts(r.Grant, true), showFiles(env, r.Grant)
	switch {
	case !ok:
		commands.Needless("no grant is selected")
	case r.pending != nil:
		withdraw := view.Opens(env.WhyNoServer(), func() view.Dialog { return confirmWithdraw(env, *r.pending) })
		withdraw.Hint = "withdraw"
		commands[keys.Revoke] = withdraw
		commands[keys.Edit] = view.Command{Why: "it is not approved yet; " + keys.Label(keys.Ask) + " asks again on other terms", Hidden: true}
	case !env.Holds(r.Grant):
		commands[keys.Ask] = view.Command{Why: "you do not hold that grant, so there is no more of it to ask for", Hidden: true}
	}
	commands[keys.NewGrant] = view.Opens(whyNoGrant(env), func() view.Dialog { return newDraft(env, "").form })
	commands[keys.Invite], commands[keys.Host] = joining.Invite(env), joining.Host(env)
	return commands
}

// Show is the command that shows the ports, the folder, the chat or the pane that a grant is on, or else its machine's panes.
func Show(env *view.Env, g proto.Grant) view.Command {
	m, ok := env.Machine(g.MachineID)
	if !ok {
		return view.Command{Why: "you cannot see " + g.Machine}
	} else if ports := showPorts(g, false); ports.Why == "" {
		ports.Hint = "ports"
		return ports
	} else if files := showFiles(env, g); !files.Hidden {
		files.Hint = "files"
		return files
	}
	return view.Command{Run: func() view.Outcome {
		if id, one := g.On.ChatID(); one {
			if i := slices.IndexFunc(env.Fleet.Chats, func(c proto.Chat) bool { return c.ID == id && c.Caps.Has(access.Observe) }); i >= 0 {
				return view.Outcome{Chat: &env.Fleet.Chats[i]}
			}
			return view.Outcome{Err: proto.Errorf(proto.CodeNotFound, "that chat has been closed, or cannot be read with this grant")}
		}
		panes := env.Fleet.Panes
		id, _ := g.On.PaneID()
		if i := slices.IndexFunc(panes, func(p proto.Pane) bool { return p.MachineID == m.ID && p.ID == id }); i >= 0 {
			return view.Outcome{Select: &panes[i]}
		}
		return view.Outcome{Narrow: &m}
	}}
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	if _, _, total := v.table.Position(); total > 0 {
		return nil
	}
	switch why := whyNoGrant(v.env); {
	case !v.env.InTeam():
		return joining.NoTeam("Sharing needs a team, and you are in none yet.")
	case v.env.WhyNoServer() == "" && len(v.env.Others()) == 0:
		return []string{"Nobody else is in the team yet.", "Press " + keys.Label(keys.Invite) + " to invite someone. You get a code for them to join with."}
	case why != "":
		return []string{"No grants to show.", "None can be made now: " + why + "."}
	}
	return []string{"No grants.", "Press " + keys.Label(keys.NewGrant) + " to give someone access, or " + keys.Label(keys.Share) + " on a pane to share it."}
}
