package paneops

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Column is a column of panes.
type Column = table.Column[proto.Pane]

// NewTable returns a table of panes that starts with their name, machine and state. Those on a
// machine that is out of reach are dimmed.
func NewTable(env *view.Env, more ...Column) *table.Table[proto.Pane] {
	t := table.New(client.Ref, append([]Column{
		{Title: "NAME", Min: 8, Max: 28, Cell: func(p proto.Pane) table.Cell {
			if p.Attention {
				return table.Cell{Text: p.Name, Tone: theme.Strong}
			}
			return table.Cell{Text: p.Name}
		}},
		{Title: "MACHINE", Max: 20, Cell: func(p proto.Pane) table.Cell { return table.Cell{Text: p.Machine} }},
		{Title: "STATE", Min: 11, Max: 11, Cell: func(p proto.Pane) table.Cell {
			if !env.Reachable(p.MachineID) {
				return table.Cell{Text: "- offline"}
			}
			text, tone := theme.State(p.State)
			return table.Cell{Text: text, Tone: tone}
		}},
	}, more...)...)
	t.Dim = func(p proto.Pane) bool { return !env.Reachable(p.MachineID) }
	return t
}

// Since is the column that says how long a pane has been in its state.
func Since(env *view.Env, title string, spare int) Column {
	return Column{Title: title, Min: 6, Max: 6, Spare: spare, Cell: func(p proto.Pane) table.Cell {
		return table.Cell{Text: env.Ago(p.Since)}
	}}
}
