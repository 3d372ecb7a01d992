package client

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
)

// Notify says what a pane is doing, as its program would.
func (c *Client) Notify(ctx context.Context, pane string, args proto.NotifyArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpNotify, pane, args)
}

// Explain says which signal decided a pane's state, and what its prompt is.
func (c *Client) Explain(ctx context.Context, pane string) (proto.Explanation, error) {
	e, err := onPane[proto.Explanation](ctx, c, proto.OpExplain, pane, nil)
	e.Pane = inertPane(e.Pane)
	for i := range e.Signals {
		clean(&e.Signals[i].Source, (*string)(&e.Signals[i].State), &e.Signals[i].Why)
	}
	for i, line := range e.Prompt {
		e.Prompt[i] = proto.Clean("."+line, 4*proto.MaxCols)[1:] // with its indentation
	}
	return e, err
}

// Claim shows everyone that the caller is dealing with a pane's item, until it ends or is released.
func (c *Client) Claim(ctx context.Context, pane string, args proto.ClaimArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpClaim, pane, args)
}

// Release gives up a claim.
func (c *Client) Release(ctx context.Context, pane string, args proto.ClaimArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpRelease, pane, args)
}

// Snooze takes a pane's item off everyone's queue for a time, or with 0 puts it back.
func (c *Client) Snooze(ctx context.Context, pane string, length time.Duration) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpSnooze, pane, proto.SnoozeArgs{Seconds: length.Seconds()})
}

// Answer types an answer to the item that the caller saw, and to no other.
func (c *Client) Answer(ctx context.Context, pane string, args proto.AnswerArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpAnswer, pane, args)
}
