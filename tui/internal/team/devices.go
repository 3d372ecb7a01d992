package team

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/view"
)

func stamp(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("2 Jan 2006 15:04")
}

func devices(env *view.Env) *section {
	type column = table.Column[proto.Device]
	t := table.New(func(d proto.Device) string { return d.ID },
		column{Title: "NAME", Min: 16, Max: 44, Cell: table.Text(func(d proto.Device) string {
			if d.Current {
				return d.Name + " (this one)"
			}
			return d.Name
		})},
		column{Title: "SIGNED IN", Min: 17, Max: 17, Spare: 1, Cell: table.Text(func(d proto.Device) string { return stamp(d.CreatedAt) })},
		column{Title: "LAST USED", Min: 17, Max: 17, Cell: table.Text(func(d proto.Device) string { return stamp(d.LastUsed) })},
		column{Title: "ID", Min: 14, Max: 14, Spare: 2, Extra: true, Cell: table.Faint(func(d proto.Device) string { return d.ID })},
	)
	return &section{
		name: "Devices", scope: keys.OnDevice, list: t, needsServer: true, bare: 1,
		read: fetch(t, func(ctx context.Context) ([]proto.Device, error) { return env.Client.Devices(ctx, "") }),
		advice: func() []string {
			return []string{"This is your only device.", "Press " + keys.Label(keys.Create) + " for a code that signs another in. Each can be revoked by itself."}
		},
		commands: func() view.Commands {
			d, ok := t.Selected()
			commands := view.Commands{keys.Remove: view.Opens(env.WhyNoServer(), func() view.Dialog { return confirmRevoke(env, d) })}
			if !ok {
				commands.Needless("no device is selected")
			}
			commands[keys.Create] = joining.AddDevice(env)
			return commands
		},
	}
}

func confirmRevoke(env *view.Env, d proto.Device) view.Dialog {
	if d.Current {
		return form.Confirm{
			Question: "Sign out of the team here?", Verb: "sign out", No: "stay",
			Effect: "You stay a member, and this machine stays enrolled.",
			Notes:  []form.Note{form.Warn("Signing in again takes a code from another of your devices.")},
			Yes: view.Outcome{Doing: "signing out", Work: func(ctx context.Context) view.Outcome {
				return view.Done(env.Client.SignOut(ctx, false), "signed out")
			}},
		}
	}
	return form.Confirm{
		Question: "Revoke the device " + d.Name + "?", Verb: "revoke it", Effect: "Its credential ends at once, with whatever is open on it.",
		Yes: view.Try("revoking "+d.Name, "revoked the device "+d.Name, func(ctx context.Context) (proto.Device, error) {
			return env.Client.RevokeDevice(ctx, d.ID)
		}),
	}
}
