package grants

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// The kinds of target, as the form calls them.
const (
	onPane, onMachine, onFolder = "pane", "machine", "folder"
	onPort, onChat, onProduct   = "port", "chat", "product"
)

// GrantOn is the command that opens the form for a new grant, starting at a machine.
func GrantOn(env *view.Env, m proto.Machine) view.Command {
	return view.Opens(whyNoGrantOn(env, m), func() view.Dialog { return newDraft(env, m.ID).form })
}

// draft is the form for a grant on any target.
type draft struct {
	env  *view.Env
	form *form.Form
	mine []proto.Machine

	to, machine, pane           *form.Picker
	kind                        *form.Choice
	folder, port, chat, product *form.Text
	terms                       *terms
	// panesOf is the machine or glob whose panes are on offer.
	panesOf string
}

func newDraft(env *view.Env, machineID string) *draft {
	d := &draft{
		env: env, to: form.NewPicker("Who", holders(env, "", "")),
		kind:   form.NewChoice("On", onPane, onMachine, onFolder, onPort, onChat, onProduct),
		folder: form.NewText("Path", ""), port: form.NewText("Port", ""), chat: form.NewText("Chat", "*"), product: form.NewText("Target", ""),
		terms: newTerms(access.AllPanes, access.Observe, proto.Lifetime{}.Text(), false),
	}
	d.folder.Placeholder, d.port.Placeholder, d.product.Placeholder = "such as /srv/reports", "its number", "KIND:NAME, or KIND:* for all"
	var options []form.Option
	for _, m := range env.Fleet.Machines {
		if env.Keeps(m) {
			d.mine, options = append(d.mine, m), append(options, form.Option{Value: m.ID, Name: m.Name})
		}
	}
	if len(options) > 1 {
		options = append(options, form.Option{Value: "*", Name: "*", Detail: "all of yours; or type a glob, such as web-*"})
	}
	d.machine = form.NewPicker("Machine", options).Choose(machineID)
	d.machine.Other = func(typed string) (form.Option, bool) {
		matched := d.matching(typed)
		return form.Option{Value: typed, Name: typed, Detail: theme.Count(len(matched), "machine")}, typed != "*" && len(matched) > 0
	}
	d.form = &form.Form{Title: "New grant", Verb: "grant", Changed: d.follow, Notes: d.notes, Submit: d.submit}
	d.follow()
	return d
}

// matching returns the person's machine with that id, or those whose names match a glob.
func (d *draft) matching(ref string) []proto.Machine {
	return slices.DeleteFunc(slices.Clone(d.mine), func(m proto.Machine) bool {
		match, _ := path.Match(ref, m.Name) // a bad pattern matches nothing
		return m.ID != ref && (!match || !client.IsGlob(ref))
	})
}

// panes lists the panes of a machine by id, or by name those that every machine of a glob has.
func (d *draft) panes(ref string) (options []form.Option) {
	machines, count := map[string]bool{}, map[string]int{}
	for _, m := range d.matching(ref) {
		machines[m.ID] = true
	}
	for _, p := range d.env.Fleet.Panes {
		if !machines[p.MachineID] {
			continue
		} else if count[p.Name]++; !client.IsGlob(ref) {
			options = append(options, form.Option{Value: p.ID, Name: p.Name, Detail: p.Title})
		} else if count[p.Name] == len(machines) {
			options = append(options, form.Option{Value: p.Name, Name: p.Name, Detail: "on each"})
		}
	}
	return append(options, form.Option{Value: "*", Name: "*", Detail: "every pane, now and later"})
}

// follow shows the fields that the kind of target needs, and the capabilities that fit it.
func (d *draft) follow() {
	if m, _ := d.machine.Picked(); d.pane == nil || m.Value != d.panesOf {
		d.pane, d.panesOf = form.NewPicker("Pane", d.panes(m.Value)), m.Value
	}
	pane, _ := d.pane.Picked()
	// A target that is half typed has no capabilities, so one of the same form stands in for it.
	var like access.Target
	var naming []form.Field
	switch d.kind.Value() {
	case onPane:
		like, naming = access.AllPanes, []form.Field{d.pane}
	case onMachine:
		like = access.Machine
	case onFolder:
		like, naming = access.Root("/"), []form.Field{d.folder}
	case onPort:
		if like, naming = access.KindPort+":*", []form.Field{d.pane}; pane.Value != "*" {
			naming = append(naming, d.port)
		}
	case onChat:
		like, naming = access.KindRuntime+":id", []form.Field{d.chat}
	case onProduct:
		like, naming = "product:*", []form.Field{d.product}
	}
	if on, err := d.target(); err == nil {
		like = on
	}
	fitted := d.terms.on.Grantable()
	if d.terms.follow(like); like.Grantable() != fitted { // start again from the least that is useful
		d.terms.one.Choose(access.View.String()).Choose(access.Ports.String()).Choose(access.Observe.String())
	}
	d.form.Fields = slices.Concat([]form.Field{d.to, d.machine, d.kind}, naming, d.terms.fields())
}

func (d *draft) target() (access.Target, error) {
	switch d.kind.Value() {
	case onMachine:
		return access.Machine, nil
	case onFolder:
		return access.ParseTarget(access.KindRoot + ":" + d.folder.Trimmed())
	case onChat:
		return access.ParseTarget(access.KindRuntime + ":" + d.chat.Trimmed())
	case onProduct:
		return access.ParseTarget(d.product.Trimmed())
	}
	switch pane, err := d.pane.Picked(); {
	case err != nil || d.kind.Value() == onPane:
		return access.Pane(pane.Value), err
	case pane.Value == "*":
		return access.KindPort + ":*", nil
	default:
		return access.ParseTarget(access.KindPort + ":" + pane.Value + "/" + d.port.Trimmed())
	}
}

func (d *draft) notes() []form.Note {
	to, nobody := d.to.Picked()
	machine, nowhere := d.machine.Picked()
	machines := d.matching(machine.Value)
	if _, err := d.target(); err != nil && d.kind.Value() == onProduct && len(machines) > 0 {
		return []form.Note{{Text: "The kinds served on " + machines[0].Name + ": " + cmp.Or(strings.Join(machines[0].Kinds, ", "), "none") + "."}}
	} else if nobody != nil || nowhere != nil {
		return nil
	}
	return consequences(to.Value, d.terms.caps(), d.terms.on, machines...)
}

func (d *draft) request() (proto.GrantRequest, error) {
	to, nobody := d.to.Picked()
	machine, nowhere := d.machine.Picked()
	on, nothing := d.target()
	change, err := d.terms.read(true)
	return request(machine.Value, to.Value, on, change), cmp.Or(nobody, nowhere, nothing, err)
}

func (d *draft) submit() view.Outcome {
	request, err := d.request()
	if err != nil {
		return view.Outcome{Err: err}
	}
	c := d.env.Client
	return view.Outcome{Doing: "granting", Work: func(ctx context.Context) view.Outcome {
		if !client.IsGlob(request.Machine) {
			g, err := c.Grant(ctx, request)
			return granted(g, request.Lifetime, err)
		}
		made, err := c.GrantEach(ctx, request)
		return view.Done(err, fmt.Sprintf("granted %s %s on %s on %s %s",
			proto.Holder(request.To), request.Caps, request.On, theme.Count(len(made), "machine"), lasting(request.Lifetime)))
	}}
}
