package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/alert"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

const (
	maxSnooze = 30 * 24 * time.Hour
	// maxAnswer bounds an answer's text. More than that is a send.
	maxAnswer = 4000
)

func (c *call) acknowledge(context.Context) error { return c.replyPane(c.pane.Acknowledge()) }

func (c *call) notify(context.Context) error {
	var args proto.NotifyArgs
	if err := c.args(&args); err != nil {
		return err
	}
	if err := checkState(args.State); err != nil {
		return err
	}
	if h := args.Hook; h != nil {
		h.Agent, h.Event, h.Session = proto.Clean(h.Agent, proto.MaxName), proto.Clean(h.Event, proto.MaxName), proto.Clean(h.Session, proto.MaxTitle)
		if h.Transcript = proto.Clean(h.Transcript, maxRecorded); h.Agent == "" {
			return proto.Errorf(proto.CodeInvalid, "a hook must name its agent")
		}
	}
	return c.replyPane(c.pane.Notify(args))
}

func checkState(state proto.State) error {
	if !slices.Contains([]proto.State{"", proto.Working, proto.NeedsYou, proto.Done, proto.Failed, proto.Idle, proto.Unknown}, state) {
		return proto.Errorf(proto.CodeInvalid, "%.40q is not a state; use needs-you, working, done, failed, idle or unknown", state)
	}
	return nil
}

func (c *call) explain(context.Context) error {
	e := c.pane.Explain(c.floor())
	e.Pane = c.d.shown(c.who)(e.Pane)
	return c.reply(e)
}

func (c *call) claim(context.Context) error {
	var args proto.ClaimArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyPane(c.pane.Claim(c.caller(), c.op.name == proto.OpClaim, args.Force))
}

func (c *call) snooze(context.Context) error {
	var args proto.SnoozeArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Seconds < 0 || args.Seconds > maxSnooze.Seconds() {
		return proto.Errorf(proto.CodeTooLarge, "a snooze can last up to %s; give a shorter one, or acknowledge the item", proto.FormatDuration(maxSnooze))
	}
	return c.replyPane(c.pane.Snooze(time.Duration(args.Seconds * float64(time.Second))))
}

func (c *call) answer(ctx context.Context) error {
	var args proto.AnswerArgs
	if err := c.args(&args); err != nil {
		return err
	}
	keys, err := parseKeys(args.Keys)
	switch {
	case err != nil:
		return err
	case len(args.Text) > maxAnswer:
		return proto.Errorf(proto.CodeTooLarge, "an answer can have %d bytes, so nothing was typed; use `purser send` for more", maxAnswer)
	case args.Text == "" && len(keys) == 0 && !args.Enter:
		return proto.Errorf(proto.CodeInvalid, "the answer is empty; give some text, a key or Enter")
	}
	ctx, cancel := context.WithTimeout(ctx, proto.SendTimeout)
	defer cancel()
	return c.replyPane(c.pane.Answer(ctx, c.caller(), args.Item, []byte(args.Text), keys, args.Enter))
}

// sendAlerts runs until ctx ends. With nowhere to send them, it does not look at the panes.
func (d *Daemon) sendAlerts(ctx context.Context) {
	defer d.alerts.Wait()
	_ = d.onChange(ctx, func() error { // it ends only with ctx
		var panes []proto.Pane
		config := alert.Config(d.config.Load().Alerts)
		if config.Webhook+config.Ntfy != "" {
			panes = d.visiblePanes(access.Principal{Local: true})
			for _, one := range d.visibleChats(access.Principal{Local: true}, d.chats.List()) {
				panes = append(panes, one.Row())
			}
		}
		d.alerts.Follow(ctx, config, panes)
		return nil
	})
}
