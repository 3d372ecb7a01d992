package daemon

import (
	"context"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

// A watcher is told of a change at once, and of those that follow it no more often than this.
const watchInterval = 25 * time.Millisecond

// describe returns a pane as who may see it. Its Caps are empty if it is hidden.
func (d *Daemon) describe(p *pane.Pane, who access.Principal) proto.Pane {
	info, machine := p.Info(), d.team.identity()
	info.Machine, info.MachineID, info.Shared = machine.name, machine.id, d.gate.Shares(p.ID)
	held, _ := d.gate.Rights(who, p.ID)
	return info.For(held)
}

func (d *Daemon) visiblePanes(who access.Principal) []proto.Pane {
	visible := []proto.Pane{}
	for _, p := range d.panes.List() {
		if info := d.describe(p, who); info.Caps != 0 {
			visible = append(visible, info)
		}
	}
	return visible
}

// watchPanes reports the panes that who may see, and then each change, until ctx ends.
func (d *Daemon) watchPanes(ctx context.Context, who access.Principal, report func(proto.PaneUpdate) error) error {
	var told proto.PaneSet
	for {
		changed := d.changes.next()
		if update := told.Replace(d.visiblePanes(who)); !update.Empty() {
			if err := report(update); err != nil {
				return err
			}
		}
		rested := time.Now().Add(watchInterval)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		}
		time.Sleep(time.Until(rested))
	}
}

func (c *call) list(context.Context) error { return c.reply(c.d.visiblePanes(c.who)) }

func (c *call) watch(ctx context.Context) error {
	if err := c.reply(nil); err != nil {
		return err
	}
	c.listen(nil)
	return c.d.watchPanes(ctx, c.who, func(u proto.PaneUpdate) error { return c.item(u) })
}

func (c *call) get(context.Context) error { return c.replyPane(nil) }

// replyPane answers with the pane as it now is, unless there was an error.
func (c *call) replyPane(err error) error {
	if err != nil {
		return err
	}
	return c.reply(c.d.describe(c.pane, c.who))
}

func (c *call) newPane(ctx context.Context) (err error) {
	var args proto.NewArgs
	if err = c.args(&args); err == nil {
		c.pane, err = c.d.panes.Start(ctx, args)
	}
	return c.replyPane(err)
}

func (c *call) respawn(ctx context.Context) error {
	var args proto.RespawnArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyPane(c.d.panes.Respawn(ctx, c.pane, args.BaseEnv))
}

func (c *call) closePane(context.Context) error { return c.replyPane(c.d.panes.Close(c.pane)) }

func (c *call) acknowledge(context.Context) error { return c.replyPane(c.pane.Acknowledge()) }

func (c *call) title(context.Context) error { return c.withText(c.pane.SetTitle) }

func (c *call) signal(context.Context) error { return c.withText(c.pane.Signal) }

func (c *call) rename(context.Context) error {
	return c.withText(func(name string) error { return c.d.panes.Rename(c.pane, name) })
}

func (c *call) withText(do func(string) error) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyPane(do(args.Text))
}

func (c *call) screen(context.Context) error {
	var args proto.ScreenArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.reply(c.pane.Screen(args.History, c.floor()))
}

func (c *call) history(context.Context) error {
	var args proto.HistoryArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.reply(c.pane.History(args, c.floor()))
}

func (c *call) read(ctx context.Context) error {
	var args proto.ReadArgs
	if err := c.args(&args); err != nil {
		return err
	}
	var news <-chan struct{}
	if args.Follow {
		news = c.pane.News()
	}
	out, err := c.pane.Read(args, c.floor())
	if err == nil {
		err = c.reply(out)
	}
	if err != nil || !args.Follow {
		return err
	}
	c.listen(nil)
	for err == nil {
		if out.NextOffset >= out.Total || out.NextOffset == out.Offset { // caught up
			if news == nil {
				return proto.Errorf(proto.CodeExited, "the pane has ended")
			}
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-news:
			}
			time.Sleep(watchInterval) // gather a little, rather than read the log for each byte
		}
		news, args.From = c.pane.News(), out.NextOffset
		if out, err = c.pane.Read(args, c.floor()); err == nil && (out.NextOffset > args.From || out.Gap) {
			err = c.item(out)
		}
	}
	return err
}

func (c *call) send(ctx context.Context) error {
	var args proto.SendArgs
	if err := c.args(&args); err != nil {
		return err
	}
	if args.Bytes < 0 || args.Bytes > proto.MaxInput {
		return proto.Errorf(proto.CodeTooLarge, "one send can hold %d MiB; nothing was typed, so split it", proto.MaxInput>>20)
	}
	var keys []screen.Key
	for name := range strings.FieldsSeq(strings.Join(args.Keys, " ")) {
		key, err := screen.ParseKey(name)
		if err != nil {
			return proto.Errorf(proto.CodeInvalid, "%v", err)
		}
		keys = append(keys, key)
	}
	if args.Enter {
		keys = append(keys, screen.Key{Code: screen.KeyEnter})
	}
	if err := c.reply(nil); err != nil {
		return err
	}
	var text []byte
	for len(text) < args.Bytes {
		kind, payload, err := c.ReadFrame(min(args.Bytes-len(text), proto.MaxRequest))
		if err != nil {
			return err
		} else if kind == proto.FrameInput {
			text = append(text, payload...)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, proto.SendTimeout)
	defer cancel()
	sent, err := c.pane.Send(ctx, c.caller(), text, keys)
	if err != nil {
		return err
	}
	return c.WriteJSON(proto.FrameItem, sent)
}
