package pane

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
)

// maxWork bounds the panes of one family.
const maxWork = 16

// A work pane is wide, so that little of what a command prints is wrapped.
const workCols, workRows = 200, 50

// Work reserves the first free pane of a family of work panes. If none is free it starts one, or starts
// an ended one again, and says which with an event's kind.
func (r *Registry) Work(ctx context.Context, args proto.NewArgs, maker Maker) (x *Exec, started proto.EventKind, err error) {
	if err := proto.CheckName("pane", cmp.Or(args.Name, "work")); err != nil {
		return nil, "", err
	}
	r.hiring.Lock()
	defer r.hiring.Unlock()
	stem, count := cmp.Or(args.Name, "work"), 0
	family := strings.TrimPrefix(maker.ID+"/"+stem, "/")
	for _, p := range r.List() {
		member, ended := p.inFamily(family)
		if !member {
			continue
		}
		count++
		if x, _ = p.tryReserve(); x == nil {
			continue
		} else if ended && r.Respawn(ctx, p, proto.RespawnArgs{BaseEnv: args.BaseEnv}) == nil {
			return x, proto.EventRespawned, nil
		} else if !ended && p.free(ctx) {
			return x, "", nil
		}
		x.Release()
	}
	if count >= maxWork {
		return nil, "", proto.Errorf(proto.CodeBusy, "all %d work panes are busy; wait, or end what runs in them: `purser ls` lists them", maxWork)
	}
	name, release, err := r.reserve(stem, true)
	if err != nil {
		return nil, "", err
	}
	release()
	// Nobody is there to leave a pager, and wide rows keep programs from cutting theirs.
	args.Name, args.Size, args.Env = name, cmp.Or(args.Size, proto.Size{Cols: workCols, Rows: workRows}), slices.Concat([]string{"PAGER=cat", "GIT_PAGER=cat", "SYSTEMD_PAGER="}, args.Env)
	p, err := r.Start(ctx, args, maker)
	if err != nil {
		return nil, "", err
	}
	if err = p.change(func(rec *record) { rec.Work = family }); err == nil {
		x, err = p.Reserve(ctx)
	}
	return x, proto.EventCreated, err
}

func (p *Pane) inFamily(family string) (member, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rec.Work == family && !p.stopped, p.rec.Exit != nil
}

// free reports whether a work pane can take a command. One between a command's end and its prompt is waited for.
func (p *Pane) free(ctx context.Context) (free bool) {
	ctx, cancel := context.WithTimeout(ctx, promptGrace)
	defer cancel()
	p.await(ctx, func() bool {
		s := &p.rec.Shell
		free = s.Kind == "" || s.Phase == starting || s.Phase == atPrompt && !p.lineInUse() // an unmarked one is refused by name
		return s.Phase != running || s.Command != command{}
	})
	return free
}
