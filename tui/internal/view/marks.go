package view

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/table"
)

// Marked returns the panes that are marked in the list in view, in its order. The caller must not change them.
func (e *Env) Marked() (panes []proto.Pane) {
	switch list := e.Shown.(type) {
	case *table.Table[proto.Pane]:
		return list.Marked()
	case *table.Table[Item]:
		for _, item := range list.Marked() {
			if item.IsPane() {
				panes = append(panes, item.Pane)
			}
		}
	}
	return panes
}
