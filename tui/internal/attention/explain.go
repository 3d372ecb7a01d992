package attention

import (
	"context"
	"fmt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const maxExplanation = 100

// explanation is the page that lists what each signal says of a pane.
type explanation struct {
	form.Scroller
	name string
	proto.Explanation
}

func explain(env *view.Env, p proto.Pane) view.Outcome {
	return view.Outcome{Doing: "asking about " + view.Name(p), Work: func(ctx context.Context) view.Outcome {
		e, err := env.Client.Explain(ctx, client.Ref(p))
		return view.Outcome{Err: err, Open: &explanation{name: view.Name(p), Explanation: e}}
	}}
}

// Render implements [view.Dialog].
func (e *explanation) Render(width, height int) []string {
	const source, state = 10, 12
	width = min(width, maxExplanation)
	var lines []string
	if e.Pane.Message != "" {
		for _, line := range append(theme.Strong.Wrap(e.Pane.Message, width-4), "") {
			lines = append(lines, " "+line)
		}
	}
	lines = append(lines, " "+theme.Dim.Render("Signals, most trusted first:"))
	for _, s := range e.Signals {
		mark, tone, says := "   ", theme.Dim, ""
		if s.State != "" {
			word, color := theme.State(s.State)
			tone, says = theme.Plain, color.Render(word)
		}
		if s.Decided {
			mark, tone, s.Why = theme.Accent.Render(" › "), theme.Strong, "decided: "+s.Why
		}
		lead := mark + theme.Fit(tone.Render(s.Source), source) + theme.Fit(says, state)
		for _, line := range tone.Wrap(s.Why, width-6-source-state) {
			lines, lead = append(lines, lead+line), theme.Fit("", 3+source+state)
		}
	}
	return e.Frame(fmt.Sprintf("Why %s is %s", e.name, e.Pane.State), lines, width, min(len(lines)+2, height))
}
