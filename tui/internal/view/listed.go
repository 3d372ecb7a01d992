package view

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/table"
)

// Listed returns the panes in the list in view that pass its filter.
func (e *Env) Listed() (panes []proto.Pane) {
	switch list := e.Shown.(type) {
	case *table.Table[proto.Pane]:
		return list.Listed()
	case *table.Table[Item]:
		for _, item := range list.Listed() {
			if item.IsPane() {
				panes = append(panes, item.Pane)
			}
		}
	}
	return panes
}
