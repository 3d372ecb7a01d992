package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/profile"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func chatOperations() []operation {
	return []operation{
		row(proto.OpChatAttach, onChat, access.Observe, (*call).attachChat),
		row(proto.OpChatObserve, onChat, access.View, (*call).observeChat),
		row(proto.OpChatEvents, onTranscript, access.Observe, (*call).chatEvents),
		row(proto.OpChatPrompt, onChat, access.Interact, (*call).prompt),
		row(proto.OpChatCancel, onChat, access.Interact, (*call).cancelTurn),
		row(proto.OpChatDetach, onChat, access.Observe, (*call).detachChat),

		row(proto.OpChatList, onVisiblePanes, access.View, (*call).listChats),
		row(proto.OpChatProfiles, onMachine, access.Operate, (*call).listProfiles),
		row(proto.OpChatNew, onMachine, access.Operate, (*call).newChat),
		row(proto.OpChatFork, onChat, access.Operate, (*call).forkChat),
		row(proto.OpChatChildren, onChat, access.Operate, (*call).chatChildren),
		row(proto.OpChatPermit, onChat, access.Operate, (*call).permit),
		row(proto.OpChatDraft, onChat, access.Operate, (*call).draft),
		row(proto.OpChatSeen, onChat, access.Operate, (*call).chatSeen),
		row(proto.OpChatNotify, onChat, access.Operate, (*call).notifyChat),
		row(proto.OpChatClear, onChat, access.Operate, (*call).clearChat),
		row(proto.OpChatConversations, onChat, access.Operate, (*call).conversations),
		row(proto.OpChatSwitch, onChat, access.Operate, (*call).switchChat),
		row(proto.OpChatRestart, onChat, access.Operate, (*call).restartChat),
		row(proto.OpChatClose, onTranscript, access.Operate, (*call).closeChat),
	}
}

func (d *Daemon) openChats() {
	d.chats = chat.Open(chat.Settings{
		Home: d.settings.Home, Version: d.settings.Version, Now: d.settings.Now, Log: d.settings.Log, Changed: d.changes.raise,
		Profiles: d.profiles, KeepClosed: d.keepClosed, MayPrompt: d.mayPrompt, Briefed: d.agents.Ready,
		Host: func() proto.Author { return proto.Author{Name: d.team.identity().custodian} },
	})
	d.restored.Store(d.chats)
}

// mayPrompt gives a daemon that has just started a moment to hear from its server.
func (d *Daemon) mayPrompt(ctx context.Context, who access.Principal, target access.Target) bool {
	if !who.Local {
		ctx, cancel := context.WithTimeout(ctx, proto.PolicyRenewal)
		defer cancel()
		d.gate.Until(ctx, d.gate.Current)
	}
	return d.gate.Decide(who, access.Interact, target).Allowed
}

// shownChat returns a function that gives a chat as who may see it now. Its Caps are empty if it is hidden.
func (d *Daemon) shownChat(who access.Principal) func(proto.Chat) proto.Chat {
	machine, shares, all := d.team.identity(), sync.OnceValue(d.gate.Shares), sync.OnceValue(d.chats.List)
	return func(info proto.Chat) proto.Chat {
		held := d.gate.Decide(who, access.View, info.Target()).Held
		if info.Machine, info.MachineID = machine.name, machine.id; held.Has(access.Operate) && info.Closed == nil {
			info.Shared = shares()(info.Target())
			for _, other := range all() {
				if other.Info().Parent == info.ID {
					info.Children = append(info.Children, other.ID)
				}
			}
		}
		return info.For(held)
	}
}

// visibleChats returns those of some chats that who may see. Only operate sees a closed one.
func (d *Daemon) visibleChats(who access.Principal, chats []*chat.Chat) []proto.Chat {
	visible, shown := []proto.Chat{}, d.shownChat(who)
	for _, one := range chats {
		info := one.Info()
		if seen := shown(info); seen.Caps.Has(access.Operate) || seen.Caps != 0 && info.Closed == nil {
			visible = append(visible, seen)
		}
	}
	return visible
}

func (c *call) summary() proto.Chat { return c.d.shownChat(c.who)(c.chat.Info()) }

// replyChat answers with the chat as it now is, unless there was an error.
func (c *call) replyChat(err error) error {
	if err != nil {
		return err
	}
	return c.reply(c.summary())
}

// recordChat records what was done to the chat, unless that failed. It returns err.
func (c *call) recordChat(event audit.Event, detail string, err error) error {
	if err == nil {
		e := c.entry(event)
		e.Detail = detail
		c.d.audit.Record(e)
	}
	return err
}

func (c *call) listChats(context.Context) error {
	var args proto.ListArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Closed {
		return c.reply(c.d.visibleChats(c.who, c.d.chats.Closed()))
	}
	return c.reply(c.d.visibleChats(c.who, c.d.chats.List()))
}

func (c *call) listProfiles(context.Context) error {
	set, all := c.d.profiles(), []proto.Profile{}
	for _, name := range set.Names() {
		p, _ := set.Find(name) // it is one of them
		shown := proto.Profile{Name: name, Command: p.Command, PaneCommand: p.PaneCommand, Default: name == set.Default}
		if p.HasBrief() {
			shown.Brief = p.Brief
		}
		all = append(all, shown)
	}
	return c.reply(all)
}

func (d *Daemon) profiles() profile.Set {
	config := d.config.Load()
	set := profile.Set{Written: map[string]profile.Written{}, Default: config.DefaultProfile, ConfigDir: d.configDir()}
	for name, p := range config.Profiles {
		set.Written[name] = profile.Written(p)
	}
	return set
}

func (c *call) newChat(ctx context.Context) error {
	var args proto.NewChatArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyMade(c.d.chats.Start(ctx, c.chatCaller(), args, chat.Briefed{}))
}

func (c *call) forkChat(ctx context.Context) error {
	var args proto.ForkArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyMade(c.d.chats.Fork(ctx, c.chatCaller(), c.chat, args.Name))
}

func (c *call) replyMade(made *chat.Chat, err error) error {
	if err != nil {
		return err
	}
	c.recordMade(made.Info())
	return c.reply(c.d.shownChat(c.who)(made.Info()))
}

func (c *call) recordMade(info proto.Chat) {
	e := c.entry(audit.ChatStarted)
	if e.Detail = info.Profile; c.chat != nil {
		e.Detail = "forked from " + e.PaneName
	}
	e.Pane, e.PaneName, e.Command, e.Dir = info.ID, info.Name, info.Command, info.Dir
	c.d.audit.Record(e)
}

func (c *call) chatChildren(context.Context) error {
	return c.reply(slices.DeleteFunc(c.d.visibleChats(c.who, c.d.chats.List()), func(other proto.Chat) bool { return other.Parent != c.chat.ID }))
}

func (c *call) permit(context.Context) error {
	var args proto.PermitArgs
	if err := c.args(&args); err != nil {
		return err
	}
	title, answer, err := c.chat.Permit(c.chatCaller(), args)
	return c.replyChat(c.recordChat(audit.ChatPermitted, answer+": "+title, err))
}

func (c *call) draft(context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	} else if err := c.chat.SetDraft(c.chatCaller(), args.Text); err != nil {
		return err
	}
	return c.reply(nil)
}

func (c *call) chatSeen(context.Context) error {
	c.chat.Seen(c.chatCaller())
	return c.replyChat(nil)
}

func (c *call) notifyChat(context.Context) error {
	var args proto.NotifyArgs
	if err := errors.Join(c.args(&args), checkState(args.State)); err != nil {
		return err
	}
	return c.replyChat(c.chat.Notify(args))
}

func (c *call) clearChat(ctx context.Context) error {
	return c.replyChat(c.recordChat(audit.ChatCleared, "", c.chat.Clear(ctx, c.chatCaller())))
}

func (c *call) conversations(ctx context.Context) error {
	found, err := c.chat.Conversations(ctx, c.chatCaller())
	if err != nil {
		return err
	}
	return c.reply(found)
}

func (c *call) switchChat(ctx context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyChat(c.recordChat(audit.ChatSwitched, args.Text, c.chat.Switch(ctx, c.chatCaller(), args.Text)))
}

func (c *call) restartChat(ctx context.Context) error {
	var args proto.RespawnArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyChat(c.recordChat(audit.Respawned, "", c.chat.Restart(ctx, c.chatCaller(), args.BaseEnv)))
}

func (c *call) closeChat(context.Context) error {
	var args proto.ChatCloseArgs
	if err := c.args(&args); err != nil {
		return err
	} else if !args.Forget && c.chat.Info().Closed != nil {
		return proto.Errorf(proto.CodeNotFound, "that chat is closed already; --forget deletes its transcript")
	}
	detail := ""
	if args.Forget {
		detail = "and its transcript deleted"
	}
	return c.replyChat(c.recordChat(audit.ChatClosed, detail, c.d.chats.Close(c.chat, args.Forget)))
}
