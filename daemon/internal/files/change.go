package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/transfer"
)

// Mkdir makes the folder at a place, and with parents those above it, if mayMake allows the first of them.
// It reports whether it made any. The place then describes the folder.
func (b *Bounds) Mkdir(p *Place, parents bool, mayMake func(path string) bool) (made bool, err error) {
	first := p.Path
	for range p.below {
		first = path.Dir(first)
	}
	switch {
	case parents && p.IsDir():
		return false, nil
	case len(p.below) > 0 && (!parents || !mayMake(first)):
		return false, p.Reachable()
	}
	for at := first; ; p.below = p.below[1:] {
		if err := p.Dir.Mkdir(p.Name, 0o777); err != nil {
			return made, transfer.Explain(at, err)
		}
		if made = true; len(p.below) == 0 {
			p.Info, err = p.Dir.Lstat(p.Name)
			return made, transfer.Explain(at, errors.Join(err, settle(p.Dir)))
		}
		sub, err := b.enter(p.Dir, p.Name, at)
		if err != nil {
			return made, transfer.Explain(at, err)
		}
		_ = settle(p.Dir) // the last one's says whether the disk is well
		p.Close()
		p.Dir, p.Name, at = sub, p.below[0], path.Join(at, p.below[0])
	}
}

// settle returns when a folder's entries are on the disk, if its file system can say so.
func settle(dir *os.Root) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// movable fails if a place must stay as it is.
func (b *Bounds) movable(p *Place) error {
	if b.onTheWay(p.Path) {
		return proto.Errorf(proto.CodeRefused, "%s holds, or leads to, Purser's own state or config, so it stays as it is; name what is inside it", proto.Path(p.Path).Show())
	} else if p.Name == "." {
		return transfer.Explain(p.Path, fs.ErrPermission)
	}
	return nil
}

// Move renames what is at one place to another. Only force replaces what is there, and never a folder.
func (b *Bounds) Move(from, to *Place, force bool) error {
	for _, err := range [...]error{from.Exists(), to.Reachable(), b.movable(from), b.movable(to)} {
		if err != nil {
			return err
		}
	}
	source, dest := proto.Path(from.Path).Show(), proto.Path(to.Path).Show()
	switch {
	case from.Path == to.Path:
		return proto.Errorf(proto.CodeInvalid, "%s is there already; name another place", source)
	case strings.HasPrefix(to.Path, from.Path+"/"):
		return proto.Errorf(proto.CodeInvalid, "%s cannot go inside itself; name another place", source)
	case to.Info != nil && (to.IsDir() || from.IsDir()):
		return transfer.Explain(to.Path, fs.ErrExist)
	case to.Info != nil && !force:
		return proto.Errorf(proto.CodeExists, "%s is there already; choose another name, or replace it with --force", dest)
	}
	err := transfer.Rename(from.Dir, from.Name, to.Dir, to.Name, to.Info != nil)
	if errors.Is(err, syscall.EXDEV) {
		return proto.Errorf(proto.CodeFailed, "%s and %s are on different file systems; copy it with get and put, and then remove it", source, dest)
	} else if err == nil {
		to.Info = from.Info
		_, _ = settle(to.Dir), settle(from.Dir) // it has been moved, whatever they say
	}
	return transfer.Explain(to.Path, err)
}

// Remove removes what is at a place. A link goes, and not what it leads to. tried reports whether a part
// may have gone in spite of an error.
func (b *Bounds) Remove(p *Place, recursive bool) (tried bool, err error) {
	if err := p.Exists(); err != nil {
		return false, err
	} else if err := b.movable(p); err != nil {
		return false, err
	}
	if tried = recursive && p.IsDir(); tried {
		if err = p.Dir.RemoveAll(p.Name); err != nil {
			return true, fmt.Errorf("all that could be removed from %s is gone, but %w", proto.Path(p.Path).Show(), transfer.Explain(b.leftover(p.Dir, p.Name, p.Path), err))
		}
	} else if err = p.Dir.Remove(p.Name); errors.Is(err, fs.ErrExist) { // as ENOTEMPTY is
		return false, proto.Errorf(proto.CodeRefused, "the folder %s is not empty; -r removes it with all that it holds", proto.Path(p.Path).Show())
	}
	if err == nil {
		_ = settle(p.Dir) // it has gone, whatever that says
	}
	return tried, transfer.Explain(p.Path, err)
}

// leftover returns the path of something that a removal left, at the bottom of a folder.
func (b *Bounds) leftover(dir *os.Root, name, at string) string {
	sub, err := b.enter(dir, name, at)
	if err != nil {
		return at
	}
	defer sub.Close()
	_ = transfer.Names(sub, func(child string) error {
		at = b.leftover(sub, child, path.Join(at, child))
		return fs.SkipAll
	})
	return at
}
