// Package paneops is what the lists of panes share: the keys on a pane, and the columns that name one.
package paneops

import (
	"cmp"
	"context"
	"maps"
	"os"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/reach"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Commands returns the commands of [keys.OnPane] for p, if selected is set, or for the marked panes. New shells start on machine.
func Commands(env *view.Env, p proto.Pane, selected bool, machine proto.Machine) view.Commands {
	name := view.Name(p)
	host, _ := env.Machine(p.MachineID)
	needs := func(need access.Caps) string { return env.WhyNot(need, p.Caps, p.MachineID, name) }
	open := func(dialog func(*view.Env, proto.Pane) view.Dialog) func() view.Outcome {
		return func() view.Outcome { return view.Outcome{Open: dialog(env, p)} }
	}
	commands := view.Commands{
		keys.Attach:        {Why: needs(access.Observe), Run: func() view.Outcome { return view.Outcome{Attach: &p} }},
		keys.Watch:         {Why: needs(access.Observe), Run: func() view.Outcome { return view.Outcome{Attach: &p, Watch: true} }},
		keys.Replay:        {Why: needs(access.Observe), Run: func() view.Outcome { return view.Outcome{Replay: &view.Cue{Pane: p}} }},
		keys.Rename:        {Why: needs(access.Operate), Run: open(rename)},
		keys.SendLine:      {Why: whyNot(env, p, keys.SendLine), Run: open(sendLine)},
		keys.Close:         {Why: needs(access.Operate), Run: open(confirmClose)},
		keys.Respawn:       {Why: whyNot(env, p, keys.Respawn), Hidden: p.ExitCode == nil, Run: func() view.Outcome { return respawn(env, p) }},
		keys.Share:         grants.Share(env, p),
		keys.Ask:           grants.AskForPane(env, p),
		keys.WhoHasAccess:  reach.Show(env, host, &p),
		keys.ToggleSuspend: toggleSuspend(env, host, p),
		keys.OpenAudit:     auditlog.Open(env, auditlog.Scope{Log: p.MachineID, Pane: p.ID, PaneName: p.Name}),
		keys.ShowFiles:     view.ShowFiles(env, view.FilesAt{Machine: p.MachineID, Pane: p.ID}),
		keys.ShowPorts:     view.ShowPorts(p.MachineID, p.ID, 0),
		keys.Copy:          {Run: func() view.Outcome { return view.Outcome{Copy: name, Say: "copied " + name} }},
	}
	if !selected {
		commands.Needless("no pane is selected; " + keys.Label(keys.NewPane) + " starts a shell")
	}
	if marked := env.Marked(); len(marked) > 0 {
		maps.Copy(commands, bulk{env, marked, env.Here().ID}.commands())
	}
	commands[keys.NewPane] = NewShell(env, machine)
	return commands
}

// NewShell is the command that starts a shell on a machine and selects it.
func NewShell(env *view.Env, m proto.Machine) view.Command {
	c, here, args := env.Client, env.IsHere(m.ID), proto.NewArgs{Size: env.Size}
	args.Size.Cols, args.Size.Rows = min(args.Size.Cols, proto.MaxCols), min(args.Size.Rows, proto.MaxRows)
	start := func(ctx context.Context) view.Outcome {
		machine := m.ID
		if here {
			machine, args.BaseEnv = "", os.Environ()
			args.Dir, _ = os.Getwd() // if it has been deleted, the shell starts at home
		}
		p, err := c.NewPane(ctx, machine, args)
		if err != nil {
			return view.Outcome{Err: err}
		}
		return view.Outcome{Select: &p, Say: "started " + view.Name(p) + "; " + keys.Label(keys.Attach) + " attaches"}
	}
	command := view.Command{Run: func() view.Outcome { return view.Outcome{Doing: "starting a shell on " + m.Name, Work: start} }}
	if !here { // here it also starts a daemon that was stopped
		command.Why = env.WhyNot(access.Operate, m.Caps, m.ID, m.Name)
	}
	return command
}

func respawn(env *view.Env, p proto.Pane) view.Outcome {
	here := env.IsHere(p.MachineID)
	return view.Outcome{Doing: "respawning " + view.Name(p), Work: func(ctx context.Context) view.Outcome {
		var args proto.RespawnArgs
		if here {
			args.BaseEnv = os.Environ()
		}
		_, err := env.Client.Respawn(ctx, client.Ref(p), args)
		return view.Done(err, "respawned "+view.Name(p))
	}}
}

func rename(env *view.Env, p proto.Pane) view.Dialog {
	return form.Rename(view.Name(p), p.Name,
		func(ctx context.Context, to string) (proto.Pane, error) {
			return env.Client.Rename(ctx, client.Ref(p), to)
		},
		func(to string) bool { return env.GoneOr(p, func(now proto.Pane) bool { return now.Name == to }) })
}

func sendLine(env *view.Env, p proto.Pane) view.Dialog {
	field := form.NewText("Line", "")
	f := &form.Form{Title: "Send a line to " + view.Name(p), Verb: "send", Fields: []form.Field{field}}
	f.Submit = func() view.Outcome {
		input := client.Input{Text: []byte(field.Value()), Enter: true}
		return view.Outcome{Doing: "sending to " + view.Name(p), Work: func(ctx context.Context) view.Outcome {
			sent, err := env.Client.Send(ctx, client.Ref(p), input)
			if err != nil { // some of it may have gone in, so Enter must not be left ready to send it again
				return view.Outcome{Err: err, Close: true}
			}
			return view.Outcome{Say: cmp.Or(sent.Warning, "sent to "+view.Name(p))}
		}}
	}
	return f
}

func confirmClose(env *view.Env, p proto.Pane) view.Dialog {
	effect := "Its programs are ended. Its log is kept, to search and replay."
	if p.Tmux != "" {
		effect = "It is only let go of, and runs on in tmux. Its log is kept, to search and replay."
	} else if p.ExitCode != nil {
		effect = "It leaves the list. Its log is kept, to search and replay."
	}
	if n := len(p.Viewers); n > 0 {
		effect += " It has " + theme.Count(n, "viewer") + ": " + strings.Join(view.People(p.Viewers), ", ") + "."
	}
	return form.Confirm{Question: "Close " + view.Name(p) + "?", Verb: "close it", Effect: effect, Yes: view.Outcome{
		Doing: "closing " + view.Name(p),
		Work: func(ctx context.Context) view.Outcome {
			_, err := env.Client.ClosePane(ctx, client.Ref(p))
			return view.Done(err, "closed "+view.Name(p))
		},
	}}
}
