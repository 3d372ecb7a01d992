package tui

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/chats"
)

// AttachChat shows one chat on the process's terminal, until the person leaves. It returns an error if the chat
// could no longer be shown by then, unless it was closed.
func AttachChat(ctx context.Context, c *client.Client, chat string, settings Settings) error {
	found, err := c.Chat(ctx, chat)
	if err == nil { // so that a refusal is printed, and not drawn
		_, err = c.ChatPage(ctx, client.ChatRef(found), proto.ChatPageArgs{Limit: 1})
	}
	if err != nil {
		return err
	}
	return run(ctx, c, settings, &found)
}

// chatNews says that the chat in view has changed.
type chatNews struct{}

// openChat shows a chat's room, in place of any other.
func (m *root) openChat(c proto.Chat) {
	if _, inRoom := m.active.(*chats.Room); !inRoom {
		m.under = append(m.under, m.active)
	}
	m.active = m.desk.Open(c)
}

// goBack leaves a view that is over another. A console that is only for a chat ends with its room.
func (m *root) goBack() {
	room, inRoom := m.active.(*chats.Room)
	if inRoom && m.onlyChat {
		if m.held, m.ended = nil, room.Ended(); proto.CodeOf(m.ended) == proto.CodeClosed {
			m.ended = nil
		}
		m.do(tea.Quit)
		return
	} else if inRoom {
		m.chats.Select(room.Chat())
	}
	last := len(m.under) - 1
	m.active, m.under = m.under[last], m.under[:last]
}
