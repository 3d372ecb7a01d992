package grants

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Share is the command that opens the grant form on a pane.
func Share(env *view.Env, p proto.Pane) view.Command {
	var why string
	if m, _ := env.Machine(p.MachineID); !m.Mine {
		why = fmt.Sprintf("only its custodian can share what is on %s; ask %s", m.Name, m.Custodian)
	} else if env.InTeam() && m.ID == "" {
		why = "this machine is not enrolled in the team, so nobody can reach its panes"
	}
	return view.Command{Why: cmp.Or(why, whyNoGrant(env)), Run: func() view.Outcome { return view.Outcome{Open: grantForm(env, &p)} }}
}

func whyNoGrant(env *view.Env) string {
	switch why := whyNoServer(env); {
	case why != "":
		return why
	case len(others(env)) == 0:
		return "nobody else is in the team; press i in Grants (4) to invite someone"
	case !slices.ContainsFunc(env.Fleet.Machines, grantable):
		return "only a machine's custodian can grant, and you have enrolled none; `purser invite --machine` prints a code for one"
	}
	return ""
}

func grantable(m proto.Machine) bool { return m.Mine && m.ID != "" }

// others names the rest of the team.
func others(env *view.Env) (names []string) {
	for _, m := range env.Fleet.Members {
		if m.ID != env.Fleet.Me.Member.ID {
			names = append(names, m.Name)
		}
	}
	return names
}

// targets lists what the person can grant on, as grants with only that part filled in. Within a
// machine the narrowest come first.
func targets(env *view.Env) (list []proto.Grant) {
	panes := map[string][]proto.Pane{}
	for _, p := range env.Fleet.Panes {
		m, _ := env.Machine(p.MachineID)
		panes[m.ID] = append(panes[m.ID], p)
	}
	for _, m := range env.Fleet.Machines {
		if !grantable(m) {
			continue
		}
		for _, p := range panes[m.ID] {
			list = append(list, proto.Grant{Machine: m.Name, MachineID: m.ID, On: access.Pane(p.ID), PaneName: p.Name})
		}
		for _, on := range [...]access.Target{access.AllPanes, access.Machine} {
			list = append(list, proto.Grant{Machine: m.Name, MachineID: m.ID, On: on})
		}
	}
	return list
}

// draft is the grant form's fields.
type draft struct {
	targets              []proto.Grant
	to, on, may, history *form.Choice
	lifetime             *form.Text
}

// newDraft starts from the least that is useful: watching one pane for an hour, from now on.
func newDraft(env *view.Env, pane *proto.Pane) *draft {
	d := &draft{
		targets:  targets(env),
		to:       form.NewChoice("Who", others(env)...),
		may:      form.NewChoice("May", access.Observe.String()),
		lifetime: form.NewText("For", proto.FormatDuration(proto.DefaultGrantTTL)),
		history:  form.NewChoice("History", "from now on", "earlier output too"),
	}
	names := make([]string, len(d.targets))
	for i, t := range d.targets {
		names[i] = reach(t)
	}
	d.on = form.NewChoice("On", names...)
	if pane != nil {
		d.on.Index = max(slices.IndexFunc(d.targets, func(t proto.Grant) bool { return t.On == access.Pane(pane.ID) }), 0)
	}
	d.follow()
	return d
}

// follow offers the capabilities that mean something on the target.
func (d *draft) follow() {
	d.may.SetOptions(d.targets[d.on.Index].On.Grantable().Names(), access.Observe.String())
}

func (d *draft) caps() access.Caps {
	caps, _ := access.ParseCaps(d.may.Value()) // the options are capabilities' names
	return caps
}

func (d *draft) request() (proto.GrantRequest, error) {
	target := d.targets[d.on.Index]
	request := proto.GrantRequest{Machine: target.MachineID, On: target.On, To: "user:" + d.to.Value(), Caps: d.caps(), History: d.history.Index == 1}
	if request.Forever = strings.EqualFold(strings.TrimSpace(d.lifetime.Value()), "never"); request.Forever {
		return request, nil
	}
	lifetime, err := proto.ParseDuration(d.lifetime.Value())
	if err != nil {
		return request, fmt.Errorf("%w, or never", err)
	}
	request.TTLSeconds = lifetime.Seconds()
	return request, nil
}

func (d *draft) notes() []form.Note {
	who, caps := d.to.Value(), d.caps()
	can := map[access.Caps]string{
		access.View:     "see names, titles and states, but no screen",
		access.Observe:  "watch, but not type",
		access.Interact: "watch and mark as seen, but not type",
		access.Control:  "watch and type",
		access.Operate:  "start, type into and close any pane",
	}[caps]
	notes := []form.Note{{Text: fmt.Sprintf("%s can %s.", who, can)}}
	if caps.Has(access.Control) {
		notes = append(notes, form.Note{Tone: theme.Warn, Text: fmt.Sprintf(
			"▲ %s is a shell as your user on %s: %s can run anything that you can there.", caps, d.targets[d.on.Index].Machine, who)})
	}
	return notes
}

// grantForm makes a grant, on pane if that is set. whyNoGrant must have no objection.
func grantForm(env *view.Env, pane *proto.Pane) *form.Form {
	d := newDraft(env, pane)
	return &form.Form{
		Title: "New grant", Verb: "grant", Fields: []form.Field{d.to, d.on, d.may, d.lifetime, d.history},
		Changed: d.follow, Notes: d.notes,
		Submit: func() view.Outcome {
			request, err := d.request()
			if err != nil {
				return view.Outcome{Err: err}
			}
			return view.Outcome{Doing: "granting", Work: func(ctx context.Context) view.Outcome {
				g, err := env.Client.Grant(ctx, request)
				until := "until it is revoked"
				if g.ExpiresAt != nil {
					until = "for " + proto.FormatDuration(g.ExpiresAt.Sub(g.CreatedAt))
				}
				return view.Done(err, fmt.Sprintf("granted %s %s on %s %s", holder(g), g.Caps, reach(g), until))
			}}
		},
	}
}
