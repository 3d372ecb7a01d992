package proto_test

import (
	"reflect"
	"testing"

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
