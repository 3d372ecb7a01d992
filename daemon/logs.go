package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/playback"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// knows reports whether who may know of a pane. One that was closed before their grant began is history.
func (d *Daemon) knows(who access.Principal, p *pane.Pane) bool {
	target := access.Pane(p.ID)
	if held, _ := d.gate.Rights(who, target); held == 0 || !p.Closed() {
		return held != 0
	}
	viewing, _ := d.gate.Since(who, target)
	return !p.Info().Closed.Before(viewing)
}

// findLog returns the pane with that id or name, or else the last such closed one that who may know of.
func (d *Daemon) findLog(who access.Principal, ref string) *pane.Pane {
	for _, p := range slices.Backward(d.panes.WithClosed()) {
		if p.Is(ref) && d.knows(who, p) {
			return p
		}
	}
	return d.panes.Find(ref) // to be refused, and the refusal recorded
}

func (d *Daemon) closedPanes(who access.Principal) []proto.Pane {
	closed, shown := []proto.Pane{}, d.shown(who)
	for _, p := range d.panes.WithClosed() {
		if p.Closed() && d.knows(who, p) {
			closed = append(closed, shown(p.Info()))
		}
	}
	return closed
}

func (c *call) forget(context.Context) (err error) {
	if !c.pane.Closed() {
		err = c.close()
	}
	if c.d.panes.Find(c.pane.ID) == nil {
		err = errors.Join(err, c.d.panes.Forget(c.pane), c.d.journal.Forget(c.pane.ID))
		c.d.audit.Record(c.entry(audit.Forgotten))
	}
	return c.replyPane(err)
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

func (c *call) replay(ctx context.Context) error {
	var args proto.ReplayArgs
	log, err := c.pane.Log()
	if err = errors.Join(err, c.args(&args)); err != nil {
		return err
	}
	if args.From < 0 || args.From > log.End() {
		return proto.Errorf(proto.CodeInvalid, "offset %d is not in the log, which runs from 0 to %d; take one from `purser grep --json`", args.From, log.End())
	}
	floor := c.floor()
	tape := playback.Open(log, floor)
	if err := c.reply(proto.Recording{Pane: c.d.shown(c.who)(c.pane.Info()), Start: tape.Start, End: tape.End}); err != nil {
		return err
	}
	c.listen(nil)
	return tape.Play(ctx, args, func(part proto.ReplayPart) error {
		if c.floor() > floor {
			return errHistoryRevoked
		}
		return c.item(part)
	})
}

var errHistoryRevoked = proto.Errorf(proto.CodeAccessRevoked, "your access to what the pane printed earlier has ended")
