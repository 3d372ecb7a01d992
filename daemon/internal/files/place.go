package files

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/transfer"
)

// ErrPrivate says that a path is, or leads to, Purser's own.
var ErrPrivate = errors.New("it is Purser's own")

// Place is where a path leads: an entry of a folder that is held open. Close it.
type Place struct {
	// Path goes through no link.
	Path string
	// Name may be ".", for a folder whose parent cannot be changed.
	Dir  *os.Root
	Name string
	// Info is nil if there is no such entry. below then holds the rest of the path, if more is missing.
	Info  fs.FileInfo
	below []string
}

// Close lets go of the folder.
func (p *Place) Close() { p.Dir.Close() }

// Exists fails if there is nothing at the place.
func (p *Place) Exists() error {
	if p.Info == nil {
		return transfer.Explain(p.Path, fs.ErrNotExist)
	}
	return nil
}

// Reachable fails if the place's folder is missing.
func (p *Place) Reachable() error {
	if len(p.below) > 0 {
		return proto.Errorf(proto.CodeNotFound, "there is no folder %s; `purser files mkdir -p` makes it", proto.Path(path.Dir(p.Path)).Show())
	}
	return nil
}

// IsDir reports whether there is a folder at the place.
func (p *Place) IsDir() bool { return p.Info != nil && p.Info.IsDir() }

// File describes what is at the place, which must exist.
func (p *Place) File() proto.File { return describe(p.Dir, p.Name, p.Path, p.Info) }

func describe(dir *os.Root, name, at string, info fs.FileInfo) proto.File {
	f := transfer.Describe(path.Base(at), info)
	if f.Path = proto.Path(at); f.Type == proto.TypeLink {
		text, _ := dir.Readlink(name) // it may have gone
		f.Link = proto.Path(text)
	}
	return f
}

// Open opens the regular file at a place.
func (b *Bounds) Open(p *Place) (*os.File, fs.FileInfo, error) {
	f, info, err := transfer.Open(p.Dir, p.Name)
	if err == nil && b.Private(p.Path, info) {
		err = errors.Join(fs.ErrNotExist, f.Close())
	}
	return f, info, transfer.Explain(p.Path, err)
}

func (b *Bounds) enter(dir *os.Root, name, at string) (*os.Root, error) {
	sub, info, err := transfer.Enter(dir, name)
	if err == nil && b.Private(at, info) {
		return nil, errors.Join(ErrPrivate, sub.Close())
	}
	return sub, err
}

// Resolve finds the place of a clean, absolute path that the caller sees. A link at its end is followed
// only with follow. The error is ErrPrivate, or one for the caller.
func (b *Bounds) Resolve(asked string, follow bool) (*Place, error) {
	at := asked
	for range maxLinks {
		place, link, next, err := b.walk(at, follow)
		switch {
		case errors.Is(err, ErrPrivate):
			return nil, ErrPrivate
		case err != nil:
			return nil, transfer.Explain(link, err)
		case place != nil:
			return place, nil
		case b.Private(next, nil) && b.sees(link):
			return nil, ErrPrivate
		case !b.sees(link) || !b.sees(next):
			return nil, proto.Errorf(proto.CodeDenied, "%s goes through a link that leads out of what is shared with you; ask the machine's custodian to share the folder that it leads to", proto.Path(asked).Show())
		}
		at = next
	}
	return nil, proto.Errorf(proto.CodeFailed, "%s goes through links that never end; mend them", proto.Path(asked).Show())
}

// walk goes down a path to its place, or to the first link, for which it returns the path to go on with.
// With an error, stop is where that was met.
func (b *Bounds) walk(p string, follow bool) (_ *Place, stop, next string, err error) {
	at, rest := b.fixedPart(p)
	dir, err := os.OpenRoot(at)
	if err != nil {
		return nil, at, "", err
	}
	for rest = append([]string{"."}, rest...); ; rest = rest[1:] {
		name, last := rest[0], len(rest) == 1
		here := path.Join(at, name)
		info, err := dir.Lstat(name)
		switch {
		case b.Private(p, nil) || err == nil && b.Private(here, info):
			err = ErrPrivate
		case errors.Is(err, fs.ErrNotExist):
			return &Place{Path: p, Dir: dir, Name: name, below: rest[1:]}, "", "", nil
		case err != nil:
		case info.Mode().Type() == fs.ModeSymlink && (follow || !last):
			text, err := dir.Readlink(name)
			if dir.Close(); !path.IsAbs(text) {
				text = path.Join(at, text)
			}
			return nil, here, path.Join(text, path.Join(rest[1:]...)), err
		case last:
			return &Place{Path: p, Dir: dir, Name: name, Info: info}, "", "", nil
		default:
			var sub *os.Root
			if sub, err = b.enter(dir, name, here); err == nil {
				dir.Close()
				dir, at = sub, here
				continue
			}
		}
		dir.Close()
		return nil, here, "", err
	}
}

// fixedPart splits a path after the last folder that can be opened by its path: one that no caller could
// swap for a link, since this user can write to no folder above it. That passes over a folder such as a
// /home that can be crossed but not read, which an os.Root cannot hold.
func (b *Bounds) fixedPart(p string) (fixed string, rest []string) {
	fixed, rest = "/", names(p)
	for at, left := fixed, rest; len(left) > 0 && !writable(at); left = left[1:] {
		at = path.Join(at, left[0])
		if info, err := os.Lstat(at); err != nil || !info.IsDir() || b.Private(at, info) {
			break
		} else if unix.Access(at, unix.R_OK) == nil {
			fixed, rest = at, left[1:]
		}
	}
	return fixed, rest
}

func writable(folder string) bool { return unix.Access(folder, unix.W_OK) == nil }
