package reach

import (
	"cmp"
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// seen is a pane as someone else sees it, with the strongest of their ways to it; or, with no pane,
// a way to something else.
type seen struct {
	pane proto.Pane
	way  proto.Reach
}

func (s seen) name() string {
	if s.pane.ID != "" {
		return view.Name(s.pane)
	}
	return view.Where(proto.Grant{Machine: s.way.Machine, On: s.way.On, PaneName: s.way.PaneName})
}

// Seen implements [view.View]: what one person can see and reach.
type Seen struct {
	asked[seen]
	who string
}

// As is the command that previews a member's view.
func As(env *view.Env, who string) view.Command {
	why := env.WhyNoServer()
	if why == "" && who != env.Me().Name && !env.Me().Role.Manages() && !slices.ContainsFunc(env.Fleet.Machines, env.Keeps) {
		why = "you can preview someone's view only of machines that you keep, and you keep none"
	}
	return view.Command{Why: why, Run: func() view.Outcome {
		v := newSeen(env, who)
		return v.open(v, "asking what "+who+" sees")
	}}
}

func pickPerson(env *view.Env) view.Command {
	why := As(env, "").Why
	if why == "" && len(env.Others()) == 0 {
		why = "nobody else is in the team"
	}
	return view.Opens(why, func() view.Dialog {
		var options []form.Option
		for _, m := range env.Others() {
			options = append(options, form.Option{Value: m.Name, Name: m.Name})
		}
		who := form.NewPicker("Who", options)
		return &form.Form{Title: "Preview someone's view", Verb: "show", Fields: []form.Field{who}, Submit: func() view.Outcome {
			picked, err := who.Picked()
			if err != nil {
				return view.Outcome{Err: err}
			}
			return As(env, picked.Value).Run()
		}}
	})
}

func newSeen(env *view.Env, who string) *Seen {
	type column = table.Column[seen]
	v := &Seen{who: who}
	v.env, v.table = env, table.New(func(s seen) string { return s.way.Machine + " " + cmp.Or(s.pane.ID, s.way.Grant) },
		column{Title: "WHAT", Min: 14, Max: 48, Cell: table.Text(seen.name)},
		column{Title: "STATE", Min: 11, Max: 11, Spare: 1, Sparse: true, Cell: func(s seen) (cell table.Cell) {
			if s.pane.ID != "" {
				cell.Text, cell.Tone = theme.State(s.pane.State)
			}
			return cell
		}},
		column{Title: "MAY", Min: 8, Max: 24, Cell: func(s seen) table.Cell { return view.CapsCell(cmp.Or(s.pane.Caps, s.way.Caps)) }},
		column{Title: "THROUGH", Min: 9, Max: 24, Cell: table.Text(func(s seen) string { return through(s.way) })},
		column{Title: "LEFT", Min: 7, Max: 7, Cell: func(s seen) table.Cell { return env.LeftCell(grantOf(env, s.way)) }},
		column{Title: "HISTORY", Max: 7, Spare: 2, Cell: func(s seen) table.Cell { return view.HistoryCell(s.way.History) }},
		column{Title: "TITLE", Min: 14, Spare: 3, Extra: true, Cell: table.Text(func(s seen) string { return cmp.Or(s.pane.Title, s.pane.Message) })},
	)
	v.ask = func(ctx context.Context) (func() []seen, error) {
		panes, err := env.Client.PanesAs(ctx, who)
		if err != nil {
			return nil, err
		}
		ways, err := env.Client.Access(ctx, "", "", who)
		rows := join(panes, ways)
		return func() []seen { return rows }, err
	}
	return v
}

// join gives each pane its strongest way, and then lists the ways that are not just to one of those panes.
func join(panes []proto.Pane, ways []proto.Reach) (rows []seen) {
	slices.SortStableFunc(ways, func(a, b proto.Reach) int {
		return cmp.Or(cmp.Compare(b.Caps.Implied(), a.Caps.Implied()), view.CompareEnds(b.ExpiresAt, a.ExpiresAt))
	})
	used := make([]bool, len(ways))
	for _, p := range panes {
		row := seen{pane: p}
		if i := slices.IndexFunc(ways, func(r proto.Reach) bool {
			return r.Machine == p.Machine && slices.Contains([]access.Target{access.Pane(p.ID), access.AllPanes, access.Machine}, r.On)
		}); i >= 0 {
			row.way, used[i] = ways[i], used[i] || ways[i].On == access.Pane(p.ID)
		}
		rows = append(rows, row)
	}
	for i, way := range ways {
		if !used[i] {
			rows = append(rows, seen{way: way})
		}
	}
	return rows
}

// Title implements [view.View].
func (v *Seen) Title() string { return "What " + v.who + " sees" }

// Scopes implements [view.View].
func (v *Seen) Scopes() []keys.Scope { return []keys.Scope{keys.OnSeen} }

// Commands implements [view.View].
func (v *Seen) Commands() view.Commands {
	s, ok := v.table.Selected()
	return onGrant(v.env, s.way, ok)
}

// Footer implements [view.Footed].
func (v *Seen) Footer() (string, theme.Tone) {
	if text, tone := v.asked.Footer(); text != "" {
		return text, tone
	}
	return "panes are listed only for the machines that you keep", theme.Dim
}

// Advice implements [view.View].
func (v *Seen) Advice() []string {
	if _, _, total := v.table.Position(); total > 0 {
		return nil
	}
	return []string{v.who + " can see nothing of yours.", "Press " + keys.Label(keys.Back) + " to go back."}
}
