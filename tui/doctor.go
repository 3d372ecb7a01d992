package tui

import (
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Doctor checks the machine that the console runs on.
type Doctor interface {
	Examine(context.Context) []proto.Check
}

const maxReport = 110

// report is the page that shows the doctor's checks, the worst first.
type report struct {
	form.Scroller
	checks []proto.Check
}

func (m *root) doctorCommand() view.Command {
	if m.doctor == nil {
		return view.Command{Why: "this console has no machine of yours to check", Hidden: true}
	}
	return view.Command{Run: func() view.Outcome {
		return view.Outcome{Doing: "checking this machine", Work: func(ctx context.Context) view.Outcome {
			checks, order := m.doctor.Examine(ctx), []proto.Verdict{proto.Fault, proto.Warning, proto.Sound}
			slices.SortStableFunc(checks, func(a, b proto.Check) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
			return view.Outcome{Open: &report{checks: checks}}
		}}
	}}
}

// Render implements [view.Dialog].
func (r *report) Render(width, height int) []string {
	const lead = 13
	width = min(width, maxReport)
	var lines []string
	for _, c := range r.checks {
		mark := theme.Good.Render("✓")
		switch c.Verdict {
		case proto.Fault:
			mark = theme.Bad.Render("✗")
		case proto.Warning:
			mark = theme.Warn.Render("▲")
		}
		label, text := " "+mark+" "+theme.Strong.Render(c.Topic), theme.Plain.Wrap(c.Detail, width-3-lead)
		if c.Fix != "" {
			text = append(text, theme.Accent.Wrap("fix: "+c.Fix, width-3-lead)...)
		}
		for _, line := range text {
			lines, label = append(lines, theme.Fit(label, lead)+line), ""
		}
	}
	return r.Frame("Doctor", lines, width, min(len(lines)+2, height))
}
