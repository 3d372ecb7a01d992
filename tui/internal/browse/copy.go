package browse

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// patience is how long a transfer keeps trying once its connection is lost.
const patience = 2 * time.Minute

// downloads returns where a download goes unless the person says otherwise.
func downloads(env *view.Env) string {
	if env.Downloads != "" {
		return env.Downloads
	} else if info, err := os.Stat(local("~/Downloads")); err == nil && info.IsDir() {
		return "~/Downloads"
	}
	here, _ := os.Getwd() // without one, the field is empty
	return here
}

// local reads a path on this machine, as a shell would.
func local(typed string) string {
	if home, err := os.UserHomeDir(); err == nil && (typed == "~" || strings.HasPrefix(typed, "~/")) {
		return home + typed[1:]
	}
	return typed
}

func (v *View) downloadForm(rows []row) view.Dialog {
	var paths []proto.Path
	var once []row
	for _, r := range rows { // several lines of one file are one file
		if len(paths) == 0 || paths[len(paths)-1] != r.Path {
			paths, once = append(paths, r.Path), append(once, r)
		}
	}
	field := form.NewText("Save in", downloads(v.env))
	var there []string
	look := func() {
		there = nil
		for _, p := range paths {
			if _, err := os.Lstat(filepath.Join(local(field.Trimmed()), path.Base(string(p)))); err == nil {
				there = append(there, proto.Path(path.Base(string(p))).Show())
			}
		}
	}
	f := asking("Download "+naming(once), "download", field, func(dir string) view.Outcome {
		if info, err := os.Stat(local(dir)); err != nil || !info.IsDir() {
			return view.Invalid("there is no folder " + dir + " on this machine; name one")
		}
		var jobs []client.Copy
		for _, p := range paths {
			jobs = append(jobs, client.Copy{Machine: v.machine, Remote: p, Local: local(dir) + "/", NoClobber: len(there) == 0})
		}
		v.env.Downloads = dir
		return view.Outcome{Close: true, Change: v.table.ClearMarks, Task: copying("↓ "+naming(once), "downloaded", jobs, v.client.Get, nil)}
	})
	look()
	f.Changed, f.Notes = look, func() []form.Note { return replacing(there) }
	return f
}

// replacing warns of what a transfer would replace. Without that warning, a transfer replaces nothing.
func replacing(names []string) []form.Note {
	if len(names) == 0 {
		return nil
	}
	return []form.Note{form.Warn("That replaces what is there already: " + theme.Cut(strings.Join(names, ", "), 120) + ". A folder is merged.")}
}

func (v *View) uploadForm() view.Dialog {
	field, here := form.NewText("From", ""), v.path
	field.Placeholder = "a file or a folder on this machine"
	there := func() []string {
		for _, r := range v.rows {
			if string(r.Name) == filepath.Base(field.Trimmed()) {
				return []string{r.Name.Show()}
			}
		}
		return nil
	}
	f := asking("Upload into "+v.locate(here), "upload", field, func(from string) view.Outcome {
		source, err := filepath.Abs(local(from))
		if _, missing := os.Stat(source); err != nil || missing != nil {
			return view.Invalid("there is no " + from + " on this machine; name a file or a folder")
		}
		job := client.Copy{Machine: v.machine, Remote: here + "/", Local: source, NoClobber: there() == nil}
		return view.Outcome{Close: true, Task: copying("↑ "+proto.Path(filepath.Base(source)).Show(), "uploaded", []client.Copy{job}, v.client.Put, func() { v.epoch-- })}
	})
	f.Notes = func() []form.Note { return replacing(there()) }
	return f
}

// copying is the task that makes some copies in turn. after, which may be nil, is the change to make once it has ended.
func copying(name, done string, jobs []client.Copy, one func(context.Context, client.Copy) (proto.Copied, error), after func()) *view.Task {
	return &view.Task{Name: name, Run: func(ctx context.Context, report func(string)) view.Outcome {
		var all proto.Copied
		start := time.Now()
		for i, job := range jobs {
			began, said, which := time.Now(), time.Time{}, ""
			if len(jobs) > 1 {
				which = fmt.Sprintf("%d of %d, ", i+1, len(jobs))
			}
			job.Patience, job.Waiting = patience, func(error) { report(which + "the connection was lost; trying again") }
			job.Progress = func(c proto.Copied) {
				if time.Since(said) > 100*time.Millisecond {
					said = time.Now()
					report(which + c.Pace(said.Sub(began)))
				}
			}
			copied, err := one(ctx, job)
			if err != nil {
				return view.Outcome{Change: after, Err: err}
			}
			if i == 0 {
				all = copied
				continue
			}
			all.Path, all.Checksum = parent(copied.Path), ""
			all.Files, all.Bytes, all.Resumed, all.NoteCount = all.Files+copied.Files, all.Bytes+copied.Bytes, all.Resumed+copied.Resumed, all.NoteCount+copied.NoteCount
			all.Notes = append(all.Notes, copied.Notes...)
		}
		say := done + " to " + all.Path.Show() + ": " + all.Summary(time.Since(start))
		if len(all.Notes) > 0 {
			say += fmt.Sprintf("; %s, such as %s: %s", theme.Count(all.NoteCount, "note"), all.Notes[0].Path.Show(), all.Notes[0].What)
		}
		return view.Outcome{Change: after, Say: say}
	}}
}
