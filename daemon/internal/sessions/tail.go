package sessions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
)

const (
	wordsDir = "words"
	// The digests of at most maxTails files that were written within tailLife are kept. Any other that grows is read from its start.
	maxTails, tailLife = 64, time.Hour
)

// tail is a file's digest, kept while the file is being written.
type tail struct {
	*native.Digest
	edges         uint32
	used, checked time.Time
}

// continues reports whether a file still begins with what was read of it. Of a large one it checks only the edges, but for once a minute.
func (t *tail) continues(f *native.File, read proto.Mark) bool {
	const small = 256 << 10
	if read.Offset > small && time.Since(t.checked) < time.Minute {
		return f.Edges(read.Offset) == t.edges
	}
	same, _ := f.Reach(read) // reading it again says what is wrong
	t.checked = time.Now()
	return same
}

// visit reads a file, if it has changed.
func (s *Store) visit(ctx context.Context, path string, info fs.FileInfo) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	old, from, files := s.entries[path], s.choices.originOf(path), len(s.entries)
	s.mu.Unlock()
	e := &entry{Path: path, Stat: statOf(info)}
	var err error
	switch {
	case old != nil && old.Stat == e.Stat && old.From == from.From || ctx.Err() != nil:
		return
	case old == nil && files >= maxFiles:
		path, err = "/ files", fmt.Errorf("the captured folders have more than %d files, and the rest are not read; capture fewer", maxFiles)
	case filepath.Base(path) == native.CodexTitles:
		err = s.readTitles(path)
	default:
		err = s.digest(ctx, e, old, from)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
		return
	} else if s.complain(path, err); err != nil {
		return
	} else if e.Harness == "" && e.Broken > min(int(e.Unfinished), 1) {
		s.complain(path, fmt.Errorf("%s holds no session, and has %d broken lines, the first at line %d", path, e.Broken, e.BrokenLines[0]))
	}
	if s.put(e); old != nil && old.Key != e.Key {
		s.dropWords(old)
	}
	if _, linked := s.links[e.Native]; !linked && e.Harness == proto.Codex && time.Since(info.ModTime()) < time.Minute {
		s.settings.Wrote()
	}
}

// digest fills e in from its file: from where old ended if the file has only grown, and otherwise from its start.
func (s *Store) digest(ctx context.Context, e, old *entry, from origin) error {
	f, err := native.Open(e.Path, &s.read)
	if err != nil {
		return err
	}
	defer f.Close()
	t := s.tails[e.Path]
	delete(s.tails, e.Path)
	if old != nil {
		e.Link, e.Named = old.Link, old.Named
	}
	if t != nil && old != nil && old.From == from.From && old.Stat.Inode == e.Stat.Inode && e.Stat.Size > old.Stat.Size && !f.Packed() && t.continues(f, old.Mark) {
		e.Key, e.Words = old.Key, old.Words
	} else {
		t, e.Key = &tail{Digest: native.NewDigest(from.Inherited), checked: time.Now()}, rand.Text()
	}
	if err := cmp.Or(t.Read(f, func() bool { return ctx.Err() == nil }), ctx.Err()); err != nil {
		return fmt.Errorf("%s cannot be read: %w", e.Path, err)
	}
	if e.Summary, e.From = t.Summary(), from.From; from.At.After(e.Updated) {
		e.Updated = from.At
	}
	e.Visited, e.Withheld = slices.Concat(e.Visited, from.Ran), from.Withheld
	if e.identify(); e.Harness == "" || e.Sidechain {
		t.Words.Take()
	} else if err := s.addWords(e, t.Words.Take()); err != nil {
		if old == nil || old.Key != e.Key {
			s.dropWords(e)
		}
		_ = s.wording.Note(err, func() { s.readAgain(ctx) })
		return fmt.Errorf("%s cannot be indexed: %w; free some space on the disk", e.Path, err)
	}
	if e.Harness == proto.Claude && !e.Sidechain {
		e.Beside = len(beside(e.Path))
	}
	if t.used = time.Unix(0, e.Stat.Modified); time.Since(t.used) < tailLife && !s.imported(e.Path) && !native.Within(e.Path, s.path(spoolDir)) {
		t.edges = f.Edges(e.Mark.Offset)
		s.keepTail(e.Path, t)
	}
	return nil
}

func (s *Store) keepTail(path string, t *tail) {
	maps.DeleteFunc(s.tails, func(_ string, other *tail) bool { return time.Since(other.used) > tailLife })
	if s.tails[path] = t; len(s.tails) > maxTails {
		delete(s.tails, slices.MinFunc(slices.Collect(maps.Keys(s.tails)), func(a, b string) int { return s.tails[a].used.Compare(s.tails[b].used) }))
	}
}

// identify works out which session the file is of. Claude Code goes by the file's name, since a fork's first records
// name the session that it came from.
func (e *entry) identify() {
	if e.Native = cmp.Or(e.Session, native.IDInName(e.Path)); e.Harness == proto.Claude && !e.Sidechain {
		e.Native = cmp.Or(native.IDInName(e.Path), e.Session)
	}
	e.Native = cmp.Or(e.Native, strings.TrimSuffix(filepath.Base(e.Path), ".jsonl"))
	if e.Updated.IsZero() {
		e.Updated = time.Unix(0, e.Stat.Modified).UTC()
		e.Started = e.Updated
	}
	for i, row := range e.Spend {
		if row.Day < "1970" {
			e.Spend[i].Day = e.Updated.Format(time.DateOnly)
		}
	}
}

// besideDirs are the folders in which Claude Code keeps the rest of a session, under one named as its file is.
var besideDirs = [...]string{"subagents", "tool-results"}

// beside lists those files, relative to that folder.
func beside(path string) (names []string) {
	root := os.DirFS(strings.TrimSuffix(path, ".jsonl"))
	for _, dir := range besideDirs {
		_ = fs.WalkDir(root, dir, func(name string, d fs.DirEntry, err error) error { // most have none
			if err == nil && d.Type().IsRegular() {
				names = append(names, name)
			}
			return nil
		})
	}
	return names
}

func (s *Store) addWords(e *entry, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	file, err := os.OpenFile(s.path(wordsDir, e.Key), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(s.path(wordsDir), 0o700) == nil {
		file, err = os.OpenFile(s.path(wordsDir, e.Key), flags, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	e.Words += int64(len(lines))
	return errors.Join(err, file.Close())
}

// readAgain takes up the files whose words the disk refused. Reading is dear, so it first tries the disk with a byte.
func (s *Store) readAgain(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	probe := &entry{Key: "probe"}
	err := s.addWords(probe, []byte("\n"))
	if s.dropWords(probe); err == nil {
		s.want(everything)
	} else {
		_ = s.wording.Note(err, func() { s.readAgain(ctx) }) // each file has made its complaint
	}
}

// hasWords reports whether an entry's file of words is whole.
func (s *Store) hasWords(e *entry) bool {
	if e.Words == 0 {
		return true
	}
	info, err := os.Stat(s.path(wordsDir, e.Key))
	return err == nil && info.Size() >= e.Words
}

func (s *Store) dropWords(e *entry) {
	if e.Key != "" {
		_ = os.Remove(s.path(wordsDir, e.Key)) // or the next daemon will
	}
}

func (s *Store) readTitles(path string) error {
	f, err := native.Open(path, &s.read)
	if err != nil {
		return err
	}
	defer f.Close()
	titles := map[string]string{}
	err = native.Titles(f, func(id, title string) { titles[id] = title })
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, title := range titles {
		if s.titles[id] != title {
			s.titles[id] = title
			s.amend(id)
		}
	}
	return err
}
