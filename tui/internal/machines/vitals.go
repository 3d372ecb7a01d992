package machines

import (
	"fmt"

	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
)

// slowLink is the round trip, in milliseconds, from which typing drags.
const slowLink = 200

// load is the load average over the count of CPUs. What an unreachable machine last said is left out.
func (v *View) load(r row) table.Cell {
	if r.CPUs == 0 || !v.env.Reachable(r.ID) {
		return table.Cell{}
	}
	cell := table.Cell{Text: fmt.Sprintf("%.1f/%d", r.Load, r.CPUs)}
	if r.Load > float64(r.CPUs) {
		cell.Tone = theme.Warn
	}
	return cell
}

func (v *View) latency(r row) table.Cell {
	switch {
	case r.LatencyMS == 0 || !v.env.Reachable(r.ID) || v.env.Fleet.ServerError != nil:
		return table.Cell{}
	case r.LatencyMS < 1:
		return table.Cell{Text: "<1ms"}
	case r.LatencyMS < slowLink:
		return table.Cell{Text: fmt.Sprintf("%.0fms", r.LatencyMS)}
	}
	return table.Cell{Text: fmt.Sprintf("%.0fms", r.LatencyMS), Tone: theme.Warn}
}
