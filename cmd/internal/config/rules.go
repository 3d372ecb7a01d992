package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/purserhq/purser/daemon"
)

// RulesDir returns the folder of the user's title and screen rules, given the path of config.toml.
func RulesDir(path string) string { return filepath.Join(filepath.Dir(path), "rules") }

// ruleFiles leaves out hidden files, which are editors' locks and the like.
func ruleFiles(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".toml") && name[0] != '.' {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return paths, err
}

// RuleLoader reads the user's rules. The zero RuleLoader is ready.
type RuleLoader struct{ good map[string]*daemon.RuleFile }

// Load reads the rules beside the config.toml at path. A bad file counts as it did when it was last
// good, and the error names its line.
func (l *RuleLoader) Load(path string) (*daemon.Rules, error) {
	paths, problem := ruleFiles(RulesDir(path))
	var files []*daemon.RuleFile
	good := map[string]*daemon.RuleFile{}
	for _, path := range paths {
		f, err := readRules(path)
		if err != nil && problem != nil {
			f, problem = l.good[path], fmt.Errorf("%w; and %w", problem, err)
		} else if err != nil {
			f, problem = l.good[path], err
		}
		if f != nil {
			files, good[path] = append(files, f), f
		}
	}
	if l.good = good; len(files) == 0 {
		return nil, problem
	}
	return daemon.NewRules(files), problem
}

func readRules(path string) (*daemon.RuleFile, error) {
	text, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return daemon.ParseRules(path, text)
}
