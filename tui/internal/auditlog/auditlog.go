// Package auditlog is the view of a machine's audit log, or the team's, newest first.
package auditlog

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// idleRead is how often this machine's log is read for what changes nothing else, such as a refusal.
	// Another machine's is not read on a timer, because each read is itself logged there.
	idleRead = 10 * time.Second
	// maxEntries bounds what is kept in view.
	maxEntries = 20_000
)

// Team stands where a machine's id would, for the server's log.
const Team = "team"

// Scope says which entries to show. The zero Scope is all of this machine's.
type Scope struct {
	// Log is a machine's id, empty for this machine, or Team.
	Log string
	Who string
	// Pane is an id or a name, and PaneName what to call it if that differs.
	Pane, PaneName string
	Since          time.Duration
}

func (s Scope) narrowed() bool { return s != Scope{Log: s.Log} }

// read returns a page of entries, newest first.
func (s Scope) read(ctx context.Context, c *client.Client, before uint64) (entries []audit.Entry, err error) {
	q := audit.Query{Who: s.Who, Pane: s.Pane, SinceSeconds: s.Since.Seconds(), Before: before}
	if s.Log == Team {
		entries, err = c.TeamAudit(ctx, q)
	} else {
		entries, err = c.Audit(ctx, s.Log, q)
	}
	slices.Reverse(entries)
	return entries, err
}

// Open is the command that shows part of a log over the present view. If the person may not read that
// machine's, it shows what the team's log has on the same subject.
func Open(env *view.Env, scope Scope) view.Command {
	var why string
	if m, _ := env.Machine(scope.Log); scope.Log != Team && env.IsHere(scope.Log) {
		scope.Log = ""
	} else if !m.Caps.Has(access.Operate) {
		scope.Log, why = Team, env.WhyNoServer()
	}
	return view.Command{Why: why, Run: func() view.Outcome {
		v := New(env)
		v.scope, v.opened = scope, scope
		return view.Outcome{Push: v}
	}}
}

// View implements [view.View], [view.Sectioned], [view.Reader] and [view.Narrowed].
type View struct {
	env   *view.Env
	table *table.Table[audit.Entry]
	// opened is the scope that the view began with.
	scope, opened Scope
	// team is the one whose logs these are.
	team string

	entries []audit.Entry
	// loaded says that there has been an answer, and older that there may be entries before these.
	loaded, older bool
	err           error
	// reloads counts the times that the person has asked for a read.
	reloads int
}

// New returns the view, on this machine's log.
func New(env *view.Env) *View {
	type column = table.Column[audit.Entry]
	v := &View{env: env, team: env.Fleet.Me.Team}
	v.table = table.New(func(e audit.Entry) string { return strconv.FormatUint(e.Seq, 10) },
		column{Title: "#", Max: 8, Spare: 2, Extra: true, Cell: table.Faint(func(e audit.Entry) string { return strconv.FormatUint(e.Seq, 10) })},
		column{Title: "TIME", Min: 8, Max: 16, Cell: table.Text(v.when)},
		column{Title: "WHO", Min: 5, Max: 16, Cell: table.Text(who)},
		column{Title: "EVENT", Min: 12, Max: 18, Cell: event},
		column{Title: "MACHINE", Max: 16, Spare: 1, Extra: true, Sparse: true, Cell: table.Text(func(e audit.Entry) string { return e.Machine })},
		column{Title: "PANE", Min: 6, Max: 20, Sparse: true, Cell: table.Text(func(e audit.Entry) string { return cmp.Or(e.PaneName, e.Pane) })},
		column{Title: "WHAT", Min: 28, Cell: table.Text(audit.Entry.Summary)},
	)
	v.table.Dim = func(audit.Entry) bool { return v.err != nil }
	return v
}

func (v *View) when(e audit.Entry) string {
	if t := e.Time.Local(); t.Format(time.DateOnly) != v.env.Now.Local().Format(time.DateOnly) {
		return t.Format("2 Jan 15:04")
	}
	return e.Time.Local().Format(time.TimeOnly)
}

func who(e audit.Entry) string {
	if e.Who == "" && e.Local {
		return "local"
	}
	return e.Who
}

func event(e audit.Entry) table.Cell {
	cell := table.Cell{Text: string(e.Event)}
	switch e.Event {
	case audit.Refused, audit.Gap:
		cell.Tone = theme.Bad
	case audit.Granted, audit.GrantChanged, audit.Revoked, audit.Suspended, audit.Transferred:
		cell.Tone = theme.Warn
	case audit.Admitted, audit.Rotated:
		cell.Tone = theme.Dim
	}
	return cell
}

// logs lists those that the person may read: this machine's, the team's, and then the other machines'.
func (v *View) logs() (ids, names []string) {
	ids, names = []string{""}, []string{v.env.Here().Name}
	if v.env.Me().ID != "" {
		ids, names = append(ids, Team), append(names, "the team")
	}
	for _, m := range v.env.Fleet.Machines {
		if !v.env.IsHere(m.ID) && m.Caps.Has(access.Operate) {
			ids, names = append(ids, m.ID), append(names, m.Name)
		}
	}
	return ids, names
}

// Sections implements [view.Sectioned].
func (v *View) Sections() ([]string, int) {
	ids, names := v.logs()
	return names, max(slices.Index(ids, v.scope.Log), 0)
}

// ShowSection implements [view.Sectioned]. The rest of the scope stays.
func (v *View) ShowSection(i int) {
	ids, _ := v.logs()
	scope := v.scope
	scope.Log = ids[i]
	v.show(scope)
}

func (v *View) show(scope Scope) {
	v.scope, v.loaded, v.older, v.err = scope, false, false, nil
	v.reloads++
	v.set(nil)
}

func (v *View) set(entries []audit.Entry) {
	at, _, _ := v.table.Position()
	v.entries = entries
	if v.table.SetRows(entries); at <= 1 { // the top follows the newest
		v.table.Move(keys.Top)
	}
}

// Reading implements [view.Reader].
func (v *View) Reading() view.Reading {
	scope, c := v.scope, v.env.Client
	reading := view.Reading{What: v.reloads, Read: func(ctx context.Context) func() {
		page, err := scope.read(ctx, c, 0)
		return func() {
			if v.loaded, v.err = true, err; err == nil {
				v.takeNewest(page)
			}
		}
	}}
	if scope.Log == "" {
		reading.Every = idleRead
	}
	return reading
}

// takeNewest keeps the older pages if the newest reaches them, so that the list never has a hole.
func (v *View) takeNewest(page []audit.Entry) {
	if len(page) == audit.DefaultLimit {
		if i := slices.IndexFunc(v.entries, func(e audit.Entry) bool { return e.Seq == page[len(page)-1].Seq }); i >= 0 {
			all := append(page, v.entries[i+1:]...)
			v.older = v.older || len(all) > maxEntries
			v.set(all[:min(len(all), maxEntries)])
			return
		}
	}
	v.older = len(page) == audit.DefaultLimit
	v.set(page)
}

func (v *View) readOlder() view.Outcome {
	scope, before := v.scope, v.entries[len(v.entries)-1].Seq
	return view.Outcome{Doing: "reading older entries", Work: func(ctx context.Context) view.Outcome {
		page, err := scope.read(ctx, v.env.Client, before)
		outcome := view.Done(err, "read "+strconv.Itoa(len(page))+" more")
		outcome.Change = func() {
			if n := len(v.entries); err == nil && n > 0 && v.entries[n-1].Seq == before {
				v.older = len(page) == audit.DefaultLimit
				if v.set(slices.Concat(v.entries, page)); len(page) > 0 {
					v.table.Select(strconv.FormatUint(page[0].Seq, 10))
				}
			}
		}
		return outcome
	}}
}

// Refresh implements [view.View]. It lets go of a log that may no longer be read.
func (v *View) Refresh() {
	if ids, _ := v.logs(); v.team != v.env.Fleet.Me.Team || !slices.Contains(ids, v.scope.Log) {
		v.team = v.env.Fleet.Me.Team
		v.show(Scope{})
	}
}

// Widen implements [view.Narrowed]. A view that was opened on a subject is left instead.
func (v *View) Widen() func() {
	if !v.scope.narrowed() || v.opened.narrowed() {
		return nil
	}
	return func() { v.show(Scope{Log: v.scope.Log}) }
}

// Title implements [view.View].
func (v *View) Title() string {
	title := []string{"Audit"}
	if v.scope.Who != "" {
		title = append(title, "of", v.scope.Who)
	}
	if v.scope.Pane != "" {
		title = append(title, "on", cmp.Or(v.scope.PaneName, v.scope.Pane))
	}
	if v.scope.Since > 0 {
		title = append(title, "in the last", proto.FormatDuration(v.scope.Since))
	}
	return strings.Join(title, " ")
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnEntry, keys.InSections} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	if v.err != nil && len(v.entries) > 0 {
		return "out of date: " + v.err.Error(), theme.Bad
	} else if v.older {
		return "m reads older entries", theme.Dim
	}
	return "", theme.Plain
}

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	e, ok := v.table.Selected()
	commands := view.Commands{keys.Open: view.Opens("", func() view.Dialog { return detail(e) })}
	if !ok {
		commands.Needless("no entry is selected")
	}
	commands[keys.Narrow] = view.Opens("", v.narrowForm)
	commands[keys.Reload] = view.Do(func() { v.reloads++ })
	commands[keys.Verify] = v.verify()
	switch {
	case !v.older:
		commands[keys.Older] = view.Command{Why: "there are no older entries", Hidden: true}
	case len(v.entries) >= maxEntries:
		commands[keys.Older] = view.Command{Why: "that is as many as the console holds; " + keys.Label(keys.Narrow) + " narrows them, and `purser audit` reads any"}
	default:
		commands[keys.Older] = view.Command{Run: v.readOlder}
	}
	return commands
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	switch {
	case len(v.entries) > 0:
		return nil
	case !v.loaded:
		return []string{"Reading the log…"}
	case v.err != nil:
		return []string{"The log cannot be read now.", v.err.Error(), "Press " + keys.Label(keys.Reload) + " to try again."}
	case v.scope.narrowed():
		return []string{"No entries match.", "Press " + keys.Label(keys.Narrow) + " to look for something else, or " + keys.Label(keys.NextSection) + " for the next log."}
	}
	return []string{"Nothing is logged yet.", "Launches, grants, attaches, refusals and who typed appear here."}
}
