package auditlog

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// anyName is a picker that also takes a name that it does not offer, since a log remembers people and
// panes that are gone.
func anyName(label, all string, options []form.Option, chosen form.Option) *form.Picker {
	list, listed := []form.Option{{Name: all}}, map[string]bool{"": true}
	for _, o := range append([]form.Option{chosen}, options...) {
		if !listed[o.Name] {
			list, listed[o.Name] = append(list, o), true
		}
	}
	p := form.NewPicker(label, list).Choose(chosen.Value)
	p.Other = func(typed string) (form.Option, bool) {
		for _, o := range list {
			if strings.Contains(strings.ToLower(o.Name), strings.ToLower(typed)) {
				return form.Option{}, false
			}
		}
		return form.Option{Value: typed, Name: typed}, true
	}
	return p
}

func (v *View) narrowForm() view.Dialog {
	var people, panes, logs []form.Option
	named := func(name string) form.Option { return form.Option{Value: name, Name: name} }
	for _, m := range v.env.Fleet.Members {
		people = append(people, named(m.Name))
	}
	for _, g := range v.env.Fleet.Groups {
		people = append(people, named("group:"+g.Name))
	}
	for _, e := range v.entries {
		people, panes = append(people, named(e.Who)), append(panes, named(e.PaneName))
	}
	for _, p := range v.env.Fleet.Panes {
		panes = append(panes, named(p.Name))
	}
	ids, names := v.logs()
	for i, id := range ids {
		logs = append(logs, form.Option{Value: id, Name: names[i]})
	}
	person, log := anyName("Person", "(anyone)", people, named(v.scope.Who)), form.NewPicker("Log", logs).Choose(v.scope.Log)
	pane := anyName("Pane", "(any)", panes, form.Option{Value: v.scope.Pane, Name: cmp.Or(v.scope.PaneName, v.scope.Pane)})
	since := form.NewText("In the last", "")
	if since.Placeholder = "any time; or 15m, 2h, 7d"; v.scope.Since > 0 {
		since.Offer(proto.FormatDuration(v.scope.Since))
	}
	return &form.Form{Title: "Narrow the log", Verb: "show", Fields: []form.Field{person, pane, since, log}, Submit: func() view.Outcome {
		who, _ := person.Picked() // these two always have an option
		on, _ := pane.Picked()
		which, err := log.Picked()
		scope := Scope{Log: which.Value, Who: who.Value, Pane: on.Value}
		if on.Value != "" {
			scope.PaneName = on.Name
		}
		if err == nil && since.Trimmed() != "" {
			scope.Since, err = proto.ParseDuration(since.Value())
		}
		if err != nil {
			return view.Outcome{Err: err}
		}
		v.show(scope)
		return view.Outcome{Close: true}
	}}
}

// spelled quotes text unless it reads the same without, so that no character of a command is hidden.
func spelled(text string) string {
	if quoted := strconv.Quote(text); text == "" || strings.Contains(text, " ") || quoted != `"`+text+`"` {
		return quoted
	}
	return text
}

func detail(e audit.Entry) view.Dialog {
	page := &form.Page{Title: fmt.Sprintf("Entry %d: %s", e.Seq, e.Event)}
	add := func(label string, values ...string) {
		page.Facts = append(page.Facts, form.Fact{Label: label, Value: strings.TrimSpace(strings.Join(values, " "))})
	}
	addIf := func(when bool, label string, value any) {
		if when {
			add(label, fmt.Sprint(value))
		}
	}
	const stamp = time.DateTime + " MST"
	add("Time", e.Time.Local().Format(stamp))
	add("Who", e.Who, e.WhoID)
	addIf(e.Local, "Through", "the machine's own socket")
	add("Device", e.Device)
	add("To", e.To, e.ToID)
	add("Machine", e.Machine, e.MachineID)
	add("Pane", e.PaneName, e.Pane)
	add("Operation", e.Op)
	add("Grant", e.Grant)
	add("May", e.Caps)
	add("On", e.On)
	addIf(!e.Until.IsZero(), "Until", e.Until.Local().Format(stamp))
	var words []string
	for _, word := range e.Command {
		words = append(words, spelled(word))
	}
	add("Command", words...)
	addIf(e.Dir != "", "Directory", spelled(e.Dir))
	addIf(e.Bytes > 0, "Bytes", e.Bytes)
	addIf(e.Count > 1, "Times", e.Count)
	add("Detail", e.Detail)
	addIf(e.Oldest > 0, "Oldest", e.Oldest)
	add("Previous", e.Prev)
	add("Hash", e.Hash)
	return page
}

func (v *View) verify() view.Command {
	env, log := v.env, v.scope.Log
	names, shown := v.Sections()
	name, why := names[shown], env.WhyUnreachable(log)
	if log == Team {
		why = env.WhyNotManager("verify the team's log")
	}
	return view.Command{Why: why, Run: func() view.Outcome {
		return view.Outcome{Doing: "verifying the log of " + name, Work: func(ctx context.Context) view.Outcome {
			var verdict client.Verdict
			var err error
			if log == Team {
				verdict, err = env.Client.VerifyTeamAudit(ctx)
			} else {
				verdict, err = env.Client.VerifyAudit(ctx, log)
			}
			if err != nil {
				return view.Outcome{Err: err}
			}
			return view.Outcome{Open: &form.Page{Title: "The log of " + name, Notes: explain(verdict)}}
		}}
	}}
}

func explain(v client.Verdict) []form.Note {
	span := fmt.Sprintf("Entries %d to %d each hold the hash of the one before.", v.First, v.Head.Seq)
	switch {
	case v.Fault != nil && v.Head.Seq == 0:
		return []form.Note{{Text: "✗ Not sound: " + v.Fault.Error() + ".", Tone: theme.Bad}}
	case v.Fault != nil:
		return []form.Note{{Text: "✗ Not sound: " + v.Fault.Error() + ".", Tone: theme.Bad}, {Text: span}}
	case v.Head.Seq == 0:
		return []form.Note{{Text: "The log is empty."}}
	}
	notes := []form.Note{{Text: "✓ Sound. " + span, Tone: theme.Good}}
	if v.Anchored == 0 {
		return append(notes, form.Warn("No record of it is kept elsewhere yet, so a rewrite or a cut by someone who can write it would not show."))
	} else if v.Anchored < v.Head.Seq {
		return append(notes, form.Note{Text: fmt.Sprintf("Up to entry %d they match a record kept elsewhere. A cut after that would not show yet.", v.Anchored)})
	}
	return append(notes, form.Note{Text: "The last matches a record kept elsewhere, so nothing was cut or rewritten."})
}
