package paneops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// atOnce bounds the requests in flight, and maxNamed the panes that a question names.
	atOnce, maxNamed = 8, 6
	// maxFailures bounds those that a report lists.
	maxFailures = 200
)

// bulk is the marked panes. A question acts on those that it named, whatever changes meanwhile.
type bulk struct {
	env   *view.Env
	panes []proto.Pane
	// here is this machine's id, which work may not ask env for.
	here string
}

func (b bulk) commands() view.Commands {
	count := theme.Count(len(b.panes), "pane")
	marked := func(verb string, run func() view.Outcome) view.Command {
		return view.Command{Hint: fmt.Sprint(verb, " ", len(b.panes)), Run: run}
	}
	suspend := marked("suspend", b.suspend)
	if !slices.ContainsFunc(b.panes, func(p proto.Pane) bool { return !p.Suspended }) {
		suspend = marked("resume", b.resume)
	}
	respawn := marked("respawn", func() view.Outcome {
		return b.ask("Respawn "+count+"?", "respawn them", "Each that has ended runs its command again.",
			b.each(keys.Respawn, "respawning", "respawned", b.respawn))
	})
	if !slices.ContainsFunc(b.panes, func(p proto.Pane) bool { return p.ExitCode != nil }) {
		respawn = view.Command{Why: "none of the marked panes has ended", Hidden: true}
	}
	return view.Commands{
		keys.ToggleSuspend: suspend, keys.Respawn: respawn, keys.SendLine: marked("send to", b.sendLine),
		keys.Close: marked("close", func() view.Outcome {
			effect := "Their programs are ended."
			if slices.ContainsFunc(b.panes, func(p proto.Pane) bool { return p.Tmux != "" }) {
				effect = "Those adopted from tmux run on there; any others' programs are ended."
			}
			return b.ask("Close "+count+"?", "close them", effect+" Their logs are kept, to search and replay.",
				b.each(keys.Close, "closing", "closed", func(ctx context.Context, p proto.Pane) error {
					_, err := b.env.Client.ClosePane(ctx, client.Ref(p))
					return err
				}))
		}),
		keys.Copy: marked("copy", func() view.Outcome {
			return view.Outcome{Copy: strings.Join(names(b.panes), "\n"), Say: "copied the names of " + count}
		}),
	}
}

func names(panes []proto.Pane) []string {
	all := make([]string, len(panes))
	for i, p := range panes {
		all[i] = view.Name(p)
	}
	return all
}

func (b bulk) named() form.Note {
	text := strings.Join(names(b.panes[:min(len(b.panes), maxNamed)]), ", ")
	if more := len(b.panes) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return form.Note{Text: text, Tone: theme.Accent}
}

func (b bulk) ask(question, verb, effect string, yes view.Outcome) view.Outcome {
	return view.Outcome{Open: form.Confirm{Question: question, Verb: verb, No: "leave them", Effect: effect, Notes: []form.Note{b.named()}, Yes: yes}}
}

// each does an action to every pane on which its key would work, and reports on the rest one by one.
func (b bulk) each(action keys.Action, doing, done string, do func(context.Context, proto.Pane) error) view.Outcome {
	faults := make([]error, len(b.panes))
	for i, p := range b.panes {
		if why := whyNot(b.env, p, action); why != "" {
			faults[i] = errors.New(why)
		}
	}
	return view.Outcome{Doing: doing + " " + theme.Count(len(b.panes), "pane"), Work: func(ctx context.Context) view.Outcome {
		var group errgroup.Group
		group.SetLimit(atOnce)
		for i, p := range b.panes {
			if faults[i] == nil {
				group.Go(func() error {
					if faults[i] = context.Cause(ctx); faults[i] == nil {
						faults[i] = do(ctx, p)
					}
					return nil
				})
			}
		}
		_ = group.Wait() // each has its own fault
		return b.report(done, faults)
	}}
}

func (b bulk) report(done string, faults []error) view.Outcome {
	var failures []form.Note
	for i, err := range faults {
		if err != nil {
			failures = append(failures, form.Note{Text: "✗ " + view.Name(b.panes[i]) + ": " + err.Error()})
		}
	}
	count := theme.Count(len(b.panes), "pane")
	if len(failures) == 0 {
		return view.Outcome{Say: done + " " + count}
	}
	title := fmt.Sprintf("%s%s %d of %s", strings.ToUpper(done[:1]), done[1:], len(b.panes)-len(failures), count)
	if more := len(failures) - maxFailures; more > 0 {
		failures = append(failures[:maxFailures], form.Note{Text: fmt.Sprintf("and %d more", more)})
	}
	return view.Outcome{Open: &form.Page{Title: title, Notes: failures}}
}

func (b bulk) sendLine() view.Outcome {
	field, count := form.NewText("Line", ""), theme.Count(len(b.panes), "pane")
	return view.Outcome{Open: &form.Form{
		Title: "Send a line to " + count, Verb: "send", Fields: []form.Field{field}, Notes: form.Says(b.named()),
		Submit: func() view.Outcome {
			input := client.Input{Text: []byte(field.Value()), Enter: true}
			return b.ask("Type into "+count+"?", "type it", fmt.Sprintf("Each gets %.200q and Enter.", field.Value()),
				b.each(keys.SendLine, "sending to", "sent to", func(ctx context.Context, p proto.Pane) error {
					_, err := b.env.Client.Send(ctx, client.Ref(p), input)
					return err
				}))
		},
	}}
}

func (b bulk) respawn(ctx context.Context, p proto.Pane) error {
	var args proto.RespawnArgs
	if p.MachineID == "" || p.MachineID == b.here {
		args.BaseEnv = os.Environ()
	}
	_, err := b.env.Client.Respawn(ctx, client.Ref(p), args)
	return err
}

// suspend asks only if the person could not undo it.
func (b bulk) suspend() view.Outcome {
	suspend := b.each(keys.ToggleSuspend, "suspending", "suspended", func(ctx context.Context, p proto.Pane) (err error) {
		if !p.Suspended {
			_, err = b.env.Client.Suspend(ctx, client.Ref(p))
		}
		return err
	})
	if !slices.ContainsFunc(b.panes, func(p proto.Pane) bool { m, _ := b.env.Machine(p.MachineID); return !m.Mine }) {
		return suspend
	}
	return b.ask("Suspend "+theme.Count(len(b.panes), "pane")+"?", "suspend them",
		"Nobody can type in them from afar, you included, and only its custodian can resume each.", suspend)
}

func (b bulk) resume() view.Outcome {
	return b.ask("Resume "+theme.Count(len(b.panes), "pane")+"?", "resume them", "Those who hold control can type again.",
		b.each(keys.ToggleSuspend, "resuming", "resumed", func(ctx context.Context, p proto.Pane) error {
			_, err := b.env.Client.Resume(ctx, client.Ref(p), proto.ResumeArgs{})
			return err
		}))
}

// whyNot says why an action that can be done in bulk cannot be done to p, or is empty.
func whyNot(env *view.Env, p proto.Pane, action keys.Action) string {
	name := view.Name(p)
	needs := func(need access.Caps) string { return env.WhyNot(need, p.Caps, p.MachineID, name) }
	switch host, _ := env.Machine(p.MachineID); {
	case action == keys.Respawn && p.Tmux != "":
		return name + " is adopted from tmux, which alone can respawn it"
	case action == keys.Respawn && p.ExitCode == nil:
		return name + " is still running; only a pane that has ended can be respawned"
	case action == keys.Respawn || action == keys.Close:
		return needs(access.Operate)
	case action == keys.SendLine && p.ExitCode != nil:
		return cmp.Or(needs(access.Control), name+" has ended; "+keys.Label(keys.Respawn)+" runs it again")
	case action == keys.SendLine && p.Suspended && !env.IsHere(p.MachineID):
		return cmp.Or(needs(access.Control), name+" is suspended, and takes no input from afar until "+host.Custodian+" resumes it")
	}
	return needs(access.Control)
}
