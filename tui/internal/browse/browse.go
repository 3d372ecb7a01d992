// Package browse is the console's file browser: a folder of any machine, or what a search found in one.
package browse

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxListed bounds the entries that are held of one folder.
const maxListed = 10 * proto.MaxListing

// row is an entry, or in a search a line of one.
type row = proto.Match

func id(r row) string { return fmt.Sprint(r.Path, "\x00", r.Line) }

// folder is what a View lists.
type folder struct {
	// path is empty for the list of roots.
	path proto.Path
	rows []row
	caps access.Caps
	// next and left are as in proto.Listing.
	next proto.Path
	left int
}

// source is a machine's files. Work may use it.
type source struct {
	client *client.Client
	// machine is its id, or empty for this one outside a team.
	machine string
}

// View implements [view.View].
type View struct {
	source
	env   *view.Env
	table *table.Table[row]
	// name is the machine's, for when the fleet no longer has it.
	name string
	folder
	// found is set if the rows are what a search found below the folder.
	found *search
	// epoch is the Env's when the folder was listed, and fault why it can no longer be.
	epoch uint64
	fault error
	peek  peek
}

// Open shows a machine's files: at a path, in a pane's directory, or at home. Where the person may not
// read that, it shows what they may.
func Open(env *view.Env, at view.FilesAt) view.Outcome {
	v := newView(env, at.Machine)
	return view.Outcome{Doing: "listing the files of " + v.host().Name, Work: func(ctx context.Context) view.Outcome {
		f, say := folder{path: at.Path}, ""
		if f.path == "" {
			roots, err := v.client.Roots(ctx, v.machine, at.Pane)
			if err != nil {
				return view.Outcome{Err: err}
			} else if f = rootsFolder(roots); roots.Start != "" {
				f.path = roots.Start
			} else if len(f.rows) == 1 && roots.Roots[0].Caps.Has(access.Observe) {
				f.path = f.rows[0].Path
			}
			if roots.Start == "" && at.Pane != "" && len(roots.Roots) > 0 {
				say = "the pane's own directory is not shared with you, but this is"
			}
		}
		if f.path != "" {
			var err error
			if f, err = v.list(ctx, f.path, ""); err != nil {
				return view.Outcome{Err: err}
			}
		}
		return view.Outcome{Change: func() { v.show(f, "") }, Push: v, Say: say}
	}}
}

func newView(env *view.Env, machine string) *View {
	v := &View{source: source{env.Client, machine}, env: env}
	v.name = v.host().Name
	v.setUp(nil)
	return v
}

// setUp gives the view the columns for a folder, or for what a search finds.
func (v *View) setUp(found *search) {
	type column = table.Column[row]
	v.found = found
	name := column{Title: "NAME", Min: 16, Cell: v.nameCell}
	if found != nil && found.args.Pattern != "" {
		name.Title, name.Max = "FILE", 40
		v.table = table.New(id, name, column{Title: "LINE", Min: 24, Cell: table.Text(func(r row) string { return proto.SpellOut(r.Text) })})
		return
	}
	v.table = table.New(id, name,
		column{Title: "SIZE", Min: 7, Max: 7, Rank: func(r row) int64 { return r.Size }, Cell: table.Text(func(r row) string {
			if r.Type != proto.TypeFile {
				return ""
			}
			return proto.FormatSize(r.Size)
		})},
		column{Title: "MODIFIED", Max: 16, Spare: 1, Sparse: true, Rank: func(r row) int64 { return r.Modified.Unix() }, Cell: table.Faint(func(r row) string {
			if r.Modified.IsZero() {
				return ""
			}
			return r.Modified.Local().Format("2006-01-02 15:04")
		})},
		column{Title: "MODE", Max: 4, Spare: 2, Sparse: true, Cell: table.Faint(func(r row) string {
			if r.Modified.IsZero() {
				return ""
			}
			return fmt.Sprintf("%04o", uint16(r.Mode))
		})},
	)
}

func (v *View) nameCell(r row) table.Cell {
	name := r.Name
	if v.found != nil {
		name = proto.Path(strings.TrimPrefix(string(r.Path), strings.TrimSuffix(string(v.path), "/")+"/"))
	}
	switch {
	case r.Line > 0:
		return table.Cell{Text: fmt.Sprint(name.Show(), ":", r.Line)}
	case r.Type == proto.TypeDir:
		return table.Cell{Text: strings.TrimSuffix(name.Show(), "/") + "/", Tone: theme.Accent}
	case r.Type == proto.TypeLink:
		return table.Cell{Text: name.Show() + " → " + r.Link.Show(), Tone: theme.Busy}
	case r.Type != proto.TypeFile:
		return table.Cell{Text: name.Show(), Tone: theme.Dim}
	}
	return table.Cell{Text: name.Show()}
}

// rootsFolder lists roots as folders. One that is a file is found to be so when it is opened.
func rootsFolder(roots proto.Roots) (f folder) {
	for _, root := range roots.Roots {
		f.rows = append(f.rows, row{File: proto.File{Name: root.Path, Path: root.Path, Type: proto.TypeDir}})
	}
	return f
}

// list reads a page of a folder, or with no path the roots.
func (s source) list(ctx context.Context, at, after proto.Path) (folder, error) {
	if at == "" {
		roots, err := s.client.Roots(ctx, s.machine, "")
		return rootsFolder(roots), err
	}
	page, err := s.client.ListDir(ctx, s.machine, proto.ListDirArgs{Path: at, After: after})
	f := folder{path: page.Of.Path, caps: page.Caps, next: page.Next, left: page.Left}
	for _, file := range page.Files {
		f.rows = append(f.rows, row{File: file})
	}
	return f, err
}

func foldersFirst(a, b row) int {
	if (a.Type == proto.TypeDir) != (b.Type == proto.TypeDir) {
		return map[bool]int{true: -1, false: 1}[a.Type == proto.TypeDir]
	}
	return cmp.Or(strings.Compare(strings.ToLower(string(a.Name)), strings.ToLower(string(b.Name))), cmp.Compare(a.Name, b.Name))
}

// show lists a folder, and selects the entry with a path if there is one.
func (v *View) show(f folder, selecting proto.Path) {
	moved := f.path != v.path
	if v.found == nil {
		f.rows = slices.SortedFunc(slices.Values(f.rows), foldersFirst)
	}
	v.folder, v.epoch, v.fault = f, v.env.Epoch, nil
	if v.table.SetRows(f.rows); moved {
		v.table.SetFilter("")
		v.table.Move(keys.Top)
	}
	v.table.Select(id(row{File: proto.File{Path: selecting}}))
}

// listed is the work that lists a folder, and then says something.
func (v *View) listed(ctx context.Context, at, selecting proto.Path, say string) view.Outcome {
	f, err := v.list(ctx, at, "")
	if err != nil {
		return view.Outcome{Err: err}
	}
	return view.Outcome{Change: func() { v.show(f, selecting) }, Say: say}
}

// up lists the folder above, or from the top of what is shared, the roots.
func (v *View) up() view.Command {
	from := v.path
	if v.found != nil {
		r, ok := v.table.Selected()
		if !ok {
			return view.Command{Why: "nothing is selected", Hidden: true}
		}
		return view.Command{Hint: "its folder", Run: func() view.Outcome { return v.visit(parent(r.Path), r.Path) }}
	} else if from == "" || from == "/" {
		return view.Command{Why: "this is the top", Hidden: true}
	}
	return view.Command{Run: func() view.Outcome {
		return view.Outcome{Doing: "listing " + v.locate(parent(from)), Work: func(ctx context.Context) view.Outcome {
			outcome := v.listed(ctx, parent(from), from, "")
			if code := proto.CodeOf(outcome.Err); code == proto.CodeNotFound || code == proto.CodeDenied {
				return v.listed(ctx, "", from, "")
			}
			return outcome
		}}
	}}
}

// over returns the view in which to list a folder: this one, or over what was found a new one, so that Esc comes back.
func (v *View) over() (into *View, push view.View) {
	if v.found == nil {
		return v, nil
	}
	into = newView(v.env, v.machine)
	return into, into
}

// visit lists a folder in the view that over gives.
func (v *View) visit(at, selecting proto.Path) view.Outcome {
	into, push := v.over()
	return view.Outcome{Doing: "listing " + v.locate(at), Work: func(ctx context.Context) view.Outcome {
		outcome := into.listed(ctx, at, selecting, "")
		outcome.Push = push
		return outcome
	}}
}

// open goes into a folder, or reads a file. What a link, a root or a typed path is, only the machine knows.
func (v *View) open(r row) view.Outcome {
	visit := v.visit(r.Path, "")
	if r.Type == proto.TypeDir && v.path != "" {
		return visit
	}
	return view.Outcome{Doing: "opening " + v.locate(r.Path), Work: func(ctx context.Context) view.Outcome {
		if r.Type != proto.TypeFile {
			if led, err := v.client.Stat(ctx, v.machine, proto.PathArgs{Path: r.Path}); err != nil {
				return view.Outcome{Err: err}
			} else if led.Type == proto.TypeDir {
				return visit.Work(ctx)
			}
		}
		return v.read(ctx, r, r.Offset)
	}}
}

func (v *View) more() view.Command {
	f := v.folder
	if f.next == "" {
		return view.Command{Why: "all of it is listed", Hidden: true}
	} else if len(f.rows) >= maxListed {
		return view.Command{Why: "no more can be listed here; " + keys.Label(keys.FindFiles) + " finds any of them by name"}
	}
	return view.Command{Run: func() view.Outcome {
		return view.Outcome{Doing: "listing more", Work: func(ctx context.Context) view.Outcome {
			page, err := v.list(ctx, f.path, f.next)
			if page.rows = slices.Concat(f.rows, page.rows); err != nil {
				return view.Outcome{Err: err}
			}
			return view.Outcome{Change: func() { v.show(page, "") }}
		}}
	}}
}

func parent(p proto.Path) proto.Path { return proto.Path(path.Dir(string(p))) }

func (v *View) host() proto.Machine {
	m, _ := v.env.Machine(v.machine)
	m.Name = cmp.Or(m.Name, v.name)
	return m
}

func (v *View) locate(p proto.Path) string { return v.host().Name + ":" + p.Show() }

// Title implements [view.View]. The end of a long path says more than its start.
func (v *View) Title() string {
	if v.path == "" {
		return "Shared with you on " + v.host().Name
	}
	shown, room := []rune(v.path.Show()), max(min(v.env.Size.Cols, 70)-len(v.host().Name)-22, 12)
	if len(shown) > room {
		shown = append([]rune("…"), shown[len(shown)-room:]...)
	}
	if v.found != nil {
		return v.found.String() + " in " + v.host().Name + ":" + string(shown)
	}
	return v.host().Name + ":" + string(shown)
}

// Scopes implements [view.View].
func (v *View) Scopes() []keys.Scope { return []keys.Scope{keys.OnFile} }

// Refresh implements [view.View]. Files are not pushed: see Reading.
func (v *View) Refresh() {
	if _, known := v.env.Machine(v.machine); !known && v.env.Fleet.ServerError == nil {
		v.show(folder{path: v.path}, "")
		v.fault = proto.Errorf(proto.CodeNotFound, "you hold nothing on %s any more", v.name)
	}
}

// List implements [view.View].
func (v *View) List() table.List { return v.table }

// Advice implements [view.View].
func (v *View) Advice() []string {
	switch {
	case len(v.rows) > 0:
		return nil
	case v.fault != nil:
		return []string{"This folder is out of your reach now.", v.fault.Error() + ".", keys.Label(keys.Back) + " goes back."}
	case v.found != nil:
		return []string{"Nothing matches.", keys.Label(keys.FindFiles) + " looks for something else."}
	case v.path == "":
		return []string{"No folder on " + v.host().Name + " is shared with you.", "Press " + keys.Label(keys.Ask) + " to ask " + v.host().Custodian + " for one."}
	}
	return []string{"This folder is empty."}
}

// Footer implements [view.Footed].
func (v *View) Footer() (string, theme.Tone) {
	switch {
	case v.found != nil:
		return v.found.footer()
	case v.left > 0:
		return fmt.Sprintf("%d more are not listed (%s)", v.left, keys.Label(keys.More)), theme.Warn
	case v.path != "" && v.fault == nil && !v.caps.Has(access.Files):
		return "read only", theme.Dim
	}
	return "", theme.Dim
}
