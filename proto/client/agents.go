package client

import (
	"context"

	"github.com/purserhq/purser/proto"
)

// NewAgent makes a briefed agent on a machine.
func (c *Client) NewAgent(ctx context.Context, machine string, args proto.AgentArgs) (proto.Agent, error) {
	return call[proto.Agent](ctx, c, proto.OpAgentNew, machine, "", args)
}

// Agents lists a machine's briefed agents, oldest first.
func (c *Client) Agents(ctx context.Context, machine string) ([]proto.Agent, error) {
	return call[[]proto.Agent](ctx, c, proto.OpAgentList, machine, "", nil)
}

// StartAgent starts one in a pane or a chat.
func (c *Client) StartAgent(ctx context.Context, machine string, args proto.StartAgentArgs) (proto.Agent, error) {
	return call[proto.Agent](ctx, c, proto.OpAgentStart, machine, "", args)
}

// Brief returns an agent's brief as it now is, made safe to print.
func (c *Client) Brief(ctx context.Context, machine, agent string) (string, error) {
	brief, err := call[proto.TextArgs](ctx, c, proto.OpAgentBrief, machine, "", proto.TextArgs{Text: agent})
	return proto.CleanText(brief.Text, proto.MaxMessage), err
}

// Backfill appends to briefs the sections that they lack.
func (c *Client) Backfill(ctx context.Context, machine string, args proto.BackfillArgs) ([]proto.Backfilled, error) {
	return call[[]proto.Backfilled](ctx, c, proto.OpAgentBackfill, machine, "", args)
}

// RemoveAgent ends an agent and its credential. The panes that it made run on.
func (c *Client) RemoveAgent(ctx context.Context, machine string, args proto.RemoveAgentArgs) (proto.Agent, error) {
	return call[proto.Agent](ctx, c, proto.OpAgentRemove, machine, "", args)
}
