package client

import (
	"cmp"
	"maps"
	"slices"

	"github.com/purserhq/purser/proto"
)

// picture is what the server has said of the fleet. The zero value is empty, and can only be read.
type picture struct {
	machines map[string]proto.Machine
	panes    map[string]paneList
	chats    map[string][]proto.Chat
	grants   map[string][]proto.Grant
	requests map[string][]proto.AccessRequest
	members  []proto.Member
	groups   []proto.Group
	// order holds the machines' ids by their names, and is nil while it is out of date.
	order []string
}

func newPicture() picture {
	return picture{
		machines: map[string]proto.Machine{}, panes: map[string]paneList{}, chats: map[string][]proto.Chat{},
		grants: map[string][]proto.Grant{}, requests: map[string][]proto.AccessRequest{},
	}
}

func (p *picture) apply(u proto.FleetUpdate) {
	for _, m := range u.Machines {
		if old, known := p.machines[m.ID]; !known || old.Name != m.Name {
			p.order = nil
		}
		p.machines[m.ID] = m
	}
	for id, change := range u.Panes {
		for i, pane := range change.Set {
			change.Set[i] = inertPane(pane)
		}
		p.panes[id] = p.panes[id].with(change)
	}
	for id, chats := range u.Chats {
		p.chats[id] = inertChats(chats)
	}
	maps.Copy(p.grants, u.Grants)
	maps.Copy(p.requests, u.Requests)
	for _, id := range u.Gone {
		p.order = nil
		delete(p.machines, id)
		delete(p.panes, id)
		delete(p.chats, id)
	}
	if u.Groups != nil {
		p.groups = *u.Groups
	}
	if u.Members != nil {
		p.members = *u.Members
	}
}

func (p *picture) byName() []string {
	if p.order == nil {
		type named struct{ name, id string }
		all := make([]named, 0, len(p.machines))
		for id, m := range p.machines {
			all = append(all, named{m.Name, id})
		}
		slices.SortFunc(all, func(a, b named) int { return cmp.Compare(a.name, b.name) })
		for _, m := range all {
			p.order = append(p.order, m.id)
		}
	}
	return p.order
}

func (p *picture) allGrants() []proto.Grant {
	return joined(p.grants, func(a, b proto.Grant) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
}

func (p *picture) allRequests() []proto.AccessRequest {
	return joined(p.requests, func(a, b proto.AccessRequest) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
}

func joined[T any](parts map[string][]T, order func(a, b T) int) []T {
	all := []T{}
	for _, part := range parts {
		all = append(all, part...)
	}
	slices.SortFunc(all, order)
	return all
}

// paneList is a machine's panes, oldest first.
type paneList []proto.Pane

func oldestFirst(a, b proto.Pane) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

// with returns the list after an update, reusing its memory. It sorts only when a pane has come.
func (l paneList) with(u proto.PaneUpdate) paneList {
	var fresh []proto.Pane
	if u.Reset {
		l, fresh = nil, u.Set
	} else {
		for _, p := range u.Set {
			if at, found := slices.BinarySearchFunc(l, p, oldestFirst); found {
				l[at] = p
			} else {
				fresh = append(fresh, p)
			}
		}
	}
	if len(fresh) > 0 {
		l = append(without(l, fresh, func(p proto.Pane) string { return p.ID }), fresh...)
		slices.SortFunc(l, oldestFirst)
	}
	return without(l, u.Gone, func(id string) string { return id })
}

func without[T any](l paneList, these []T, id func(T) string) paneList {
	if len(l) == 0 || len(these) == 0 {
		return l
	}
	gone := make(map[string]bool, len(these))
	for _, v := range these {
		gone[id(v)] = true
	}
	return slices.DeleteFunc(l, func(p proto.Pane) bool { return gone[p.ID] })
}
