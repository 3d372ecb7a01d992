package fleet

import (
	"reflect"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// page is an update that is being filled.
type page struct {
	proto.FleetUpdate
	size int
}

func newPage() *page {
	return &page{FleetUpdate: proto.FleetUpdate{
		Panes: map[string]proto.PaneUpdate{}, Chats: map[string][]proto.Chat{},
		Grants: map[string][]proto.Grant{}, Requests: map[string][]proto.AccessRequest{},
	}}
}

// add adds whatever differs between two views of a machine.
func (p *page) add(before, after view) {
	sameRights := before.policy == after.policy && before.who.Role.Manages() == after.who.Role.Manages() &&
		(before.deadline.IsZero() || after.now.Before(before.deadline))
	samePanes, sameChats := before.panes.is(after.panes), reflect.DeepEqual(before.Chats, after.Chats)
	if !sameRights || !samePanes || !sameChats { // since they carry the names of panes and chats
		p.size += replace(p.Grants, after.ID, before.grants(), after.grants())
		p.size += replace(p.Requests, after.ID, before.requests(), after.requests())
	}
	known := before.visible()
	if !after.visible() {
		if known {
			p.Gone, p.size = append(p.Gone, after.ID), p.size+1
		}
		return
	}
	m := after.machine()
	if !known || !reflect.DeepEqual(m, before.machine()) {
		p.Machines, p.size = append(p.Machines, m), p.size+1
	}
	if !sameRights || !sameChats {
		p.size += replace(p.Chats, after.ID, before.chats(), after.chats())
	}
	if sameRights && samePanes {
		return
	}
	if panes := paneChanges(before, after, sameRights); !known || !panes.Empty() {
		panes.Reset = !known
		p.Panes[after.ID], p.size = panes, p.size+len(panes.Set)+len(panes.Gone)
	}
}

// replace puts a machine's list in lists if it has changed, and returns its weight in a page.
func replace[T any](lists map[string][]T, machineID string, before, after []T) int {
	if len(before)+len(after) == 0 || reflect.DeepEqual(before, after) {
		return 0
	}
	lists[machineID] = append([]T{}, after...)
	return 1 + len(after)
}

func paneChanges(before, after view, sameRights bool) (u proto.PaneUpdate) {
	for id, p := range after.panes.byID {
		old := before.panes.byID[id]
		if old == p && sameRights {
			continue
		}
		var had access.Caps
		if old != nil {
			had = before.held(access.Pane(id))
		}
		// A change to a field that this member cannot see is no change to them.
		switch held := after.held(access.Pane(id)); {
		case held == 0 && had != 0:
			u.Gone = append(u.Gone, id)
		case held == 0 || old == p && held == had && before.Name == after.Name:
		case had == 0 || !reflect.DeepEqual(after.pane(p, held), before.pane(old, had)):
			u.Set = append(u.Set, after.pane(p, held))
		}
	}
	for id := range before.panes.byID {
		if after.panes.byID[id] == nil && before.held(access.Pane(id)) != 0 {
			u.Gone = append(u.Gone, id)
		}
	}
	slices.SortFunc(u.Set, paneOrder)
	return u
}
