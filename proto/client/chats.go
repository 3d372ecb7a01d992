package client

import (
	"context"
	"net/http"
	"slices"

	"github.com/purserhq/purser/proto"
)

// A chat is named as a pane is: [MACHINE/]NAME or [MACHINE/]ID.

// ChatRef returns the string that names a chat in any call.
func ChatRef(chat proto.Chat) string { return Ref(proto.Pane{ID: chat.ID, MachineID: chat.MachineID}) }

func inertChats(chats []proto.Chat) []proto.Chat {
	for i, chat := range chats {
		chats[i] = chat.Inert()
	}
	return chats
}

func (c *Client) openChat(ctx context.Context, op, chat string, args, result any) (*stream, error) {
	machine, name := Split(chat)
	return c.open(ctx, machine, proto.Request{Op: op, Chat: name}, args, result)
}

func onChat[Result any](ctx context.Context, c *Client, op, chat string, args any) (result Result, err error) {
	s, err := c.openChat(ctx, op, chat, args, &result)
	if err == nil {
		s.Close()
	}
	return result, err
}

func (c *Client) changeChat(ctx context.Context, op, chat string, args any) (proto.Chat, error) {
	now, err := onChat[proto.Chat](ctx, c, op, chat, args)
	return now.Inert(), err
}

// NewChat starts a chat on a machine. Its agent is still starting when it returns.
func (c *Client) NewChat(ctx context.Context, machine string, args proto.NewChatArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatNew, machine+"/", args)
}

// Chats asks a machine for the chats that the caller may see, oldest first.
func (c *Client) Chats(ctx context.Context, machine string, args proto.ListArgs) ([]proto.Chat, error) {
	chats, err := call[[]proto.Chat](ctx, c, proto.OpChatList, machine, "", args)
	return inertChats(chats), err
}

// FleetChats lists this machine's chats, and then those that the server knows of on others.
func (c *Client) FleetChats(ctx context.Context) ([]proto.Chat, error) {
	chats, err := c.Chats(ctx, "", proto.ListArgs{})
	if err != nil {
		return nil, err
	}
	others, err := c.teamChats(ctx)
	if err != nil && proto.CodeOf(err) != proto.CodeNoTeam {
		return chats, err
	}
	me, err := c.membership()
	return append(chats, slices.DeleteFunc(others, func(chat proto.Chat) bool { return chat.MachineID == me.MachineID })...), err
}

func (c *Client) teamChats(ctx context.Context) ([]proto.Chat, error) {
	chats, err := askTeam[[]proto.Chat](ctx, c, http.MethodGet, proto.RouteChats, nil)
	return inertChats(chats), err
}

// Profiles lists the kinds of agent that a machine knows how to run.
func (c *Client) Profiles(ctx context.Context, machine string) ([]proto.Profile, error) {
	return call[[]proto.Profile](ctx, c, proto.OpChatProfiles, machine, "", nil)
}

// Chat describes one chat.
func (c *Client) Chat(ctx context.Context, chat string) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatObserve, chat, nil)
}

// ObserveChat passes more the chat's summary, and again at each change, until it returns false.
func (c *Client) ObserveChat(ctx context.Context, chat string, more func(proto.Chat) bool) error {
	var now proto.Chat
	s, err := c.openChat(ctx, proto.OpChatObserve, chat, nil, &now)
	if err != nil {
		return err
	}
	defer s.Close()
	for err == nil && more(now.Inert()) {
		now = proto.Chat{}
		err = s.next(ctx, &now)
	}
	return err
}

// ChatPage returns a run of a chat's transcript.
func (c *Client) ChatPage(ctx context.Context, chat string, args proto.ChatPageArgs) (proto.ChatPage, error) {
	page, err := onChat[proto.ChatPage](ctx, c, proto.OpChatEvents, chat, args)
	inertRecords(page.Records)
	return page, err
}

func inertRecords(records []proto.ChatRecord) {
	for i, r := range records {
		records[i] = r.Inert()
	}
}

// AttachChat passes opened the start of an attachment, and then more each update, until one of them returns
// false. If the chat is out of reach for up to a minute it takes up where it was, with an update.
func (c *Client) AttachChat(ctx context.Context, chat string, args proto.ChatAttachArgs, opened func(proto.ChatAttachment) bool, more func(proto.ChatUpdate) bool) error {
	pass := func(u proto.ChatUpdate) bool {
		if inertRecords(u.Records); len(u.Records) > 0 {
			args.After = new(u.Records[len(u.Records)-1].Seq)
		}
		if u.Chat != nil {
			u.Chat = new(u.Chat.Inert())
		}
		return more(u)
	}
	first := true
	return resume(ctx, func(reached func()) error {
		var a proto.ChatAttachment
		s, err := c.openChat(ctx, proto.OpChatAttach, chat, args, &a)
		if err != nil {
			return err
		}
		defer s.Close()
		if reached(); !first {
			if !pass(proto.ChatUpdate{Records: a.Records, Chat: &a.Chat}) {
				return nil
			}
		} else {
			inertRecords(a.Records)
			machine, _ := Split(chat)
			a.Chat, a.Draft, chat, first = a.Chat.Inert(), proto.CleanText(a.Draft, proto.MaxPrompt), machine+"/"+a.Chat.ID, false
			if n := len(a.Records); n > 0 {
				args.After = new(a.Records[n-1].Seq)
			} else if args.After == nil {
				args.After = new(uint64(0))
			}
			if !opened(a) {
				return nil
			}
		}
		for {
			var u proto.ChatUpdate
			if err := s.next(ctx, &u); err != nil || !pass(u) {
				return err
			}
		}
	})
}

// DetachChat ends one of the caller's attachments to a chat, or with no viewer all of them.
func (c *Client) DetachChat(ctx context.Context, chat, viewer string) error {
	_, err := onChat[struct{}](ctx, c, proto.OpChatDetach, chat, proto.ChatDetachArgs{Viewer: viewer})
	return err
}

// Prompt queues a prompt. It is the caller's, and nothing can make it anyone else's.
func (c *Client) Prompt(ctx context.Context, chat, text string) (proto.Prompted, error) {
	if len(text) > proto.MaxPrompt {
		return proto.Prompted{}, proto.Errorf(proto.CodeTooLarge, "a prompt can have %d KiB; shorten it, or name a file for the agent to read", proto.MaxPrompt>>10)
	}
	return onChat[proto.Prompted](ctx, c, proto.OpChatPrompt, chat, proto.TextArgs{Text: text})
}

// CancelTurn asks a chat's agent to stop what it is doing.
func (c *Client) CancelTurn(ctx context.Context, chat string, args proto.ChatCancelArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatCancel, chat, args)
}

// Permit answers the permission request that the caller saw, and no other.
func (c *Client) Permit(ctx context.Context, chat string, args proto.PermitArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatPermit, chat, args)
}

// ForkChat makes a child that has the conversation so far.
func (c *Client) ForkChat(ctx context.Context, chat, name string) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatFork, chat, proto.ForkArgs{Name: name})
}

// ChatChildren lists the open chats that were forked from one.
func (c *Client) ChatChildren(ctx context.Context, chat string) ([]proto.Chat, error) {
	chats, err := onChat[[]proto.Chat](ctx, c, proto.OpChatChildren, chat, nil)
	return inertChats(chats), err
}

// ChatSeen takes a chat off the attention list, unless it is asking permission.
func (c *Client) ChatSeen(ctx context.Context, chat string) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatSeen, chat, nil)
}

// NotifyChat calls for attention, as the chat's agent would.
func (c *Client) NotifyChat(ctx context.Context, chat string, args proto.NotifyArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatNotify, chat, args)
}

// ClearChat begins an empty conversation, which no earlier share reaches.
func (c *Client) ClearChat(ctx context.Context, chat string) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatClear, chat, nil)
}

// Conversations lists those that a chat's agent can switch to.
func (c *Client) Conversations(ctx context.Context, chat string) ([]proto.Conversation, error) {
	found, err := onChat[[]proto.Conversation](ctx, c, proto.OpChatConversations, chat, nil)
	for i := range found {
		clean(&found[i].ID, &found[i].Title)
	}
	return found, err
}

// SwitchChat goes over to another of the agent's conversations, which no earlier share reaches.
func (c *Client) SwitchChat(ctx context.Context, chat, conversation string) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatSwitch, chat, proto.TextArgs{Text: conversation})
}

// RestartChat starts a chat's agent again, and returns when it is ready.
func (c *Client) RestartChat(ctx context.Context, chat string, args proto.RespawnArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatRestart, chat, args)
}

// CloseChat ends a chat's agent, and takes it off the list.
func (c *Client) CloseChat(ctx context.Context, chat string, args proto.ChatCloseArgs) (proto.Chat, error) {
	return c.changeChat(ctx, proto.OpChatClose, chat, args)
}
