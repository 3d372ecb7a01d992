package paneops

import (
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Column is a column of panes.
type Column = table.Column[proto.Pane]

// StateTitle heads the column of states.
const StateTitle = "STATE"

// Columns returns those that start a list of panes: name, machine and state.
func Columns(env *view.Env) []Column {
	return []Column{
		{Title: "NAME", Min: 8, Max: 28, Cell: func(p proto.Pane) table.Cell {
			if p.Attention {
				return table.Cell{Text: p.Name, Tone: theme.Strong}
			}
			return table.Cell{Text: p.Name}
		}},
		{Title: "MACHINE", Max: 20, Cell: func(p proto.Pane) table.Cell { return table.Cell{Text: p.Machine} }},
		{Title: StateTitle, Min: 11, Max: 11, Cell: func(p proto.Pane) table.Cell {
			text, tone := env.State(p)
			return table.Cell{Text: text, Tone: tone}
		}, Rank: func(p proto.Pane) int64 {
			return int64(slices.Index([]proto.State{proto.NeedsYou, proto.Failed, proto.Done, proto.Working, proto.Idle, proto.Unknown}, p.State))
		}},
	}
}

// Since is the column that says how long a pane has been in its state.
func Since(env *view.Env, title string, spare int) Column {
	return Column{Title: title, Min: 6, Max: 6, Spare: spare, Cell: func(p proto.Pane) table.Cell {
		return table.Cell{Text: env.Ago(p.Since)}
	}, Rank: func(p proto.Pane) int64 { return -p.Since.UnixMilli() }}
}
