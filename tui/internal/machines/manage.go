package machines

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// whyNoChange says why the person cannot rename, transfer or remove m, or is empty.
func whyNoChange(env *view.Env, m proto.Machine) string {
	if why := env.WhyNotOnServer(m); why != "" || env.Keeps(m) || env.Me().Role.Manages() {
		return why
	}
	return fmt.Sprintf("only its custodian, %s, an owner or an admin can change %s", m.Custodian, m.Name)
}

func rename(env *view.Env, m proto.Machine) view.Dialog {
	return form.Rename(m.Name, m.Name, func(ctx context.Context, to string) (proto.Machine, error) {
		return env.Client.ChangeMachine(ctx, m.ID, proto.MachineChange{Name: to})
	}, func(to string) bool {
		now, ok := env.Machine(m.ID)
		return !ok || now.Name == to
	})
}

func confirmRemove(env *view.Env, m proto.Machine) view.Dialog {
	return form.Confirm{
		Question: "Remove " + m.Name + " from the team?", Verb: "remove it",
		Effect: "Its grants end, and nobody can reach it through the team. Its panes run on. Enrolling it again takes a new code.",
		Yes: view.Try("removing "+m.Name, "removed "+m.Name, func(ctx context.Context) (proto.Machine, error) {
			return env.Client.RemoveMachine(ctx, m.ID)
		}),
	}
}

func transfer(env *view.Env, m proto.Machine) view.Command {
	propose := func(to, done string) view.Outcome {
		return view.Try("changing "+m.Name, done, func(ctx context.Context) (proto.Machine, error) {
			return env.Client.ChangeMachine(ctx, m.ID, proto.MachineChange{TransferTo: &to})
		}).Awaiting(func() bool {
			now, ok := env.Machine(m.ID)
			return !ok || now.TransferTo != m.TransferTo
		})
	}
	why := whyNoChange(env, m)
	if m.TransferTo != "" {
		command := view.Opens(why, func() view.Dialog {
			return form.Confirm{
				Question: "Withdraw the transfer?", Verb: "withdraw it", Effect: fmt.Sprintf("%s stays with %s, and does not go to %s.", m.Name, m.Custodian, m.TransferTo),
				Yes: propose("", "withdrew the transfer of "+m.Name),
			}
		})
		command.Hint = "withdraw transfer"
		return command
	}
	var options []form.Option
	for _, member := range env.Fleet.Members {
		if !member.Deactivated && member.Name != m.Custodian {
			options = append(options, form.Option{Value: member.Name, Name: member.Name})
		}
	}
	if len(options) == 0 {
		why = cmp.Or(why, "nobody else is in the team to take it")
	}
	return view.Opens(why, func() view.Dialog {
		who := form.NewPicker("To", options)
		return &form.Form{
			Title: "Transfer " + m.Name, Verb: "propose", Fields: []form.Field{who},
			Notes: form.Says(form.Note{Text: "Nothing changes until this is confirmed on " + m.Name + " itself. Then all of its grants end, and the new custodian can do everything there."}),
			Submit: func() view.Outcome {
				to, err := who.Picked()
				if err != nil {
					return view.Outcome{Err: err}
				}
				return propose(to.Value, fmt.Sprintf("proposed %s as custodian; %s in the console on %s confirms it", to.Name, keys.Label(keys.ConfirmTransfer), m.Name))
			},
		}
	})
}

// confirmTransfer asks about the proposal as the daemon has it, and confirms that one and no other.
func confirmTransfer(env *view.Env, m proto.Machine) view.Command {
	command := view.Command{Hidden: m.TransferTo == "" && env.Me().ID != "" || !env.InTeam(), Why: env.WhyUnreachable(m.ID)}
	if !env.IsHere(m.ID) {
		command.Why = "a transfer is confirmed on " + m.Name + " itself, with " + keys.Label(keys.ConfirmTransfer) + " in its console"
	}
	ask := func(ctx context.Context) view.Outcome {
		status, err := env.Client.Status(ctx)
		if err != nil {
			return view.Outcome{Err: err}
		} else if status.Transfer == nil {
			return view.Invalid("no transfer of this machine is proposed; " + keys.Label(keys.Transfer) + " proposes one")
		}
		t := *status.Transfer
		return view.Outcome{Open: form.Confirm{
			Question: "Give " + m.Name + " to " + t.To + "?", Verb: "transfer it", Effect: t.By + " proposed it. All of this machine's grants end.",
			Notes: []form.Note{form.Warn(t.To + " gets a shell as this user, and is the only one who can grant here.")},
			Yes: view.Outcome{Doing: "confirming", Work: func(ctx context.Context) view.Outcome {
				return view.Done(env.Client.ConfirmTransfer(ctx, t.ID), t.To+" now keeps "+m.Name)
			}},
		}}
	}
	command.Run = func() view.Outcome { return view.Outcome{Doing: "asking the daemon", Work: ask} }
	return command
}

func describe(env *view.Env, m proto.Machine) view.Command {
	why := env.WhyUnreachable(m.ID)
	if !m.Mine && m.Caps == 0 && !slices.ContainsFunc(env.Fleet.Grants, func(g proto.Grant) bool { return g.MachineID == m.ID && env.Holds(g) }) {
		why = fmt.Sprintf("that needs view on something on %s, which you do not hold; press %s to ask %s for it", m.Name, keys.Label(keys.Ask), m.Custodian)
	}
	return view.Command{Why: why, Run: func() view.Outcome { return askDescription(env, m, "") }}
}

// askDescription shows a machine's signed description. trust is as for [client.Client.Describe].
func askDescription(env *view.Env, m proto.Machine, trust string) view.Outcome {
	here := env.IsHere(m.ID)
	return view.Outcome{Doing: "asking " + m.Name, Work: func(ctx context.Context) view.Outcome {
		d, err := env.Client.Describe(ctx, m.ID, trust)
		if proto.CodeOf(err) == proto.CodeUnverified && trust == "" {
			return view.Outcome{Open: trustForm(env, m, err)}
		} else if err != nil {
			return view.Outcome{Err: err}
		}
		return view.Outcome{Open: description(m, d, here)}
	}}
}

func trustForm(env *view.Env, m proto.Machine, cause error) view.Dialog {
	fingerprint := form.NewText("Trust", "")
	fingerprint.Placeholder = "SHA256:…, as shown on " + m.Name + " itself"
	return &form.Form{
		Title: m.Name + " is not verified", Verb: "trust that key", Fields: []form.Field{fingerprint},
		Notes: form.Says(form.Note{Text: "✗ " + cause.Error(), Tone: theme.Bad}),
		Submit: func() view.Outcome {
			if fingerprint.Trimmed() == "" {
				return view.Invalid("paste the fingerprint, or press Esc to keep the pinned one")
			}
			return askDescription(env, m, fingerprint.Trimmed())
		},
	}
}

func description(m proto.Machine, d client.Described, here bool) view.Dialog {
	pinned := "Its key is now pinned, and another will be refused. To be sure of this first one, compare it with `purser describe` on " + d.Name + "."
	if here {
		pinned = "It answered on its own socket, which needs no pin. Others can compare their pin with this key."
	} else if d.Known {
		pinned = "Its key is the one pinned before."
	}
	return &form.Page{
		Title: d.Name, Notes: []form.Note{{Text: "✓ Verified: it signed this just now.", Tone: theme.Good}, {Text: pinned}},
		Facts: []form.Fact{
			{Label: "Key", Value: d.Fingerprint}, {Label: "Id", Value: d.ID}, {Label: "System", Value: d.OS},
			{Label: "Version", Value: d.Version + ", protocol " + strconv.Itoa(d.Protocol)},
			{Label: "Ceiling", Value: m.Ceiling.Strongest().String()},
			{Label: "Products", Value: cmp.Or(strings.Join(d.Kinds, " "), "none")}, {Label: "Operations", Value: strings.Join(d.Operations, " ")},
		},
	}
}
