package client

import (
	"flag"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/purserhq/purser/proto"
)

func TestAPaneListKeepsUpWithItsUpdates(t *testing.T) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		t.Fatal("rapid has other flags")
	}
	rapid.Check(t, func(t *rapid.T) {
		var list paneList
		byID := map[string]proto.Pane{}
		ids := rapid.SliceOfDistinct(rapid.Map(rapid.IntRange(0, 7), strconv.Itoa), rapid.ID[string])
		for step := range 12 {
			u := proto.PaneUpdate{Reset: rapid.IntRange(0, 5).Draw(t, "reset") == 0, Gone: ids.Draw(t, "gone")}
			if u.Reset {
				clear(byID)
			}
			for _, id := range ids.Draw(t, "set") {
				byID[id] = proto.Pane{ID: id, PID: step, Created: time.Unix(rapid.Int64Range(0, 2).Draw(t, "created"), 0)}
				u.Set = append(u.Set, byID[id])
			}
			for _, id := range u.Gone {
				delete(byID, id)
			}
			list = list.with(u)
			if len(list) != len(byID) || !slices.IsSortedFunc(list, oldestFirst) || slices.ContainsFunc(list, func(p proto.Pane) bool { return !reflect.DeepEqual(p, byID[p.ID]) }) {
				t.Fatalf("the list is %+v, and should hold %+v", list, byID)
			}
		}
	})
}
