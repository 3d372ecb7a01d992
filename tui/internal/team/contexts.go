package team

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/view"
)

func contexts(env *view.Env) *section {
	type column = table.Column[client.Membership]
	inUse := func(m client.Membership) bool { return m.Team == env.Fleet.Me.Team && m.Device == env.Fleet.Me.Device }
	t := table.New(func(m client.Membership) string { return m.Team + m.Device },
		column{Title: "CONTEXT", Min: 16, Max: 40, Cell: table.Text(func(m client.Membership) string {
			if inUse(m) {
				return m.Context + " (in use)"
			}
			return m.Context
		})},
		column{Title: "AS", Min: 6, Max: 24, Cell: table.Text(func(m client.Membership) string {
			if inUse(m) {
				return env.Me().Name
			}
			return m.Member.Name
		})},
		column{Title: "THIS MACHINE", Max: 24, Spare: 1, Cell: table.Text(func(m client.Membership) string { return m.Machine })},
		column{Title: "SERVER", Min: 16, Cell: table.Text(func(m client.Membership) string { return m.Server.URL })},
	)
	refresh := func() {
		_, had := t.Selected()
		if t.SetRows(env.Contexts); !had {
			t.Select(env.Fleet.Me.Team + env.Fleet.Me.Device)
		}
	}
	return &section{
		name: "Contexts", scope: keys.OnContext, list: t, bare: 1, refresh: refresh,
		read: func(context.Context) (func(), error) {
			all, err := env.Client.Contexts()
			return func() { env.Contexts = all; refresh() }, err
		},
		advice: func() []string {
			return []string{"A context is your place in one team.", "Press " + keys.Label(keys.Create) + " to join a team with its code. Switching changes only what you see; this machine stays where it is enrolled."}
		},
		commands: func() view.Commands {
			m, ok := t.Selected()
			commands := view.Commands{
				keys.Open:   {Run: func() view.Outcome { return switchTo(env, m) }},
				keys.Rename: view.Opens("", func() view.Dialog { return renameContext(env, m) }),
				keys.Remove: view.Command{Why: "switch to it with " + keys.Label(keys.Open) + " first, to see what you would leave"},
			}
			if !ok {
				commands.Needless("no context is selected")
			} else if inUse(m) {
				commands[keys.Open], commands[keys.Remove] = view.Command{Why: m.Context + " is in use already"}, leave(env)
			}
			commands[keys.Create] = joining.Join(env)
			return commands
		},
	}
}

func switchTo(env *view.Env, m client.Membership) view.Outcome {
	return view.Outcome{Doing: "switching to " + m.Context, Work: func(context.Context) view.Outcome {
		return view.Done(env.Client.UseContext(m.Context), "switched to "+m.Context)
	}}.Awaiting(func() bool { return env.Fleet.Me.Device == m.Device && !env.Fleet.Connecting })
}

func renameContext(env *view.Env, m client.Membership) view.Dialog {
	return form.Rename("the context "+m.Context, m.Context, func(_ context.Context, to string) (string, error) {
		c := env.Client
		me, _ := c.Membership() // without one, it is not this one that is in use
		err := c.RenameContext(m.Context, to)
		if err == nil && me.Context == m.Context {
			err = c.UseContext(to)
		}
		return to, err
	}, nil)
}

// leave is the command that leaves the team in use. If its server is gone, the team can still be forgotten.
func leave(env *view.Env) view.Command {
	command := view.Opens("", func() view.Dialog {
		machines, url := keptBy(env, env.Me()), env.Fleet.Me.Server.URL
		options := client.LeaveOptions{Machines: len(machines) > 1, Force: proto.CodeOf(env.Fleet.ServerError) == proto.CodeUnreachable}
		if len(machines) == 1 && !env.Keeps(env.Here()) {
			options.Machines = true
		}
		question := form.Confirm{
			Question: "Leave the team at " + url + "?", Verb: "leave", No: "stay",
			Effect: "All your devices and grants in it end. Coming back takes a new invite.", Notes: withMachines(machines),
			Yes: view.Outcome{Doing: "leaving", Work: func(ctx context.Context) view.Outcome {
				return view.Done(env.Client.Leave(ctx, options), "left the team at "+url)
			}},
		}
		if options.Force {
			question.Notes = append(question.Notes, form.Warn("Its server does not answer. Unless it does by then, the team is only forgotten here, and still lists you."))
		}
		return question
	})
	command.Hint = "leave"
	return command
}
