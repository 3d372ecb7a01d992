package grants

import (
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/view"
)

// terms is the fields that say what a grant gives, and for how long.
type terms struct {
	on access.Target
	// conversation is the one that the person saw, if on is a chat.
	conversation string
	// On Purser's own kinds each capability includes those before it, so one is chosen. On a product's
	// several may be.
	one      *form.Choice
	several  *form.Picker
	lifetime *form.Text
	history  *form.Choice
}

func newTerms(on access.Target, caps access.Caps, lifetime string, history bool) *terms {
	var options []form.Option
	for _, name := range access.Target("product:*").Grantable().Names() {
		options = append(options, form.Option{Value: name, Name: name})
	}
	t := &terms{
		one: form.NewChoice("May", caps.Strongest().String()), several: form.NewTicker("May", options, caps.Strongest().Names()),
		lifetime: form.NewText("For", lifetime), history: form.NewChoice("History", "from now on", "earlier output too"),
	}
	if t.follow(on); history {
		t.history.Index = 1
	}
	return t
}

// follow offers the capabilities that mean something on a target. It never widens the choice to a shell.
func (t *terms) follow(on access.Target) {
	t.on = on
	t.one.SetOptions(on.Grantable().Names(), access.Observe.String())
}

// hasHistory reports whether the target holds a pane's output.
func (t *terms) hasHistory() bool {
	kind, _ := t.on.Split()
	return kind == access.KindPane || t.on == access.Machine
}

func (t *terms) fields() []form.Field {
	switch {
	case t.on.Product():
		return []form.Field{t.several, t.lifetime}
	case t.hasHistory():
		return []form.Field{t.one, t.lifetime, t.history}
	}
	return []form.Field{t.one, t.lifetime}
}

func (t *terms) caps() access.Caps {
	names := t.one.Value()
	if t.on.Product() {
		names = strings.Join(t.several.Ticked(), ",")
	}
	caps, _ := access.ParseCaps(names) // they are capabilities' names, or none
	return caps
}

func (t *terms) withHistory() bool { return t.hasHistory() && t.history.Index == 1 }

// read returns the terms. Unless the lifetime is required, it may be left empty.
func (t *terms) read(required bool) (proto.GrantChange, error) {
	change := proto.GrantChange{Caps: t.caps(), History: new(t.withHistory())}
	err := t.on.Check(change.Caps)
	if err == nil && (required || t.lifetime.Trimmed() != "") {
		if change.Lifetime, err = proto.ParseLifetime(t.lifetime.Value()); err != nil {
			err = fmt.Errorf("%w, or never", err)
		}
	}
	return change, err
}

func request(machine, to string, on access.Target, c proto.GrantChange) proto.GrantRequest {
	return proto.GrantRequest{Machine: machine, To: to, On: on, Caps: c.Caps, Lifetime: c.Lifetime, History: *c.History}
}

// can says what capabilities allow on a target, after "bob can".
func can(caps access.Caps, on access.Target) string {
	kind, _ := on.Split()
	switch {
	case on.Product():
		return "do what " + kind + " allows for " + caps.Strongest().String()
	case caps.Has(access.Operate):
		return "start, type into and close any pane"
	case caps.Has(access.Control):
		return "watch and type"
	case caps.Has(access.Files):
		return "read, write, move and remove files there"
	case caps.Has(access.Ports):
		return "connect to it"
	case !caps.Has(access.Observe):
		return "see it listed, but not what is in it"
	case kind == access.KindRoot:
		return "list, read and search files there, but not change them"
	case kind == access.KindRuntime && caps.Has(access.Interact):
		return "read all of this conversation, prompt the agent and cancel"
	case kind == access.KindRuntime:
		return "read all of this conversation, but not prompt the agent"
	case caps.Has(access.Interact):
		return "watch and mark as seen, but not type"
	}
	return "watch, but not type"
}

// consequences says what giving a holder caps means, and warns of what it must on each machine.
func consequences(to string, caps access.Caps, on access.Target, machines ...proto.Machine) []form.Note {
	if caps == 0 {
		return nil
	}
	who := proto.Holder(to)
	notes := []form.Note{{Text: who + " can " + can(caps, on) + "."}}
	for _, m := range alike(machines) {
		for _, warning := range m.Warnings(who, caps, on) {
			notes = append(notes, form.Warn(warning+"."))
		}
	}
	return notes
}

// alike joins the machines that would get the same warnings, so that a glob over a fleet shows each once.
func alike(machines []proto.Machine) (joined []proto.Machine) {
	var more []int
	for _, m := range machines {
		if i := slices.IndexFunc(joined, func(o proto.Machine) bool {
			return o.Ceiling == m.Ceiling && o.HoldsCredential == m.HoldsCredential && slices.Equal(o.Kinds, m.Kinds)
		}); i >= 0 {
			more[i]++
		} else {
			joined, more = append(joined, m), append(more, 0)
		}
	}
	for i, n := range more {
		if n > 0 {
			joined[i].Name += fmt.Sprintf(" (and %d more)", n)
		}
	}
	return joined
}

// lasting says how long a lifetime is, after a verb.
func lasting(l proto.Lifetime) string {
	if l.Forever {
		return "until it is revoked"
	}
	return "for " + l.Text()
}

// granted is the outcome of work that makes a grant, or starts its clock again.
func granted(g proto.Grant, l proto.Lifetime, err error) view.Outcome {
	return view.Done(err, fmt.Sprintf("granted %s %s on %s %s", proto.Holder(g.To), g.Caps.Strongest(), view.Where(g), lasting(l)))
}
