package daemon

import (
	"context"
	"errors"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/ports"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

const (
	// Nothing says when a program starts to listen, so a follower's list is looked at again: portLook after
	// the pane has printed, and then after pauses as long as its silence. A whole machine's has no one
	// pane to wait for, and is looked at every machineLook.
	portLook    = 400 * time.Millisecond
	machineLook = 2 * time.Second
)

func portOperations() []operation {
	return []operation{
		row(proto.OpPorts, onVisiblePanes, access.View, (*call).listPorts),
		{name: proto.OpForward, scope: onTarget, need: access.Ports, serve: (*call).holdForward, aim: (*call).aimAtPort},
		{name: proto.OpConnect, scope: onTarget, need: access.Ports, serve: (*call).connectPort, aim: (*call).aimAtPort},
	}
}

// rootOf returns the pid of the pane's program while that runs, and else 0: the pid may be another's by now.
func rootOf(info proto.Pane) int {
	if info.ExitCode != nil {
		return 0
	}
	return info.PID
}

// aimAtPort finds a port, which is missing unless the pane owns it now. Nothing is looked into for a caller who holds nothing on it.
func (c *call) aimAtPort() (aim, error) {
	var args proto.PortArgs
	if err := c.args(&args); err != nil {
		return aim{}, err
	} else if args.Port < 1 || args.Port > math.MaxUint16 {
		return aim{}, proto.Errorf(proto.CodeInvalid, "%d is not a port; give a number from 1 to 65535", args.Port)
	}
	ref := proto.Clean(c.request.Pane, 4*proto.MaxName)
	a := aim{target: access.Port(ref, args.Port), absent: c.noSuchPort(ref, args.Port), missing: true}
	p := c.d.panes.Find(c.request.Pane)
	if p == nil {
		if c.d.gate.Decide(c.who, access.View, access.AllPanes).Allowed {
			a.absent = c.noSuchPane(ref)
		}
		return a, nil
	}
	c.pane, a.target, a.missing = p, access.Port(p.ID, args.Port), false
	a.port.Addr = netip.AddrPortFrom(netip.Addr{}, uint16(args.Port))
	if c.d.gate.Decide(c.who, c.op.need, a.target).Held == 0 || args.Resume && c.op.name == proto.OpForward && ref == p.ID {
		return a, nil
	}
	var err error
	if a.port, err = c.d.ports.Claim(rootOf(p.Info()), uint16(args.Port)); errors.Is(err, ports.ErrNotOwned) {
		a.missing, err = true, nil
	}
	return a, err
}

// noSuchPort is the one answer for a port that is hidden, one that the pane does not own, and a pane that is not there.
func (c *call) noSuchPort(ref string, port int) error {
	machine, list := c.d.team.identity().name, "`purser ports` lists the ports"
	if !c.who.Local {
		list = "`purser ports --machine " + machine + "` lists the ports that you can see"
	}
	return proto.Errorf(proto.CodeNotFound, "nothing in %q on %s listens on port %d; %s", ref, machine, port, list)
}

// shownPort describes a port to the caller. Its Caps are empty if it is hidden.
func (c *call) shownPort(info proto.Pane, l ports.Listener) proto.Port {
	machine, number := c.d.team.identity(), int(l.Addr.Port())
	port := proto.Port{Pane: info.ID, Name: info.Name, Machine: machine.name, MachineID: machine.id, Port: number, PID: l.PID}
	if l.Addr.IsValid() {
		port.Address = l.Addr.Addr().String()
	}
	held := c.d.gate.Decide(c.who, access.View, access.Port(info.ID, number)).Held
	if port.Caps = held & (access.View | access.Ports); held.Has(access.Operate) {
		port.Program = proto.Clean(l.Program, proto.MaxName)
	}
	return port
}

// visiblePorts lists those that the caller may see: of one pane, or with nil of all, oldest pane first.
func (c *call) visiblePorts(watch *ports.Watch, only *pane.Pane) ([]proto.Port, error) {
	var infos []proto.Pane
	var roots []int
	for _, p := range c.d.panes.List() {
		if only == nil || p == only {
			info := p.Info()
			infos, roots = append(infos, info), append(roots, rootOf(info))
		}
	}
	listeners, err := watch.List(roots)
	visible := []proto.Port{}
	for i, info := range infos {
		for _, l := range listeners {
			if l.Root != roots[i] {
				continue
			} else if port := c.shownPort(info, l); port.Caps != 0 {
				visible = append(visible, port)
			}
		}
	}
	return visible, err
}

// knowsOfPorts reports whether the caller may know that a pane exists, though it shows them no port.
func (c *call) knowsOfPorts(p *pane.Pane) bool {
	gate := c.d.gate
	return gate.Decide(c.who, access.View, access.Pane(p.ID)).Held != 0 || slices.ContainsFunc(gate.Grants(), func(g access.Grant) bool {
		id, one := g.On.PaneID()
		return one && id == p.ID && gate.Decide(c.who, access.View, g.On).Grant == g.ID
	})
}

func (c *call) listPorts(ctx context.Context) error {
	var args proto.PortsArgs
	if err := c.args(&args); err != nil {
		return err
	}
	var only *pane.Pane
	if ref := c.request.Pane; ref != "" {
		if only = c.d.panes.Find(ref); only == nil {
			return c.noSuchPane(ref)
		}
	}
	watch := &ports.Watch{Finder: &c.d.ports.Finder}
	told, err := c.visiblePorts(watch, only)
	if err != nil {
		return err
	} else if only != nil && len(told) == 0 && !c.knowsOfPorts(only) {
		return c.noSuchPane(c.request.Pane)
	} else if err := c.reply(told); err != nil || !args.Follow {
		return err
	}
	c.listen(nil)
	return c.onPortsDue(ctx, only, func() error {
		now, err := c.visiblePorts(watch, only)
		if err == nil && !slices.Equal(now, told) {
			told, err = now, c.item(now)
		}
		return err
	})
}

// onPortsDue calls look whenever the ports of a pane, or with nil of any, may have changed, until ctx ends or it fails.
func (c *call) onPortsDue(ctx context.Context, only *pane.Pane, look func() error) error {
	for quietSince := time.Now(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(portLook):
		}
		var news <-chan struct{}
		policy, pause := c.d.gate.Next(), machineLook
		if only != nil {
			if news, pause = only.News(), time.Since(quietSince); news == nil { // it has ended, and may be respawned
				news = c.d.changes.next()
			}
		}
		if err := look(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-policy:
		case <-time.After(pause):
		case <-news:
			quietSince = time.Now()
		}
	}
}
