package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
)

// InTeam reports whether this home has joined a team.
func (e *Env) InTeam() bool { return e.Fleet.Me.Team != "" }

// Me returns the person, as a member.
func (e *Env) Me() proto.Member { return e.Fleet.Me.Member }

// You returns a member's name, marked if it is the person's own.
func (e *Env) You(name string) string {
	if name == e.Me().Name {
		return name + " (you)"
	}
	return name
}

// Others returns the rest of the team's active members.
func (e *Env) Others() (members []proto.Member) {
	for _, m := range e.Fleet.Members {
		if m.ID != e.Me().ID && !m.Deactivated {
			members = append(members, m)
		}
	}
	return members
}

// Enrolled reports whether m is in the team. This machine may be in none, or in another context's.
func (e *Env) Enrolled(m proto.Machine) bool {
	return m.ID != "" && (!e.IsHere(m.ID) || m.ID == e.Fleet.Me.MachineID)
}

// Keeps reports whether the team knows the person as m's custodian. Mine says less: it is always set
// on this machine, whose socket allows everything but granting.
func (e *Env) Keeps(m proto.Machine) bool {
	return m.Mine && e.Enrolled(m) && m.Custodian == e.Me().Name
}

// WhyNoServer says why the server cannot be asked for anything, or is empty.
func (e *Env) WhyNoServer() string {
	switch {
	case !e.InTeam():
		return "that needs a team; press " + keys.Label(keys.Host) + " in Team (" + keys.Label(keys.ShowTeam) + ") to host one, or run `purser join CODE`"
	case e.Fleet.ServerError != nil:
		return e.Fleet.ServerError.Error()
	case e.Fleet.Connecting:
		return "the server has not answered yet; try again in a moment"
	}
	return ""
}

// WhyNotOnServer says why the server cannot be asked about m, or is empty.
func (e *Env) WhyNotOnServer(m proto.Machine) string {
	if why := e.WhyNoServer(); why != "" || e.Enrolled(m) {
		return why
	}
	return "this machine is not enrolled in the team, so nobody in it can reach its panes"
}

// WhyNotManager says why the person cannot do what takes an owner or admin, or is empty.
func (e *Env) WhyNotManager(what string) string {
	if why := e.WhyNoServer(); why != "" || e.Me().Role.Manages() {
		return why
	}
	return fmt.Sprintf("only an owner or admin can %s; ask one of them", what)
}

// People names each of some viewers once, in order. A link's browsers may be as many people, and are counted.
func People(viewers []string) []string {
	if len(viewers) < 2 {
		return slices.Clone(viewers)
	}
	counts := map[string]int{}
	for _, name := range viewers {
		counts[name]++
	}
	people := slices.Sorted(maps.Keys(counts))
	for i, name := range people {
		if counts[name] > 1 && strings.HasPrefix(name, proto.LinkHolder) {
			people[i] += fmt.Sprintf("(%d)", counts[name])
		}
	}
	return people
}
