package attention

import (
	"cmp"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/chats"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// lingering is how long after a request has gone that a key may still be meant for it.
const lingering = 10 * time.Second

// guard knows when a request came under the cursor in place of another, and not by the person's doing.
// A key meant for the first must not answer the second, which its asker can have made far wider.
type guard struct {
	// lost is when a request last went from under the cursor, and shifted the id of one that took its place.
	lost    time.Time
	shifted string
}

func (g *guard) moved(from, to string, now time.Time) {
	if from == to {
		return
	} else if from != "" {
		g.lost = now
	}
	if g.shifted = ""; now.Sub(g.lost) < lingering {
		g.shifted = to
	}
}

// Chosen says that the person has moved the cursor or come to the view, so the selected row is the one they mean.
func (v *View) Chosen() { v.guard.shifted = "" }

func (v *View) requestID() string {
	if item, _ := v.Item(); item.Request != nil {
		return item.Request.ID
	}
	return ""
}

// asRow puts a request in the columns of a pane.
func asRow(r proto.AccessRequest) proto.Pane {
	return proto.Pane{Name: cmp.Or(r.PaneName, string(r.On)), Machine: r.Machine, Attention: true, Since: r.CreatedAt, Source: r.From, Message: r.String()}
}

// Detail implements [view.Detailed].
func (v *View) Detail(width int) (string, []string) {
	item, _ := v.Item()
	if c := item.Chat; c != nil && c.Asking != nil {
		return "Chat " + view.Name(item.Pane), chats.Standing(v.env, *c, width, max(v.env.DetailSize.Rows, 1))
	} else if c != nil {
		return "Chat " + view.Name(item.Pane), form.Wrap([]form.Note{{Text: item.Pane.Message}, {Text: c.Detail, Tone: theme.Dim}}, width)
	} else if item.Request == nil {
		return "", nil
	}
	return "Request from " + item.Request.From, form.Wrap(grants.Explain(v.env, *item.Request), width)
}

func (v *View) onRequest(r proto.AccessRequest) view.Commands {
	env, why := v.env, v.env.WhyNoServer()
	// answer takes one key, unless the person may not have read what they are answering.
	answer := func(question, verb string, outcome view.Outcome, mustFit bool) view.Command {
		return view.Command{Why: why, Run: func() view.Outcome {
			confirm := form.Confirm{Question: question, Verb: verb, No: "leave it waiting", Notes: grants.Explain(env, r), Yes: outcome}
			if _, lines := v.Detail(env.DetailSize.Cols); v.guard.shifted == r.ID {
				confirm.Effect = "The list has changed, so this may not be the request that you read."
			} else if !mustFit || len(lines) <= env.DetailSize.Rows {
				return outcome
			}
			return view.Outcome{Open: confirm}
		}}
	}
	return view.Commands{
		keys.Approve: answer("Approve this request?", "approve it", grants.Approve(env, r, proto.GrantChange{}), true),
		keys.Deny:    answer("Deny this request?", "deny it", grants.Deny(env, r), false),
		keys.Amend:   view.Opens(why, func() view.Dialog { return grants.Amend(env, r) }),
		keys.Open:    grants.Show(env, view.Wanted(r)),
	}
}
