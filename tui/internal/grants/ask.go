package grants

import (
	"context"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/view"
)

// AskForPane is the command that asks for a pane: for control, unless the machine allows nobody that.
func AskForPane(env *view.Env, p proto.Pane) view.Command {
	want := proto.Grant{Machine: p.Machine, MachineID: p.MachineID, On: access.Pane(p.ID), PaneName: p.Name, Caps: access.Control}
	if m, _ := env.Machine(p.MachineID); m.Ceiling != 0 && !m.Ceiling.Has(access.Control) {
		want.Caps = access.Observe
	}
	return Ask(env, want)
}

// Ask is the command that asks a machine's custodian for a grant like want.
func Ask(env *view.Env, want proto.Grant) view.Command {
	m, _ := env.Machine(want.MachineID)
	if m.Mine {
		return view.Command{Why: "you keep " + m.Name + ", so there is nobody to ask", Hidden: true}
	}
	return view.Opens(env.WhyNoServer(), func() view.Dialog { return askForm(env, m, want) })
}

func askForm(env *view.Env, m proto.Machine, want proto.Grant) *form.Form {
	t, note := newTerms(want.On, want.Caps, proto.Lifetime{}.Text(), want.History), form.NewText("Note", "")
	note.Placeholder = "a few words for " + m.Custodian + ", if you like"
	if kind, _ := want.On.Split(); kind == access.KindPane { // some keys on a pane need the whole machine
		t.one.SetOptions((want.On.Grantable()&^access.View | want.Caps.Strongest() | access.Operate).Names(), "")
	}
	asked := want
	return &form.Form{
		Title: "Ask " + m.Custodian + " for access", Verb: "ask", Fields: append(t.fields(), note),
		Changed: func() {
			if asked = want; t.caps().Has(access.Operate) {
				asked.On = access.Machine
			}
			t.on = asked.On
		},
		Notes: func() []form.Note {
			return []form.Note{{Text: fmt.Sprintf("On %s, you could %s. The time starts when %s approves.", view.Where(asked), can(t.caps(), t.on), m.Custodian)}}
		},
		Submit: func() view.Outcome {
			change, err := t.read(true)
			request := request(m.ID, "", t.on, change)
			if request.Note = note.Trimmed(); err != nil {
				return view.Outcome{Err: err}
			}
			done := fmt.Sprintf("asked %s for %s on %s; it is pending in Grants (4)", m.Custodian, change.Caps, view.Where(asked))
			return view.Try("asking "+m.Custodian, done, func(ctx context.Context) (proto.AccessRequest, error) { return env.Client.Request(ctx, request) })
		},
	}
}

func confirmWithdraw(env *view.Env, r proto.AccessRequest) view.Dialog {
	what := fmt.Sprintf("request for %s on %s", r.Caps.Strongest(), view.Where(view.Wanted(r)))
	yes := view.Try("withdrawing", "withdrew your "+what, func(ctx context.Context) (proto.AccessRequest, error) { return env.Client.Deny(ctx, r.ID) })
	yes.Change = func() { env.Withdrawn = r.ID }
	return form.Confirm{Question: "Withdraw this request?", Verb: "withdraw it", Effect: "Your " + what + " leaves its custodian's queue.", Yes: yes}
}
