package grants

import (
	"path"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// ShareFolder is the command that shares one of some paths: the first, unless the person chooses another.
func ShareFolder(env *view.Env, m proto.Machine, paths ...proto.Path) view.Command {
	var names []string
	targets := map[string]access.Target{}
	for i, p := range paths {
		if on, err := access.ParseTarget(access.KindRoot + ":" + string(p)); err == nil && on == access.Root(string(p)) {
			name := path.Base(string(p))
			if i > 0 {
				name = "all of " + name
			}
			names, targets[name] = append(names, name), on
		} else if i == 0 { // falling back on its folder would share more than was meant
			return view.Command{Why: "a grant cannot name " + p.Show() + ", since its path is not plain text; rename it, or share a folder above it"}
		}
	}
	if len(names) == 0 {
		return view.Command{Why: "nothing is selected", Hidden: true}
	}
	return view.Opens(whyNoLinkTo(env, m), func() view.Dialog {
		what, t := form.NewChoice("What", names...), newTerms(targets[names[0]], access.Observe, proto.Lifetime{}.Text(), false)
		t.one.SetOptions((access.Observe | access.Files).Names(), "")
		f := shareOn(env, m, "files on "+m.Name, t)
		f.Shortcuts = append(f.Shortcuts, form.Shortcut{Action: keys.ToggleControl, Field: t.one, Change: func() { t.one.Step(1) }})
		if len(names) > 1 {
			f.Fields = append(f.Fields, what)
		}
		f.Changed = func() {
			t.on = targets[what.Value()]
			f.Title = "Share " + view.Where(proto.Grant{Machine: m.Name, On: t.on})
		}
		f.Changed()
		return f
	})
}

// AskForFolder is the command that asks for more on a folder than is held there, or with no path for any folder.
func AskForFolder(env *view.Env, m proto.Machine, at proto.Path, held access.Caps) view.Command {
	want := proto.Grant{Machine: m.Name, MachineID: m.ID, On: access.Root(string(at)), Caps: access.Observe}
	if held.Has(access.Observe) {
		want.Caps = access.Files
	}
	command := Ask(env, want)
	if at != "" || command.Why != "" {
		return command
	}
	return view.Opens("", func() view.Dialog {
		field := form.NewText("Path", "")
		field.Placeholder = "such as /srv/reports"
		return &form.Form{Title: "Ask " + m.Custodian + " for a folder on " + m.Name, Verb: "go on", Fields: []form.Field{field}, Submit: func() (o view.Outcome) {
			if want.On, o.Err = access.ParseTarget(access.KindRoot + ":" + field.Trimmed()); o.Err == nil {
				o.Open = askForm(env, m, want)
			}
			return o
		}}
	})
}

// showFiles is the command that browses the folder that a grant is on.
func showFiles(env *view.Env, g proto.Grant) view.Command {
	kind, name := g.On.Split()
	if kind != access.KindRoot {
		return view.Command{Why: "that grant is not on a folder", Hidden: true}
	} else if name == "*" {
		name = ""
	}
	return view.ShowFiles(env, view.FilesAt{Machine: g.MachineID, Path: proto.Path(name)})
}
