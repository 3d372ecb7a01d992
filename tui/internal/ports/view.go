package ports

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// row is a port with all the addresses that it is bound to, and its forward if it has one.
type row struct {
	proto.Port
	forward *forward
	// down marks a forwarded port that is known not to be listened on.
	down bool
}

func id(p proto.Port) string { return p.Pane + "/" + strconv.Itoa(p.Port) }

// merge relies on a daemon listing each port's addresses together.
func merge(ports []proto.Port) (rows []row) {
	for _, p := range ports {
		if last := len(rows) - 1; last >= 0 && id(rows[last].Port) == id(p) {
			rows[last].Address += " " + p.Address
		} else {
			rows = append(rows, row{Port: p})
		}
	}
	return rows
}

// View implements [view.View]: the ports of a pane or a machine, and under them every other forward.
type View struct {
	desk  *Desk
	env   *view.Env
	of    view.PortsOf
	table *table.Table[row]
	listing
}

// Open shows a list. If number is among a pane's ports, or the pane has only one, that is forwarded at once.
func (d *Desk) Open(of view.PortsOf, number int) view.Outcome {
	v, c := d.newView(of), d.env.Client
	if !d.maySee(of.Machine) {
		v.Refresh()
		return view.Outcome{Push: v}
	}
	open := slices.Clone(d.forwards)
	return view.Outcome{Doing: "looking for ports", Work: func(ctx context.Context) (o view.Outcome) {
		if err := c.Ports(ctx, of.Machine, of.Pane, proto.PortsArgs{}, func(ports []proto.Port) { v.ports = ports }); err != nil {
			return view.Outcome{Err: err}
		}
		rows := slices.DeleteFunc(merge(v.ports), func(r row) bool { return number != 0 && r.Port.Port != number })
		if of.Pane == "" || len(rows) != 1 {
			return view.Outcome{Change: v.Refresh, Push: v}
		}
		p := rows[0].Port
		if p.Caps.Has(access.Ports) && len(open) < maxForwards && !slices.ContainsFunc(open, func(f *forward) bool { return id(f.Port) == id(p) }) {
			o = d.open(ctx, p)
		}
		o = v.after(o, p)
		o.Push = v
		return o
	}}
}

// after has the list show what an outcome did to a port.
func (v *View) after(o view.Outcome, p proto.Port) view.Outcome {
	change := o.Change
	o.Change = func() {
		if change != nil {
			change()
		}
		v.Refresh()
		v.table.Select(id(p))
	}
	return o
}

func (d *Desk) newView(of view.PortsOf) *View {
	type column = table.Column[row]
	v := &View{desk: d, env: d.env, of: of}
	v.table = table.New(func(r row) string { return id(r.Port) },
		column{Title: "PORT", Min: 5, Max: 5, Cell: table.Text(func(r row) string { return strconv.Itoa(r.Port.Port) })},
		column{Title: "PANE", Min: 8, Max: 40, Cell: table.Text(func(r row) string { return r.Machine + "/" + r.Name })},
		column{Title: "FORWARD", Min: 15, Max: 32, Whole: true, Cell: forwardCell},
		column{Title: "BOUND TO", Min: 9, Max: 40, Spare: 1, Cell: table.Text(func(r row) string { return r.Address })},
		column{Title: "PROGRAM", Min: 8, Max: 16, Spare: 2, Sparse: true, Cell: table.Text(func(r row) string { return r.Program })},
		column{Title: "PID", Min: 7, Max: 7, Spare: 3, Extra: true, Cell: table.Faint(func(r row) string { return strconv.Itoa(r.PID) })},
	)
	v.table.Dim = func(r row) bool { return !d.env.Reachable(r.MachineID) }
	return v
}

func forwardCell(r row) table.Cell {
	switch {
	case r.forward == nil && !r.Caps.Has(access.Ports):
		return table.Cell{Text: "view only", Tone: theme.Dim}
	case r.forward == nil:
		return table.Cell{}
	case r.down:
		return table.Cell{Text: r.forward.address() + " (not listening)", Tone: theme.Warn}
	}
	return table.Cell{Text: r.forward.address(), Tone: theme.Good}
}

// Of says whose ports the view lists, for the desk to follow while it is shown.
func (v *View) Of() view.PortsOf { return v.of }

// Refresh implements [view.View].
func (v *View) Refresh() {
	if latest := v.desk.listed(v.of); latest != nil {
		v.listing = *latest
	} else if v.env.Reachable(v.of.Machine) && !v.desk.maySee(v.of.Machine) {
		v.listing = listing{}
	}
	rows := merge(v.ports)
	for _, f := range v.desk.forwards {
		if i := slices.IndexFunc(rows, func(r row) bool { return id(r.Port) == id(f.Port) }); i >= 0 {
			rows[i].forward = f
		} else {
			wouldBeListed := v.err == nil && (v.of.Pane == f.Port.Pane || v.of.Pane == "" && v.of.Machine == f.Port.MachineID)
			rows = append(rows, row{Port: f.Port, forward: f, down: wouldBeListed})
		}
	}
	v.table.SetRows(rows)
}

// subject names the pane or machine.
func (v *View) subject() string {
	if i := slices.IndexFunc(v.env.Fleet.Panes, func(p proto.Pane) bool { return p.ID == v.of.Pane }); i >= 0 {
		return view.Name(v.env.Fleet.Panes[i])
	} else if v.of.Pane != "" && len(v.ports) > 0 {
		return v.ports[0].Machine + "/" + v.ports[0].Name
	}
	m, _ := v.env.Machine(v.of.Machine)
	if v.of.Pane != "" {
		return "a pane on " + m.Name
	}
	return m.Name
}

// Title implements [view.View].
func (v *View) Title() string {
	if _, _, total := v.table.Position(); total > len(merge(v.ports)) {
		return "Ports of " + v.subject() + ", and your forwards"
	}
	return "Ports of " + v.subject()
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnPort} }

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	if r, _ := v.table.Selected(); r.forward != nil {
		if why := r.forward.refusal.Load(); why != nil {
			return "the last connection was refused: " + *why, theme.Warn
		}
	}
	if v.err != nil {
		return "out of date: " + v.err.Error(), theme.Bad
	} else if len(v.desk.forwards) > 0 {
		return "forwards end when the console quits", theme.Dim
	}
	return "", theme.Plain
}

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	r, ok := v.table.Selected()
	m, _ := v.env.Machine(v.of.Machine)
	want := proto.Grant{Machine: m.Name, MachineID: m.ID, On: access.KindPort + ":*", Caps: access.Ports}
	if ok {
		want.Machine, want.MachineID, want.On, want.PaneName = r.Machine, r.MachineID, access.Port(r.Pane, r.Port.Port), r.Name
	}
	commands := view.Commands{}
	if f := r.forward; f != nil {
		commands[keys.Open] = view.Command{Why: f.address() + " already leads to it", Hidden: true}
		commands[keys.Copy] = view.Command{Run: func() view.Outcome { return view.Outcome{Copy: f.address(), Say: "copied " + f.address()} }}
		commands[keys.Remove] = view.Command{Run: func() view.Outcome {
			return v.after(view.Outcome{Change: func() { v.desk.close(f) }, Say: "stopped forwarding " + name(r.Port)}, r.Port)
		}}
	} else {
		commands[keys.Open] = v.forwardCommand(r.Port)
		commands[keys.Copy] = view.Command{Why: "it is not forwarded; " + keys.LabelIn(keys.OnPort, keys.Open) + " does that", Hidden: true}
		commands[keys.Remove] = commands[keys.Copy]
	}
	if commands[keys.Share] = grants.SharePort(v.env, r.Port); !ok {
		commands.Needless("no port is selected")
	}
	commands[keys.Ask] = grants.Ask(v.env, want)
	return commands
}

func (v *View) forwardCommand(p proto.Port) view.Command {
	why := v.env.WhyNot(access.Ports, p.Caps, p.MachineID, name(p))
	if len(v.desk.forwards) >= maxForwards {
		why = fmt.Sprintf("a console can have %d forwards; stop one first", maxForwards)
	}
	return view.Command{Why: why, Run: func() view.Outcome {
		return view.Outcome{Doing: "forwarding " + name(p), Work: func(ctx context.Context) view.Outcome { return v.after(v.desk.open(ctx, p), p) }}
	}}
}

// Advice implements [view.View].
func (v *View) Advice() []string {
	m, _ := v.env.Machine(v.of.Machine)
	switch why := v.env.WhyUnreachable(m.ID); {
	case len(v.ports) > 0:
		return nil
	case why != "":
		return []string{"The ports cannot be listed.", why + "."}
	case m.Mine || m.Caps != 0:
		return []string{"Nothing in " + v.subject() + " listens on a port.", "One is listed here as soon as it does."}
	}
	return []string{"You can see no port of " + v.subject() + ".", "Ports take a grant of their own. Press " + keys.Label(keys.Ask) + " to ask " + m.Custodian + " for one."}
}
