// Package search is the console's search through the output of panes, closed ones too.
package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// The latest perPane lines of each pane are shown, and of those the latest maxHits.
const perPane, maxHits = 200, 5000

type hit struct {
	pane *proto.Pane
	proto.Found
}

func (h hit) id() string { return fmt.Sprint(client.Ref(*h.pane), " ", h.Offset) }

// excerpt begins near the match, so that a narrow column still shows it.
func (h hit) excerpt() string {
	const lead = 24
	if len(h.Spans) == 0 || h.Spans[0][0] <= 2*lead {
		return strings.TrimSpace(h.Line)
	}
	from := h.Spans[0][0] - lead
	for from > 0 && !utf8.RuneStart(h.Line[from]) {
		from--
	}
	return "…" + h.Line[from:]
}

func (h hit) matched() string {
	if len(h.Spans) == 0 {
		return ""
	}
	return h.Line[h.Spans[0][0]:h.Spans[0][1]]
}

// View implements [view.View]: the lines that one search found, latest first.
type View struct {
	env     *view.Env
	table   *table.Table[hit]
	pattern string
	// only holds the panes to search; with none, it is all.
	only   []proto.Pane
	footer string
	missed bool
	around around
}

// Ask is the command that asks what to search for, in the marked panes or else in all. over is the view that is shown.
func Ask(env *view.Env, over view.View) view.Command {
	return view.Opens("", func() view.Dialog {
		v, again := over.(*View)
		if !again {
			v = newView(env, slices.Clone(env.Marked()))
		}
		field := form.NewText("Pattern", v.pattern)
		field.Placeholder = "text, or a regular expression"
		return &form.Form{
			Title: "Search the output of " + v.scope(), Verb: "search", Fields: []form.Field{field},
			Notes: func() []form.Note {
				return []form.Note{{Text: "Letter case counts only if you type a capital.", Tone: theme.Dim}}
			},
			Submit: func() view.Outcome { return v.run(field.Value(), !again) },
		}
	})
}

func newView(env *view.Env, only []proto.Pane) *View {
	type column = table.Column[hit]
	return &View{env: env, only: only, table: table.New(hit.id,
		column{Title: "PANE", Min: 8, Max: 32, Cell: func(h hit) table.Cell {
			if h.pane.Closed != nil {
				return table.Cell{Text: view.Name(*h.pane) + " (closed)", Tone: theme.Dim}
			}
			return table.Cell{Text: view.Name(*h.pane)}
		}},
		column{Title: "WHEN", Min: 15, Max: 15, Spare: 1, Rank: func(h hit) int64 { return h.Time.UnixMilli() },
			Cell: table.Faint(func(h hit) string { return h.Time.Local().Format("Jan _2 15:04:05") })},
		column{Title: "LINE", Min: 24, Cell: table.Text(hit.excerpt)},
	)}
}

func (v *View) scope() string {
	if len(v.only) == 0 {
		return "every pane"
	} else if len(v.only) == 1 {
		return view.Name(v.only[0])
	}
	return theme.Count(len(v.only), "marked pane")
}

// plan says what to search on each machine. One that is known to be out of reach is not waited for.
func (v *View) plan() (searches []client.MachineSearch, offline []string) {
	for _, m := range v.env.Fleet.Machines {
		s := client.MachineSearch{Machine: cmp.Or(m.ID, m.Name)}
		for _, p := range v.only {
			if host, _ := v.env.Machine(p.MachineID); host.ID == m.ID {
				s.Only = append(s.Only, p.ID)
			}
		}
		if len(v.only) > 0 && len(s.Only) == 0 {
			continue
		} else if v.env.Reachable(m.ID) {
			searches = append(searches, s)
		} else {
			offline = append(offline, m.Name)
		}
	}
	return searches, offline
}

func (v *View) run(pattern string, push bool) view.Outcome {
	c, args := v.env.Client, proto.SearchArgs{Pattern: pattern, IgnoreCase: !view.HasCapital(pattern), Limit: perPane, Newest: true}
	searches, missed := v.plan()
	return view.Outcome{Doing: "searching " + v.scope(), Work: func(ctx context.Context) view.Outcome {
		var hits []hit
		counts, cut := map[string]int{}, false
		trim := func() {
			slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Offset, a.Offset)) })
			hits, cut = hits[:min(len(hits), maxHits)], cut || len(hits) > maxHits
		}
		c.SearchMachines(ctx, searches, args, func(p proto.Pane, lines []proto.Found) error {
			for _, found := range lines {
				hits = append(hits, hit{&p, found})
			}
			if counts[client.Ref(p)] += len(lines); len(hits) > 2*maxHits {
				trim()
			}
			cut = cut || counts[client.Ref(p)] >= perPane
			return nil
		})
		trim()
		for _, s := range searches {
			if code := proto.CodeOf(s.Err); code == proto.CodeInvalid || code == proto.CodeTooLarge {
				return view.Outcome{Err: s.Err}
			}
		}
		outcome := view.Outcome{Change: func() {
			v.pattern = pattern
			v.table.SetRows(hits)
			v.table.Move(keys.Top)
			v.sumUp(searches, missed, cut)
		}}
		if push {
			outcome.Push = v
		}
		return outcome
	}}
}

func (v *View) sumUp(searches []client.MachineSearch, missed []string, cut bool) {
	panes, unlogged := 0, 0
	for _, s := range searches {
		panes, unlogged = panes+s.Panes, unlogged+len(s.Unlogged)
		if code := proto.CodeOf(s.Err); s.Err != nil && (len(v.only) > 0 || code != proto.CodeDenied && code != proto.CodeNotFound) {
			m, _ := v.env.Machine(s.Machine)
			missed = append(missed, cmp.Or(m.Name, s.Machine))
		}
	}
	if unlogged > 0 {
		missed = append(missed, theme.Count(unlogged, "unlogged pane"))
	}
	if v.footer, v.missed = "searched "+theme.Count(panes, "pane"), len(missed) > 0; v.missed {
		v.footer += ", but not " + strings.Join(missed, ", ")
	}
	if cut {
		v.footer += "; the latest only"
	}
}

// Title implements [view.View].
func (v *View) Title() string { return "Output with " + theme.Clean(v.pattern) }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnFound} }

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	h, ok := v.table.Selected()
	toPane := view.Command{Run: func() view.Outcome { return view.Outcome{Select: h.pane} }}
	if ok && !slices.ContainsFunc(v.env.Fleet.Panes, func(p proto.Pane) bool { return p.ID == h.pane.ID }) {
		toPane.Why = view.Name(*h.pane) + " is closed; " + keys.Label(keys.Open) + " replays it"
	}
	commands := view.Commands{
		keys.Open: {Run: func() view.Outcome {
			return view.Outcome{Replay: &view.Cue{Pane: *h.pane, From: h.Offset, Mark: h.matched(), Paused: true}}
		}},
		keys.Copy:     {Run: func() view.Outcome { return view.Outcome{Copy: h.Line, Say: "copied the line"} }},
		keys.GoToPane: toPane,
	}
	if !ok {
		commands.Needless("no line is selected")
	}
	commands[keys.Reload] = view.Command{Run: func() view.Outcome { return v.run(v.pattern, false) }}
	return commands
}

// Refresh implements [view.View]. What was found stands until the person searches again.
func (v *View) Refresh() {}

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Advice implements [view.View].
func (v *View) Advice() []string {
	if _, _, total := v.table.Position(); total > 0 {
		return nil
	}
	return []string{"No line of " + v.scope() + " matches.", keys.Label(keys.SearchOutput) + " searches for something else."}
}

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	if v.missed {
		return v.footer, theme.Warn
	}
	return v.footer, theme.Dim
}
