// Package transfer copies a file or a folder over a stream, in the steps of [proto.Step]. It is the same
// at both ends, whichever way the copy goes; programs use it through proto/client.
//
// Neither end trusts the other, or the folder that it works in. Each holds its folders open as an
// [os.Root], goes down one name at a time, and follows no link.
package transfer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
)

var (
	errReplaced = errors.New("it was replaced while it was being opened")
	errNotPlain = errors.New("it is a link, a device, a FIFO or a socket")
)

// Enter opens the folder of that name in dir. If it is a link, or becomes one meanwhile, that is an error.
func Enter(dir *os.Root, name string) (*os.Root, fs.FileInfo, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, nil, err
	} else if !seen.IsDir() {
		return nil, nil, syscall.ENOTDIR
	}
	sub, err := dir.OpenRoot(name + "/.") // without the dot, a FIFO put in its place would be waited for
	if err != nil {
		return nil, nil, err
	}
	if opened, err := sub.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return nil, nil, errors.Join(errReplaced, sub.Close())
	}
	return sub, seen, nil
}

// Open opens the regular file of that name in dir for reading, likewise.
func Open(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	return open(dir, name, os.O_RDONLY)
}

func open(dir *os.Root, name string, flag int) (*os.File, fs.FileInfo, error) {
	for range 3 { // saving a file often replaces it
		seen, err := dir.Lstat(name)
		switch {
		case err != nil:
			return nil, nil, err
		case seen.IsDir():
			return nil, nil, syscall.EISDIR
		case !seen.Mode().IsRegular():
			return nil, nil, errNotPlain
		}
		f, err := dir.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		if err != nil {
			return nil, nil, err
		}
		if opened, err := f.Stat(); err == nil && opened.Mode().IsRegular() && os.SameFile(seen, opened) {
			return f, opened, nil
		}
		f.Close()
	}
	return nil, nil, errReplaced
}

// Names calls each with every name in dir, in no order, without holding them all.
func Names(dir *os.Root, each func(name string) error) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		names, err := f.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := each(name); err != nil {
				return err
			}
		}
	}
}

// Describe returns an entry in the form that travels, without its Path and Link.
func Describe(name string, info fs.FileInfo) proto.File {
	f := proto.File{Name: proto.Path(name), Type: proto.TypeSpecial, Mode: proto.Mode(info.Mode().Perm()), Modified: info.ModTime().UTC()}
	if year := f.Modified.Year(); year < 1 || year > 9999 { // RFC 3339 has no way to write it
		f.Modified = time.Unix(0, 0).UTC()
	}
	switch info.Mode().Type() {
	case 0:
		f.Type, f.Size = proto.TypeFile, info.Size()
	case fs.ModeDir:
		f.Type = proto.TypeDir
	case fs.ModeSymlink:
		f.Type = proto.TypeLink
	}
	return f
}

// Explain words what the system said about a path for a person, and gives it a code. A [*proto.Error] stays as it is.
func Explain(path string, err error) error {
	if _, ours := errors.AsType[*proto.Error](err); ours || err == nil {
		return err
	}
	shown := proto.Path(path).Show()
	is := func(targets ...error) bool {
		for _, target := range targets {
			if errors.Is(err, target) {
				return true
			}
		}
		return false
	}
	switch {
	case is(fs.ErrNotExist):
		return proto.Errorf(proto.CodeNotFound, "there is no %s; check its spelling", shown)
	case is(syscall.ENOTEMPTY):
		return proto.Errorf(proto.CodeExists, "the folder %s is not empty; choose another name, or remove it first with -r", shown)
	case is(fs.ErrExist):
		return proto.Errorf(proto.CodeExists, "%s is there already; choose another name, or remove it first", shown)
	case is(syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG):
		return proto.Errorf(proto.CodeFailed, "the disk has no room for %s (%s), and what was there is unchanged; make room, and try again", shown, cause(err))
	case is(fs.ErrPermission, syscall.EROFS):
		return proto.Errorf(proto.CodeFailed, "the system refuses that on %s (%s); check its owner and mode, and its folder's", shown, cause(err))
	case is(syscall.ENOTDIR):
		return proto.Errorf(proto.CodeInvalid, "%s is not a folder; name one", shown)
	case is(syscall.EISDIR):
		return proto.Errorf(proto.CodeInvalid, "%s is a folder; name a file", shown)
	case is(syscall.ENAMETOOLONG):
		return proto.Errorf(proto.CodeTooLarge, "a name in %.200s is too long for the file system; shorten it", shown)
	case is(errNotPlain):
		return proto.Errorf(proto.CodeRefused, "%s is not a regular file, and no device, FIFO or socket is ever opened; name a file or a folder", shown)
	}
	return proto.Errorf(proto.CodeFailed, "%s: %s; try again", shown, cause(err))
}

// cause leaves out the call and the path, which name nothing that a person knows.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	} else if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err.Error()
	}
	return proto.Clean(err.Error(), 200)
}
