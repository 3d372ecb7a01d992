package browse

import (
	"context"
	"path"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// Commands implements [view.View].
func (v *View) Commands() view.Commands {
	r, ok := v.table.Selected()
	chosen := v.table.Marked()
	if len(chosen) == 0 {
		chosen = []row{r}
	}
	noChange, noFolder := v.whyNoChange(), ""
	commands := view.Commands{
		keys.Open:     {Run: func() view.Outcome { return v.open(r) }},
		keys.Download: view.Opens(v.env.WhyUnreachable(v.machine), func() view.Dialog { return v.downloadForm(chosen) }),
		keys.Rename:   view.Opens(noChange, func() view.Dialog { return v.renameForm(r) }),
		keys.Remove:   view.Opens(noChange, func() view.Dialog { return v.confirmRemove(chosen) }),
		keys.Copy:     {Run: func() view.Outcome { return view.Outcome{Copy: v.locate(r.Path), Say: "copied " + v.locate(r.Path)} }},
		keys.Mark:     view.Do(func() { v.table.ToggleMark(); v.table.Move(keys.Down) }),
		keys.MarkAll:  view.Do(v.table.MarkShown),
	}
	if !ok {
		commands.Needless("nothing is selected")
	}
	if v.path == "" {
		noFolder = "open a folder first"
	}
	commands[keys.Parent], commands[keys.More] = v.up(), v.more()
	commands[keys.FindFiles] = view.Opens(noFolder, v.findForm)
	commands[keys.Upload], commands[keys.Create] = view.Opens(noChange, v.uploadForm), view.Opens(noChange, v.mkdirForm)
	if noFolder != "" {
		commands[keys.FindFiles] = view.Command{Why: noFolder, Hidden: true}
	}
	commands[keys.GoToPath] = view.Opens("", v.pathForm)
	commands[keys.Share] = grants.ShareFolder(v.env, v.host(), v.shareable(r, ok)...)
	commands[keys.Ask] = grants.AskForFolder(v.env, v.host(), v.path, v.caps)
	commands[keys.Reload] = view.Command{Run: func() view.Outcome {
		if v.found != nil {
			return v.find(v.found.args)
		}
		return v.visit(v.path, "")
	}}
	for _, action := range [...]keys.Action{keys.Upload, keys.Create, keys.Rename, keys.Remove} {
		if command := commands[action]; v.found != nil || v.path == "" {
			command.Hidden = true
			commands[action] = command
		}
	}
	return commands
}

// shareable lists what could be meant by sharing here, the least first.
func (v *View) shareable(r row, selected bool) (paths []proto.Path) {
	if selected && (r.Type == proto.TypeDir || r.Type == proto.TypeFile) {
		paths = append(paths, r.Path)
	}
	if v.path != "" && v.path != r.Path {
		paths = append(paths, v.path)
	}
	return paths
}

func (v *View) whyNoChange() string {
	switch {
	case v.found != nil:
		return keys.Label(keys.Parent) + " goes to its folder, where that can be done"
	case v.path == "":
		return "open a folder first"
	}
	return v.env.WhyNot(access.Files, v.caps, v.machine, "this folder")
}

// typed reads a path that a person has typed, from the folder in view.
func (v *View) typed(text string) proto.Path {
	if strings.HasPrefix(text, "/") || text == "~" || strings.HasPrefix(text, "~/") || v.path == "" {
		return proto.Path(text)
	}
	return proto.Path(strings.TrimSuffix(string(v.path), "/") + "/" + text)
}

// asking is a form of one field, which must not be left empty.
func asking(title, verb string, field *form.Text, submit func(text string) view.Outcome) *form.Form {
	return &form.Form{Title: title, Verb: verb, Fields: []form.Field{field}, Submit: func() view.Outcome {
		if field.Trimmed() == "" {
			return view.Invalid("type it, or press Esc")
		}
		return submit(field.Trimmed())
	}}
}

func (v *View) pathForm() view.Dialog {
	field := form.NewText("Path", "")
	field.Placeholder = "such as /var/log, ~/src or ../build"
	return asking("Go to a path on "+v.host().Name, "go", field, func(text string) view.Outcome {
		return v.open(row{File: proto.File{Path: v.typed(strings.TrimPrefix(text, v.host().Name+":"))}})
	})
}

// change is the outcome that changes something, and then lists the folder with what resulted selected.
func (v *View) change(doing, done string, work func(context.Context) (proto.File, error)) view.Outcome {
	here := v.path
	return view.Outcome{Doing: doing, Work: func(ctx context.Context) view.Outcome {
		f, err := work(ctx)
		outcome := v.listed(ctx, here, f.Path, done)
		if err != nil { // a part of it may have been done
			outcome.Err = err
		}
		return outcome
	}}
}

func (v *View) mkdirForm() view.Dialog {
	return asking("New folder in "+v.locate(v.path), "make it", form.NewText("Name", ""), func(name string) view.Outcome {
		args := proto.MkdirArgs{Path: v.typed(name), Parents: strings.Contains(name, "/")}
		return v.change("making "+name, "made "+name, func(ctx context.Context) (proto.File, error) { return v.client.Mkdir(ctx, v.machine, args) })
	})
}

func (v *View) renameForm(r row) view.Dialog {
	field := form.NewText("To", "")
	if r.Name.Show() == string(r.Name) {
		field.Offer(string(r.Name))
	}
	f := asking("Rename "+r.Name.Show(), "rename", field, func(to string) view.Outcome {
		args := proto.MoveArgs{Path: r.Path, To: v.typed(to)}
		return v.change("moving "+r.Name.Show(), "moved "+r.Name.Show()+" to "+to, func(ctx context.Context) (proto.File, error) {
			moved, err := v.client.Move(ctx, v.machine, args)
			if proto.CodeOf(err) == proto.CodeExists { // without the advice to use a flag
				cause, _, _ := strings.Cut(err.Error(), "; choose another name")
				err = proto.Errorf(proto.CodeExists, "%s; choose another name, or remove that first", cause)
			}
			return moved, err
		})
	})
	f.Notes = form.Says(form.Note{Text: "A folder's name moves it there. Nothing is replaced.", Tone: theme.Dim})
	return f
}

// naming is a word for some entries.
func naming(rows []row) string {
	if len(rows) == 1 {
		return proto.Path(path.Base(string(rows[0].Path))).Show()
	}
	return theme.Count(len(rows), "marked item")
}

func (v *View) confirmRemove(rows []row) view.Dialog {
	effect := "It is gone for good from " + v.locate(v.path) + "."
	if len(rows) > 1 {
		effect = "They are gone for good from " + v.locate(v.path) + "."
	}
	var notes []form.Note
	for _, r := range rows {
		if r.Type == proto.TypeDir {
			notes = []form.Note{form.Warn("A folder goes with all that it holds.")}
		}
	}
	return form.Confirm{Question: "Remove " + naming(rows) + "?", Verb: "remove", Effect: effect, Notes: notes,
		Yes: v.change("removing "+naming(rows), "removed "+naming(rows), func(ctx context.Context) (f proto.File, err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				f, err = v.client.Remove(ctx, v.machine, proto.RemoveArgs{Path: rows[i].Path, Recursive: rows[i].Type == proto.TypeDir})
			}
			return f, err
		})}
}
