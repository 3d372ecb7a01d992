package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/proto"
)

const maxAsks = 32

// ask is a permission request that waits.
type ask struct {
	proto.Ask
	of *agent
	// request is the agent's id for it, and options its ids for the answers, exactly as it gave them.
	request json.RawMessage
	options []string
}

// Permission implements [acp.Handler].
func (a *agent) Permission(id json.RawMessage, request acp.Permission) {
	change, c := callOf(request.ToolCall, a.dir), a.chat
	c.mu.Lock()
	defer c.mu.Unlock()
	// A subagent asks under a session of its own, but only within a turn.
	if ours := a.hear(request.SessionID); !ours && c.rec.Running == 0 || len(c.asks) >= maxAsks || c.step != nil && c.step.by != nil {
		if len(c.asks) >= maxAsks && !a.crowded {
			a.crowded = true
			c.notice(fmt.Sprintf("%d permission requests are waiting, which is the limit; more are cancelled until some are answered", maxAsks), "")
		}
		a.Answer(id, "", acp.By(c.reg.settings.Host()))
		return
	}
	a.release()
	t, changed := a.merge(change)
	if changed {
		c.add(proto.ChatRecord{Kind: proto.RecordTool, Tool: &t})
	}
	known := a.tools[t.ID]
	input := slices.DeleteFunc([]string{known.Input, known.options, known.content}, func(part string) bool { return part == "" })
	q := &ask{Ask: proto.Ask{ID: proto.NewID('q'), Title: t.Title, Input: strings.TrimSpace(strings.Join(input, "\n"))}, of: a, request: id}
	for i, o := range request.Options[:min(len(request.Options), proto.MaxOptions)] {
		q.Options, q.options = append(q.Options, proto.AskOption{ID: strconv.Itoa(i + 1), Name: o.Name, Kind: o.Kind}), append(q.options, o.OptionID)
	}
	c.asks, a.lastKind = append(c.asks, q), ""
	c.add(proto.ChatRecord{Kind: proto.RecordAsk, Ask: &q.Ask})
	c.publish()
}

// Withdrawn implements [acp.Handler].
func (a *agent) Withdrawn(id json.RawMessage) {
	c := a.chat
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.asks, func(q *ask) bool { return bytes.Equal(q.request, id) }); i >= 0 {
		c.settle(c.asks[i], -1, nil)
	}
}

// Permit answers a permission request, and returns what was asked and answered.
func (c *Chat) Permit(by Caller, args proto.PermitArgs) (title, answer string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.asks, func(q *ask) bool { return q.ID == args.Ask })
	if i < 0 {
		return "", "", proto.Errorf(proto.CodeChanged, "that request is no longer waiting, so nothing was answered; look at the chat again")
	}
	q := c.asks[i]
	option := slices.IndexFunc(q.Options, func(o proto.AskOption) bool { return o.ID == args.Option })
	if option < 0 {
		return "", "", proto.Errorf(proto.CodeInvalid, "%.40q is not one of the answers; give a number from 1 to %d", args.Option, len(q.Options))
	}
	c.seenBy(by)
	c.settle(q, option, &by.Author)
	return q.Title, proto.Clean(q.Options[option].Name, proto.MaxTitle), nil
}

// settle answers a request with the option at an index, or with -1 as cancelled.
func (c *Chat) settle(q *ask, option int, by *proto.Author) {
	r, chosen, author := proto.ChatRecord{Kind: proto.RecordAnswer, Author: by, Ask: &proto.Ask{ID: q.ID, Title: q.Title}}, "", c.reg.settings.Host()
	if option >= 0 {
		r.Ask.Options, chosen = q.Options[option:option+1], q.options[option]
	}
	if by != nil {
		author = *by
	}
	c.asks, q.of.heard = slices.DeleteFunc(c.asks, func(other *ask) bool { return other == q }), time.Now()
	c.add(r)
	q.of.Answer(q.request, chosen, acp.By(author))
	c.publish()
}

func (c *Chat) withdrawAsks(by *proto.Author) {
	for len(c.asks) > 0 {
		c.settle(c.asks[0], -1, by)
	}
}
