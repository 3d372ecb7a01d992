package grants

import (
	"context"
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// Commands returns the commands that extend and revoke a grant.
func Commands(env *view.Env, g proto.Grant) view.Commands {
	m, _ := env.Machine(g.MachineID)
	noChange := env.WhyNoServer()
	if env.Holds(g) {
		noChange = fmt.Sprintf("only its custodian, %s, can change a grant on %s; t on it in Grants (4) asks for more", g.By, g.Machine)
	} else if !env.Keeps(m) {
		noChange = fmt.Sprintf("only its custodian, %s, can change a grant on %s", g.By, g.Machine)
	}
	return view.Commands{
		keys.Edit:   view.Opens(noChange, func() view.Dialog { return changeForm(env, m, g) }),
		keys.Revoke: view.Opens(whyNoRevoke(env, m, g), func() view.Dialog { return confirmRevoke(env, g) }),
	}
}

func whyNoRevoke(env *view.Env, m proto.Machine, g proto.Grant) string {
	switch {
	case env.IsHere(g.MachineID) && env.Fleet.DaemonError == nil: // the daemon does it, with or without the server
		return ""
	case !m.Mine && !env.Me().Role.Manages() && g.To != "user:"+env.Me().Name:
		return fmt.Sprintf("that grant is the whole group's; only %s, an owner or an admin can revoke it", g.By)
	}
	return env.WhyNoServer()
}

func confirmRevoke(env *view.Env, g proto.Grant) view.Dialog {
	what := env.Whose(g)
	question := form.Confirm{
		Question: "Revoke this grant?", Verb: "revoke it", Effect: what + " ends at once, even in a pane that is attached.",
		Yes: view.Try("revoking", "revoked "+what, func(ctx context.Context) (proto.Grant, error) { return env.Client.Revoke(ctx, g.ID) }),
	}
	if strings.HasPrefix(g.To, "group:") {
		question.Notes = []form.Note{form.Warn("It ends for everyone in the group.")}
	}
	if strings.HasPrefix(g.To, proto.SubjectHolder) {
		question.Notes = []form.Note{form.Warn("A fresh token from the workplace would let them in again; `purser unpublish` stops that.")}
	}
	return question
}

// changeForm leaves the end alone unless a lifetime is typed. Near the end it offers one, so that e and
// Enter extend.
func changeForm(env *view.Env, m proto.Machine, g proto.Grant) *form.Form {
	t := newTerms(g.On, g.Caps, "", g.History)
	if t.lifetime.Placeholder = "as it is (" + env.Left(g.ExpiresAt) + "); or 2h from now, 1d, never"; env.Ending(g) {
		t.lifetime.Offer(proto.Lifetime{}.Text())
	}
	fields := t.fields()
	fields[0], fields[1] = fields[1], fields[0]
	return &form.Form{
		Title: "Change " + env.Whose(g), Verb: "change it", Fields: fields,
		Notes: func() []form.Note { return consequences(g.To, t.caps(), g.On, m) },
		Submit: func() view.Outcome {
			change, err := t.read(false)
			if !t.hasHistory() || *change.History == g.History {
				change.History = nil
			}
			if change.Caps.Implied() == g.Caps.Implied() {
				change.Caps = 0
			}
			if err != nil {
				return view.Outcome{Err: err}
			} else if change == (proto.GrantChange{}) {
				return view.Invalid("nothing is changed yet; type how long it is to last from now, such as 2h")
			}
			return view.Outcome{Doing: "changing the grant", Work: func(ctx context.Context) view.Outcome {
				g, err := env.Client.ChangeGrant(ctx, g.ID, change)
				if change.Lifetime != (proto.Lifetime{}) {
					return granted(g, change.Lifetime, err)
				}
				return view.Done(err, fmt.Sprintf("%s now holds %s on %s, with the same end", proto.Holder(g.To), g.Caps.Strongest(), view.Where(g)))
			}}
		},
	}
}
