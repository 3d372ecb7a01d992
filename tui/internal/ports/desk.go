// Package ports is the console's part in ports: those of the selected pane, the list that F opens, and
// the forwards, which last as long as the console does.
package ports

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// settle lets a held key pass over panes without asking about each.
	settle = 150 * time.Millisecond
	// A lost list is asked for again after a pause that grows from settle to maxRetry.
	maxRetry = 10 * time.Second
)

// Desk follows the ports of one pane or machine at a time, and keeps the forwards. Its goroutines never
// wait for the console, which stands still while a pane is attached.
type Desk struct {
	ctx     context.Context
	env     *view.Env
	changed view.Bell
	serving sync.WaitGroup

	feed     *feed
	forwards []*forward
}

// feed is the attempts to follow one list.
type feed struct {
	of     view.PortsOf
	cancel context.CancelFunc
	latest atomic.Pointer[listing]
}

// listing is the last list that came, and why there has been none since, if that is a fault.
type listing struct {
	ports []proto.Port
	err   error
}

// NewDesk returns a desk that follows nothing. All that it starts ends with ctx.
func NewDesk(ctx context.Context, env *view.Env) *Desk {
	return &Desk{ctx: client.Passive(ctx), env: env, changed: view.NewBell()}
}

// Follow calls wake whenever there is something to [Desk.Take], until ctx ends.
func (d *Desk) Follow(ctx context.Context, wake func()) { d.changed.Follow(ctx, wake) }

// maySee reports whether any port on a machine could be shown to the person. Asking otherwise would only fill its audit log.
func (d *Desk) maySee(machineID string) bool {
	m, _ := d.env.Machine(machineID)
	return d.env.Reachable(machineID) && (m.Mine || m.Caps != 0 || slices.ContainsFunc(d.env.Fleet.Grants, func(g proto.Grant) bool {
		kind, _ := g.On.Split()
		return kind == access.KindPort && g.MachineID == machineID && d.env.Holds(g)
	}))
}

// Show follows a list, which may be the one that it follows already.
func (d *Desk) Show(of view.PortsOf) tea.Cmd {
	if !d.maySee(of.Machine) {
		d.Hide()
		return nil
	} else if d.feed != nil && d.feed.of == of {
		return nil
	}
	d.Hide()
	ctx, cancel := context.WithCancel(d.ctx)
	f, c := &feed{of: of, cancel: cancel}, d.env.Client
	d.feed = f
	return func() tea.Msg {
		var last []proto.Port
		for pause := settle; ; pause = min(2*pause, maxRetry) {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
			err := c.Ports(ctx, of.Machine, of.Pane, proto.PortsArgs{Follow: true}, func(ports []proto.Port) {
				last, pause = ports, settle
				if was := f.latest.Swap(&listing{ports: ports}); was != nil || len(ports) > 0 || of.Pane == "" {
					d.changed.Ring()
				}
			})
			if ctx.Err() != nil {
				return nil
			} else if proto.CodeOf(err) != proto.CodeUnreachable { // what may no longer be seen must go
				last = nil
			}
			f.latest.Store(&listing{last, err})
			d.changed.Ring()
		}
	}
}

// Hide follows nothing.
func (d *Desk) Hide() {
	if d.feed != nil {
		d.feed.cancel()
		d.feed = nil
	}
}

// listed returns a list if it is being followed and has come, and else nil.
func (d *Desk) listed(of view.PortsOf) *listing {
	if d.feed == nil || d.feed.of != of {
		return nil
	}
	return d.feed.latest.Load()
}

// Beside says in a few words what a pane listens on, and where that is forwarded. It is empty if there is nothing to say.
func (d *Desk) Beside(p proto.Pane) string {
	l := d.listed(view.PortsOf{Machine: p.MachineID, Pane: p.ID})
	if l == nil || len(l.ports) == 0 {
		return ""
	}
	var parts []string
	for _, r := range merge(l.ports) {
		part := strconv.Itoa(r.Port.Port)
		if f := d.forwardOf(r.Port); f != nil {
			part += " → " + f.address()
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return "port " + parts[0]
	}
	return "ports " + strings.Join(parts, ", ")
}

// name says which port p is.
func name(p proto.Port) string { return fmt.Sprintf("port %d of %s/%s", p.Port, p.Machine, p.Name) }
