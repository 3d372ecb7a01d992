package browse

import (
	"context"
	"fmt"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const maxFound = 2000

// search is a question, and how it went.
type search struct {
	args proto.FindArgs
	proto.Sought
	// stopped says that it was given up on, with what it had found by then.
	stopped bool
}

func (s *search) String() string {
	return strings.TrimSpace(s.args.Pattern + " " + s.args.Name.Show())
}

func (s *search) footer() (string, theme.Tone) {
	switch {
	case s.stopped:
		return "stopped before the end", theme.Warn
	case s.Cut:
		return fmt.Sprintf("the first %d only", maxFound), theme.Warn
	case s.Unreadable > 0:
		return fmt.Sprintf("%d could not be read", s.Unreadable), theme.Warn
	case s.Binary > 0:
		return theme.Count(s.Binary, "binary file") + " passed over", theme.Dim
	}
	return "", theme.Dim
}

func (v *View) findForm() view.Dialog {
	name, content := form.NewText("Name", ""), form.NewText("Content", "")
	name.Placeholder, content.Placeholder = "a part of it, or a glob such as *.log", "text, or a regular expression"
	if v.found != nil {
		name.Offer(string(v.found.args.Name))
		content.Offer(v.found.args.Pattern)
	}
	return &form.Form{
		Title: "Find below " + v.locate(v.path), Verb: "find", Fields: []form.Field{name, content},
		Notes: form.Says(form.Note{Text: "Give either, or both. In the content, letter case counts only if you type a capital.", Tone: theme.Dim}),
		Submit: func() view.Outcome {
			if name.Trimmed()+content.Value() == "" {
				return view.Invalid("type a name, some content, or both")
			}
			return v.find(proto.FindArgs{Path: v.path, Name: proto.Path(name.Trimmed()), Pattern: content.Value(), IgnoreCase: !view.HasCapital(content.Value()), Limit: maxFound})
		},
	}
}

// find shows what a search finds: over a folder, or in place of what the last one found.
func (v *View) find(args proto.FindArgs) view.Outcome {
	s, f := &search{args: args}, folder{path: v.path, caps: v.caps}
	results, outcome := v, view.Outcome{}
	if v.found == nil {
		results = newView(v.env, v.machine)
		outcome.Push = results
	}
	return view.Outcome{Doing: "searching " + v.locate(v.path), Work: func(ctx context.Context) view.Outcome {
		var err error
		s.Sought, err = v.client.Find(ctx, v.machine, args, func(matches []proto.Match) error {
			f.rows = append(f.rows, matches[:min(len(matches), maxFound-len(f.rows))]...)
			return nil
		})
		if s.stopped = err != nil; s.stopped && len(f.rows) == 0 {
			return view.Outcome{Err: err}
		}
		outcome.Change = func() {
			results.setUp(s)
			results.show(f, "")
			results.table.Move(keys.Top)
		}
		return outcome
	}}
}
