package proto_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestPaneFor(t *testing.T) {
	whole := proto.Pane{Title: "t", Message: "m", Viewers: []string{"ann"}, Command: []string{"sh"}, Dir: "/", Shared: []proto.Share{{Name: "bob"}}}
	for caps, want := range map[access.Caps]proto.Pane{
		access.Operate: whole,
		access.Control: {Title: "t", Message: "m", Viewers: []string{"ann"}},
		access.View:    {Title: "t", Viewers: []string{}},
	} {
		want.Caps = caps
		if got := whole.For(caps); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", caps, got)
		}
	}
}

func TestPaneSetUpdatesKeepACopyInStep(t *testing.T) {
	a, b := proto.Pane{ID: "z", Created: time.Unix(1, 0)}, proto.Pane{ID: "y", Created: time.Unix(2, 0)}
	retitled := b
	retitled.Title = "new"
	var source, replica proto.PaneSet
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
		u := source.Replace(step.panes)
		replica.Apply(u)
		if !reflect.DeepEqual(u, step.want) || u.Empty() != (i == 2) || !reflect.DeepEqual(replica.List(), step.panes) {
			t.Errorf("step %d: the update %+v left %+v", i, u, replica.List())
		}
	}
}
