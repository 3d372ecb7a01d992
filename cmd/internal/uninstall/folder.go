package uninstall

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// folder is what a home, or its sockets' folder, holds. Paths are from its top, and no link is followed below that.
type folder struct {
	// ours has what is in a folder before the folder itself.
	ours, foreign []string
	// abandoned says that it is an empty folder such as Purser makes.
	abandoned bool
}

func surveyFolder(dir string) (f folder, err error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err == nil {
		defer root.Close()
		err = f.walk(newOwner(root), ".")
	}
	if err != nil {
		return f, fmt.Errorf("cannot look into %s (%w); see that PURSER_HOME names a folder of yours", dir, err)
	}
	f.abandoned = len(f.ours)+len(f.foreign) == 0 && removable(dir)
	return f, nil
}

func (f *folder) walk(o owner, dir string) error {
	entries, err := fs.ReadDir(o.root.FS(), dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := o.root.Lstat(name)
		var inside folder
		switch {
		case err != nil: // a running daemon has removed it
		case o.owns(name, info):
			f.ours = append(f.ours, name)
		case !info.IsDir() || !o.folders.MatchString(name) || inside.walk(o, name) != nil:
			f.foreign = append(f.foreign, name)
		case len(inside.foreign) == 0 && o.ownsFolder(name, info, len(inside.ours) == 0):
			f.ours = append(append(f.ours, inside.ours...), name)
		case len(inside.ours) == 0 || len(inside.foreign) == 0:
			f.ours, f.foreign = append(f.ours, inside.ours...), append(f.foreign, name)
		default:
			f.ours, f.foreign = append(f.ours, inside.ours...), append(f.foreign, inside.foreign...)
		}
	}
	return err
}

// describe names what a person would miss.
func (f folder) describe() string {
	var parts []string
	for _, part := range []struct{ start, words string }{
		{"server/team.db", "THE TEAM HOSTED HERE, for all its members (`purser serve backup` saves it)"},
		{"server/team.moved.db", "the copy of a team that has moved to PostgreSQL"},
		{"panes/", "panes' logs"}, {"chats/", "chats"}, {"sessions/", "the sessions' index and imports"}, {"agents/", "agents' briefs"},
		{"browser/", "browser profiles"}, {"audit/", "the audit log"}, {"contexts.json", "your credentials"},
	} {
		if slices.ContainsFunc(f.ours, func(name string) bool { return strings.HasPrefix(name, part.start) }) {
			parts = append(parts, part.words)
		}
	}
	if len(parts) == 0 {
		return "Purser's own files"
	}
	return "Purser's own files, with " + strings.Join(parts, ", ")
}

// removable reports whether a folder is one to remove once it is empty: not a link, nor the user's HOME.
func removable(dir string) bool {
	info, err := os.Lstat(dir)
	user, _ := os.Stat(os.Getenv("HOME")) // SameFile takes nil for another file
	return err == nil && isPrivate(info) && !os.SameFile(info, user)
}

// clearFolder removes what is Purser's in a folder, but for the subfolder spare, and then the folder if it is empty.
func clearFolder(dir, spare string) error {
	f, err := surveyFolder(dir)
	if err != nil {
		return err
	}
	// The locks go last, since they vouch for other files if this is cut short and run again.
	last := []string{serverLock, "server", daemonLock}
	slices.SortStableFunc(f.ours, func(a, b string) int { return slices.Index(last, a) - slices.Index(last, b) })
	if len(f.ours) > 0 {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		for _, name := range f.ours {
			if top, _, _ := strings.Cut(name, "/"); top == spare {
				continue
			} else if err := root.RemoveAll(name); err != nil {
				return fmt.Errorf("%w; see that you can write there", err)
			}
		}
	}
	if removable(dir) {
		_ = os.Remove(dir) // it stays if anything is in it
	}
	return nil
}
