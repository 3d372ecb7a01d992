package team

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

func groups(env *view.Env) *section {
	type column = table.Column[proto.Group]
	t := table.New(func(g proto.Group) string { return g.ID },
		column{Title: "NAME", Min: 10, Max: 32, Cell: table.Text(func(g proto.Group) string { return g.Name })},
		column{Title: "GRANTS", Max: 6, Cell: table.Text(func(g proto.Group) string { return strconv.Itoa(grantsTo(env, g)) })},
		column{Title: "MEMBERS", Min: 16, Cell: table.Text(func(g proto.Group) string { return strings.Join(g.Members, ", ") })},
	)
	t.Dim = func(proto.Group) bool { return env.Fleet.ServerError != nil }
	return &section{
		name: "Groups", scope: keys.OnGroup, list: t, needsServer: true,
		refresh: func() { t.SetRows(env.Fleet.Groups) },
		advice: func() []string {
			return []string{"No groups.", "A grant to a group reaches whoever is in it at the time. An owner or admin makes one with " + keys.Label(keys.Create) + "."}
		},
		commands: func() view.Commands {
			g, ok := t.Selected()
			why := env.WhyNotManager("change groups")
			commands := view.Commands{
				keys.Edit:      view.Opens(why, func() view.Dialog { return groupForm(env, g) }),
				keys.Remove:    view.Opens(why, func() view.Dialog { return confirmDelete(env, g) }),
				keys.OpenAudit: auditlog.Open(env, auditlog.Scope{Log: auditlog.Team, Who: "group:" + g.Name}),
			}
			if !ok {
				commands.Needless("no group is selected")
			}
			commands[keys.Create] = view.Opens(why, func() view.Dialog { return groupForm(env, proto.Group{}) })
			return commands
		},
	}
}

// grantsTo counts a group's grants, of those that the person can see.
func grantsTo(env *view.Env, group proto.Group) (n int) {
	for _, g := range env.Fleet.Grants {
		if g.To == "group:"+group.Name {
			n++
		}
	}
	return n
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// groupForm changes g, or makes a group if g is zero. It sends only what was changed in it, so that it
// does not undo what someone else did meanwhile.
func groupForm(env *view.Env, g proto.Group) view.Dialog {
	var options []form.Option
	for _, m := range env.Fleet.Members {
		if options = append(options, form.Option{Value: m.Name, Name: m.Name}); m.Deactivated {
			options[len(options)-1].Detail = "deactivated"
		}
	}
	name, in := form.NewText("Name", g.Name), form.NewTicker("Members", options, g.Members)
	f := &form.Form{Title: "New group", Verb: "make it", Fields: []form.Field{name, in}}
	if g.ID != "" {
		f.Title, f.Verb, f.Fields = "Change group:"+g.Name, "change it", []form.Field{in, name}
	}
	if n := grantsTo(env, g); n > 0 {
		f.Notes = form.Says(form.Warn("Whoever is added gets its " + theme.Count(n, "grant") + " at once, and whoever is taken out is cut off."))
	}
	f.Submit = func() view.Outcome {
		to := name.Trimmed()
		if err := proto.CheckName("group", to); err != nil {
			return view.Outcome{Err: err}
		}
		change := proto.GroupChange{Add: without(in.Ticked(), g.Members), Remove: without(g.Members, in.Ticked())}
		if to != g.Name {
			change.Name = to
		}
		return view.Try("saving group:"+to, "group:"+to+" has "+theme.Count(len(in.Ticked()), "member"), func(ctx context.Context) (proto.Group, error) {
			if g.ID == "" {
				return env.Client.NewGroup(ctx, to, change.Add)
			}
			return env.Client.ChangeGroup(ctx, g.ID, change)
		})
	}
	return f
}

func confirmDelete(env *view.Env, g proto.Group) view.Dialog {
	return form.Confirm{
		Question: "Delete group:" + g.Name + "?", Verb: "delete it",
		Effect: "Its members stay in the team. It holds " + theme.Count(grantsTo(env, g), "grant") + ", and any such ends at once.",
		Yes: view.Try("deleting group:"+g.Name, "deleted group:"+g.Name, func(ctx context.Context) (proto.Group, error) {
			return env.Client.DeleteGroup(ctx, g.ID)
		}),
	}
}
