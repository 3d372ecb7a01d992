// Package sessions is the view of agents' sessions, this machine's and the catalog's: the list, token use, and one transcript.
package sessions

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	page, maxListed = 100, 5000
	// readEvery is how often the view is read again, since sessions are not pushed.
	readEvery = 5 * time.Second
)

// narrowing is what a person has asked for. Since counts back from each read.
type narrowing struct {
	text, person, machine, harness, folder string
	since                                  time.Duration
	day                                    string
}

func (n narrowing) filter(now time.Time) proto.SessionFilter {
	f := proto.SessionFilter{Person: n.person, Machine: n.machine, Harness: n.harness, Dir: n.folder}
	if day, err := time.Parse(time.DateOnly, n.day); err == nil {
		f.Since, f.Until = day, day.AddDate(0, 0, 1)
	} else if n.since > 0 {
		f.Since = now.Add(-n.since)
	}
	return f
}

// View implements [view.View], [view.Sectioned], [view.Reader], [view.Narrowed], [view.Detailed] and [view.Footed].
type View struct {
	env   *view.Env
	table *table.Table[proto.Session]
	usage *usage
	// section is 0 for the list, and otherwise one more than an index of groupings.
	section int
	only    narrowing
	// pages is how many are listed, and reloads how often the person has asked for a read.
	pages, reloads int

	// shown is what was last read, and listed the list's last page.
	shown  asked
	listed proto.SessionPage
	err    error
}

// asked is all that a read depends on.
type asked struct {
	narrowing
	team                    string
	section, pages, reloads int
}

// New returns the view.
func New(env *view.Env) *View {
	type column = table.Column[proto.Session]
	v := &View{env: env, usage: newUsage(), pages: 1}
	others := func(name, own string) string {
		if name == own {
			return ""
		}
		return name
	}
	v.table = table.New(func(s proto.Session) string { return s.ID },
		column{Title: "ACTIVE", Min: 6, Max: 7, Rank: func(s proto.Session) int64 { return -s.Rank() }, Cell: table.Text(func(s proto.Session) string { return proto.FormatDuration(env.Now.Sub(s.Updated)) })},
		column{Title: "HARNESS", Min: 7, Max: 12, Spare: 3, Cell: table.Faint(func(s proto.Session) string { return s.Harness })},
		column{Title: "PERSON", Min: 6, Max: 14, Spare: 1, Sparse: true, Cell: table.Text(func(s proto.Session) string { return others(s.Person, env.Me().Name) })},
		column{Title: "MACHINE", Min: 7, Max: 14, Spare: 4, Sparse: true, Cell: table.Faint(func(s proto.Session) string { return others(s.Machine, env.Here().Name) })},
		column{Title: "FOLDER", Min: 6, Max: 16, Spare: 2, Sparse: true, Cell: table.Text(func(s proto.Session) string { return others(path.Base(s.Dir), ".") })},
		column{Title: "TOKENS", Min: 6, Max: 6, Spare: 5, Rank: proto.Session.Tokens, Cell: table.Faint(func(s proto.Session) string { return proto.FormatCount(s.Tokens()) })},
		column{Title: "NOTE", Min: 6, Max: 14, Spare: 1, Sparse: true, Whole: true, Cell: remark},
		column{Title: "TITLE", Min: 20, Cell: table.Text(title)},
	)
	return v
}

func title(s proto.Session) string { return cmp.Or(s.Title, s.NativeID) }

func remark(s proto.Session) table.Cell {
	switch {
	case s.Holds == proto.HoldsTelemetry:
		return table.Cell{Text: "not resumable", Tone: theme.Dim}
	case s.Broken > 1 || s.Broken == 1 && s.Unfinished == 0:
		return table.Cell{Text: fmt.Sprint(s.Broken, " broken"), Tone: theme.Warn}
	case len(s.Shared) > 0:
		return table.Cell{Text: "shared", Tone: theme.Busy}
	case s.Holds == proto.HoldsSummary:
		return table.Cell{Text: "summary", Tone: theme.Dim}
	case s.Access == proto.MayRead:
		return table.Cell{Text: "read only", Tone: theme.Dim}
	}
	return table.Cell{}
}

func (v *View) asking() asked {
	return asked{v.only, v.env.Fleet.Me.Team, v.section, v.pages, v.reloads}
}

// Reading implements [view.Reader].
func (v *View) Reading() view.Reading {
	want, c := v.asking(), v.env.Client
	return view.Reading{What: want, Every: readEvery, Read: func(ctx context.Context) func() {
		filter := want.filter(time.Now())
		if want.section > 0 {
			rows, err := c.Usage(ctx, proto.UsageQuery{SessionFilter: filter, By: []string{groupings[want.section-1]}})
			return func() { v.shown, v.err = want, err; v.usage.set(rows) }
		}
		var all []proto.Session
		var last proto.SessionPage
		var err error
		for q := (proto.SessionQuery{SessionFilter: filter, Text: want.text}); ; q.After = last.Next {
			q.Limit = min(want.pages*page-len(all), proto.MaxSessionPage)
			last, err = c.Sessions(ctx, q)
			last.Total += len(all)
			if all = append(all, last.Sessions...); err != nil || last.Next == 0 || len(all) >= want.pages*page {
				break
			}
		}
		return func() {
			fresh := v.shown.narrowing != want.narrowing
			if v.shown, v.listed, v.err = want, last, err; err == nil || last.Sessions != nil || fresh {
				v.table.SetRows(all)
			}
			if fresh {
				v.table.Move(keys.Top)
			}
		}
	}}
}

// Sections implements [view.Sectioned].
func (v *View) Sections() ([]string, int) {
	names := []string{"list"}
	for _, by := range groupings {
		names = append(names, "by "+by)
	}
	return names, v.section
}

// ShowSection implements [view.Sectioned].
func (v *View) ShowSection(i int) {
	v.section = i
	v.usage.set(nil)
}

// Widen implements [view.Narrowed].
func (v *View) Widen() func() {
	if v.only == (narrowing{}) {
		return nil
	}
	return func() { v.only, v.pages = narrowing{}, 1 }
}

// Title implements [view.View].
func (v *View) Title() string {
	n := v.only
	if v.section > 0 {
		n.text = ""
	}
	parts := []string{n.person, n.machine, n.harness, n.folder, n.day}
	if n.since > 0 {
		parts = append(parts, "last "+proto.FormatDuration(n.since))
	}
	if n.text != "" {
		parts = slices.Insert(parts, 0, `"`+n.text+`"`)
	}
	return strings.TrimSuffix("Sessions: "+strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "), ": ")
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnSession, keys.InSections} }

// Refresh implements [view.View]. What it shows is read, not pushed.
func (v *View) Refresh() {}

// List implements [view.View].
func (v *View) List() table.List {
	if v.section > 0 {
		return v.usage.table
	}
	return v.table
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	switch _, _, total := v.List().Position(); {
	case total > 0:
		return nil
	case v.shown.narrowing != v.only || v.shown.section != v.section || v.shown.pages == 0:
		return []string{"Reading…"}
	case v.err != nil:
		return []string{v.err.Error()}
	case v.only != narrowing{}:
		return []string{"Nothing matches.", keys.Label(keys.Narrow) + " changes the search, and " + keys.Label(keys.Back) + " shows all."}
	case v.section > 0:
		return []string{"No tokens have been counted."}
	}
	return []string{"No sessions yet.", keys.Label(keys.Capture) + " has this machine read the conversations of Claude Code or Codex. Those that are shared with you show here too."}
}

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	switch _, _, total := v.List().Position(); {
	case v.err != nil && total > 0:
		return "not all: " + v.err.Error(), theme.Warn
	case v.section > 0:
		return v.usage.footer(), theme.Dim
	case v.listed.Next != 0 && v.listed.AtLeast:
		return "there are more", theme.Dim
	case v.listed.Next != 0:
		return fmt.Sprint(v.listed.Total, " in all"), theme.Dim
	}
	return "", theme.Dim
}

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	s, selected := v.table.Selected()
	commands := view.Commands{
		keys.Open:     {Why: whyUnread(s), Run: func() view.Outcome { return view.Outcome{Push: newReader(v.env, s)} }},
		keys.Continue: continueCommand(v.env, s), keys.Share: shareCommand(v.env, s), keys.Unshare: unshareCommand(v.env, s),
		keys.Remove: removeCommand(v.env, s), keys.GoToPane: v.goTo(s),
		keys.Copy: {Run: func() view.Outcome { return view.Outcome{Copy: s.ID, Say: "copied " + s.ID} }},
	}
	if !selected || v.section > 0 {
		commands.Needless("no session is selected")
	}
	if row, ok := v.usage.table.Selected(); ok && v.section > 0 && row.Model == "" {
		commands[keys.Open] = view.Command{Hint: "list", Run: view.Do(func() {
			v.only.person, v.only.machine, v.only.day = cmp.Or(row.Person, v.only.person), cmp.Or(row.Machine, v.only.machine), cmp.Or(row.Day, v.only.day)
			v.section, v.pages = 0, 1
		}).Run}
	}
	commands[keys.Narrow], commands[keys.Capture], commands[keys.Reload] = view.Opens("", v.findForm), captureCommand(v.env), view.Do(func() { v.reloads++ })
	if commands[keys.Older] = view.Do(func() { v.pages++ }); v.listed.Next == 0 || v.section > 0 {
		commands[keys.Older] = view.Command{Why: "there are no older ones", Hidden: true}
	} else if v.pages*page >= maxListed {
		commands[keys.Older] = view.Command{Why: "that is as many as are listed; " + keys.Label(keys.Narrow) + " narrows the list", Hidden: true}
	}
	return commands
}

func (v *View) goTo(s proto.Session) view.Command {
	fleet := v.env.Fleet
	if i := slices.IndexFunc(fleet.Chats, func(c proto.Chat) bool { return c.ID == s.Chat }); i >= 0 {
		return view.Command{Hint: "chat", Run: func() view.Outcome { return view.Outcome{Chat: &fleet.Chats[i]} }}
	} else if i := slices.IndexFunc(fleet.Panes, func(p proto.Pane) bool { return p.ID == s.Pane }); i >= 0 {
		return view.Command{Run: func() view.Outcome { return view.Outcome{Select: &fleet.Panes[i]} }}
	}
	return view.Command{Why: "it is in no pane or chat now; " + keys.Label(keys.Continue) + " continues it in one", Hidden: true}
}
