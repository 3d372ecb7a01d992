package grants

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Share is the command that shares a pane.
func Share(env *view.Env, p proto.Pane) view.Command {
	m, _ := env.Machine(p.MachineID)
	return view.Opens(whyNoLinkTo(env, m), func() view.Dialog { return shareForm(env, m, p) })
}

func whyNoGrantOn(env *view.Env, m proto.Machine) string {
	return cmp.Or(whyNoLinkTo(env, m), whyNoGrant(env))
}

// whyNoLinkTo is whyNoGrantOn for a pane or a folder, which can be shared with nobody else in the team.
func whyNoLinkTo(env *view.Env, m proto.Machine) string {
	if !m.Mine {
		return fmt.Sprintf("only its custodian, %s, can share what is on %s; press %s to ask for more yourself", m.Custodian, m.Name, keys.Label(keys.Ask))
	} else if why := env.WhyNotOnServer(m); why != "" {
		return why
	} else if !env.Keeps(m) {
		return fmt.Sprintf("only its custodian, %s, can share what is on %s", m.Custodian, m.Name)
	}
	return env.WhyNoServer()
}

func whyNoGrant(env *view.Env) string {
	switch why := env.WhyNoServer(); {
	case why != "":
		return why
	case len(env.Others()) == 0:
		return "nobody else is in the team; press " + keys.Label(keys.Invite) + " in Team (" + keys.Label(keys.ShowTeam) + ") to invite someone"
	case !slices.ContainsFunc(env.Fleet.Machines, env.Keeps):
		return "only a machine's custodian can grant, and you keep none; i in Machines (1) makes a code that enrols one"
	}
	return ""
}

// holders lists who can be given a target. First comes whoever has asked for it, then the members and
// then the groups, those last shared with first; and at the end, those who have it already.
func holders(env *view.Env, machineID string, on access.Target) (options []form.Option) {
	for _, m := range env.Others() {
		options = append(options, form.Option{Value: "user:" + m.Name, Name: m.Name})
	}
	for _, g := range env.Fleet.Groups {
		options = append(options, form.Option{Value: "group:" + g.Name, Name: "group:" + g.Name, Detail: cmp.Or(strings.Join(g.Members, ", "), "nobody yet")})
	}
	const asking, member, group, holding = 0, 1, 2, 3
	rank, last := map[string]int{}, map[string]time.Time{}
	for _, g := range env.Fleet.Grants {
		if g.By == env.Me().Name && g.CreatedAt.After(last[g.To]) {
			last[g.To] = g.CreatedAt
		}
	}
	for i, o := range options {
		if rank[o.Value] = member; strings.HasPrefix(o.Value, "group:") {
			rank[o.Value] = group
		}
		if g, ok := standing(env, machineID, on, o.Value); ok {
			rank[o.Value], options[i].Detail = holding, fmt.Sprintf("holds %s, %s", g.Caps.Strongest(), env.Left(g.ExpiresAt))
		}
		for _, r := range env.Fleet.Requests {
			if r.MachineID == machineID && r.On == on && "user:"+r.From == o.Value {
				rank[o.Value], options[i].Detail = asking, "asks for "+r.Caps.Strongest().String()
			}
		}
	}
	slices.SortStableFunc(options, func(a, b form.Option) int {
		return cmp.Or(cmp.Compare(rank[a.Value], rank[b.Value]), last[b.Value].Compare(last[a.Value]))
	})
	return options
}

// standing returns the strongest grant that a holder has on exactly that target.
func standing(env *view.Env, machineID string, on access.Target, to string) (best proto.Grant, ok bool) {
	for _, g := range env.GrantsOn(machineID, on) {
		if g.To == to && !g.Stale && g.Caps.Implied() > best.Caps.Implied() {
			best, ok = g, true
		}
	}
	return best, ok
}

// shareForm starts from the least that is useful: watching for an hour, from now on.
func shareForm(env *view.Env, m proto.Machine, p proto.Pane) *form.Form {
	on := access.Pane(p.ID)
	t := newTerms(on, access.Observe, proto.Lifetime{}.Text(), false)
	t.one.SetOptions((access.Observe | access.Control).Names(), "")
	f := shareOn(env, m, view.Name(p), t)
	f.Shortcuts = []form.Shortcut{
		{Action: keys.ToggleControl, Field: t.one, Change: func() { t.one.Step(1) }},
		f.Shortcuts[0],
		{Action: keys.ToggleHistory, Field: t.history, Change: func() { t.history.Step(1) }},
	}
	return f
}

// shareOn shares the target of some terms, which the person knows as name. Sharing again with the same
// holder changes their grant, so that what the form says is all that it gives.
func shareOn(env *view.Env, m proto.Machine, name string, t *terms) *form.Form {
	options := holders(env, m.ID, t.on)
	if kind, _ := t.on.Split(); kind == access.KindPane || kind == access.KindRoot {
		options = append(options, form.Option{Value: byLink, Name: "link", Detail: "for a browser, outside the team"})
	}
	who := form.NewPicker("With", options)
	return &form.Form{
		Title: "Share " + name, Verb: "share", Fields: append([]form.Field{who}, t.fields()...),
		Scope: keys.InShare, Shortcuts: []form.Shortcut{
			{Action: keys.NextLifetime, Field: t.lifetime, Change: func() { t.lifetime.Offer(nextLifetime(t.lifetime.Trimmed())) }},
		},
		Notes: func() []form.Note {
			to, err := who.Picked()
			if err != nil {
				return nil
			} else if to.Value == byLink {
				return linkNotes(env, m, t)
			}
			notes := consequences(to.Value, t.caps(), t.on, m)
			if g, ok := standing(env, m.ID, t.on, to.Value); ok {
				notes[0] = form.Note{Tone: theme.Strong, Text: fmt.Sprintf("%s This replaces their %s (%s).", notes[0].Text, g.Caps.Strongest(), env.Left(g.ExpiresAt))}
			}
			return notes
		},
		Submit: func() view.Outcome {
			to, unknown := who.Picked()
			change, err := t.read(true)
			if err = cmp.Or(unknown, err); err != nil {
				return view.Outcome{Err: err}
			} else if to.Value == byLink {
				return makeLink(env, m, t.on, change)
			}
			on := t.on
			old, replaces := standing(env, m.ID, on, to.Value)
			return view.Outcome{Doing: "sharing " + name, Work: func(ctx context.Context) view.Outcome {
				if replaces {
					g, err := env.Client.ChangeGrant(ctx, old.ID, change)
					return granted(g, change.Lifetime, err)
				}
				wanted := request(m.ID, to.Value, on, change)
				wanted.Conversation = t.conversation
				g, err := env.Client.Grant(ctx, wanted)
				return granted(g, change.Lifetime, err)
			}}
		},
	}
}

// nextLifetime goes round the usual lifetimes. "never" is not among them: it must be typed.
func nextLifetime(after string) string {
	usual := view.Lifetimes()
	return usual[(slices.Index(usual, after)+1)%len(usual)]
}
