package chat

import (
	"context"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/proto"
)

const maxConversations = 500

// begin starts another conversation. Its id is new even if the agent's is not, so no earlier share comes back.
func (c *Chat) begin(session, title, what string, by proto.Author) error {
	c.dropQueued("the chat was "+what, everyPrompt)
	c.withdrawAsks(&by)
	if err := c.log.sync(); err != nil { // or a crash could leave the new conversation's records numbered below First
		return proto.Errorf(proto.CodeFailed, "the transcript cannot be written, so nothing was done; free some space on the disk")
	}
	err := c.change(func(r *record) {
		r.Conversation, r.First, r.Title, r.Called = proto.NewID('n'), c.Last()+1, title, ""
		r.Session, r.Spoken, r.ForkOf, r.Outcome, r.Unseen = session, session != "", "", outcome{State: proto.Idle}, false
	})
	if err != nil {
		return err
	}
	if a := c.agent; a != nil {
		if a.session != "" && a.hello.AgentCapabilities.SessionCapabilities.Close != nil {
			a.Ask(acp.Close, acp.Params{SessionID: a.session, Meta: acp.By(by)}, nil) // only to free what it holds
		}
		a.session, a.open = session, session != ""
	}
	c.notice(by.Name+" "+what+" the chat", "")
	return nil
}

// Clear ends the conversation, and begins an empty one. The transcript keeps the old one, for hosts.
func (c *Chat) Clear(ctx context.Context, by Caller) error {
	return c.between(ctx, by, true, func(ctx context.Context) error {
		c.mu.Lock()
		err := c.begin("", "", "cleared", by.Author)
		if c.mu.Unlock(); err == nil {
			_ = c.ensureAgent(ctx, by.Author) // it is cleared all the same, and its state says the rest
		}
		return err
	})
}

// Conversations lists those that the agent has had in the chat's folder.
func (c *Chat) Conversations(ctx context.Context, by Caller) ([]proto.Conversation, error) {
	running := func() *agent {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.agent != nil && c.agent.open {
			return c.agent
		}
		return nil
	}
	if running() == nil {
		if err := c.between(ctx, by, false, func(ctx context.Context) error { return c.ensureAgent(ctx, by.Author) }); err != nil {
			return nil, err
		}
	}
	a := running()
	if a == nil {
		return nil, proto.Errorf(proto.CodeFailed, "the agent has just ended; try again")
	} else if a.hello.AgentCapabilities.SessionCapabilities.List == nil {
		return nil, proto.Errorf(proto.CodeRefused, "this agent cannot list its conversations; if you know one's id, `purser chat switch` takes that")
	}
	return a.list(ctx, by.Author)
}

func (a *agent) list(ctx context.Context, by proto.Author) ([]proto.Conversation, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, a.profile.StartTimeout, proto.Errorf(proto.CodeTimeout, "the agent did not list its conversations in time; try again"))
	defer cancel()
	found, current := []proto.Conversation{}, a.chat.Info().Session
	for params := (acp.Params{Cwd: a.dir, Meta: acp.By(by)}); ; {
		page, err := a.Call(ctx, acp.List, params, nil)
		for _, s := range page.Sessions {
			updated, _ := time.Parse(time.RFC3339, s.UpdatedAt) // it need not say
			found = append(found, proto.Conversation{ID: proto.Clean(s.SessionID, proto.MaxTitle), Title: proto.Clean(s.Title, proto.MaxTitle), Updated: updated, Current: s.SessionID == current})
		}
		if params.Cursor = page.NextCursor; err != nil || params.Cursor == "" || len(page.Sessions) == 0 || len(found) >= maxConversations {
			return found[:min(len(found), maxConversations)], err
		}
	}
}

// switching is a load of another conversation, which the chat goes over to at the first sign that the agent has it.
type switching struct {
	session, title string
	by             proto.Author
	begun          bool
	err            error
}

func (a *agent) goOver() {
	if s := a.switching; s != nil && !s.begun {
		s.begun, s.err = true, a.chat.begin(s.session, s.title, "switched", s.by)
	}
}

// Switch goes over to another of the agent's conversations. If the agent does not have it, nothing changes.
func (c *Chat) Switch(ctx context.Context, by Caller, session string) error {
	if session == "" || session != proto.Clean(session, proto.MaxTitle) {
		return proto.Errorf(proto.CodeInvalid, "%.80q is not a conversation's id; `purser chat conversations` lists them", session)
	} else if session == c.Info().Session {
		return proto.Errorf(proto.CodeExists, "the chat is showing that conversation already; `purser chat conversations` lists the others")
	} else if other := c.reg.showing(session); other != "" {
		return proto.Errorf(proto.CodeExists, "the chat %s is showing that conversation; attach to it, or fork it", other)
	}
	return c.between(ctx, by, true, func(ctx context.Context) error {
		if err := c.ensureAgent(ctx, by.Author); err != nil {
			return err
		}
		c.mu.Lock()
		a, s := c.agent, &switching{session: session, by: by.Author}
		c.mu.Unlock()
		can, method := a.hello.AgentCapabilities, acp.Load
		if !can.LoadSession && can.SessionCapabilities.Resume == nil {
			return proto.Errorf(proto.CodeRefused, "this agent cannot load a conversation; `purser chat clear` begins a new one")
		} else if !can.LoadSession {
			method = acp.Resume
		}
		if can.SessionCapabilities.List != nil {
			known, _ := a.list(ctx, by.Author) // only for its title
			if i := slices.IndexFunc(known, func(k proto.Conversation) bool { return k.ID == session }); i >= 0 {
				s.title = known[i].Title
			}
		}
		return c.load(ctx, a, method, s)
	})
}

func (c *Chat) load(ctx context.Context, a *agent, method string, s *switching) error {
	ctx, cancel := a.patient(ctx)
	defer cancel()
	c.mu.Lock()
	a.switching = s
	c.mu.Unlock()
	_, err := a.Call(ctx, method, a.opening(s.session, s.by), func(acp.Result) {
		c.mu.Lock()
		defer c.mu.Unlock()
		a.goOver()
	})
	c.mu.Lock()
	a.switching = nil
	if c.mu.Unlock(); isRefusal(err) && !s.begun {
		return proto.Errorf(proto.CodeNotFound, "the agent cannot load that conversation (%s), so the chat is as it was; `purser chat conversations` lists them", proto.Clean(err.Error(), proto.MaxTitle))
	} else if err != nil {
		return c.fail(err)
	}
	return s.err
}
