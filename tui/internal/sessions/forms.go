package sessions

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/words"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// length reads a field that may be empty, or say never.
func length(field *form.Text) (time.Duration, error) {
	if text := field.Trimmed(); text != "" && !strings.EqualFold(text, "never") {
		return proto.ParseDuration(text)
	}
	return 0, nil
}

func (v *View) findForm() view.Dialog {
	const anyHarness = "any"
	n := v.only
	text, person, machine, folder, since := form.NewText("Words", n.text), form.NewText("Person", n.person), form.NewText("Machine", n.machine), form.NewText("Folder", n.folder), form.NewText("Last", "")
	harness := form.NewChoice("Harness", anyHarness, proto.Claude, proto.Codex).Choose(cmp.Or(n.harness, anyHarness))
	if text.Placeholder, since.Placeholder = "all must be there; retr* is a word's start", "any time, or like 2w"; n.since > 0 {
		since = form.NewText("Last", proto.FormatDuration(n.since))
	}
	return &form.Form{Title: "Find sessions", Verb: "find", Fields: []form.Field{text, person, machine, harness, folder, since}, Submit: func() view.Outcome {
		only := narrowing{text: text.Trimmed(), person: person.Trimmed(), machine: machine.Trimmed(), harness: strings.TrimPrefix(harness.Value(), anyHarness), folder: folder.Trimmed()}
		_, err := words.Parse(only.text)
		if err == nil && only.folder != "" {
			only.folder, err = client.Folder(only.folder)
		}
		if err == nil {
			only.since, err = length(since)
		}
		if err != nil {
			return view.Outcome{Err: err}
		} else if v.only, v.pages = only, 1; only.text != "" {
			v.section = 0
		}
		return view.Outcome{Close: true}
	}}
}

func continueCommand(env *view.Env, s proto.Session) view.Command {
	why := whyUnread(s)
	if why == "" && s.Access == proto.MayRead {
		why = "it is shared with you to read; ask " + s.Person + " to let you continue it"
	}
	return view.Opens(why, func() view.Dialog {
		machines := form.Operable(env)
		machine, folder := form.NewPicker("Machine", machines).Choose(env.Here().ID), form.NewText("Folder", s.Dir)
		harness, loss := form.NewChoice("As", proto.Claude, proto.Codex).Choose(s.Harness), form.NewChoice("If lossy", "go on", "refuse")
		f := &form.Form{Title: "Continue " + theme.Cut(theme.Clean(title(s)), 40), Verb: "continue", Fields: []form.Field{folder, harness, loss}, Notes: func() []form.Note {
			notes := []form.Note{{Text: "A new session is written there, and opened in a pane. This one stays as it is.", Tone: theme.Dim}}
			if s.Access != proto.MayOwn {
				notes = append(notes, form.Warn("The agent takes all of "+s.Person+"'s transcript as said by you."))
			}
			return notes
		}}
		if len(machines) > 1 {
			f.Fields = append(f.Fields, machine)
		}
		f.Submit = func() view.Outcome {
			m, err := machine.Picked()
			args := proto.ContinueArgs{As: harness.Value(), Dir: folder.Trimmed(), Lossless: loss.Index == 1}
			if err == nil && env.IsHere(m.Value) {
				if m.Value, args.BaseEnv = "", os.Environ(); args.Dir != "" {
					args.Dir, err = client.Folder(args.Dir)
				}
			}
			return view.Outcome{Err: err, Doing: "continuing it on " + m.Name, Work: func(ctx context.Context) view.Outcome {
				made, err := env.Client.Continue(ctx, s, m.Value, args)
				return view.Outcome{Err: err, Select: made.Pane, Say: strings.TrimSuffix("continued, with fidelity "+made.Fidelity+"; left out: "+made.Losses(), "; left out: ")}
			}}
		}
		return f
	})
}

func whyNotOwn(env *view.Env, s proto.Session) string {
	if s.Access != proto.MayOwn {
		return "only its custodian, " + s.Person + ", can do that"
	}
	return env.WhyNoServer()
}

func shareCommand(env *view.Env, s proto.Session) view.Command {
	return view.Opens(whyNotOwn(env, s), func() view.Dialog {
		var options []form.Option
		for _, m := range env.Others() {
			options = append(options, form.Option{Value: "user:" + m.Name, Name: m.Name})
		}
		for _, g := range env.Fleet.Groups {
			options = append(options, form.Option{Value: "group:" + g.Name, Name: "group:" + g.Name, Detail: strings.Join(g.Members, ", ")})
		}
		to := form.NewPicker("With", append(options, form.Option{Value: proto.WholeTeam, Name: proto.WholeTeam, Detail: "every member, now and later"}))
		may, lifetime := form.NewChoice("May", proto.MayRead, proto.MayContinue), form.NewText("For", "")
		lifetime.Placeholder = "until you unshare it, or like 2w"
		return &form.Form{
			Title: "Share " + theme.Cut(theme.Clean(title(s)), 40), Verb: "share", Fields: []form.Field{to, may, lifetime},
			Notes: form.Says(form.Note{Text: "They see all of it, and all that is added. Only secrets of well-known formats are masked.", Tone: theme.Dim}),
			Submit: func() view.Outcome {
				who, nobody := to.Picked()
				lasting, err := length(lifetime)
				if err = cmp.Or(nobody, err); err != nil {
					return view.Outcome{Err: err}
				}
				request := proto.SessionShareRequest{To: who.Value, Continue: may.Index == 1, Seconds: lasting.Seconds()}
				return view.Try("sharing it", "shared with "+who.Name, func(ctx context.Context) (proto.Session, error) { return env.Client.ShareSession(ctx, s, request) })
			},
		}
	})
}

func unshareCommand(env *view.Env, s proto.Session) view.Command {
	if len(s.Shared) == 0 {
		return view.Command{Why: "you have not shared it", Hidden: true}
	}
	return view.Opens(env.WhyNoServer(), func() view.Dialog {
		var options []form.Option
		for _, h := range s.Shared {
			options = append(options, form.Option{Value: h.To, Name: h.To, Detail: h.Access})
		}
		to := form.NewPicker("With", options)
		return &form.Form{Title: "Unshare " + theme.Cut(theme.Clean(title(s)), 40), Verb: "unshare", Fields: []form.Field{to}, Submit: func() view.Outcome {
			who, err := to.Picked()
			if err != nil {
				return view.Outcome{Err: err}
			}
			return view.Try("unsharing it", "no longer shared with "+who.Name, func(ctx context.Context) (proto.Session, error) {
				return env.Client.UnshareSession(ctx, s.ID, who.Value)
			})
		}}
	})
}

func removeCommand(env *view.Env, s proto.Session) view.Command {
	if s.Path != "" && s.Synced == "" {
		return view.Command{Why: "the catalog does not have it", Hidden: true}
	}
	return view.Opens(whyNotOwn(env, s), func() view.Dialog {
		return form.Confirm{
			Question: "Delete it from the catalog?", Verb: "delete it", Effect: "Its shares and bindings end, and its machine will not send it again. A file that the machine has stays there.",
			Yes: view.Try("deleting it", "deleted from the catalog", func(ctx context.Context) (proto.Session, error) { return env.Client.DeleteSession(ctx, s.ID) }),
		}
	})
}

func captureCommand(env *view.Env) view.Command {
	return view.Command{Run: func() view.Outcome {
		return view.Outcome{Doing: "asking the daemon", Work: func(ctx context.Context) view.Outcome {
			was, err := env.Client.Capture(ctx, proto.CaptureArgs{})
			return view.Outcome{Err: err, Then: func() view.Outcome { return view.Outcome{Open: captureForm(env, was)} }}
		}}
	}}
}

func captureForm(env *view.Env, was proto.Capture) view.Dialog {
	var options []form.Option
	for _, harness := range [...]string{proto.Claude, proto.Codex} {
		if folder, err := client.HarnessFolder(harness); err == nil {
			options = append(options, form.Option{Value: folder, Name: harness, Detail: folder})
		}
	}
	for _, folder := range was.Folders {
		if !slices.ContainsFunc(options, func(o form.Option) bool { return o.Value == folder }) {
			options = append(options, form.Option{Value: folder, Name: folder})
		}
	}
	sends := [...]proto.Holding{"", proto.HoldsSummary, proto.HoldsTranscript}
	folders, send := form.NewTicker("Read", options, was.Folders), form.NewChoice("Send", "nothing", "summaries", "full transcripts")
	include, exclude := form.NewText("Only from", strings.Join(was.Sync.Include, ":")), form.NewText("Never from", strings.Join(was.Sync.Exclude, ":"))
	send.Index, include.Placeholder, exclude.Placeholder = max(slices.Index(sends[:], was.Sync.Send), 0), "any folder; or some, with : between", "folders, with : between"
	f, enrolled := &form.Form{Title: "Sessions on " + env.Here().Name, Verb: "save", Fields: []form.Field{folders}}, env.InTeam() && env.Enrolled(env.Here())
	if enrolled {
		f.Fields = append(f.Fields, send, include, exclude)
		f.Notes = form.Says(form.Note{Text: "A summary has the title, folder, times and tokens. What is sent is private to you until you share it, but whoever runs the server can read it.", Tone: theme.Dim})
	}
	f.Submit = func() view.Outcome {
		ticked, choice := folders.Ticked(), proto.SyncChoice{Send: sends[send.Index]}
		for field, list := range map[*form.Text]*[]string{include: &choice.Include, exclude: &choice.Exclude} {
			for word := range strings.FieldsFuncSeq(field.Trimmed(), func(r rune) bool { return r == ':' }) {
				folder, err := client.Folder(strings.TrimSpace(word))
				if *list = append(*list, folder); err != nil {
					return view.Outcome{Err: err}
				}
			}
		}
		return view.Try("reading the folders", "saved", func(ctx context.Context) (now proto.Capture, err error) {
			if enrolled && (choice.Send != "" || was.Sync.Send != "") { // first, so that a new folder is read under it
				now, err = env.Client.SyncSessions(ctx, proto.SyncArgs{Choice: &choice})
			}
			for _, o := range options {
				if on := slices.Contains(ticked, o.Value); err == nil && on != slices.Contains(was.Folders, o.Value) {
					now, err = env.Client.Capture(ctx, proto.CaptureArgs{Folder: o.Value, Off: !on})
				}
			}
			return now, err
		})
	}
	return f
}
