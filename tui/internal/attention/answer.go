package attention

import (
	"cmp"
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const maxAnswerWidth, maxPresses = 100, 32

// answer is the dialog that shows a prompt, and types into that prompt or not at all.
type answer struct {
	client    *client.Client
	ref, name string
	asked     proto.Explanation
	text      *form.Text
	// presses are keys to send after the text, by their tmux names.
	presses []string
	enter   bool
	err     error
}

func answerCommand(env *view.Env, p proto.Pane) view.Command {
	name, ref := view.Name(p), client.Ref(p)
	var closed string
	if p.ExitCode != nil {
		closed = name + " has ended, so there is nothing to answer"
	} else if p.Suspended && !env.IsHere(p.MachineID) {
		closed = name + " is suspended, and takes no input from afar"
	}
	why := cmp.Or(env.WhyNot(access.Control, p.Caps, p.MachineID, name), closed)
	return does(why, "", view.Outcome{Doing: "reading what " + name + " asks", Work: func(ctx context.Context) view.Outcome {
		e, err := env.Client.Explain(ctx, ref)
		if err == nil && (e.Pane.Item == "" || e.Pane.Message != p.Message) { // an answer may have been typed ahead
			err = proto.Errorf(proto.CodeChanged, "%s has just moved on; look at it again", name)
		}
		a := &answer{client: env.Client, ref: ref, name: name}
		a.ask(e)
		return view.Outcome{Err: err, Open: a}
	}})
}

// ask shows a prompt, and forgets whatever was meant for an earlier one.
func (a *answer) ask(e proto.Explanation) {
	a.asked, a.text, a.presses, a.enter = e, form.NewText("", ""), nil, e.Line
}

// Scopes implements [view.Dialog].
func (a *answer) Scopes() []keys.Scope { return []keys.Scope{keys.InAnswer} }

// Commands implements [view.Dialog].
func (a *answer) Commands() view.Commands {
	press := func(key string) view.Command {
		return view.Do(func() { a.presses = append(a.presses[:min(len(a.presses), maxPresses-1)], key) })
	}
	toggle := view.Do(func() { a.enter = !a.enter })
	if a.enter {
		toggle.Hint = "no Enter"
	}
	commands := view.Commands{
		keys.Accept: {Run: a.send}, keys.Cancel: view.Dismiss(), keys.ToggleEnter: toggle,
		keys.PressEscape: press("Escape"), keys.PressUp: press("Up"), keys.PressDown: press("Down"),
	}
	if a.text.Value() == "" { // otherwise they move in the text
		commands[keys.PressLeft], commands[keys.PressRight] = press("Left"), press("Right")
	}
	return commands
}

// Input implements [view.Dialog].
func (a *answer) Input(msg tea.Msg) {
	if key, _ := msg.(tea.KeyPressMsg); key.Code == tea.KeyBackspace && len(a.presses) > 0 {
		a.presses = a.presses[:len(a.presses)-1]
	} else {
		a.text.Input(msg)
	}
}

// Fail implements [view.Fallible].
func (a *answer) Fail(err error) { a.err = err }

func (a *answer) args() proto.AnswerArgs {
	args := proto.AnswerArgs{Item: a.asked.Pane.Item, Text: a.text.Value(), Keys: slices.Clone(a.presses)}
	args.Enter = a.enter || args.Text == "" && len(args.Keys) == 0
	return args
}

func (a *answer) send() view.Outcome {
	args := a.args()
	return view.Outcome{Doing: "answering " + a.name, Work: func(ctx context.Context) view.Outcome {
		_, err := a.client.Answer(ctx, a.ref, args)
		if proto.CodeOf(err) == proto.CodeChanged {
			if e, again := a.client.Explain(ctx, a.ref); again == nil && e.Pane.Item != "" {
				changed := proto.Errorf(proto.CodeChanged, "The prompt changed, or someone typed, so nothing was sent. This is what it asks now.")
				return view.Outcome{Err: changed, Change: func() { a.ask(e) }}
			}
		}
		outcome := view.Done(err, "answered "+a.name)
		outcome.Close = true // some of it may have gone in, so Enter must not be left ready to send it again
		return outcome
	}}
}

// sends says in words what Enter would type.
func (a *answer) sends() string {
	args := a.args()
	parts := args.Keys
	if args.Text != "" {
		parts = slices.Insert(parts, 0, "the text")
	}
	switch {
	case !args.Enter:
		return strings.Join(parts, ", ") + ", without Enter"
	case len(parts) == 0:
		return "Enter alone"
	}
	return strings.Join(parts, ", ") + ", then Enter"
}

// paragraph wraps a message in at most so many lines, and marks a cut.
func paragraph(message string, width, most int) []string {
	lines := theme.Strong.Wrap(message, width)
	if most = max(most, 1); len(lines) > most {
		lines = append(lines[:most-1], theme.Cut(lines[most-1], width-1)+"…")
	}
	return lines
}

// Render implements [view.Dialog]. The end of the prompt gets the rows that the rest leaves.
func (a *answer) Render(width, height int) []string {
	width = min(width, maxAnswerWidth)
	var notes, prompt []string
	if a.err != nil {
		notes = theme.Bad.Wrap("✗ "+a.err.Error(), width-4)
	}
	if message := a.asked.Pane.Message; message != "" {
		notes = append(notes, paragraph(message, width-4, (height-5)/2)...)
	}
	for _, line := range a.asked.Prompt {
		for part := range strings.SplitSeq(ansi.Hardwrap(line, max(width-6, 1), true), "\n") {
			prompt = append(prompt, theme.Dim.Render("│ ")+part)
		}
	}
	field := a.text.Render(width-14, true)
	if a.asked.Secret {
		field = theme.Selected.Render(" ") + theme.Dim.Render(" hidden as you type")
	}
	foot := []string{"", theme.Accent.Render("› Answer  ") + field, theme.Dim.Render("  Sends   ") + a.sends()}
	lines := slices.Concat(notes, prompt[max(len(prompt)-max(height-2-len(notes)-len(foot), 1), 0):], foot)
	lines = lines[max(len(lines)-max(height-2, 1), 0):]
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return theme.Box{Title: theme.Strong.Render("Answer " + a.name), Border: theme.Accent}.Render(lines, width, min(len(lines)+2, height))
}
