package attach

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxChoices bounds the people shown at once.
const maxChoices = 6

// picker shares the pane without leaving it: pick a person, Enter.
type picker struct {
	machine proto.Machine
	// holders are each "user:NAME" or "group:NAME".
	holders []string
	// held has the strongest grant that each already holds on this very pane, which sharing replaces.
	held             map[string]proto.Grant
	filter           string
	at, lifetime     int
	control, history bool
}

func (t *typist) startSharing(ctx context.Context) {
	if !t.status.Custodian {
		t.notify("Only the machine's custodian can share its panes.")
		return
	}
	p, pick := t.status.Pane, new(picker)
	if !t.call(ctx, func(ctx context.Context) (string, error) { return "", pick.load(ctx, t.session, p) }) {
		return
	} else if len(pick.holders) == 0 {
		t.notify("Nobody else is in the team yet; `purser invite NAME` adds someone.")
		return
	}
	t.picker = pick
}

func (p *picker) load(ctx context.Context, s *session, pane proto.Pane) error {
	machines, err := s.Client.Machines(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(machines, func(m proto.Machine) bool { return m.ID == pane.MachineID && m.Mine })
	if i < 0 {
		return proto.Errorf(proto.CodeDenied, "you do not keep this machine in the current context's team, so you cannot share its panes there")
	}
	p.machine = machines[i]
	members, err := s.Client.Members(ctx)
	if err != nil {
		return err
	}
	for _, m := range members {
		if !m.Deactivated && m.Name != p.machine.Custodian {
			p.holders = append(p.holders, "user:"+m.Name)
		}
	}
	grants, err := s.Client.Grants(ctx)
	if err != nil {
		return err
	}
	p.held = map[string]proto.Grant{}
	for _, g := range grants {
		if g.On == access.Pane(pane.ID) && g.Caps.Implied() > p.held[g.To].Caps.Implied() {
			p.held[g.To] = g
		}
	}
	groups, err := s.Client.Groups(ctx)
	for _, g := range groups {
		p.holders = append(p.holders, "group:"+g.Name)
	}
	return err
}

// choices returns the holders that the filter leaves, those that start with it first.
func (p *picker) choices() []string {
	var first, rest []string
	for _, holder := range p.holders {
		if at := strings.Index(strings.ToLower(proto.Holder(holder)), strings.ToLower(p.filter)); at == 0 {
			first = append(first, holder)
		} else if at > 0 {
			rest = append(rest, holder)
		}
	}
	return append(first, rest...)
}

func (p *picker) caps() access.Caps {
	if p.control {
		return access.Observe | access.Control
	}
	return access.Observe
}

func (p *picker) typeFilter(text string) {
	p.filter, p.at = proto.Clean(p.filter+text, 2*proto.MaxName), 0
}

func (t *typist) pick(ctx context.Context, k screen.Key) {
	p := t.picker
	choices, name := p.choices(), keys.Name(k)
	switch keys.Lookup(keys.Picking, name) {
	case keys.PickCancel:
		t.picker = nil
	case keys.PickNext:
		p.at = min(p.at+1, max(len(choices)-1, 0))
	case keys.PickPrevious:
		p.at = max(p.at-1, 0)
	case keys.PickControl:
		p.control = !p.control
	case keys.PickHistory:
		p.history = !p.history
	case keys.PickLifetime:
		p.lifetime = (p.lifetime + 1) % len(view.Lifetimes())
	case keys.PickDone:
		if len(choices) == 0 {
			return
		}
		request := proto.GrantRequest{Machine: p.machine.ID, To: choices[p.at], Caps: p.caps(), On: access.Pane(t.status.Pane.ID), History: p.history}
		request.Lifetime, _ = proto.ParseLifetime(view.Lifetimes()[p.lifetime]) // they are sound
		t.picker = nil
		t.call(ctx, func(ctx context.Context) (string, error) { return p.share(ctx, t.Client, request) })
	default:
		if _, size := utf8.DecodeLastRuneInString(p.filter); k.Code == screen.KeyBackspace {
			p.filter, p.at = p.filter[:len(p.filter)-size], 0
		} else if utf8.RuneCountInString(name) == 1 {
			p.typeFilter(name)
		}
	}
}

// share makes or changes the grant, and says all that its holder can then do.
func (p *picker) share(ctx context.Context, c *client.Client, request proto.GrantRequest) (_ string, err error) {
	var g proto.Grant
	if old, ok := p.held[request.To]; ok {
		g, err = c.ChangeGrant(ctx, old.ID, proto.GrantChange{Caps: request.Caps, Lifetime: request.Lifetime, History: &request.History})
	} else {
		g, err = c.Grant(ctx, request)
	}
	if err != nil || p.control {
		return granted(g), err
	}
	reaches, _ := c.Access(ctx, request.Machine, request.On, "") // the sharing is done, whatever this says
	for _, r := range reaches {
		if r.Caps.Has(access.Control) && (r.Through == request.To || "user:"+r.Who == request.To) {
			return fmt.Sprintf("%s  They can still type, through %s on %s (%s).", granted(g), r.Through, r.On.WithPane(r.PaneName), r.Grant), nil
		}
	}
	return granted(g), nil
}

func (p *picker) rows(area proto.Size) []screen.Line {
	cols, choices := area.Cols, p.choices()
	rows := []screen.Line{bar(cols, "Share with", p.filter+"_")}
	first := max(p.at-maxChoices+1, 0)
	for i, holder := range choices[first:min(first+maxChoices, len(choices))] {
		style, mark := screen.Style{}, "   "
		if first+i == p.at {
			style, mark = screen.Style{Attr: screen.Bold, Fg: screen.Indexed(6)}, " > "
		}
		text := mark + proto.Holder(holder)
		if g, ok := p.held[holder]; ok {
			text += "   holds " + g.Caps.Strongest().String() + ", which this replaces"
		}
		rows = append(rows, tty.AppendText(nil, screen.Style{}, style, text))
	}
	if more := len(choices) - first - maxChoices; more > 0 {
		rows = append(rows, tty.AppendText(nil, screen.Style{}, screen.Style{}, fmt.Sprintf("   and %d more; type to narrow", more)))
	} else if len(choices) == 0 {
		rows = append(rows, tty.AppendText(nil, screen.Style{}, screen.Style{}, "   nobody matches"))
	}
	if len(choices) > 0 {
		for _, warning := range p.machine.Warnings(proto.Holder(choices[p.at]), p.caps(), access.AllPanes) {
			rows = append(rows, message{"!", warning, true, true}.rows(cols)...)
		}
	}
	terms := "Watch only"
	if p.control {
		terms = "Control"
	}
	if terms += ", " + view.Lifetimes()[p.lifetime]; p.history {
		terms += ", history"
	}
	if rows = append(rows, message{terms, hints(keys.Picking), p.control, true}.rows(cols)...); len(rows) <= area.Rows || len(choices) == 0 {
		return rows
	}
	if terms = proto.Holder(choices[p.at]) + ": " + terms; p.control { // with no room for more, what Enter would do
		terms += ". That is a shell as this user."
	}
	return message{"Share", terms, p.control, true}.rows(cols)
}
