package paneops

import (
	"context"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/view"
)

// toggleSuspend suspends with one key, since it is for when something is going wrong. Resuming takes a form.
func toggleSuspend(env *view.Env, m proto.Machine, p proto.Pane) view.Command {
	name := view.Name(p)
	why := env.WhyNot(access.Control, p.Caps, p.MachineID, name)
	if p.Suspended {
		if !m.Mine {
			why = fmt.Sprintf("only its custodian, %s, can resume %s", m.Custodian, name)
		}
		command := view.Opens(why, func() view.Dialog { return resumeForm(env, p) })
		command.Hint = "resume"
		return command
	}
	suspend := view.Try("suspending "+name, "suspended "+name+": it takes no input from afar, and can still be watched", func(ctx context.Context) (proto.Pane, error) {
		return env.Client.Suspend(ctx, client.Ref(p))
	}).Awaiting(toggled(env, p))
	if m.Mine {
		return view.Command{Why: why, Run: func() view.Outcome { return suspend }}
	}
	return view.Opens(why, func() view.Dialog {
		return form.Confirm{
			Question: "Suspend " + name + "?", Verb: "suspend it", No: "leave it", Yes: suspend,
			Effect: "Nobody can type in it from afar, you included, and only " + m.Custodian + " can resume it.",
		}
	})
}

func toggled(env *view.Env, p proto.Pane) func() bool {
	return func() bool { return env.GoneOr(p, func(now proto.Pane) bool { return now.Suspended != p.Suspended }) }
}

func resumeForm(env *view.Env, p proto.Pane) view.Dialog {
	name, line := view.Name(p), form.NewText("Line", "")
	line.Placeholder = "none"
	return &form.Form{
		Title: "Resume " + name, Verb: "resume", Fields: []form.Field{line},
		Notes: form.Says(form.Note{Text: "Those who hold control can type again. A line, if you give one, is typed first, with Enter."}),
		Submit: func() view.Outcome {
			args := proto.ResumeArgs{Input: line.Value(), Enter: line.Value() != ""}
			return view.Outcome{Doing: "resuming " + name, Work: func(ctx context.Context) view.Outcome {
				_, err := env.Client.Resume(ctx, client.Ref(p), args)
				outcome := view.Done(err, "resumed "+name)
				outcome.Close = true // the line may have gone in, so Enter must not be left ready to send it again
				return outcome
			}}.Awaiting(toggled(env, p))
		},
	}
}
