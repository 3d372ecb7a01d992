package daemon

import (
	"context"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/tmux"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

func (c *call) adopt(ctx context.Context) error {
	var (
		args  proto.AdoptArgs
		panes []*pane.Pane
	)
	err := c.args(&args)
	if err != nil {
		return err
	}
	entry := c.entry(audit.Adopted)
	if entry.Detail = proto.TmuxSocket(args.Socket); args.Stop {
		entry.Event = audit.Unadopted
		panes, err = c.d.panes.Unadopt(entry.Detail, false)
	} else if server, findErr := tmux.Find(ctx, args.Program, entry.Detail); findErr != nil {
		return findErr
	} else {
		defer c.d.audit.Record(entry) // it stands even if not all of the panes have come
		panes, err = c.d.panes.Adopt(ctx, server)
	}
	if err != nil {
		return err
	} else if args.Stop {
		c.d.audit.Record(entry)
	}
	listed, shown := []proto.Pane{}, c.d.shown(c.who)
	for _, p := range panes {
		listed = append(listed, shown(p.Info()))
	}
	return c.reply(listed)
}

// imported lists a pane that comes with a past, which no grant from before then reaches without history.
func (d *Daemon) imported(id string, offset int64, list func()) {
	d.flooring.Lock()
	defer d.flooring.Unlock()
	d.gate.SetFloor(id, offset)
	list()
}
