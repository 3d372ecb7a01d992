package team

import (
	"cmp"
	"context"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/view"
)

// purpose says whom or what a code lets in.
func purpose(i proto.Invite) string {
	if i.Kind == "member" {
		return cmp.Or(i.Name, "anyone") + ", as " + string(i.Role)
	}
	return "a " + i.Kind + " of " + i.By + "'s"
}

func codes(env *view.Env) *section {
	type column = table.Column[proto.Invite]
	t := table.New(func(i proto.Invite) string { return i.ID },
		column{Title: "FOR", Min: 16, Max: 48, Cell: table.Text(purpose)},
		column{Title: "USES", Max: 6, Cell: table.Text(func(i proto.Invite) string { return strconv.Itoa(i.Uses) })},
		column{Title: "UNTIL", Min: 17, Max: 17, Cell: table.Text(func(i proto.Invite) string { return stamp(i.ExpiresAt) })},
		column{Title: "BY", Min: 6, Max: 24, Spare: 1, Cell: table.Text(func(i proto.Invite) string { return i.By })},
	)
	return &section{
		name: "Codes", scope: keys.OnCode, list: t, needsServer: true,
		read:   fetch(t, func(ctx context.Context) ([]proto.Invite, error) { return env.Client.Invites(ctx) }),
		advice: says("No unused codes.", "A code for a person, a machine or a device is listed here until it is spent, runs out or is cancelled."),
		commands: func() view.Commands {
			i, ok := t.Selected()
			commands := view.Commands{keys.Remove: view.Opens(env.WhyNoServer(), func() view.Dialog {
				return form.Confirm{
					Question: "Cancel this code?", Verb: "cancel it", Effect: "The code for " + purpose(i) + " stops working. Whoever has used it stays.",
					Yes: view.Try("cancelling", "cancelled the code for "+purpose(i), func(ctx context.Context) (proto.Invite, error) {
						return env.Client.CancelInvite(ctx, i.ID)
					}),
				}
			})}
			if !ok {
				commands.Needless("no code is selected")
			}
			commands[keys.Invite] = joining.Invite(env)
			return commands
		},
	}
}
