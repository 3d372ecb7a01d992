package server

import (
	"cmp"
	"maps"
	"slices"

	"github.com/purserhq/purser/proto"
)

// paneReplica is what the receiver of some updates knows, by id.
type paneReplica map[string]proto.Pane

func (r paneReplica) Apply(u proto.PaneUpdate) {
	if u.Reset {
		clear(r)
	}
	for _, p := range u.Set {
		r[p.ID] = p
	}
	for _, id := range u.Gone {
		delete(r, id)
	}
}

// List returns the panes, oldest first.
func (r paneReplica) List() []proto.Pane {
	return slices.SortedFunc(maps.Values(r), func(a, b proto.Pane) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}
