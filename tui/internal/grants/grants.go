// Package grants is the view of who may reach what, with the forms that make a grant, an invite and a team.
package grants

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// endingSoon is when a grant's time left starts to stand out.
const endingSoon = 5 * time.Minute

// View implements [view.View].
type View struct {
	env   *view.Env
	table *table.Table[proto.Grant]
}

// New returns the view.
func New(env *view.Env) *View {
	type column = table.Column[proto.Grant]
	v := &View{env: env}
	v.table = table.New(func(g proto.Grant) string { return g.ID },
		column{Title: "WHO", Min: 6, Max: 24, Cell: v.who},
		column{Title: "MAY", Min: 8, Max: 24, Cell: may},
		column{Title: "ON", Min: 14, Max: 48, Cell: func(g proto.Grant) table.Cell { return table.Cell{Text: reach(g)} }},
		column{Title: "LEFT", Min: 6, Max: 6, Cell: v.left},
		column{Title: "HISTORY", Max: 7, Spare: 2, Cell: func(g proto.Grant) table.Cell {
			if g.History {
				return table.Cell{Text: "yes"}
			}
			return table.Cell{Text: "no", Tone: theme.Dim}
		}},
		column{Title: "BY", Min: 6, Spare: 1, Cell: func(g proto.Grant) table.Cell { return table.Cell{Text: g.By} }},
	)
	v.table.Dim = func(proto.Grant) bool { return env.Fleet.ServerError != nil }
	return v
}

func holder(g proto.Grant) string { return strings.TrimPrefix(g.To, "user:") }

func (v *View) who(g proto.Grant) table.Cell {
	if holder(g) == v.env.Fleet.Me.Member.Name {
		return table.Cell{Text: holder(g) + " (you)"}
	}
	return table.Cell{Text: holder(g)}
}

func may(g proto.Grant) table.Cell {
	if g.Caps.Has(access.Control) {
		return table.Cell{Text: g.Caps.String(), Tone: theme.Warn}
	}
	return table.Cell{Text: g.Caps.String()}
}

// reach says in words what a grant is on.
func reach(g proto.Grant) string {
	switch id, one := g.On.PaneID(); {
	case one:
		return g.Machine + "/" + cmp.Or(g.PaneName, id)
	case g.On == access.AllPanes:
		return "all panes on " + g.Machine
	case g.On == access.Machine:
		return "the whole of " + g.Machine
	}
	return string(g.On) + " on " + g.Machine
}

func (v *View) left(g proto.Grant) table.Cell {
	if g.ExpiresAt == nil {
		return table.Cell{Text: "no end"}
	}
	left := g.ExpiresAt.Sub(v.env.Now)
	if left < endingSoon {
		return table.Cell{Text: proto.FormatDuration(left), Tone: theme.Warn}
	}
	return table.Cell{Text: proto.FormatDuration(left)}
}

// Refresh implements [view.View].
func (v *View) Refresh() { v.table.SetRows(v.env.Fleet.Grants) }

// Title implements [view.View].
func (v *View) Title() string { return "Grants" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnGrant} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	env := v.env
	commands := view.Commands{
		keys.NewGrant: {Why: whyNoGrant(env), Run: func() view.Outcome { return view.Outcome{Open: grantForm(env, nil)} }},
		keys.Invite:   {Why: whyNoInvite(env), Run: func() view.Outcome { return view.Outcome{Open: inviteForm(env)} }},
		keys.Host:     {Run: func() view.Outcome { return view.Outcome{Open: hostForm(env)} }},
	}
	if env.Fleet.Me.Hosted && env.Fleet.ServerError != nil {
		commands[keys.Host] = view.Command{Run: func() view.Outcome { return host(env, proto.HostArgs{}, client.JoinOptions{}) }}
	} else if env.InTeam() {
		commands[keys.Host] = view.Command{Why: "you are already in the team at " + env.Fleet.Me.Server.URL, Hidden: true}
	}
	if g, ok := v.table.Selected(); ok {
		commands[keys.Open] = v.open(g)
		commands[keys.Revoke] = view.Command{Why: whyNoServer(env), Run: func() view.Outcome { return view.Outcome{Open: v.confirmRevoke(g)} }}
	} else {
		none := view.Command{Why: "no grant is selected", Hidden: true}
		commands[keys.Open], commands[keys.Revoke] = none, none
	}
	return commands
}

func (v *View) open(g proto.Grant) view.Command {
	m, ok := v.env.Machine(g.MachineID)
	if !ok {
		return view.Command{Why: "you cannot see " + g.Machine}
	}
	return view.Command{Run: func() view.Outcome {
		panes := v.env.Fleet.Panes
		if i := slices.IndexFunc(panes, func(p proto.Pane) bool { return p.MachineID == m.ID && access.Pane(p.ID) == g.On }); i >= 0 {
			return view.Outcome{Select: &panes[i]}
		}
		return view.Outcome{Narrow: &m}
	}}
}

func (v *View) confirmRevoke(g proto.Grant) view.Dialog {
	what := fmt.Sprintf("%s's %s on %s", holder(g), g.Caps, reach(g))
	return form.Confirm{
		Question: "Revoke this grant?", Verb: "revoke it",
		Effect: what + " ends at once, even in a pane that is attached.",
		Yes: view.Outcome{Doing: "revoking", Work: func(ctx context.Context) view.Outcome {
			_, err := v.env.Client.Revoke(ctx, g.ID)
			return view.Done(err, "revoked "+what)
		}},
	}
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	if len(v.env.Fleet.Grants) > 0 {
		return nil
	}
	switch why := whyNoGrant(v.env); {
	case !v.env.InTeam():
		return []string{
			"Sharing needs a team, and you are in none yet.",
			"Press h to host one here, for this machine only or for the network.",
			"To join one instead, get a code from its owner and run `purser join CODE`.",
		}
	case whyNoServer(v.env) == "" && len(others(v.env)) == 0:
		return []string{"Nobody else is in the team yet.", "Press i to invite someone. You get a code for them to join with."}
	case why != "":
		return []string{"No grants to show.", "None can be made now: " + why + "."}
	}
	return []string{"No grants.", "Press n to give someone access, or s on a pane to share it."}
}

// whyNoServer says why the server cannot be asked for anything, or is empty.
func whyNoServer(env *view.Env) string {
	switch {
	case !env.InTeam():
		return "that needs a team; press h in Grants (4) to host one, or run `purser join CODE`"
	case env.Fleet.ServerError != nil:
		return env.Fleet.ServerError.Error()
	case env.Fleet.Connecting:
		return "the server has not answered yet; try again in a moment"
	}
	return ""
}
