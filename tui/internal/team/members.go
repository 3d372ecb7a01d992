package team

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/reach"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

func members(env *view.Env) *section {
	type column = table.Column[proto.Member]
	t := table.New(func(m proto.Member) string { return m.ID },
		column{Title: "NAME", Min: 10, Max: 32, Cell: table.Text(func(m proto.Member) string { return env.You(m.Name) })},
		column{Title: "ROLE", Min: 6, Max: 6, Cell: table.Text(func(m proto.Member) string { return string(m.Role) })},
		column{Title: "STATUS", Min: 11, Max: 11, Cell: func(m proto.Member) table.Cell {
			if m.Deactivated {
				return table.Cell{Text: "deactivated", Tone: theme.Warn}
			}
			return table.Cell{Text: "active", Tone: theme.Good}
		}},
		column{Title: "GROUPS", Min: 10, Max: 48, Cell: table.Text(func(m proto.Member) string {
			var names []string
			for _, g := range env.Fleet.Groups {
				if slices.Contains(g.Members, m.Name) {
					names = append(names, g.Name)
				}
			}
			return strings.Join(names, ", ")
		})},
		column{Title: "KEEPS", Min: 10, Spare: 1, Cell: table.Text(func(m proto.Member) string { return strings.Join(keptBy(env, m), ", ") })},
	)
	t.Dim = func(proto.Member) bool { return env.Fleet.ServerError != nil }
	return &section{
		name: "Members", scope: keys.OnMember, list: t, needsServer: true, bare: 1,
		refresh: func() { t.SetRows(env.Fleet.Members) },
		advice: func() []string {
			return []string{"Nobody else is in the team yet.", "Press " + keys.Label(keys.Invite) + " to invite someone. You get a code for them to join with."}
		},
		commands: func() view.Commands {
			m, ok := t.Selected()
			commands := onMember(env, m)
			if !ok {
				commands.Needless("no member is selected")
			}
			commands[keys.Invite], commands[keys.Host] = joining.Invite(env), joining.Host(env)
			return commands
		},
	}
}

func onMember(env *view.Env, m proto.Member) view.Commands {
	why := env.WhyNotManager("change a member")
	if m.Role == proto.RoleOwner && env.Me().Role != proto.RoleOwner {
		why = cmp.Or(why, "only an owner can change an owner")
	}
	commands := view.Commands{
		keys.Edit:       view.Opens(why, func() view.Dialog { return memberForm(env, m) }),
		keys.Deactivate: view.Opens(why, func() view.Dialog { return confirmDeactivate(env, m) }),
		keys.Remove:     view.Opens(why, func() view.Dialog { return confirmRemove(env, m) }),
		keys.ViewAs:     reach.As(env, m.Name),
		keys.OpenAudit:  auditlog.Open(env, auditlog.Scope{Log: auditlog.Team, Who: m.Name}),
	}
	if m.Deactivated {
		commands[keys.Deactivate] = view.Command{Why: why, Hint: "reactivate", Run: func() view.Outcome {
			return changeMember(env, m, proto.MemberChange{Deactivated: new(false)}, "reactivated "+m.Name+"; their old grants stay ended")
		}}
	}
	if m.ID == env.Me().ID {
		commands[keys.Deactivate] = view.Command{Why: "you could not undo deactivating yourself; " + keys.Label(keys.Remove) + " leaves the team", Hidden: true}
		commands[keys.Remove] = leave(env)
	}
	return commands
}

func changeMember(env *view.Env, m proto.Member, change proto.MemberChange, done string) view.Outcome {
	return view.Try("changing "+m.Name, done, func(ctx context.Context) (proto.Member, error) { return env.Client.ChangeMember(ctx, m.ID, change) })
}

func memberForm(env *view.Env, m proto.Member) view.Dialog {
	name, role := form.NewText("Name", m.Name), joining.Roles(env).Choose(string(m.Role))
	return &form.Form{
		Title: "Change " + m.Name, Verb: "change", Fields: []form.Field{name, role},
		Notes: func() []form.Note { return []form.Note{joining.RoleNote(proto.Role(role.Value()))} },
		Submit: func() view.Outcome {
			var change proto.MemberChange
			if name.Trimmed() != m.Name {
				change.Name = name.Trimmed()
			}
			if role := proto.Role(role.Value()); role != m.Role {
				change.Role = role
			}
			if change == (proto.MemberChange{}) {
				return view.Invalid("nothing is changed yet; type a new name, or press Tab and choose a role")
			}
			return changeMember(env, m, change, cmp.Or(change.Name, m.Name)+" is now in the team as "+role.Value())
		},
	}
}

func confirmDeactivate(env *view.Env, m proto.Member) view.Dialog {
	return form.Confirm{
		Question: "Deactivate " + m.Name + "?", Verb: "deactivate them", No: "keep them",
		Effect: "They are cut off at once on every device. Their own grants, requests and codes end, and reactivating does not bring those back.",
		Yes:    changeMember(env, m, proto.MemberChange{Deactivated: new(true)}, "deactivated "+m.Name),
	}
}

func confirmRemove(env *view.Env, m proto.Member) view.Dialog {
	machines := keptBy(env, m)
	return form.Confirm{
		Question: "Remove " + m.Name + " from the team?", Verb: "remove them", No: "keep them",
		Effect: "Their devices and grants end at once, for good.", Notes: withMachines(machines),
		Yes: view.Try("removing "+m.Name, "removed "+m.Name, func(ctx context.Context) (proto.Member, error) {
			return env.Client.RemoveMember(ctx, m.ID, len(machines) > 0)
		}),
	}
}

func withMachines(names []string) []form.Note {
	if len(names) == 0 {
		return nil
	}
	return []form.Note{form.Warn("This also takes " + theme.Count(len(names), "machine") + " out of the team, unless transferred first (T in Machines): " + strings.Join(names, ", ") + ". The panes run on.")}
}
