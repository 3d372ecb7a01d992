package form

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Option is a row of a Picker. Name is what is shown and matched, and Detail is shown beside it.
type Option struct{ Value, Name, Detail string }

// Operable lists the machines on which the person can start something now, by their ids.
func Operable(env *view.Env) (machines []Option) {
	for _, m := range env.Fleet.Machines {
		if m.Caps.Has(access.Operate) && env.Reachable(m.ID) || env.IsHere(m.ID) {
			machines = append(machines, Option{Value: m.ID, Name: m.Name})
		}
	}
	return machines
}

// Picker is a list that typing narrows. Its options are in view while it has the focus.
type Picker struct {
	// Other, if set, can make the first option out of what is typed.
	Other func(typed string) (Option, bool)

	filter         *Text
	options, shown []Option
	cursor         int
	// ticked is nil unless several can be picked. It is keyed by Value.
	ticked map[string]bool
}

// NewPicker returns a field that picks one option, at first the first.
func NewPicker(label string, options []Option) *Picker {
	p := &Picker{filter: NewText(label, ""), options: options, shown: options}
	p.filter.Placeholder = "type to filter"
	return p
}

// NewTicker returns a field that picks any number of options, at first those with these values.
func NewTicker(label string, options []Option, values []string) *Picker {
	p := NewPicker(label, options)
	p.ticked = map[string]bool{}
	for _, value := range values {
		p.ticked[value] = true
	}
	return p
}

func (p *Picker) label() string { return p.filter.name }

// Choose moves to the option with that value, if there is one, and returns p.
func (p *Picker) Choose(value string) *Picker {
	if i := slices.IndexFunc(p.shown, func(o Option) bool { return o.Value == value }); i >= 0 {
		p.cursor = i
	}
	return p
}

// Picked returns the option under the cursor, or an error that names the near matches.
func (p *Picker) Picked() (Option, error) {
	if len(p.shown) > 0 {
		return p.shown[p.cursor], nil
	}
	var names []string
	for _, o := range p.options {
		names = append(names, o.Name)
	}
	return Option{}, fmt.Errorf("nothing matches %q; %s", p.filter.Trimmed(), near.Suggest(p.filter.Trimmed(), names, "there are"))
}

// Ticked returns the values that are ticked, in the order of the options.
func (p *Picker) Ticked() (values []string) {
	for _, o := range p.options {
		if p.ticked[o.Value] {
			values = append(values, o.Value)
		}
	}
	return values
}

func (p *Picker) step(by int) {
	if n := len(p.shown); n > 0 {
		p.cursor = (p.cursor + by + n) % n
	}
}

// tick also drops the filter, so that one name can be typed after another.
func (p *Picker) tick() {
	if o, err := p.Picked(); err == nil {
		p.ticked[o.Value] = !p.ticked[o.Value]
		p.filter.Offer("")
		p.shown = p.options
		p.Choose(o.Value)
	}
}

// Input narrows the options. One that is typed in full comes first, and then those that start so.
func (p *Picker) Input(msg tea.Msg) {
	before := p.filter.Trimmed()
	if p.filter.Input(msg); p.filter.Trimmed() == before {
		return
	}
	typed := strings.ToLower(p.filter.Trimmed())
	rank := func(o Option) int {
		name := strings.ToLower(o.Name)
		return slices.Index([]bool{o.Name == p.filter.Trimmed(), name == typed, strings.HasPrefix(name, typed), strings.Contains(name, typed)}, true)
	}
	p.shown, p.cursor = slices.DeleteFunc(slices.Clone(p.options), func(o Option) bool { return rank(o) < 0 }), 0
	slices.SortStableFunc(p.shown, func(a, b Option) int { return cmp.Compare(rank(a), rank(b)) })
	if p.Other != nil {
		if o, ok := p.Other(p.filter.Trimmed()); ok {
			p.shown = slices.Insert(p.shown, 0, o)
		}
	}
}

// Render shows the filter while the field has the focus, and otherwise what is picked.
func (p *Picker) Render(width int, focused bool) string {
	o, err := p.Picked()
	switch {
	case focused:
		return p.filter.Render(width, true)
	case p.ticked != nil:
		return theme.Cut(cmp.Or(theme.Clean(strings.Join(p.Ticked(), ", ")), theme.Dim.Render("none")), width)
	case err != nil:
		return theme.Bad.Render(theme.Cut("nothing matches "+p.filter.Trimmed(), width))
	}
	return theme.Cut(theme.Strong.Render(theme.Clean(o.Name))+"  "+theme.Dim.Render(theme.Clean(o.Detail)), width)
}

// list draws the options around the cursor, in as many lines whatever is typed.
func (p *Picker) list(width, height int) []string {
	lines := make([]string, max(min(height, len(p.options)), 1))
	if len(p.shown) == 0 {
		lines[0] = theme.Dim.Render("nothing matches")
		return lines
	}
	top := max(min(p.cursor-len(lines)/2, len(p.shown)-len(lines)), 0)
	inView, names := p.shown[top:min(top+len(lines), len(p.shown))], 0
	for _, o := range inView {
		names = max(names, ansi.StringWidth(theme.Clean(o.Name))+2)
	}
	for y, o := range inView {
		mark, place := "  ", ""
		if top+y == p.cursor {
			mark = "› "
		}
		if p.ticked[o.Value] {
			mark += "[x] "
		} else if p.ticked != nil {
			mark += "[ ] "
		}
		name, detail := mark+theme.Fit(theme.Clean(o.Name), names), theme.Clean(o.Detail)
		if top+y != p.cursor {
			lines[y] = theme.Cut(name+theme.Dim.Render(detail), width)
			continue
		} else if len(p.shown) > len(lines) {
			place = fmt.Sprintf(" %d of %d ", p.cursor+1, len(p.shown))
		}
		lines[y] = theme.Selected.Render(theme.Spread(name+detail, place, width))
	}
	return lines
}
