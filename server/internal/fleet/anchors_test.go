package fleet

import (
	"slices"
	"testing"
	"time"

	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

func TestReconnectingInALoopDoesNotEvictOldAnchors(t *testing.T) {
	for _, pace := range []time.Duration{0, 100 * time.Millisecond, time.Second, 30 * time.Second} {
		var anchors []store.Anchor
		now, seq := time.Unix(1e9, 0), uint64(0)
		relink := func(times int, every time.Duration) {
			for range times {
				now, seq = now.Add(every), seq+1
				anchors, _ = new(anchoring).add(anchors, audit.Head{Seq: seq}, now)
			}
		}
		relink(90*24, time.Hour)
		honest := seq
		relink(min(3000, int(8*time.Hour/max(pace, 1))), pace)

		old := slices.IndexFunc(anchors, func(a store.Anchor) bool { return a.Seq > honest })
		if len(anchors) != maxAnchors || anchors[0].Seq != 1 || anchors[old-1].Seq != honest || old < maxAnchors/3 || anchors[maxAnchors-1].Seq != seq {
			t.Errorf("every %v: kept %d, of which %d are old and end at %d, not %d", pace, len(anchors), old, anchors[old-1].Seq, honest)
		}
	}
}
