package daemon

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/logsearch"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func (c *call) search(ctx context.Context) error {
	var args proto.SearchArgs
	if err := c.args(&args); err != nil {
		return err
	}
	search, err := logsearch.New(args)
	if err != nil {
		return err
	}
	reads, err := c.readsOf(args.Panes)
	if err == nil {
		err = c.reply(nil)
	}
	if err != nil {
		return err
	}
	c.listen(nil)
	var result proto.Searched
	for _, read := range reads {
		info := c.d.shown(c.who)(read.pane.Info())
		log, err := read.pane.Log()
		if err != nil {
			result.Unlogged = append(result.Unlogged, info.Name)
			continue
		}
		read.recordAdmission(nil)
		floor := read.floor()
		from := floor
		if args.Seconds > 0 {
			from = max(from, log.After(c.d.settings.Now().Add(-time.Duration(min(args.Seconds, math.MaxInt32)*float64(time.Second)))))
		}
		n, err := search.In(ctx, log, from, func(lines []proto.Found) error {
			if err := read.stillAdmitted(); err != nil {
				return err
			} else if read.floor() > floor {
				return errHistoryRevoked
			}
			return c.item(proto.SearchPart{Pane: &info, Lines: lines})
		})
		if result.Panes, result.Bytes = result.Panes+1, result.Bytes+n; err != nil {
			return err
		}
	}
	return c.item(proto.SearchPart{Result: &result})
}

// readsOf admits the caller to the log of each pane that refs name, just as a read of it would. With no
// refs it takes those to which they are admitted.
func (c *call) readsOf(refs []string) (reads []*call, err error) {
	op, wanted, found := operation{name: c.op.name, scope: onLog, need: access.Observe}, map[string]bool{}, map[string]bool{}
	for _, ref := range refs {
		wanted[ref] = true
	}
	for _, p := range c.d.panes.WithClosed() {
		name := p.Info().Name
		if len(refs) > 0 && !wanted[p.ID] && !wanted[name] || !c.d.knows(c.who, p) {
			continue
		}
		read := &call{d: c.d, who: c.who, op: op, request: c.request, pane: p, target: access.Pane(p.ID)}
		if read.verdict, err = read.admit(); err == nil {
			read.restsOn.Store(&read.verdict.Grant)
			reads, found[p.ID], found[name] = append(reads, read), true, true
		} else if len(refs) > 0 && !p.Closed() {
			read.recordAdmission(err)
			return nil, err
		}
	}
	if i := slices.IndexFunc(refs, func(ref string) bool { return !found[ref] }); i >= 0 {
		read := &call{d: c.d, who: c.who, op: op, pane: c.d.panes.Find(refs[i])}
		err = c.noSuchPane(refs[i])
		read.recordAdmission(err)
		return nil, err
	}
	return reads, nil
}
