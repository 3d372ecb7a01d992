package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
)

// maxFile bounds a file that is imported or continued.
const maxFile = 4 << 30

// spoolDir holds files on their way in.
const spoolDir = "spool"

// spool returns a folder to work in, and sees that there is a salt for ids.
func (s *Store) spool(ctx context.Context) (dir string, remove func(), err error) {
	if err = s.ready(ctx); err != nil {
		return "", nil, err
	}
	s.mu.Lock()
	if s.choices.Salt == "" {
		err = s.choose(func(*choices) {})
	}
	s.mu.Unlock()
	if err = cmp.Or(err, os.MkdirAll(s.path(spoolDir), 0o700)); err == nil {
		dir, err = os.MkdirTemp(s.path(spoolDir), "")
	}
	return dir, func() { _ = os.RemoveAll(dir) }, err // or the next daemon will
}

// create writes a new private file, which is on disk when it returns.
func create(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// move renames a file, and returns when that is on disk.
func move(from, to string) error {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(from, to)); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Import keeps a copy of a native file. Importing another state of the same session replaces the copy.
func (s *Store) Import(ctx context.Context, path string) (proto.Session, error) {
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return proto.Session{}, proto.Errorf(proto.CodeNotFound, "cannot import it: %v; give the path of a transcript of Claude Code or Codex", err)
	}
	defer source.Close()
	if info, err := source.Stat(); err != nil || !info.Mode().IsRegular() {
		return proto.Session{}, proto.Errorf(proto.CodeInvalid, "%q is not a regular file; for a folder, use `purser sessions capture`", path)
	} else if info.Size() > maxFile {
		return proto.Session{}, proto.Errorf(proto.CodeTooLarge, "%q is over the limit of %d GiB; capture its folder instead", path, maxFile>>30)
	}
	dir, remove, err := s.spool(ctx)
	if err != nil {
		return proto.Session{}, err
	}
	defer remove()
	e := &entry{Path: filepath.Join(dir, cmp.Or(native.IDInName(path), "import")+".jsonl")}
	if err := create(e.Path, func(w io.Writer) error {
		_, err := io.CopyN(w, source, maxFile)
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}); err != nil {
		return proto.Session{}, fmt.Errorf("copying it: %w; free some space on the disk", err)
	}
	id, err := s.adopt(ctx, e, path)
	if err != nil {
		s.dropWords(e)
		return proto.Session{}, err
	}
	return s.Get(ctx, id)
}

// adopt reads a spooled copy of the file at source, and moves it among the imports.
func (s *Store) adopt(ctx context.Context, e *entry, source string) (id string, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	info, err := os.Stat(e.Path)
	if err != nil {
		return "", err
	}
	e.Stat = statOf(info)
	switch err := s.digest(ctx, e, nil, origin{}); {
	case err != nil:
		return "", err
	case e.Harness == "" && e.Broken > 0:
		return "", proto.Errorf(proto.CodeInvalid, "%q has no record of Claude Code or Codex, and its line %d is not a JSON object; give a harness's own .jsonl file: one record a line, in UTF-8", source, e.BrokenLines[0])
	case e.Harness == "":
		return "", proto.Errorf(proto.CodeInvalid, "%q has no record of Claude Code or Codex; give a harness's own .jsonl file", source)
	case e.Sidechain:
		return "", proto.Errorf(proto.CodeInvalid, "%q is a subagent's part of the session %s; import that session's own file", source, e.Session)
	}
	if e.Native == "import" { // it names no session, so only the same bytes are the same one
		e.Native = fmt.Sprintf("file-%d-%08x", e.Mark.Offset, e.Mark.Sum)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id = s.idOf(e.Harness, e.Native)
	name := id
	if native.IsUUID(e.Native) || e.Session == "" { // then its name is what says which it is
		name = e.Native
	}
	kept := s.path(importsDir, e.Harness, name+".jsonl")
	if err := move(e.Path, kept); err != nil {
		return "", err
	} else if old := s.entries[kept]; old != nil {
		s.dropWords(old)
	}
	e.Path, e.Beside = kept, len(beside(source))
	s.put(e)
	return id, nil
}

// Forget deletes the copy that an import made.
func (s *Store) Forget(ctx context.Context, ref string) (proto.Session, error) {
	v, err := s.find(ctx, ref)
	if err != nil {
		return proto.Session{}, err
	}
	shown, copied := s.show(v), ""
	s.mu.Lock()
	if g := s.groups[v.ID]; g != nil {
		for path := range g.files {
			if s.imported(path) {
				copied = path
			}
		}
	}
	if s.mu.Unlock(); copied == "" {
		return shown, proto.Errorf(proto.CodeRefused, "its file, %s, is its harness's own, which Purser never deletes; delete it there, or turn its folder off with `purser sessions capture --off`", shown.Path)
	} else if err := os.Remove(copied); err != nil {
		return shown, err
	}
	s.forgetUnder(copied)
	return shown, nil
}
