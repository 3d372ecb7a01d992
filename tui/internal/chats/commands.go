package chats

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/reach"
	"github.com/purserhq/purser/tui/internal/view"
)

// Commands returns the commands of [keys.OnChat] for c, if selected is set.
func Commands(env *view.Env, c proto.Chat, selected bool) view.Commands {
	name, ref := view.Name(c.Row()), client.ChatRef(c)
	machine, _ := env.Machine(c.MachineID)
	needs := func(need access.Caps) string { return env.WhyNot(need, c.Caps, c.MachineID, name) }
	hosts := func(useful bool, outcome func() view.Outcome) view.Command {
		return view.Command{Why: needs(access.Operate), Hidden: !useful || !c.Caps.Has(access.Operate), Run: outcome}
	}
	allow := answer(env, c, ofKind(proto.AllowOnce))
	if run := allow.Run; run != nil {
		allow.Run = func() view.Outcome {
			if _, whole := env.Showed(c.Asking.ID); !whole {
				return view.Outcome{Chat: &c, Say: "the request does not fit there, so read it here"}
			}
			return run()
		}
	}
	commands := view.Commands{
		keys.Attach:  {Why: needs(access.Observe), Run: func() view.Outcome { return view.Outcome{Chat: &c} }},
		keys.Approve: allow, keys.Deny: answer(env, c, refusal(c)),
		keys.Share: grants.ShareChat(env, c), keys.CancelTurn: cancel(env, c),
		keys.Ask:   grants.Ask(env, proto.Grant{Machine: c.Machine, MachineID: c.MachineID, On: access.Runtime(c.ID), PaneName: c.Name, Caps: access.Interact}),
		keys.Fork:  hosts(true, func() view.Outcome { return fork(env, c) }),
		keys.Clear: hosts(true, func() view.Outcome { return confirmClear(env, c) }),
		keys.MarkSeen: hosts(c.Attention && c.Asking == nil, func() view.Outcome {
			return view.Try("marking "+name, "marked "+name+" as seen", func(ctx context.Context) (proto.Chat, error) { return env.Client.ChatSeen(ctx, ref) })
		}),
		keys.Respawn: hosts(c.Phase != proto.PhaseRunning && c.Phase != proto.PhaseStarting, func() view.Outcome {
			args := proto.RespawnArgs{BaseEnv: environment(env, c.MachineID)}
			return view.Try("starting the agent of "+name, "started the agent of "+name, func(ctx context.Context) (proto.Chat, error) { return env.Client.RestartChat(ctx, ref, args) })
		}),
		keys.Switch: hosts(true, func() view.Outcome { return pickConversation(env, c) }),
		keys.Close: hosts(true, func() view.Outcome {
			return view.Outcome{Open: form.Confirm{
				Question: "Close " + name + "?", Verb: "close it", Effect: "Its agent is ended. Its transcript is kept, for `purser chat transcript`.",
				Yes: view.Try("closing "+name, "closed "+name, func(ctx context.Context) (proto.Chat, error) {
					return env.Client.CloseChat(ctx, ref, proto.ChatCloseArgs{})
				}),
			}}
		}),
		keys.WhoHasAccess: reach.ShowChat(env, machine, c),
		keys.OpenAudit:    auditlog.Open(env, auditlog.Scope{Log: c.MachineID, Pane: c.ID, PaneName: c.Name}),
		keys.Copy:         {Run: func() view.Outcome { return view.Outcome{Copy: name, Say: "copied " + name} }},
	}
	if !selected {
		commands.Needless("no chat is selected; " + keys.Label(keys.Create) + " starts one")
	}
	commands[keys.Create] = view.Command{Run: func() view.Outcome {
		return view.Outcome{Doing: "listing the profiles", Work: func(ctx context.Context) view.Outcome {
			profiles, err := env.Client.Profiles(ctx, "")
			return view.Outcome{Err: err, Then: func() view.Outcome { return view.Outcome{Open: newChat(env, profiles)} }}
		}}
	}}
	return commands
}

// environment is the console's on this machine. Another gets a login's.
func environment(env *view.Env, machineID string) []string {
	if env.IsHere(machineID) {
		return os.Environ()
	}
	return nil
}

func busy(c proto.Chat) bool {
	return c.State == proto.Working || c.Asking != nil || c.Phase == proto.PhaseSilent
}

func cancel(env *view.Env, c proto.Chat) view.Command {
	if !busy(c) {
		return view.Command{Why: "no turn is running", Hidden: true}
	}
	return view.Command{Why: env.WhyNot(access.Interact, c.Caps, c.MachineID, view.Name(c.Row())), Run: func() view.Outcome {
		return view.Try("cancelling", "", func(ctx context.Context) (proto.Chat, error) {
			return env.Client.CancelTurn(ctx, client.ChatRef(c), proto.ChatCancelArgs{})
		})
	}}
}

// opens is the outcome of work that makes a chat.
func opens(doing string, work func(context.Context) (proto.Chat, error)) view.Outcome {
	return view.Outcome{Doing: doing, Work: func(ctx context.Context) view.Outcome {
		made, err := work(ctx)
		return view.Outcome{Err: err, Chat: &made}
	}}
}

func fork(env *view.Env, c proto.Chat) view.Outcome {
	return opens("forking "+view.Name(c.Row()), func(ctx context.Context) (proto.Chat, error) { return env.Client.ForkChat(ctx, client.ChatRef(c), "") })
}

// losing says who loses a chat when it leaves its conversation.
func losing(c proto.Chat) (notes []form.Note) {
	var names []string
	for _, s := range c.Shared {
		if s.Caps == access.Interact || s.Caps == access.Observe {
			names = append(names, s.Name)
		}
	}
	if busy(c) {
		notes = append(notes, form.Note{Text: "The turn that is running is cancelled, and waiting prompts are dropped."})
	}
	if len(names) > 0 {
		notes = append(notes, form.Warn("It is no longer shared with "+strings.Join(names, ", ")+", until you share it again."))
	}
	return notes
}

func confirmClear(env *view.Env, c proto.Chat) view.Outcome {
	name := view.Name(c.Row())
	return view.Outcome{Open: form.Confirm{
		Question: "Clear " + name + "?", Verb: "clear it", Notes: losing(c),
		Effect: "The agent begins an empty conversation. `purser chat transcript --all` keeps this one.",
		Yes: view.Try("clearing "+name, "cleared "+name, func(ctx context.Context) (proto.Chat, error) {
			return env.Client.ClearChat(ctx, client.ChatRef(c))
		}),
	}}
}

func pickConversation(env *view.Env, c proto.Chat) view.Outcome {
	name, ref := view.Name(c.Row()), client.ChatRef(c)
	return view.Outcome{Doing: "listing the agent's conversations", Work: func(ctx context.Context) view.Outcome {
		found, err := env.Client.Conversations(ctx, ref)
		var options []form.Option
		for _, one := range slices.DeleteFunc(found, func(one proto.Conversation) bool { return one.Current }) {
			options = append(options, form.Option{Value: one.ID, Name: cmp.Or(one.Title, one.ID)})
			if !one.Updated.IsZero() {
				options[len(options)-1].Detail = one.Updated.Local().Format("2 Jan 15:04")
			}
		}
		if err == nil && len(options) == 0 {
			err = proto.Errorf(proto.CodeNotFound, "the agent has no other conversation in this folder")
		}
		if err != nil {
			return view.Outcome{Err: err}
		}
		to := form.NewPicker("To", options)
		return view.Outcome{Open: &form.Form{Title: "Switch " + name, Verb: "switch", Fields: []form.Field{to}, Notes: form.Says(losing(c)...), Submit: func() view.Outcome {
			picked, err := to.Picked()
			if err != nil {
				return view.Outcome{Err: err}
			}
			return view.Try("switching "+name, "switched "+name, func(ctx context.Context) (proto.Chat, error) { return env.Client.SwitchChat(ctx, ref, picked.Value) })
		}}}
	}}
}

// newChat offers this machine's profiles, and takes any name for another's.
func newChat(env *view.Env, profiles []proto.Profile) view.Dialog {
	options := []form.Option{{Name: "default", Detail: "chats.profile, else the first that is installed"}}
	for _, p := range profiles {
		options = append(options, form.Option{Value: p.Name, Name: p.Name, Detail: strings.Join(p.Command, " ")})
	}
	machines := form.Operable(env)
	profile, name, folder, machine := form.NewPicker("Agent", options), form.NewText("Name", ""), form.NewText("Folder", ""), form.NewPicker("Machine", machines)
	profile.Other = func(typed string) (form.Option, bool) {
		return form.Option{Value: typed, Name: typed, Detail: "on another machine"}, len(machines) > 1 && proto.CheckName("profile", typed) == nil
	}
	name.Placeholder, folder.Placeholder = "after its profile", "this one; on another machine, home"
	f := &form.Form{Title: "New chat", Verb: "start", Fields: []form.Field{profile, name, folder}}
	if len(machines) > 1 {
		f.Fields = append(f.Fields, machine)
	}
	f.Submit = func() view.Outcome {
		p, unknown := profile.Picked()
		m, nowhere := machine.Picked()
		if err := cmp.Or(unknown, nowhere); err != nil {
			return view.Outcome{Err: err}
		}
		args := proto.NewChatArgs{Name: name.Trimmed(), Profile: p.Value, Dir: folder.Trimmed(), BaseEnv: environment(env, m.Value)}
		if env.IsHere(m.Value) {
			m.Value = ""
			if args.CallerDir, _ = os.Getwd(); args.Dir != "" && args.Dir[0] != '~' && !filepath.IsAbs(args.Dir) { // if it has been deleted, home will do
				args.Dir = filepath.Join(args.CallerDir, args.Dir)
			}
		}
		return opens("starting a chat on "+m.Name, func(ctx context.Context) (proto.Chat, error) { return env.Client.NewChat(ctx, m.Value, args) })
	}
	return f
}
