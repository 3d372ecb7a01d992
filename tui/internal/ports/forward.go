package ports

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxForwards bounds a console's, each of which holds a stream.
const maxForwards = 32

type forward struct {
	*client.Forward
	stop context.CancelFunc
	// team is the one that it goes through, if it leads to another machine.
	team string
	// refusal is why the last connection was refused, if it was, and ended why the forward is over.
	refusal, ended atomic.Pointer[string]
}

func (f *forward) address() string { return fmt.Sprint("localhost:", f.Local.Port()) }

func (d *Desk) forwardOf(p proto.Port) *forward {
	if i := slices.IndexFunc(d.forwards, func(f *forward) bool { return id(f.Port) == id(p) }); i >= 0 {
		return d.forwards[i]
	}
	return nil
}

// open is the work of forwarding a port. The wait for it ends with ctx, but the forward only with the desk.
func (d *Desk) open(ctx context.Context, p proto.Port) view.Outcome {
	life, stop := context.WithCancel(d.ctx)
	abandon := context.AfterFunc(ctx, stop)
	opened, err := d.env.Client.Forward(life, client.Ref(proto.Pane{ID: p.Pane, MachineID: p.MachineID}), p.Port, 0)
	if abandon(); err != nil {
		stop()
		return view.Outcome{Err: err}
	}
	f := &forward{Forward: opened, stop: stop}
	return view.Outcome{
		Change: func() { d.serve(f) },
		Say:    fmt.Sprintf("%s leads to %s until you quit; %s copies the address", f.address(), name(p), keys.LabelIn(keys.OnPort, keys.Copy)),
	}
}

func (d *Desk) serve(f *forward) {
	if !d.env.IsHere(f.Port.MachineID) {
		f.team = d.env.Fleet.Me.Team
	}
	d.set(append(d.forwards, f))
	d.serving.Go(func() {
		defer f.stop()
		err := f.Serve(func(err error) {
			var why *string
			if err != nil {
				why = new(err.Error())
			}
			if was := f.refusal.Swap(why); was != nil || why != nil {
				d.changed.Ring()
			}
		})
		f.ended.Store(new(err.Error()))
		d.changed.Ring()
	})
}

func (d *Desk) set(forwards []*forward) { d.forwards, d.env.Forwards = forwards, len(forwards) }

func (d *Desk) close(f *forward) {
	f.stop()
	d.set(slices.DeleteFunc(d.forwards, func(other *forward) bool { return other == f }))
}

// Take drops the forwards that have ended by themselves, or were through a team that the console has left, and says why.
func (d *Desk) Take() (news string) {
	var ends []string
	for _, f := range slices.Clone(d.forwards) {
		why := f.ended.Load()
		if f.team != "" && f.team != d.env.Fleet.Me.Team {
			why = new("the console is no longer in its team")
		}
		if why != nil {
			d.close(f)
			ends = append(ends, fmt.Sprintf("%s no longer leads to %s: %s", f.address(), name(f.Port), *why))
		}
	}
	return strings.Join(ends, "; ")
}

// Close ends every forward, and returns a line that says so, if there were any.
func (d *Desk) Close() (farewell string) {
	d.Hide()
	var closed []string
	for _, f := range d.forwards {
		f.stop()
		closed = append(closed, fmt.Sprintf("%s (%s)", f.address(), name(f.Port)))
	}
	if d.serving.Wait(); len(closed) == 0 {
		return ""
	}
	p := d.forwards[0].Port
	return fmt.Sprintf("closed %s with the console: %s; `purser forward %s/%s %d` runs one by itself",
		theme.Count(len(closed), "forward"), strings.Join(closed, ", "), p.Machine, p.Name, p.Port)
}
