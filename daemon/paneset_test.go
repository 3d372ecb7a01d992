package daemon

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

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

func TestPaneSetUpdatesKeepACopyInStep(t *testing.T) {
	a, b := proto.Pane{ID: "z", Created: time.Unix(1, 0)}, proto.Pane{ID: "y", Created: time.Unix(2, 0)}
	retitled := b
	retitled.Title = "new"
	source, replica := paneSet{}, paneReplica{}
	replica.Apply(proto.PaneUpdate{Set: []proto.Pane{{ID: "stale"}}})
	for i, step := range []struct {
		panes []proto.Pane
		want  proto.PaneUpdate
	}{
		{nil, proto.PaneUpdate{Reset: true}},
		{[]proto.Pane{a, b}, proto.PaneUpdate{Set: []proto.Pane{a, b}}},
		{[]proto.Pane{a, b}, proto.PaneUpdate{}},
		{[]proto.Pane{a, retitled}, proto.PaneUpdate{Set: []proto.Pane{retitled}}},
		{[]proto.Pane{retitled}, proto.PaneUpdate{Gone: []string{a.ID}}},
	} {
		u := source.replace(step.panes)
		replica.Apply(u)
		if !reflect.DeepEqual(u, step.want) || u.Empty() != (i == 2) || !reflect.DeepEqual(replica.List(), step.panes) {
			t.Errorf("step %d: the update %+v left %+v", i, u, replica.List())
		}
	}
}
