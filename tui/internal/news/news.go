// Package news tells the person of changes to access that concern them, and warns before a grant ends.
package news

import (
	"fmt"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// readTime is how long an item is kept whatever is typed, so that a key already on its way does not take it.
	readTime = 3 * time.Second
	maxItems = 3
	// clockSlack is how much before its end a grant that expired can seem to have gone.
	clockSlack = 2 * time.Second
)

type item struct {
	form.Note
	// about is the id of the request or grant.
	about string
	at    time.Time
}

// Desk holds what the person has not yet seen. The zero Desk is ready.
type Desk struct {
	items []item
	// team is the one that the rest was last heard from. held and requests are keyed by id.
	team     string
	held     map[string]proto.Grant
	requests map[string]proto.AccessRequest
}

// Take compares a new fleet with the last that the server gave. It reports whether a request of the
// person's was answered.
func (d *Desk) Take(env *view.Env) (answered bool) {
	if env.WhyNoServer() != "" {
		return false
	}
	before := *d
	d.team, d.held, d.requests = env.Fleet.Me.Team, map[string]proto.Grant{}, map[string]proto.AccessRequest{}
	var fresh []proto.Grant
	for _, g := range env.Fleet.Grants {
		if !env.Holds(g) {
			continue
		}
		d.held[g.ID] = g
		// Each push moves the ends a little, as it puts them on this machine's clock.
		if old, ok := before.held[g.ID]; !ok || old.Caps != g.Caps || old.History != g.History || moved(old.ExpiresAt, g.ExpiresAt) {
			fresh = append(fresh, g)
		}
	}
	for _, r := range env.Fleet.Requests {
		d.requests[r.ID] = r
	}
	if before.team != d.team {
		d.items = nil
		return false
	}
	for _, g := range before.held {
		if _, ok := d.held[g.ID]; ok || env.Outlasted(g) {
			continue
		} else if g.ExpiresAt != nil && g.ExpiresAt.Sub(env.Now) < clockSlack {
			d.add(env, g.ID, theme.Warn, env.Whose(g)+" has expired")
		} else {
			d.add(env, g.ID, theme.Warn, env.Whose(g)+" was revoked")
		}
	}
	for _, g := range fresh {
		d.add(env, g.ID, theme.Good, g.By+" granted you "+terms(env, g))
	}
	for _, r := range before.requests {
		if _, ok := d.requests[r.ID]; !ok {
			answered = d.ended(env, r, fresh) || answered
		}
	}
	for _, r := range env.Fleet.Requests {
		if _, ok := before.requests[r.ID]; !ok && !env.Asked(r) {
			d.add(env, r.ID, theme.Warn, "▲ "+r.String()+"; it waits in Attention ("+keys.Label(keys.ShowAttention)+")")
		}
	}
	return answered
}

func moved(a, b *time.Time) bool {
	if a == nil || b == nil {
		return a != b
	}
	return a.Sub(*b).Abs() > clockSlack
}

func terms(env *view.Env, g proto.Grant) string {
	what := g.Caps.Strongest().String() + " on " + view.Where(g)
	if g.ExpiresAt == nil {
		return what + ", with no end"
	}
	return what + " for " + env.Left(g.ExpiresAt)
}

// ended tells the asker what became of a request that has gone, and reports whether there was anything to tell.
func (d *Desk) ended(env *view.Env, r proto.AccessRequest, fresh []proto.Grant) bool {
	if d.drop(r.ID); !env.Asked(r) || r.ID == env.Withdrawn {
		return false
	}
	if i := slices.IndexFunc(fresh, func(g proto.Grant) bool { return g.MachineID == r.MachineID && g.On == r.On }); i >= 0 {
		d.add(env, fresh[i].ID, theme.Good, fresh[i].By+" approved your request: you hold "+terms(env, fresh[i]))
		return true
	} else if slices.ContainsFunc(env.Fleet.Requests, func(again proto.AccessRequest) bool {
		return env.Asked(again) && again.MachineID == r.MachineID && again.On == r.On
	}) {
		return false
	}
	d.add(env, r.ID, theme.Warn, fmt.Sprintf("your request for %s on %s was not approved", r.Caps.Strongest(), view.Where(view.Wanted(r))))
	return true
}

func (d *Desk) drop(about string) {
	d.items = slices.DeleteFunc(d.items, func(i item) bool { return i.about == about })
}

func (d *Desk) add(env *view.Env, about string, tone theme.Tone, text string) {
	d.drop(about)
	d.items = append([]item{{form.Note{Text: text, Tone: tone}, about, env.Now}}, d.items[:min(len(d.items), maxItems-1)]...)
}

// Seen says that a key was pressed, so the person has read whatever has been there long enough.
func (d *Desk) Seen(now time.Time) {
	d.items = slices.DeleteFunc(d.items, func(i item) bool { return now.Sub(i.at) >= readTime })
}

// Notes returns the warning for the grant that ends first, and then the news, newest first.
func (d *Desk) Notes(env *view.Env) (notes []form.Note) {
	if text := warning(env); text != "" {
		notes = append(notes, form.Warn(text))
	}
	for _, i := range d.items {
		notes = append(notes, i.Note)
	}
	return notes
}

// Ending returns the grants, given or held by the person, whose end is near and will take something
// away. The one that ends first comes first.
func Ending(env *view.Env) (ending []proto.Grant) {
	for _, g := range env.Fleet.Grants {
		if !env.Ending(g) || !g.ExpiresAt.After(env.Now) {
			continue
		} else if m, _ := env.Machine(g.MachineID); (env.Keeps(m) || env.Holds(g)) && !env.Outlasted(g) {
			ending = append(ending, g)
		}
	}
	slices.SortStableFunc(ending, func(a, b proto.Grant) int { return view.CompareEnds(a.ExpiresAt, b.ExpiresAt) })
	return ending
}

func warning(env *view.Env) string {
	ending := Ending(env)
	if len(ending) == 0 {
		return ""
	}
	g, remedy := ending[0], keys.Label(keys.ShowGrants)+" then "+keys.Label(keys.Edit)+" extends it"
	if env.Holds(g) {
		remedy = keys.Label(keys.ShowGrants) + " then " + keys.Label(keys.Ask) + " asks " + g.By + " for more"
	}
	if len(ending) > 1 {
		remedy += fmt.Sprintf(" (%d more end soon)", len(ending)-1)
	}
	return fmt.Sprintf("%s ends in %s; %s", env.Whose(g), env.Left(g.ExpiresAt), remedy)
}
