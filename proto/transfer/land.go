package transfer

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/purserhq/purser/proto"
)

// Land puts what was received in its place. A file, or a folder that is new, gets there by one rename. Into
// a folder that exists each entry does, once all are known to fit. With keep, nothing that exists is
// replaced. changed reports whether anything got there, even after an error.
func (r *Receiver) Land(keep bool) (changed bool, err error) {
	l := &landing{Receiver: r, keep: keep, merged: map[string]bool{}}
	for _, l.moving = range [...]bool{false, true} {
		if err := l.entry(r.stage.root, arriving, r.dir, r.name, "."); err != nil && l.changed {
			return true, proto.Errorf(proto.CodeOf(err), "only a part of the folder was put in place, each file of it whole: %v", err)
		} else if err != nil && proto.CodeOf(err) == proto.CodeFailed {
			return false, proto.Errorf(proto.CodeFailed, "nothing was changed: %v", err)
		} else if err != nil {
			return false, err
		}
	}
	for _, folder := range r.locked {
		if !l.merged[folder.within] {
			lockFolder(r.dir, strings.Split(join(r.name, folder.within), "/"), folder.mode)
		}
	}
	return true, r.explain(".", syncFolder(r.dir))
}

type landing struct {
	*Receiver
	// moving is false on the pass that only looks.
	keep, moving, changed bool
	// merged holds the folders that were there already. They keep their own modes.
	merged map[string]bool
}

// fits checks what is at a destination against what would go there, and reports whether there is anything.
func (r *Receiver) fits(dir *os.Root, name, within string, folder bool) (exists bool, err error) {
	there, err := dir.Lstat(name)
	shown := proto.Path(join(r.Path, within)).Show()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, r.explain(within, err)
	case r.off(within, folder, there):
		return true, r.outOfBounds(within)
	case folder && !there.IsDir():
		return true, proto.Errorf(proto.CodeExists, "%s is not a folder, and a folder cannot replace it; remove it first, or choose another name", shown)
	case !folder && there.IsDir():
		return true, proto.Errorf(proto.CodeExists, "%s is a folder, and a file cannot replace it; remove it first, or choose another name", shown)
	case !folder && !there.Mode().IsRegular() && there.Mode().Type() != fs.ModeSymlink:
		return true, r.explain(within, errNotPlain)
	}
	return true, nil
}

func (l *landing) entry(from *os.Root, staged string, to *os.Root, name, within string) error {
	info, err := from.Lstat(staged)
	if err != nil {
		return l.explain(within, err)
	}
	exists, err := l.fits(to, name, within, info.IsDir())
	switch {
	case err != nil:
		return err
	case exists && l.keep:
		return l.explain(within, fs.ErrExist)
	case exists && info.IsDir():
		return l.explain(within, l.merge(from, staged, to, name, within))
	case !l.moving:
		return nil
	}
	err = Rename(from, staged, to, name, exists)
	l.changed = l.changed || err == nil
	return l.explain(within, err)
}

func (l *landing) merge(from *os.Root, staged string, to *os.Root, name, within string) (err error) {
	l.merged[within] = true
	if from, _, err = Enter(from, staged); err != nil {
		return err
	}
	defer from.Close()
	var opened fs.FileInfo
	if to, opened, err = Enter(to, name); err != nil {
		return err
	}
	defer to.Close()
	if l.off(within, true, opened) {
		return l.outOfBounds(within)
	}
	var names []string // all of them first: a folder that is being emptied need not list them all
	err = Names(from, func(name string) error {
		names = append(names, name)
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.entry(from, names[i], to, names[i], join(within, names[i]))
	}
	if err == nil && l.moving {
		err = syncFolder(to)
	}
	return err
}

// lockFolder does what it can: a folder that stays open to its owner loses nothing.
func lockFolder(dir *os.Root, way []string, mode fs.FileMode) {
	if len(way) == 0 {
		_ = dir.Chmod(".", mode)
	} else if sub, _, err := Enter(dir, way[0]); err == nil {
		defer sub.Close()
		lockFolder(sub, way[1:], mode)
	}
}

func syncFolder(dir *os.Root) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(synced(f), f.Close())
}

// Rename moves an entry from one open folder to another. Unless it may replace what is there, it fails
// with fs.ErrExist rather than do so.
func Rename(from *os.Root, old string, to *os.Root, name string, replace bool) error {
	source, err := from.Open(".")
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := to.Open(".")
	if err != nil {
		return err
	}
	defer dest.Close()
	if !replace {
		if err := renameNew(source, old, dest, name); !errors.Is(err, errors.ErrUnsupported) {
			return err
		} else if _, err := to.Lstat(name); err == nil {
			return fs.ErrExist
		}
	}
	return rename(source, old, dest, name)
}
