package tui

import (
	"fmt"
	"slices"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// BenchmarkTenThousandPanes times the model's share of a key and of an update, each with its frame.
func BenchmarkTenThousandPanes(b *testing.B) {
	fleet := crowded()
	fleet.Panes = nil
	for n := range 10_000 {
		fleet.Panes = append(fleet.Panes, proto.Pane{
			ID: proto.NewID('p'), Name: fmt.Sprint("job-", n), Machine: "far", MachineID: "m-far", Title: "make -j8 all",
			State: proto.Working, Attention: n%50 == 0, Since: noon(), Caps: access.Operate.Implied(),
		})
	}
	m := console(b, fleet)
	b.Run("key", func(b *testing.B) {
		for b.Loop() {
			press(m, "j")
			m.View()
		}
	})
	b.Run("update", func(b *testing.B) {
		other := fleet
		other.Panes = slices.Clone(fleet.Panes)
		other.Panes[5000].State = proto.Idle
		for b.Loop() {
			fleet, other = other, fleet
			m.Update(fleet)
			m.View()
		}
	})
}
