package daemon

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/screen"
)

// A watcher is told of a change at once, and of those that follow it no more often than this.
const watchInterval = 25 * time.Millisecond

// shown returns a function that gives a pane as who may see it now. Its Caps are empty if it is hidden.
func (d *Daemon) shown(who access.Principal) func(proto.Pane) proto.Pane {
	machine, shares := d.team.identity(), sync.OnceValue(d.gate.Shares)
	return func(info proto.Pane) proto.Pane {
		held := d.gate.Decide(who, access.View, access.Pane(info.ID)).Held
		if info.Machine, info.MachineID = machine.name, machine.id; held.Has(access.Operate) {
			info.Shared = shares()(access.Pane(info.ID))
		}
		if who.Guest {
			info.PID, info.Tmux, info.MachineID, info.ClaimedBy = 0, "", "", nil
		}
		return info.For(held)
	}
}

func (d *Daemon) visiblePanes(who access.Principal) []proto.Pane {
	visible, shown := []proto.Pane{}, d.shown(who)
	for _, p := range d.panes.List() {
		if info := shown(p.Info()); info.Caps != 0 {
			visible = append(visible, info)
		}
	}
	return visible
}

// onChange calls look now, and again whenever a pane, a chat, the policy or the audit log's head changes, until ctx ends or it fails.
func (d *Daemon) onChange(ctx context.Context, look func() error) error {
	for {
		changed := d.changes.next()
		if err := look(); err != nil {
			return err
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

func (c *call) list(context.Context) error {
	var args proto.ListArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Closed {
		return c.reply(c.d.closedPanes(c.who))
	}
	return c.reply(c.d.visiblePanes(c.who))
}

func (c *call) watch(ctx context.Context) error {
	if err := c.reply(nil); err != nil {
		return err
	}
	c.listen(nil)
	var told paneSet
	var named identity
	var chats []proto.Chat
	return c.d.onChange(ctx, func() error {
		if now := c.d.team.identity(); now != named {
			told, named = paneSet{}, now
		}
		update := proto.MachineUpdate{PaneUpdate: told.replace(c.d.visiblePanes(c.who)), Chats: changed(&chats, c.d.visibleChats(c.who, c.d.chats.List()))}
		if !update.Empty() || update.Chats != nil {
			return c.item(update)
		}
		return nil
	})
}

// changed returns a list if it is not the one last told, which it then becomes. Otherwise it returns nil.
func changed[T any](told *[]T, now []T) *[]T {
	if reflect.DeepEqual(*told, now) {
		return nil
	}
	*told = now
	return &now
}

func (c *call) get(context.Context) error { return c.replyPane(nil) }

// replyPane answers with the pane as it now is, unless there was an error.
func (c *call) replyPane(err error) error {
	if err != nil {
		return err
	}
	return c.reply(c.d.shown(c.who)(c.pane.Info()))
}

func (c *call) newPane(ctx context.Context) (err error) {
	var args proto.NewArgs
	if err = c.args(&args); err == nil {
		maker := c.maker(&args)
		c.pane, err = c.d.panes.Start(ctx, args, maker)
	}
	return c.replyPane(c.recordProgram(audit.Launched, err))
}

func (c *call) respawn(ctx context.Context) error {
	var args proto.RespawnArgs
	if err := c.args(&args); err != nil {
		return err
	}
	return c.replyPane(c.recordProgram(audit.Respawned, c.d.panes.Respawn(ctx, c.pane, args)))
}

func (c *call) closePane(context.Context) error { return c.replyPane(c.close()) }

func (c *call) close() error {
	err := c.d.panes.Close(c.pane)
	if c.d.panes.Find(c.pane.ID) == nil { // it can be closed, and still leave processes behind
		_ = c.recordProgram(audit.Closed, nil)
	}
	return err
}

func (c *call) suspend(context.Context) error {
	changed, err := c.pane.Suspend(cmp.Or(c.d.name(c.who), "someone"))
	if changed {
		c.d.audit.Record(c.entry(audit.Suspended))
	}
	return c.replyPane(err)
}

func (c *call) resume(ctx context.Context) error {
	var args proto.ResumeArgs
	if err := c.args(&args); err != nil {
		return err
	}
	var keys []screen.Key
	if args.Enter {
		keys = append(keys, screen.Key{Code: screen.KeyEnter})
	}
	ctx, cancel := context.WithTimeout(ctx, proto.SendTimeout)
	defer cancel()
	was := c.pane.Info().Suspended
	err := c.pane.Resume(ctx, c.caller(), []byte(args.Input), keys)
	if was && !c.pane.Info().Suspended {
		c.d.audit.Record(c.entry(audit.Resumed))
	}
	return c.replyPane(err)
}

func (c *call) title(context.Context) error { return c.withText(c.pane.SetTitle) }

func (c *call) signal(context.Context) error {
	return c.withText(func(name string) error { return c.pane.Signal(c.caller(), name) })
}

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

func parseKeys(names []string) (keys []screen.Key, err error) {
	for name := range strings.FieldsSeq(strings.Join(names, " ")) {
		key, err := screen.ParseKey(name)
		if err != nil {
			return nil, proto.Errorf(proto.CodeInvalid, "%v", err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (c *call) send(ctx context.Context) error {
	var args proto.SendArgs
	if err := c.args(&args); err != nil {
		return err
	}
	if args.Bytes < 0 || args.Bytes > proto.MaxInput {
		return proto.Errorf(proto.CodeTooLarge, "one send can hold %d MiB; nothing was typed, so split it", proto.MaxInput>>20)
	}
	keys, err := parseKeys(args.Keys)
	if err != nil {
		return err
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
	sent, err := c.pane.Send(ctx, c.caller(), pane.Input{Text: text, Keys: keys, Paste: args.Paste, Strict: args.Strict, Force: args.Force})
	if err != nil {
		return err
	}
	return c.WriteJSON(proto.FrameItem, sent)
}
