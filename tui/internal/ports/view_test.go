package ports

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/view"
)

func TestAForwardTooManyIsToldTheLimit(t *testing.T) {
	for open, refused := range map[int]bool{31: false, 32: true} {
		v := &View{env: new(view.Env), desk: &Desk{forwards: make([]*forward, open)}}
		if why := v.forwardCommand(proto.Port{}).Why; strings.Contains(why, "32 forwards") != refused {
			t.Errorf("with %d open: %q", open, why)
		}
	}
}
