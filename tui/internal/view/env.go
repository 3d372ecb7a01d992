package view

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
)

// Env is what the views share. It changes only in the root's Update, and Work may use only its Client.
type Env struct {
	Client *client.Client
	// Size is the terminal's, and DetailSize the room that a [Detailed] view has.
	Size, DetailSize proto.Size
	Now              time.Time

	// Shown is the list in view.
	Shown table.List
	// question is the permission request that was last drawn.
	question question

	Fleet client.Fleet
	// Waiting holds what wants attention, longest wait first.
	Waiting []Item
	// Snoozed holds the panes that will want it again.
	Snoozed []Item
	// Changes rises when the fleet changes in a way that an audit log would record.
	Changes uint64
	// Epoch rises when it changes in more than its panes and its machines' vitals.
	Epoch uint64
	// Newest is when a pane last changed its state.
	Newest time.Time
	// Contexts are the teams that this home can act in, as last read.
	Contexts []client.Membership
	// Forwards counts the console's.
	Forwards int
	// Downloads is where the last download was saved.
	Downloads string
	// Withdrawn is the id of the request that the person last took back, whose end is no news to them.
	Withdrawn string

	machines map[string]proto.Machine
	tallies  map[string]map[proto.State]int
	grants   map[place][]proto.Grant
	// holders has the To of every grant that would be the person's.
	holders map[string]bool
}

// readTime is the least in which a person can see that a question has appeared, and mean a key for it.
const readTime = 300 * time.Millisecond

type question struct {
	id    string
	since time.Time
	whole bool
}

// Showing notes that a permission request is being drawn, and whether all of it is.
func (e *Env) Showing(id string, whole bool) {
	if e.question.whole = whole; e.question.id != id {
		e.question.id, e.question.since = id, e.Now
	}
}

// Showed reports whether a permission request has been on the screen for long enough to be read, and whether all of it was.
func (e *Env) Showed(id string) (read, whole bool) {
	q := e.question
	return q.id == id && e.Now.Sub(q.since) >= readTime, q.id == id && q.whole
}

// SetFleet replaces the fleet, and what is worked out from it.
func (e *Env) SetFleet(fleet client.Fleet) {
	was, same := e.Fleet.Panes, len(e.Fleet.Panes) == len(fleet.Panes)
	if !sameSetting(e.Fleet, fleet) {
		same, e.Epoch = false, e.Epoch+1
	}
	e.Fleet, e.Waiting, e.machines = fleet, make([]Item, 0, len(e.Waiting)+1), make(map[string]proto.Machine, len(fleet.Machines))
	for _, m := range fleet.Machines {
		e.machines[m.ID] = m
	}
	e.indexGrants()
	e.Snoozed, e.Newest, e.tallies = nil, time.Time{}, map[string]map[proto.State]int{}
	var tally map[proto.State]int
	for i := range fleet.Panes {
		p := &fleet.Panes[i]
		if same = same && samePane(&was[i], p); p.Attention {
			e.Waiting = append(e.Waiting, Item{Pane: *p})
		} else if p.SnoozedUntil != nil {
			e.Snoozed = append(e.Snoozed, Item{Pane: *p})
		}
		if p.Since.After(e.Newest) {
			e.Newest = p.Since
		}
		if i == 0 || p.MachineID != fleet.Panes[i-1].MachineID {
			m, _ := e.Machine(p.MachineID)
			if tally = e.tallies[m.ID]; tally == nil {
				tally = map[proto.State]int{}
				e.tallies[m.ID] = tally
			}
		}
		tally[p.State]++
	}
	if !same {
		e.Changes++
	}
	for i, c := range fleet.Chats {
		if c.Attention {
			e.Waiting = append(e.Waiting, Item{Pane: c.Row(), Chat: &fleet.Chats[i]})
		}
		if c.Since.After(e.Newest) {
			e.Newest = c.Since
		}
	}
	for i, r := range fleet.Requests {
		if !e.Asked(r) {
			e.Waiting = append(e.Waiting, Item{Request: &fleet.Requests[i]})
		}
	}
	slices.SortStableFunc(e.Waiting, func(a, b Item) int { return a.Since().Compare(b.Since()) })
}

// samePane reports whether two panes differ only in what their programs have done.
func samePane(a, b *proto.Pane) bool {
	return a.ID == b.ID && a.Name == b.Name && a.PID == b.PID && a.Suspended == b.Suspended && a.Keyboard == b.Keyboard && slices.Equal(a.Viewers, b.Viewers)
}

// sameSetting reports whether two fleets differ only in their panes and chats, and in how their machines are faring.
func sameSetting(a, b client.Fleet) bool {
	same := slices.EqualFunc(a.Machines, b.Machines, func(a, b proto.Machine) bool {
		a.Vitals, a.LastSeen = b.Vitals, b.LastSeen
		return reflect.DeepEqual(a, b)
	})
	a.Panes, b.Panes, a.Chats, b.Chats, a.Machines, b.Machines = nil, nil, nil, nil, nil, nil
	return same && reflect.DeepEqual(a, b)
}

// Tally counts a machine's panes by their state. The caller must not change it.
func (e *Env) Tally(machineID string) map[proto.State]int { return e.tallies[machineID] }

// Count returns how many panes of the fleet are in a state.
func (e *Env) Count(state proto.State) (n int) {
	for _, tally := range e.tallies {
		n += tally[state]
	}
	return n
}

// Here returns this machine.
func (e *Env) Here() proto.Machine {
	if len(e.Fleet.Machines) == 0 {
		return proto.Machine{}
	}
	return e.Fleet.Machines[0]
}

// IsHere reports whether a machine id is this machine's. The empty id, which it has before it joins a team, is.
func (e *Env) IsHere(id string) bool {
	return id == "" || len(e.Fleet.Machines) > 0 && id == e.Fleet.Machines[0].ID
}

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

// State is how a pane's state is drawn. What was last heard from a machine that is out of reach may no longer be so.
func (e *Env) State(p proto.Pane) (string, theme.Tone) {
	if !e.Reachable(p.MachineID) {
		return "- offline", theme.Plain
	}
	return theme.State(p.State)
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
	if m.Mine || m.Ceiling != 0 && !m.Ceiling.Has(need) {
		return fmt.Sprintf("that needs %s, which %s allows nobody from afar; its remote.ceiling is set in its own config.toml", need, m.Name)
	} else if need == access.Operate {
		what = m.Name
	}
	return fmt.Sprintf("that needs %s on %s, which you do not hold; press %s to ask %s for it", need, what, keys.Label(keys.Ask), cmp.Or(m.Custodian, "its custodian"))
}

// Ago writes how long ago t was.
func (e *Env) Ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return proto.FormatDuration(e.Now.Sub(t))
}

// Name returns a pane's name as a command on any machine takes it.
func Name(p proto.Pane) string { return p.Machine + "/" + p.Name }
