package fleet

import (
	"context"
	"errors"
	"reflect"

	"github.com/purserhq/purser/proto"
)

var errReplaced = errors.New("a newer link replaced it")

// reader takes in the reports that come up one link.
type reader struct {
	fleet   *Fleet
	machine *machine
	link    *uplink
	// id and name are the machine's when the link came up.
	id, name      string
	version, os   string
	panes         summary
	reset, warned bool
	anchoring     anchoring
}

// readReports takes in first and all that follow it.
func (f *Fleet) readReports(ctx context.Context, m *machine, l *uplink, first report) error {
	f.mu.Lock()
	in := &reader{fleet: f, machine: m, link: l, id: m.ID, name: m.Name, panes: m.panes}
	f.mu.Unlock()
	in.version, in.os = proto.Clean(first.Hello.Version, maxWordBytes), proto.Clean(first.Hello.OS, maxWordBytes)
	for r := first; ; {
		if err := in.take(ctx, r); err != nil {
			return err
		}
		r = report{}
		if err := l.control.ReadLine(&r, proto.MaxMessage); err != nil {
			return err
		}
	}
}

// take acts on a report. If the store fails it ends the link, and the daemon says it all again on the next; but not for what a
// machine says in the ordinary course, or a full disk would put it out of everyone's reach.
func (in *reader) take(ctx context.Context, r report) error {
	if err := in.readPanes(r); err != nil {
		return err
	}
	orphans, err := in.publish(r)
	t := in.fleet.team
	if err == nil && r.Anchor != nil {
		err = in.anchor(ctx, *r.Anchor)
	}
	if err == nil && len(orphans) > 0 {
		_ = t.DropRequests(ctx, in.id, orphans) // failing that, they run out
	}
	if err == nil && len(r.Revoked) > 0 && t.RevokedOn(ctx, in.id, r.Revoked) != nil {
		in.fleet.revokeLater(in.id, r.Revoked)
	}
	if err == nil && r.Confirm != "" {
		err = t.Confirm(ctx, in.id, r.Confirm)
	}
	if err == nil && r.Leave {
		err = t.Leave(ctx, in.id)
	}
	return err
}

func (in *reader) readPanes(r report) error {
	if r.Panes == nil {
		return nil
	}
	update := r.Panes.PaneUpdate
	update.Set = r.Panes.Set
	if in.reset = in.reset || update.Reset; !in.reset {
		return proto.Errorf(proto.CodeInvalid, "a link's first report of panes must be a reset; upgrade purser on this machine")
	}
	var dropped int
	if in.panes, dropped = in.panes.with(update); dropped > 0 && !in.warned {
		in.warned = true
		in.fleet.log.Warn("some panes are malformed or past the limits, and are not listed", "machine", in.name)
	}
	return nil
}

// publish changes the live picture, all at once so that no pane is ever shown above the ceiling that
// came with it. It returns the ids of requests whose panes have closed.
func (in *reader) publish(r report) (orphans []string, _ error) {
	f, m, l := in.fleet, in.machine, in.link
	if r.Facts != nil {
		*r.Facts = cleanFacts(*r.Facts)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.link != l {
		return nil, errReplaced
	} else if m.removed {
		return nil, nil
	}
	if r.Facts != nil && !reflect.DeepEqual(*r.Facts, m.Facts) {
		m.Facts = *r.Facts
		f.index(m)
		f.summaryChanged(m)
	}
	if r.Chats != nil {
		m.Chats = *r.Chats
		f.summaryChanged(m)
	}
	if r.Panes != nil {
		for _, request := range m.Requests {
			if id, one := request.On.PaneID(); one && m.Ceiling != 0 && m.panes.byID[id] != nil && in.panes.byID[id] == nil {
				orphans = append(orphans, request.ID)
			}
		}
		m.panes, m.Version, m.OS = in.panes, in.version, in.os
		f.setOnline(m, true)
		f.summaryChanged(m)
	}
	if v := r.Vitals; v != nil && m.online { // not stored: they are stale by the next start
		m.vitals = proto.Vitals{Load: max(v.Load, 0), CPUs: max(v.CPUs, 0), LatencyMS: max(v.LatencyMS, 0)}
		f.vitalsChanged(m)
	}
	m.applied = max(m.applied, r.Applied)
	f.changed(m)
	return orphans, nil
}
