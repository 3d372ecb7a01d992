package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

// Env is what the views share. Only the root changes it, and Work may use only its Client.
type Env struct {
	Client *client.Client
	// Size is the terminal's.
	Size proto.Size
	Now  time.Time

	Fleet client.Fleet
	// Waiting holds the panes that want attention, longest wait first.
	Waiting  []proto.Pane
	machines map[string]proto.Machine
}

// SetFleet replaces the fleet, and what is worked out from it.
func (e *Env) SetFleet(fleet client.Fleet) {
	e.Fleet, e.Waiting, e.machines = fleet, nil, make(map[string]proto.Machine, len(fleet.Machines))
	for _, m := range fleet.Machines {
		e.machines[m.ID] = m
	}
	for _, p := range fleet.Panes {
		if p.Attention {
			e.Waiting = append(e.Waiting, p)
		}
	}
	slices.SortStableFunc(e.Waiting, func(a, b proto.Pane) int { return a.Since.Compare(b.Since) })
}

// Here returns this machine.
func (e *Env) Here() proto.Machine {
	if len(e.Fleet.Machines) == 0 {
		return proto.Machine{}
	}
	return e.Fleet.Machines[0]
}

// IsHere reports whether a machine id is this machine's. The empty id, which it has before it joins a team, is.
func (e *Env) IsHere(id string) bool { return id == "" || id == e.Here().ID }

// Machine finds a machine by its id.
func (e *Env) Machine(id string) (proto.Machine, bool) {
	if e.IsHere(id) {
		return e.Here(), true
	}
	m, ok := e.machines[id]
	return m, ok
}

// Reachable reports whether a machine can be asked for anything.
func (e *Env) Reachable(id string) bool {
	m, _ := e.Machine(id)
	return m.Online && (e.IsHere(id) || e.Fleet.ServerError == nil)
}

// WhyUnreachable says why a machine cannot be asked for anything, or is empty.
func (e *Env) WhyUnreachable(id string) string {
	m, _ := e.Machine(id)
	switch {
	case e.Reachable(id):
		return ""
	case e.IsHere(id):
		return "this machine's daemon is not running; `purser daemon start` starts it"
	case e.Fleet.ServerError != nil:
		return fmt.Sprintf("%s is out of reach until the server answers again", m.Name)
	}
	return fmt.Sprintf("%s is offline; `purser daemon start` on it brings it back", m.Name)
}

// WhyNot says why the person, who holds held on what, cannot use need there; or is empty.
func (e *Env) WhyNot(need, held access.Caps, machineID, what string) string {
	if held.Has(need) {
		return e.WhyUnreachable(machineID)
	}
	m, _ := e.Machine(machineID)
	if need == access.Operate {
		what = m.Name
	}
	return fmt.Sprintf("that needs %s on %s, which you do not hold; ask %s to grant it", need, what, cmp.Or(m.Custodian, "its custodian"))
}

// InTeam reports whether this home has joined a team.
func (e *Env) InTeam() bool { return e.Fleet.Me.Team != "" }

// Ago writes how long ago t was.
func (e *Env) Ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return proto.FormatDuration(e.Now.Sub(t))
}

// Name returns a pane's name as a command on any machine takes it.
func Name(p proto.Pane) string { return p.Machine + "/" + p.Name }
