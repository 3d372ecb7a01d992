package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui"
)

func (a *app) chatCommand() *cobra.Command {
	cmd := a.command("chat", "Talk to an agent, and let a teammate join", 0, 0, func(ctx context.Context, _ []string) error {
		return a.listChats(ctx, selection{}, false)
	})
	cmd.Long = cmd.Short + ".\n\nCHAT is [MACHINE/]NAME or [MACHINE/]ID, matched exactly."
	cmd.AddCommand(
		a.newChatCommand(), a.chatListCommand(), a.promptCommand(), a.cancelCommand(), a.transcriptCommand(), a.permitCommand(), a.chatShareCommand(), a.chatCloseCommand(),
		a.command("attach CHAT", "Show a chat on this terminal, with a composer; Esc leaves", 1, 1, func(ctx context.Context, args []string) error {
			return a.attachChat(ctx, args[0])
		}),
		a.command("fork CHAT [NAME]", "Make a child that has the conversation so far, and print its id", 1, 2, func(ctx context.Context, args []string) error {
			child, err := a.client.ForkChat(ctx, args[0], strings.Join(args[1:], ""))
			return a.started(ctx, child, err)
		}),
		a.command("children CHAT", "List the chats that were forked from one", 1, 1, func(ctx context.Context, args []string) error {
			children, err := a.client.ChatChildren(ctx, args[0])
			if err != nil {
				return err
			}
			return a.chatListing(children, selection{}, "It has no children. `purser chat fork` makes one.")
		}),
		a.command("clear CHAT", "Begin an empty conversation, which no earlier share reaches", 1, 1, func(ctx context.Context, args []string) error {
			return a.leaveConversation(ctx, args[0], func() (proto.Chat, error) { return a.client.ClearChat(ctx, args[0]) })
		}),
		a.command("conversations CHAT", "List the conversations that the chat's agent can switch to", 1, 1, a.listConversations),
		a.command("switch CHAT CONVERSATION", "Go over to another of the agent's conversations, which no earlier share reaches", 2, 2, func(ctx context.Context, args []string) error {
			return a.leaveConversation(ctx, args[0], func() (proto.Chat, error) { return a.client.SwitchChat(ctx, args[0], strings.TrimSpace(args[1])) })
		}),
		a.command("restart CHAT", "Start the chat's agent again, in your present environment", 1, 1, func(ctx context.Context, args []string) error {
			machine, _ := client.Split(args[0])
			chat, err := a.client.RestartChat(ctx, args[0], proto.RespawnArgs{BaseEnv: a.envFor(ctx, machine)})
			return a.done(chat, err, "The agent of %s is running.", chat.Name)
		}),
		a.onMachine("profiles", "List the kinds of agent that a machine knows how to run", a.listProfiles),
	)
	return cmd
}

// onMachine makes a command whose only argument is --machine.
func (a *app) onMachine(use, short string, run func(ctx context.Context, machine string) error) *cobra.Command {
	var machine string
	cmd := a.command(use, short, 0, 0, func(ctx context.Context, _ []string) error { return run(ctx, machine) })
	cmd.Flags().StringVar(&machine, "machine", "", "on this `machine`")
	return cmd
}

// envFor returns the caller's environment if machine is this one. Another gets a login's.
func (a *app) envFor(ctx context.Context, machine string) []string {
	if a.client.IsLocal(ctx, machine) {
		return callerEnv()
	}
	return nil
}

// nameAndCommand reads [[MACHINE/]NAME] [-- COMMAND...]. machine is --machine's value, and is filled in.
func nameAndCommand(cmd *cobra.Command, words []string, machine *string) (name string, command []string, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		words, command = words[:dash], words[dash:]
	}
	if len(words) > 1 {
		return "", nil, usage("a command goes after --, as in `%s %s -- %s`", cmd.CommandPath(), words[0], strings.Join(words[1:], " "))
	} else if len(words) == 0 {
		return "", command, nil
	}
	named, name := client.Split(words[0])
	if named != "" && *machine != "" && named != *machine {
		return "", nil, usage("%q and --machine name different machines; give one", words[0])
	}
	*machine = cmp.Or(named, *machine)
	return name, command, nil
}

func (a *app) newChatCommand() *cobra.Command {
	var (
		args           proto.NewChatArgs
		machine        string
		attach, noWait bool
		cmd            *cobra.Command
	)
	cmd = a.command("new [NAME] [--profile P | -- COMMAND...]", "Start a chat with an ACP agent, and print its id", 0, -1, func(ctx context.Context, words []string) (err error) {
		if args.Name, args.Command, err = nameAndCommand(cmd, words, &machine); err != nil {
			return err
		} else if attach && tui.CheckTerminal() != nil {
			return usage("--attach needs a terminal; leave it out in a script")
		}
		if args.BaseEnv = a.envFor(ctx, machine); args.BaseEnv != nil {
			if args.CallerDir, _ = os.Getwd(); args.Dir != "" && !strings.HasPrefix(args.Dir, "~") && !filepath.IsAbs(args.Dir) { // if it has been deleted, home will do
				args.Dir = filepath.Join(args.CallerDir, args.Dir)
			}
			if len(args.Command) > 0 && args.Dir != "" && strings.Contains(args.Command[0], "/") && !filepath.IsAbs(args.Command[0]) {
				args.Command[0] = filepath.Join(args.CallerDir, args.Command[0])
			}
		}
		chat, err := a.client.NewChat(ctx, machine, args)
		switch {
		case err != nil:
			return err
		case attach:
			return a.attachChat(ctx, client.ChatRef(chat))
		case noWait:
			return a.result(chat, chat.ID)
		}
		return a.started(ctx, chat, nil)
	})
	flags := cmd.Flags()
	flags.StringVar(&args.Profile, "profile", "", "the `profile`: claude, codex, gemini or one of your own (default: chats.profile, else the first that is installed)")
	flags.StringVar(&machine, "machine", "", "start it on this `machine`")
	flags.StringVar(&args.Dir, "cwd", "", "the `directory` that it works in (default: the current one, or the profile's own if that has a brief)")
	flags.StringArrayVar(&args.Env, "env", nil, "set a variable, as `K=V`; repeatable, and stored with the chat")
	flags.BoolVar(&attach, "attach", false, "attach to it")
	flags.BoolVar(&noWait, "no-wait", false, "do not wait for the agent to start")
	return cmd
}

// started prints a new chat's id, and fails if its agent does not start. The chat stays either way.
func (a *app) started(ctx context.Context, chat proto.Chat, err error) error {
	if err != nil {
		return err
	} else if !a.json {
		if err := a.result(nil, chat.ID); err != nil {
			return err
		}
	}
	if chat, err = a.awaitStart(ctx, client.ChatRef(chat)); err != nil {
		return err
	}
	return a.result(chat, "")
}

func (a *app) awaitStart(ctx context.Context, ref string) (chat proto.Chat, err error) {
	defer time.AfterFunc(3*time.Second, func() { note("Waiting for the agent to start; Ctrl-C leaves it starting.") }).Stop()
	err = a.client.ObserveChat(ctx, ref, func(now proto.Chat) bool {
		chat = now
		return now.Phase == proto.PhaseStarting
	})
	if err == nil && chat.Phase != proto.PhaseRunning {
		err = proto.Errorf(proto.CodeFailed, "the chat %s is made, but %s", chat.Name, withDetail(chat.Message, chat.Detail))
	} else if chat.State == proto.Idle && chat.Message != "" {
		note("purser: %s", chat.Message)
	}
	return chat, err
}

func withDetail(message, detail string) string { return message + when(detail != "", ": "+detail) }

func (a *app) attachChat(ctx context.Context, chat string) error {
	if tui.CheckTerminal() != nil {
		return usage("attaching needs a terminal; in a script, use `purser chat transcript --follow` and `purser chat prompt`")
	}
	return tui.AttachChat(ctx, a.client, chat, a.consoleSettings())
}

func (a *app) chatListCommand() *cobra.Command {
	var which selection
	var closed bool
	cmd := alias(a.command("ls", "List chats", 0, 0, func(ctx context.Context, _ []string) error { return a.listChats(ctx, which, closed) }), "list")
	which.register(cmd)
	cmd.Flags().BoolVar(&closed, "closed", false, "list the closed chats whose transcripts are kept")
	return cmd
}

func (a *app) listChats(ctx context.Context, which selection, closed bool) (err error) {
	var chats []proto.Chat
	none := "No chats. `purser chat new` starts one" + when(which == selection{}, ", and `purser chat ls --fleet` lists other machines' too") + "."
	switch {
	case !closed:
		chats, err = which.chats(ctx, a.client)
	case which.fleet || client.IsGlob(which.machine):
		return usage("--closed lists one machine's chats; name it with --machine")
	default:
		none = "No closed chat's transcript is kept."
		chats, err = a.client.Chats(ctx, which.machine, proto.ListArgs{Closed: true})
	}
	if err != nil {
		return err
	}
	return a.chatListing(chats, which, none)
}

func (a *app) chatListing(chats []proto.Chat, which selection, none string) error {
	names := map[string]string{}
	for _, c := range chats {
		names[c.ID] = c.Name
	}
	return listing(a, chats, none, "CHAT ID STATE AGENT PROFILE AGE QUEUED PARENT CAN HERE SHARED ABOUT", func(c proto.Chat) []string {
		var here, shared []string
		for _, p := range c.Here {
			here = append(here, p.Name)
		}
		for _, share := range c.Shared {
			shared = append(shared, share.String())
		}
		about := c.Title
		if c.State != proto.Idle && c.State != proto.Done {
			about = cmp.Or(c.Message, about)
		}
		return []string{
			which.name(c.Row()), c.ID, string(c.State), string(c.Phase), c.Profile, ago(c.Created), when(len(c.Queue) > 0, fmt.Sprint(len(c.Queue))), cmp.Or(names[c.Parent], c.Parent),
			when(!c.Caps.Has(access.Operate), c.Caps.Strongest().String()), strings.Join(here, ","), strings.Join(shared, "; "), about,
		}
	})
}

func (a *app) listProfiles(ctx context.Context, machine string) error {
	profiles, err := a.client.Profiles(ctx, machine)
	if err != nil {
		return err
	}
	return listing(a, profiles, "", "PROFILE DEFAULT CHAT PANE BRIEF", func(p proto.Profile) []string {
		return []string{p.Name, when(p.Default, "yes"), strings.Join(p.Command, " "), strings.Join(p.PaneCommand, " "), p.Brief}
	})
}

func (a *app) listConversations(ctx context.Context, args []string) error {
	found, err := a.client.Conversations(ctx, args[0])
	if err != nil {
		return err
	}
	return listing(a, found, "The agent has no conversation in this folder.", "CONVERSATION SHOWING UPDATED TITLE", func(c proto.Conversation) []string {
		return []string{c.ID, when(c.Current, "yes"), when(!c.Updated.IsZero(), ago(c.Updated)+" ago"), c.Title}
	})
}

// leaveConversation says who has lost the chat by it.
func (a *app) leaveConversation(ctx context.Context, ref string, leave func() (proto.Chat, error)) error {
	before, _ := a.client.Chat(ctx, ref) // leave meets the same refusal
	chat, err := leave()
	var lost []string
	for _, share := range before.Shared {
		if !slices.ContainsFunc(chat.Shared, func(still proto.Share) bool { return still.Grant == share.Grant }) {
			lost = append(lost, share.Name)
		}
	}
	return a.done(chat, err, "%s shows another conversation%s; `purser chat transcript %s --all` has the earlier ones.",
		chat.Name, when(len(lost) > 0, ", which is not shared with "+strings.Join(lost, ", ")), ref)
}

func (a *app) cancelCommand() *cobra.Command {
	var args proto.ChatCancelArgs
	cmd := a.command("cancel CHAT", "Stop the turn that is running", 1, 1, func(ctx context.Context, words []string) error {
		chat, err := a.client.CancelTurn(ctx, words[0], args)
		if err != nil {
			return err
		} else if len(chat.Queue) > 0 && !args.Queued {
			note("The waiting prompts go on (%d); --queued drops them.", len(chat.Queue))
		}
		return a.result(chat, "")
	})
	cmd.Flags().BoolVar(&args.Queued, "queued", false, "drop the waiting prompts too; as a teammate, only your own")
	return cmd
}

func (a *app) chatShareCommand() *cobra.Command {
	var t terms
	var watch bool
	cmd := a.command("share CHAT --to WHO", "Let a teammate read and prompt this conversation, and print the grant's id", 1, 1, func(ctx context.Context, args []string) error {
		var name string
		if t.Machine, name = client.Split(args[0]); name == "*" || client.IsGlob(t.Machine) {
			return usage("this takes one chat; `purser chat ls` lists them")
		}
		if t.On, t.Caps = access.Runtime(strings.TrimPrefix(name, access.KindRuntime+":")), access.Interact; watch {
			t.Caps = access.Observe
		} else if t.To != "" {
			if err := a.confirm("%s will see all of this conversation, and their prompts will run with the agent's own permissions. Share it?", t.To); err != nil {
				return err
			}
		}
		return a.grant(ctx, t)
	})
	cmd.Long = cmd.Short + ".\n\nThey see all of the conversation so far. Their prompts run with the agent's own permissions.\nThe share ends when the chat is cleared or switched."
	cmd.Flags().StringVar(&t.To, "to", "", "`who` gets it: NAME, user:NAME or group:NAME")
	cmd.Flags().StringVar(&t.ttl, "ttl", "1h", "how `long` it lasts, or never")
	cmd.Flags().BoolVar(&watch, "watch", false, "let them only read")
	return a.asking(cmd)
}

func (a *app) chatCloseCommand() *cobra.Command {
	var args proto.ChatCloseArgs
	cmd := a.command("close CHAT", "End a chat's agent and take it off the list; its transcript is kept for a time", 1, 1, func(ctx context.Context, words []string) error {
		chat, err := a.client.CloseChat(ctx, words[0], args)
		if err != nil {
			return err
		}
		return a.result(chat, "")
	})
	cmd.Flags().BoolVar(&args.Forget, "forget", false, "delete its transcript too; also for a chat that is already closed")
	return cmd
}
