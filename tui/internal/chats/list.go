package chats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/paneops"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// View implements [view.View] and [view.Detailed]: every chat that the person may see, each child under its parent.
type View struct {
	env   *view.Env
	desk  *Desk
	table *table.Table[proto.Chat]
	depth map[string]int
}

// New returns the view.
func New(env *view.Env, desk *Desk) *View {
	type column = table.Column[proto.Chat]
	v := &View{env: env, desk: desk}
	var columns []column
	for _, c := range append(paneops.Columns(env), paneops.Since(env, "FOR", 4)) {
		one := column{Title: c.Title, Min: c.Min, Max: c.Max, Spare: c.Spare, Cell: func(chat proto.Chat) table.Cell {
			row := chat.Row()
			if depth := v.depth[chat.ID]; depth > 0 {
				row.Name = strings.Repeat("·", min(depth, 4)-1) + "└ " + row.Name
			}
			return c.Cell(row)
		}}
		if c.Rank != nil {
			one.Rank = func(chat proto.Chat) int64 { return c.Rank(chat.Row()) }
		}
		columns = append(columns, one)
	}
	v.table = table.New(client.ChatRef, append(columns,
		column{Title: "AGENT", Min: 6, Max: 16, Spare: 3, Cell: table.Faint(agentName)},
		column{Title: "ACCESS", Min: 10, Max: 30, Spare: 1, Sparse: true, Whole: true, Cell: v.sharing},
		column{Title: "HERE", Min: 6, Max: 24, Spare: 2, Sparse: true, Cell: table.Text(here)},
		column{Title: "ABOUT", Min: 14, Cell: table.Text(func(c proto.Chat) string {
			if c.State == proto.Idle || c.State == proto.Working {
				return cmp.Or(c.Title, c.Message)
			}
			return cmp.Or(c.Message, c.Title)
		})},
	)...)
	v.table.Dim = func(c proto.Chat) bool { return !env.Reachable(c.MachineID) }
	return v
}

func agentName(c proto.Chat) string { return cmp.Or(c.Agent, c.Profile, "agent") }

func here(c proto.Chat) string {
	var names []string
	for _, p := range c.Here {
		if names = append(names, p.Name); p.Typing {
			names[len(names)-1] += " (typing)"
		}
	}
	return strings.Join(names, ", ")
}

func (v *View) sharing(c proto.Chat) table.Cell {
	var parts []string
	for _, s := range c.Shared {
		parts = append(parts, "+"+s.Name+" "+v.env.Left(s.Until))
	}
	if !c.Caps.Has(access.Operate) {
		parts = append(parts, c.Caps.Strongest().String())
		for _, g := range v.env.GrantsOn(c.MachineID, access.Runtime(c.ID)) {
			if v.env.Holds(g) && !g.Stale && len(parts) == 1 {
				parts = append(parts, v.env.Left(g.ExpiresAt))
			}
		}
	}
	return table.Cell{Text: strings.Join(parts, " "), Tone: theme.Busy}
}

// Refresh implements [view.View].
func (v *View) Refresh() {
	all := v.env.Fleet.Chats
	rows, children := make([]proto.Chat, 0, len(all)), map[string][]proto.Chat{}
	v.depth = make(map[string]int, len(all))
	for _, c := range all { // a parent is older, and so comes first
		if depth, listed := v.depth[c.Parent]; listed {
			v.depth[c.ID], children[c.Parent] = depth+1, append(children[c.Parent], c)
		} else {
			v.depth[c.ID], children[""] = 0, append(children[""], c)
		}
	}
	var add func(parent string)
	add = func(parent string) {
		below := children[parent]
		delete(children, parent)
		for _, c := range below {
			rows = append(rows, c)
			add(c.ID)
		}
	}
	add("")
	v.table.SetRows(rows)
}

// Select reports whether the list has the chat.
func (v *View) Select(c proto.Chat) bool { return v.table.Select(client.ChatRef(c)) }

// Selected returns the chat under the cursor.
func (v *View) Selected() (proto.Chat, bool) { return v.table.Selected() }

// Title implements [view.View].
func (v *View) Title() string { return "Chats" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnChat} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	c, ok := v.table.Selected()
	return Commands(v.env, c, ok)
}

// Detail implements [view.Detailed]: the end of the transcript, as it comes.
func (v *View) Detail(width int) (string, []string) {
	c, ok := v.table.Selected()
	if !ok {
		return "", nil
	}
	rows := max(v.env.DetailSize.Rows, 1)
	lines, l := Standing(v.env, c, width, rows), v.desk.shown
	switch why := v.env.WhyNot(access.Observe, c.Caps, c.MachineID, view.Name(c.Row())); {
	case why != "":
		lines = theme.Dim.Wrap(why, width)
	case l == nil || l.chat.ID != c.ID:
	case l.err != nil:
		lines = theme.Warn.Wrap(l.err.Error(), width)
	default:
		lines = slices.Concat(l.log.Render(width, rows-len(lines)), lines)
	}
	return view.Name(c.Row()), append([]string{}, lines...)
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	if _, _, total := v.table.Position(); total > 0 {
		return nil
	}
	return []string{
		"No chats yet.", "Press " + keys.Label(keys.Create) + " to start one with Claude Code, Codex, Gemini CLI or any other ACP agent.",
		"A chat that a teammate shares with you appears here too.",
	}
}
