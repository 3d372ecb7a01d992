package view

import (
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/table"
)

// Listed returns the panes in the list in view that pass its filter.
func (e *Env) Listed() []proto.Pane {
	return e.panesInView((*table.Table[proto.Pane]).Listed, (*table.Table[Item]).Listed)
}

// Marked returns the panes that are marked in the list in view, in its order. The caller must not change them.
func (e *Env) Marked() []proto.Pane {
	return e.panesInView((*table.Table[proto.Pane]).Marked, (*table.Table[Item]).Marked)
}

func (e *Env) panesInView(ofPanes func(*table.Table[proto.Pane]) []proto.Pane, ofItems func(*table.Table[Item]) []Item) (panes []proto.Pane) {
	switch list := e.Shown.(type) {
	case *table.Table[proto.Pane]:
		return ofPanes(list)
	case *table.Table[Item]:
		for _, item := range ofItems(list) {
			if item.IsPane() {
				panes = append(panes, item.Pane)
			}
		}
	}
	return panes
}

// GoneOr reports whether the fleet no longer has a pane, or has it as wanted.
func (e *Env) GoneOr(p proto.Pane, wanted func(proto.Pane) bool) bool {
	i := slices.IndexFunc(e.Fleet.Panes, func(now proto.Pane) bool { return now.ID == p.ID && now.MachineID == p.MachineID })
	return i < 0 || wanted(e.Fleet.Panes[i])
}
