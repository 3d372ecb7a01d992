package config

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settle lets an editor finish saving: many empty the file, or move it away, first.
const settle = 50 * time.Millisecond

// Watch calls changed whenever the file at path, or a file of rules beside it, may have, until ctx ends. It
// watches the nearest directory that exists, so a file may be made later, replaced, or be a link.
func Watch(ctx context.Context, path string, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	due := time.After(settle) // for an edit made before the watch began
	for paths := watchAll(watcher, path); ; {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			for _, p := range paths {
				if strings.HasPrefix(p+"/", event.Name+"/") || filepath.Dir(event.Name) == RulesDir(path) {
					due = time.After(settle)
				}
			}
		case err := <-watcher.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				return err
			}
			due = time.After(settle)
		case <-due:
			paths = watchAll(watcher, path)
			changed()
		}
	}
}

// watchAll watches above each file and above what it links to, and returns them all.
func watchAll(watcher *fsnotify.Watcher, path string) []string {
	paths, _ := ruleFiles(RulesDir(path))                                // loading them reports the error
	paths = append(paths, path, filepath.Join(RulesDir(path), "*.toml")) // the last stands for those to come
	for _, p := range paths {
		if target, err := filepath.EvalSymlinks(p); err == nil && target != p {
			paths = append(paths, target)
		}
	}
	for _, old := range watcher.WatchList() {
		_ = watcher.Remove(old) // fails only if the directory has gone
	}
	for _, p := range paths {
		for dir := filepath.Dir(p); os.IsNotExist(watcher.Add(dir)) && dir != "/"; {
			dir = filepath.Dir(dir)
		}
	}
	return paths
}
