package grants

import (
	"context"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Explain says all that approving a request would give, then the warnings, and last the asker's own
// words, which could otherwise push those out of view.
func Explain(env *view.Env, r proto.AccessRequest) []form.Note {
	m, _ := env.Machine(r.MachineID)
	history := ", without earlier output."
	if kind, _ := r.On.Split(); r.History {
		history = ", with earlier output."
	} else if kind != "" && kind != access.KindPane {
		history = "."
	}
	asks := fmt.Sprintf("%s asks for %s on %s %s%s", r.From, r.Caps.Strongest(), view.Where(view.Wanted(r)), lasting(r.Lifetime), history)
	notes := append([]form.Note{{Text: asks, Tone: theme.Strong}}, consequences(r.From, r.Caps, r.On, m)...)
	if r.Note != "" {
		notes = append(notes, form.Note{Text: r.From + " says: “" + r.Note + "”", Tone: theme.Busy})
	}
	return notes
}

// Approve is the work of approving a request, as it was asked unless change says otherwise.
func Approve(env *view.Env, r proto.AccessRequest, change proto.GrantChange) view.Outcome {
	if change.Lifetime != (proto.Lifetime{}) {
		r.Lifetime = change.Lifetime
	}
	return view.Outcome{Doing: "approving", Work: func(ctx context.Context) view.Outcome {
		g, err := env.Client.Approve(ctx, r.ID, change)
		return granted(g, r.Lifetime, err)
	}}
}

// Deny is the work of refusing a request.
func Deny(env *view.Env, r proto.AccessRequest) view.Outcome {
	return view.Try("denying", "denied "+env.Whose(view.Wanted(r)), func(ctx context.Context) (proto.AccessRequest, error) { return env.Client.Deny(ctx, r.ID) })
}

// Amend is the form that approves a request on other terms.
func Amend(env *view.Env, r proto.AccessRequest) view.Dialog {
	m, _ := env.Machine(r.MachineID)
	t := newTerms(r.On, r.Caps, r.Text(), r.History)
	return &form.Form{
		Title: "Approve " + r.From + " on " + view.Where(view.Wanted(r)), Verb: "approve", Fields: t.fields(),
		Notes: func() []form.Note { return consequences(r.From, t.caps(), r.On, m) },
		Submit: func() view.Outcome {
			change, err := t.read(true)
			if err != nil {
				return view.Outcome{Err: err}
			}
			return Approve(env, r, change)
		},
	}
}
