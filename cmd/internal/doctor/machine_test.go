package doctor

import (
	"testing"

	"github.com/purserhq/purser/proto"
)

func TestADiskIsJudgedByWhatIsFree(t *testing.T) {
	for _, c := range []struct {
		free               uint64
		readOnly, noInodes bool
		want               proto.Verdict
	}{
		{free: diskLow, want: proto.Sound}, {free: diskLow - 1, want: proto.Warning}, {free: diskFull - 1, want: proto.Fault},
		{free: diskLow, readOnly: true, want: proto.Fault}, {free: diskLow, noInodes: true, want: proto.Fault},
	} {
		var e exam
		if e.judgeDisk("/", c.free, 0, !c.readOnly, c.noInodes); e.checks[0].Verdict != c.want || (e.checks[0].Fix == "") != (c.want == proto.Sound) {
			t.Errorf("%+v: %+v", c, e.checks)
		}
	}
}
