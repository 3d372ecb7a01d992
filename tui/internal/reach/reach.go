// Package reach is the views of who can reach a pane or machine, and of all that one person reaches.
package reach

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// asked is the part of a view that shows the server's answer to a question.
type asked[Row any] struct {
	env   *view.Env
	table *table.Table[Row]
	// ask does the I/O, and returns what makes rows of the answer.
	ask func(context.Context) (rows func() []Row, err error)
	err error
}

// open asks first, so that keys typed ahead act on the answer.
func (a *asked[Row]) open(v view.View, doing string) view.Outcome {
	a.table.Dim = func(Row) bool { return a.err != nil }
	return view.Outcome{Doing: doing, Work: func(ctx context.Context) view.Outcome {
		rows, err := a.ask(ctx)
		if err != nil {
			return view.Outcome{Err: err}
		}
		return view.Outcome{Change: func() { a.table.SetRows(rows()) }, Push: v}
	}}
}

// Reading implements [view.Reader].
func (a *asked[Row]) Reading() view.Reading {
	return view.Reading{Read: func(ctx context.Context) func() {
		rows, err := a.ask(ctx)
		return func() {
			if a.err = err; err == nil {
				a.table.SetRows(rows())
			}
		}
	}}
}

// Refresh implements [view.View]. A change to the fleet leads to a read.
func (a *asked[Row]) Refresh() {}

// List implements [view.View].
func (a *asked[Row]) List() table.List { return a.table }

// Footer implements [view.Footed].
func (a *asked[Row]) Footer() (string, theme.Tone) {
	if a.err != nil {
		return "out of date: " + a.err.Error(), theme.Bad
	}
	return "", theme.Plain
}

// grantOf returns a reach in the form of a grant, with its holder's whole grant if the person can see that.
func grantOf(env *view.Env, r proto.Reach) proto.Grant {
	if g, ok := env.Grant(r.Grant); ok {
		return g
	}
	return proto.Grant{Machine: r.Machine, On: r.On, PaneName: r.PaneName, ExpiresAt: r.ExpiresAt}
}

func through(r proto.Reach) string {
	if r.Through == "user:"+r.Who {
		return "own grant"
	}
	return r.Through
}

// onGrant returns the commands on the grant behind a row.
func onGrant(env *view.Env, r proto.Reach, selected bool) view.Commands {
	g, ok := env.Grant(r.Grant)
	switch commands := grants.Commands(env, g); {
	case !selected:
		return commands.Needless("nothing is selected")
	case r.Through == proto.ThroughCustody:
		return commands.Needless(r.Who + " is its custodian, which takes no grant; T in Machines (1) transfers a machine")
	case !ok:
		return commands.Needless("that grant has ended, or is not yours to see")
	default:
		return commands
	}
}

// Who implements [view.View]: everyone who can reach a pane, or anything on a machine.
type Who struct {
	asked[proto.Reach]
	machine proto.Machine
	// pane is nil for a machine. For a chat it is that one's row.
	pane *proto.Pane
	chat *proto.Chat
}

// Show is the command that shows who can reach p or, if that is nil, anything on m.
func Show(env *view.Env, m proto.Machine, p *proto.Pane) view.Command {
	return view.Command{Why: env.WhyNotOnServer(m), Run: func() view.Outcome {
		v := newWho(env, m, p, nil)
		return v.open(v, "asking who has access")
	}}
}

// ShowChat is Show for a chat.
func ShowChat(env *view.Env, m proto.Machine, c proto.Chat) view.Command {
	return view.Command{Why: env.WhyNotOnServer(m), Run: func() view.Outcome {
		v := newWho(env, m, new(c.Row()), &c)
		return v.open(v, "asking who has access")
	}}
}

func newWho(env *view.Env, m proto.Machine, p *proto.Pane, chat *proto.Chat) *Who {
	type column = table.Column[proto.Reach]
	v := &Who{machine: m, pane: p, chat: chat}
	v.env, v.table = env, table.New(func(r proto.Reach) string { return r.Who + " " + r.Grant },
		column{Title: "WHO", Min: 6, Max: 24, Cell: table.Text(func(r proto.Reach) string { return env.You(r.Who) })},
		column{Title: "MAY", Min: 8, Max: 24, Cell: func(r proto.Reach) table.Cell { return view.CapsCell(r.Caps) }},
		column{Title: "THROUGH", Min: 9, Max: 24, Cell: table.Text(through)},
		column{Title: "ON", Min: 12, Max: 48, Cell: table.Text(func(r proto.Reach) string {
			return view.Where(proto.Grant{Machine: m.Name, On: r.On, PaneName: r.PaneName})
		})},
		column{Title: "LEFT", Min: 7, Max: 7, Cell: func(r proto.Reach) table.Cell { return env.LeftCell(grantOf(env, r)) }},
		column{Title: "HISTORY", Max: 7, Spare: 1, Cell: func(r proto.Reach) table.Cell { return view.HistoryCell(r.History) }},
		column{Title: "UNTIL", Min: 12, Max: 12, Spare: 3, Extra: true, Sparse: true, Cell: table.Text(until)},
		column{Title: "GRANT", Min: 14, Max: 14, Spare: 2, Extra: true, Cell: table.Faint(func(r proto.Reach) string { return r.Grant })},
	)
	var on access.Target // none is anything on the machine
	if chat != nil {
		on = access.Runtime(chat.ID)
	} else if p != nil {
		on = access.Pane(p.ID)
	}
	v.ask = func(ctx context.Context) (func() []proto.Reach, error) {
		reaches, err := env.Client.Access(ctx, m.ID, on, "")
		return func() []proto.Reach { return reaches }, err
	}
	return v
}

func until(r proto.Reach) string {
	if r.ExpiresAt == nil {
		return ""
	}
	return r.ExpiresAt.Local().Format("2 Jan 15:04")
}

func (v *Who) seesAll() bool { return v.machine.Mine || v.env.Me().Role.Manages() }

// Title implements [view.View].
func (v *Who) Title() string {
	if v.pane != nil {
		return "Who can reach " + view.Name(*v.pane)
	}
	return "Who can reach " + v.machine.Name
}

// Scopes implements [view.View].
func (v *Who) Scopes() []keys.Scope { return []keys.Scope{keys.OnReach} }

// Commands implements [view.View].
func (v *Who) Commands() view.Commands {
	r, ok := v.table.Selected()
	m, _ := v.env.Machine(v.machine.ID)
	share, scope := grants.GrantOn(v.env, m), auditlog.Scope{Log: v.machine.ID, Who: r.Who}
	if v.pane != nil {
		share, scope.Pane, scope.PaneName = grants.Share(v.env, *v.pane), v.pane.ID, v.pane.Name
	}
	if v.chat != nil {
		share = grants.ShareChat(v.env, *v.chat)
	}
	commands := onGrant(v.env, r, ok)
	if commands[keys.Open], commands[keys.OpenAudit] = As(v.env, r.Who), auditlog.Open(v.env, scope); !ok {
		commands.Needless("nobody is selected")
	}
	commands[keys.Share], commands[keys.ViewAs] = share, pickPerson(v.env)
	return commands
}

// Advice implements [view.View].
func (v *Who) Advice() []string {
	if _, _, total := v.table.Position(); !v.seesAll() {
		return []string{"You are shown only yourself and the custodian.", "Others may have access too."}
	} else if total <= 1 {
		return []string{"Nobody else can reach it."}
	}
	return nil
}
