package view

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
)

// ExpiryWarning is how long before a grant ends that both sides are warned.
const ExpiryWarning = 5 * time.Minute

// Lifetimes returns the usual ones for a grant, starting with the default.
func Lifetimes() []string { return []string{"1h", "4h", "1d", "7d", "15m"} }

// place is a target on one machine.
type place struct {
	machine string
	on      access.Target
}

func (e *Env) indexGrants() {
	e.grants, e.holders = map[place][]proto.Grant{}, map[string]bool{"user:" + e.Me().Name: true}
	for _, g := range e.Fleet.Grants {
		e.grants[place{g.MachineID, g.On}] = append(e.grants[place{g.MachineID, g.On}], g)
	}
	for _, group := range e.Fleet.Groups {
		e.holders["group:"+group.Name] = slices.Contains(group.Members, e.Me().Name)
	}
}

// Holds reports whether g is given to the person, or to a group that they are in, by someone else.
func (e *Env) Holds(g proto.Grant) bool {
	if !e.holders[g.To] {
		return false
	}
	m, _ := e.Machine(g.MachineID)
	return !m.Mine
}

// Asked reports whether r is the person's own request.
func (e *Env) Asked(r proto.AccessRequest) bool { return r.FromID == e.Me().ID }

// Grant finds a grant by its id.
func (e *Env) Grant(id string) (proto.Grant, bool) {
	if i := slices.IndexFunc(e.Fleet.Grants, func(g proto.Grant) bool { return g.ID == id }); i >= 0 {
		return e.Fleet.Grants[i], true
	}
	return proto.Grant{}, false
}

// GrantsOn returns the grants on exactly that target. The caller must not change them.
func (e *Env) GrantsOn(machineID string, on access.Target) []proto.Grant {
	return e.grants[place{machineID, on}]
}

// reaching returns the grants on a target, and on the wildcards above it.
func (e *Env) reaching(machineID string, on access.Target) []proto.Grant {
	if len(e.grants) == 0 {
		return nil
	}
	kind, _ := on.Split()
	var grants []proto.Grant
	for _, above := range slices.Compact([]access.Target{on, access.Target(kind + ":*"), access.Machine}) {
		grants = append(grants, e.GrantsOn(machineID, above)...)
	}
	return grants
}

// Shares returns, for each holder of a grant that reaches p, the grant that gives most and then lasts
// longest, in order of name. On another's machine it is only the person's own, and at most one.
func (e *Env) Shares(p proto.Pane) []proto.Grant {
	m, _ := e.Machine(p.MachineID)
	grants := e.reaching(p.MachineID, access.Pane(p.ID))
	if !e.Enrolled(m) { // its grants are in another context, but its daemon knows them
		for _, s := range p.Shared {
			grants = append(grants, proto.Grant{To: s.Name, Caps: s.Caps, ExpiresAt: s.Until})
		}
	}
	most := func(a, b proto.Grant) int {
		return cmp.Or(cmp.Compare(b.Caps.Implied(), a.Caps.Implied()), CompareEnds(b.ExpiresAt, a.ExpiresAt))
	}
	if !m.Mine {
		grants = slices.DeleteFunc(grants, func(g proto.Grant) bool { return !e.Holds(g) })
		slices.SortFunc(grants, most)
		return grants[:min(len(grants), 1)]
	}
	slices.SortFunc(grants, func(a, b proto.Grant) int {
		return cmp.Or(cmp.Compare(proto.Holder(a.To), proto.Holder(b.To)), most(a, b))
	})
	return slices.CompactFunc(grants, func(a, b proto.Grant) bool { return a.To == b.To })
}

// CompareEnds orders two ends, of which nil means never.
func CompareEnds(a, b *time.Time) int {
	switch {
	case a != nil && b != nil:
		return a.Compare(*b)
	case a != nil:
		return -1
	case b != nil:
		return 1
	}
	return 0
}

// Ending reports whether it is time to warn of g's end: for its last [ExpiryWarning], or the last
// fifth of a short grant.
func (e *Env) Ending(g proto.Grant) bool {
	return g.ExpiresAt != nil && g.ExpiresAt.Sub(e.Now) <= min(ExpiryWarning, g.ExpiresAt.Sub(g.CreatedAt)/5)
}

// Outlasted reports whether g's holder will lose nothing when it ends, because of another grant.
func (e *Env) Outlasted(g proto.Grant) bool {
	return slices.ContainsFunc(e.reaching(g.MachineID, g.On), func(other proto.Grant) bool {
		gives := access.Grant{Caps: other.Caps, On: other.On}.Gives(g.On)
		return !other.Stale && (other.To == g.To || e.Holds(other) && e.Holds(g)) && gives.Has(g.Caps) && CompareEnds(other.ExpiresAt, g.ExpiresAt) > 0
	})
}

// Left writes how long there is until an end, of which nil means never.
func (e *Env) Left(end *time.Time) string {
	if end == nil {
		return "no end"
	}
	return proto.FormatDuration(end.Sub(e.Now))
}

// LeftCell is a grant's time left, which stands out near its end.
func (e *Env) LeftCell(g proto.Grant) table.Cell {
	if e.Ending(g) {
		return table.Cell{Text: "▲ " + e.Left(g.ExpiresAt), Tone: theme.Warn}
	}
	return table.Cell{Text: e.Left(g.ExpiresAt)}
}

// CapsCell is a set of capabilities, which stands out if it is a shell.
func CapsCell(caps access.Caps) table.Cell {
	if caps.Has(access.Control) {
		return table.Cell{Text: caps.Strongest().String(), Tone: theme.Warn}
	}
	return table.Cell{Text: caps.Strongest().String()}
}

// HistoryCell says whether a grant opens earlier output.
func HistoryCell(history bool) table.Cell {
	if history {
		return table.Cell{Text: "yes"}
	}
	return table.Cell{Text: "no", Tone: theme.Dim}
}

// Where says in words what a grant is on.
func Where(g proto.Grant) string {
	on := g.On.WithPane(g.PaneName)
	switch kind, name := on.Split(); {
	case on == access.AllPanes:
		return "all panes on " + g.Machine
	case on == access.Machine:
		return "the whole of " + g.Machine
	case kind == access.KindPane:
		return g.Machine + "/" + name
	case kind == access.KindRuntime && name == "*":
		return "all chats on " + g.Machine
	case kind == access.KindRuntime && g.Stale:
		return "an earlier conversation of " + g.Machine + "/" + name
	case kind == access.KindRuntime:
		return "chat " + g.Machine + "/" + name
	case kind == access.KindRoot && name == "*":
		return "all files on " + g.Machine
	case kind == access.KindRoot:
		return g.Machine + ":" + name
	case kind == access.KindPort && name == "*":
		return "all ports on " + g.Machine
	case kind == access.KindPort && g.PaneName == "": // its holder may know the pane only by an id
		return "port " + path.Base(name) + " on " + g.Machine
	case kind == access.KindPort:
		return "port " + path.Base(name) + " of " + g.Machine + "/" + g.PaneName
	}
	return string(on) + " on " + g.Machine
}

// Whose says what a grant is, as in "bob's control on laptop/deploy".
func (e *Env) Whose(g proto.Grant) string {
	whose := proto.Holder(g.To) + "'s "
	if g.To == "user:"+e.Me().Name {
		whose = "your "
	}
	return whose + g.Caps.Strongest().String() + " on " + Where(g)
}

// Wanted returns the grant that a request asks for, but with the request's id and no end.
func Wanted(r proto.AccessRequest) proto.Grant {
	return proto.Grant{
		ID: r.ID, Machine: r.Machine, MachineID: r.MachineID, To: "user:" + r.From, Caps: r.Caps, On: r.On, PaneName: r.PaneName, History: r.History,
	}
}
