// Package team is the view of the team's members and groups, the person's devices, the codes that are
// still good, and the teams that this home can act in.
package team

import (
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/joining"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// section is one of the view's lists.
type section struct {
	name     string
	scope    keys.Scope
	list     table.List
	commands func() view.Commands
	// refresh takes what is pushed. read, if set, asks for what is not.
	refresh func()
	read    func(context.Context) (show func(), err error)
	// advice is for a list of at most bare rows. needsServer says that it is for one that the server gave.
	advice      func() []string
	bare        int
	needsServer bool

	loaded bool
	err    error
}

// View implements [view.View], [view.Sectioned] and [view.Reader].
type View struct {
	env      *view.Env
	sections []*section
	shown    *section
	// me is whose lists these are.
	me client.Membership
}

// New returns the view, showing the members.
func New(env *view.Env) *View {
	v := &View{env: env}
	v.reset()
	return v
}

func (v *View) reset() {
	shown := max(slices.Index(v.sections, v.shown), 0)
	v.me, v.sections = v.env.Fleet.Me, []*section{members(v.env), groups(v.env), devices(v.env), codes(v.env), contexts(v.env)}
	v.shown = v.sections[shown]
}

// fetch is the read of a section whose rows come from one call.
func fetch[Row any](t *table.Table[Row], call func(context.Context) ([]Row, error)) func(context.Context) (func(), error) {
	return func(ctx context.Context) (func(), error) {
		rows, err := call(ctx)
		return func() { t.SetRows(rows) }, err
	}
}

// Sections implements [view.Sectioned].
func (v *View) Sections() (names []string, shown int) {
	for _, s := range v.sections {
		names = append(names, s.name)
	}
	return names, slices.Index(v.sections, v.shown)
}

// ShowSection implements [view.Sectioned].
func (v *View) ShowSection(i int) { v.shown = v.sections[i] }

// Reading implements [view.Reader].
func (v *View) Reading() view.Reading {
	s := v.shown
	if s.read == nil || s.needsServer && v.env.WhyNoServer() != "" {
		return view.Reading{}
	}
	return view.Reading{What: s, Read: func(ctx context.Context) func() {
		show, err := s.read(ctx)
		return func() {
			if s.loaded, s.err = true, err; err == nil {
				show()
			}
		}
	}}
}

// Refresh implements [view.View]. Nothing of one team is left in view in another.
func (v *View) Refresh() {
	if me := v.env.Fleet.Me; me.Team != v.me.Team || me.Device != v.me.Device {
		v.reset()
	}
	for _, s := range v.sections {
		if s.refresh != nil {
			s.refresh()
		}
	}
}

// Title implements [view.View]. The sections say it.
func (v *View) Title() string { return "" }

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.InSections, v.shown.scope} }

// List implements [view.View].
func (v *View) List() table.List { return v.shown.list }

// Commands implements [view.View].
func (v *View) Commands() view.Commands { return v.shown.commands() }

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	if v.shown.err != nil {
		return "out of date: " + v.shown.err.Error(), theme.Bad
	}
	return v.env.Fleet.Me.Server.URL, theme.Dim
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	s := v.shown
	_, _, total := s.list.Position()
	switch why := v.env.WhyNoServer(); {
	case total > s.bare:
		return nil
	case s == v.sections[0] && !v.env.InTeam():
		return joining.NoTeam("You are in no team yet.")
	case s.needsServer && !v.env.InTeam():
		return []string{"You are in no team yet.", "Press " + keys.Label(keys.Host) + " in Members to host one, or " + keys.Label(keys.Create) + " in Contexts to join one."}
	case s.needsServer && why != "":
		return []string{"The server cannot be asked now.", why}
	case s.err != nil:
		return []string{"This cannot be read now.", s.err.Error()}
	case s.read != nil && !s.loaded:
		return []string{"Reading…"}
	}
	return s.advice()
}

func says(paragraphs ...string) func() []string { return func() []string { return paragraphs } }

// keptBy names the machines that a member keeps, as far as the person can see.
func keptBy(env *view.Env, member proto.Member) (names []string) {
	for _, m := range env.Fleet.Machines {
		if env.Enrolled(m) && m.Custodian == member.Name {
			names = append(names, m.Name)
		}
	}
	return names
}
