package sessions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
)

const (
	importsDir = "imports"
	// maxDepth bounds how far under a folder files are looked for.
	maxFolders, maxDepth, maxFiles = 32, 6, 250_000
	// A file that is being written is read no more often than scanRest. What cannot be watched is looked at every pollEvery.
	scanRest, pollEvery = 100 * time.Millisecond, time.Minute
	// settleWait is how long a question waits for changes to be read, before it is answered with what there is.
	settleWait = time.Second
)

// scanner is the state of the goroutine that reads files.
type scanner struct {
	loaded chan struct{}
	wake   chan struct{}
	hurry  chan struct{}
	// These are under the store's lock. pending holds the paths to look at, and the next pass closes passed.
	pending map[string]struct{}
	passed  chan struct{}
	// reading is held while a file is read, and guards tails.
	reading *sync.Mutex
	tails   map[string]*tail

	watcher  *fsnotify.Watcher
	watching *sync.WaitGroup
	// blind says that something could not be watched.
	blind bool
}

// everything, among the pending paths, has every folder looked through.
const everything = ""

func newScanner() scanner {
	return scanner{
		loaded: make(chan struct{}), wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), pending: map[string]struct{}{everything: {}},
		passed: make(chan struct{}), reading: new(sync.Mutex), tails: map[string]*tail{}, watching: new(sync.WaitGroup),
	}
}

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run keeps the store up to date until ctx ends. With no folder turned on, it only waits.
func (s *Store) Run(ctx context.Context) {
	s.load()
	defer func() {
		if s.watcher != nil {
			s.watcher.Close()
		}
		s.watching.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.index.close()
		s.stopped = true
	}()
	for s.unusable == nil {
		s.pass(ctx)
		var poll <-chan time.Time
		if s.blind {
			poll = time.After(pollEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-poll:
			s.want(everything)
		case <-s.hurry:
		case <-s.wake:
			select {
			case <-s.hurry:
			case <-ctx.Done():
			case <-time.After(scanRest):
			}
		}
	}
}

func (s *Store) load() {
	defer close(s.loaded)
	if s.choices.Salt == "" || s.unusable != nil {
		return
	}
	entries, err := s.index.load()
	_ = os.RemoveAll(s.path(spoolDir)) // what a crash left
	for _, e := range entries {
		if !s.hasWords(e) {
			e.Stat = stat{} // so it is read again
		}
	}
	keys := map[string]bool{}
	s.mu.Lock()
	s.complain(s.index.path, err)
	for _, e := range entries {
		s.place(e)
		keys[e.Key] = true
	}
	for nativeID := range s.links {
		s.amend(nativeID)
	}
	s.mu.Unlock()
	stored, _ := os.ReadDir(s.path(wordsDir)) // there may be none
	for _, file := range stored {
		if !keys[file.Name()] {
			_ = os.Remove(s.path(wordsDir, file.Name())) // or the next daemon will
		}
	}
}

// want has a path looked at, and returns what is closed when it has been.
func (s *Store) want(paths ...string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		s.pending[path] = struct{}{}
	}
	poke(s.wake)
	return s.passed
}

// catchUp returns when those paths, and all changes that were heard of, have been read.
func (s *Store) catchUp(ctx context.Context, paths ...string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	passed := s.want(paths...)
	poke(s.hurry)
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// settle is catchUp for a question, which does not wait for a large folder.
func (s *Store) settle(ctx context.Context) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	_ = s.catchUp(ctx) // what there is will do
	return nil
}

func (s *Store) pass(ctx context.Context) {
	s.mu.Lock()
	pending, passed, chosen := s.pending, s.passed, s.choices
	s.pending, s.passed = map[string]struct{}{}, make(chan struct{})
	s.mu.Unlock()
	defer close(passed)
	roots := append(slices.Clone(chosen.Folders), s.path(importsDir))
	if _, all := pending[everything]; all {
		s.visitAll(ctx, roots, chosen)
		return
	}
	for path := range pending {
		_, written := chosen.Written[path]
		i := slices.IndexFunc(roots, func(root string) bool { return reaches(root, path) })
		switch info, err := os.Lstat(path); {
		case slices.Contains(roots, path):
			s.want(everything)
		case err != nil:
			s.forgetUnder(path)
		case i >= 0 && info.IsDir():
			s.walk(ctx, path, strings.Count(path[len(roots[i]):], "/"), map[string]bool{})
		case info.Mode().IsRegular() && (written || i >= 0 && isCandidate(path)):
			s.visit(ctx, path, info)
		}
	}
}

func (s *Store) visitAll(ctx context.Context, roots []string, chosen choices) {
	seen := map[string]bool{}
	s.blind = false
	s.mu.Lock()
	maps.DeleteFunc(s.problems, func(path, _ string) bool { return filepath.IsAbs(path) && s.entries[path] == nil })
	s.mu.Unlock()
	for _, root := range roots {
		s.walk(ctx, root, 0, seen)
	}
	for path := range chosen.Written {
		if info, err := os.Lstat(path); err == nil && !seen[path] {
			s.watch(path)
			s.visit(ctx, path, info)
			seen[path] = true
		}
	}
	if ctx.Err() == nil {
		s.forget(func(path string) bool { return !seen[path] && (!s.imported(path) || !exists(path)) })
	}
	if s.watcher != nil {
		for _, path := range s.watcher.WatchList() {
			if !seen[path] {
				_ = s.watcher.Remove(path) // it may have gone
			}
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func isCandidate(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, ".zst"), ".jsonl")
}

// inHome names all that is read of a harness's own folder, which also holds its programs and its credentials.
var inHome = [...]string{"projects", "sessions", "archived_sessions", native.CodexTitles}

func isHome(dir string) bool {
	return slices.Contains([]string{".claude", ".codex"}, filepath.Base(dir)) ||
		slices.ContainsFunc([]string{"projects", "sessions", "config.toml", "settings.json"}, func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		})
}

// reaches reports whether a walk from root comes to path.
func reaches(root, path string) bool {
	if !native.Within(path, root) {
		return false
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(path[len(root):], "/"), "/")
	return slices.Contains(inHome[:], first) || !isHome(root)
}

// walk reads the files under dir that have changed, and notes in seen each file and folder. It follows no link but a root.
func (s *Store) walk(ctx context.Context, dir string, depth int, seen map[string]bool) {
	if depth > maxDepth || ctx.Err() != nil || seen[dir] {
		return
	} else if dir != s.path(importsDir) {
		s.watch(dir) // before the listing, so that no file falls between
	}
	children, err := os.ReadDir(dir)
	if seen[dir] = true; err != nil && (!errors.Is(err, fs.ErrNotExist) || depth == 0 && dir != s.path(importsDir)) {
		s.mu.Lock()
		s.complain(dir, fmt.Errorf("a captured folder cannot be read: %w", err))
		s.mu.Unlock()
	}
	home := depth == 0 && isHome(dir)
	for _, child := range children {
		switch path := filepath.Join(dir, child.Name()); {
		case home && !slices.Contains(inHome[:], child.Name()):
		case child.IsDir() || home && child.Type() == fs.ModeSymlink && !isCandidate(path):
			s.walk(ctx, path, depth+1, seen)
		case child.Type().IsRegular() && isCandidate(path):
			if info, err := child.Info(); err == nil {
				s.visit(ctx, path, info)
				seen[path] = true
			}
		}
	}
}

func (s *Store) watch(path string) {
	var err error
	if s.watcher == nil {
		if s.watcher, err = fsnotify.NewWatcher(); err == nil {
			s.watching.Go(s.listen)
		}
	}
	if err == nil {
		err = s.watcher.Add(path)
	}
	if s.blind = s.blind || err != nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.complain("/ watching", fmt.Errorf("some captured folders are looked at only each minute, since %s cannot be watched: %w; on Linux, raise the fs.inotify limits", path, err))
	}
}

func (s *Store) listen() {
	for {
		select {
		case event, open := <-s.watcher.Events:
			if !open {
				return
			} else if isCandidate(event.Name) || !event.Has(fsnotify.Write|fsnotify.Chmod) {
				s.want(event.Name)
			}
		case _, open := <-s.watcher.Errors:
			if !open {
				return
			}
			s.want(everything) // events were lost
		}
	}
}

func (s *Store) forgetUnder(path string) {
	s.mu.Lock()
	_, isFile := s.entries[path]
	s.mu.Unlock()
	if isFile || filepath.Ext(path) == "" {
		s.forget(func(other string) bool { return native.Within(other, path) })
	}
}

// forget drops the entries of files that have gone, or are no longer captured.
func (s *Store) forget(gone func(path string) bool) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, e := range s.entries {
		if _, written := s.choices.Written[path]; gone(path) && (!written || !exists(path)) {
			s.put(&entry{Path: path, Gone: true})
			s.dropWords(e)
			delete(s.tails, path)
			delete(s.problems, path)
		}
	}
}

// Capture turns a folder on or off, and returns when its files have been read.
func (s *Store) Capture(ctx context.Context, args proto.CaptureArgs) error {
	if err := s.settle(ctx); err != nil || args.Folder == "" {
		return err
	}
	folder := filepath.Clean(args.Folder)
	if info, err := os.Stat(folder); !args.Off && (err != nil || !info.IsDir() || !filepath.IsAbs(folder)) {
		return proto.Errorf(proto.CodeNotFound, "there is no folder %q; run the agent once so that it makes its own, or give the folder that it keeps its sessions in", folder)
	}
	s.mu.Lock()
	var err error
	switch on := slices.Contains(s.choices.Folders, folder); {
	case args.Off && !on:
		err = proto.Errorf(proto.CodeNotFound, "%q is not captured; `purser sessions capture` lists the folders that are", folder)
	case !on && len(s.choices.Folders) >= maxFolders:
		err = proto.Errorf(proto.CodeTooLarge, "%d folders are captured, which is the limit; turn one off, or capture a folder above several", maxFolders)
	case args.Off:
		err = s.choose(func(c *choices) {
			c.Folders = slices.DeleteFunc(c.Folders, func(other string) bool { return other == folder })
		})
	case !on:
		err = s.choose(func(c *choices) { c.Folders = append(c.Folders, folder) })
	}
	if s.mu.Unlock(); err != nil {
		return err
	}
	return s.catchUp(ctx, everything)
}
