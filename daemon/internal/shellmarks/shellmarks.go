// Package shellmarks starts an interactive bash, zsh, fish or dash so that it marks its prompts and
// commands (OSC 133), by way of files of Purser's own. It edits none of the user's.
package shellmarks

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/assets"
)

// Shell returns the name of the shell at path, going by what sh stands for.
func Shell(path string) string {
	if target, _ := filepath.EvalSymlinks(path); filepath.Base(path) == "sh" && filepath.Base(target) == "dash" {
		return "dash"
	}
	return filepath.Base(path)
}

// Add returns a program's arguments, and the variables to set on top of env, with which it will mark its
// prompts and take a [Script] at the path script. Any other program, and a shell with a script or an
// unusual flag, is left as it is, with nothing to set. dir is for the files.
func Add(dir, script, path string, argv []string, env func(key string) (string, bool)) (args, set []string, err error) {
	shell, login, flags := Shell(path), strings.HasPrefix(argv[0], "-"), argv[1:]
	has := func(names ...string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(names, flag) })
	}
	usual := []string{"-i", "-l", "-il", "-li", "--login", "--interactive", "--norc", "--noprofile", "--no-config"}
	name, known := map[string]string{"bash": "marks.bash", "zsh": ".zshenv", "fish": "marks.fish", "dash": "marks.dash"}[shell]
	if !known || slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(usual, flag) }) {
		return argv, nil, nil
	}
	file := filepath.Join(dir, name)
	if shell == "dash" && strings.ContainsAny(file, "$`\\") { // which it may expand
		return argv, nil, nil
	} else if err := install(file, shell); err != nil {
		return argv, nil, err
	}
	set = []string{"PURSER_EXEC=" + script}
	keep := func(key string) {
		if value, ok := env(key); ok {
			set = append(set, "PURSER_"+key+"="+value)
		}
	}
	switch login = login || has("-l", "-il", "-li", "--login"); shell {
	case "bash": // a login shell would pass over the file, so the file reads the profiles for it
		reads := "rc"
		if login && has("--noprofile") || !login && has("--norc") {
			reads = "nothing"
		} else if login {
			reads = "profile"
		}
		return []string{strings.TrimPrefix(argv[0], "-"), "--rcfile", file}, append(set, "PURSER_SHELL_READS="+reads), nil
	case "zsh":
		keep("ZDOTDIR")
		return argv, append(set, "ZDOTDIR="+dir), nil
	case "fish":
		return append(slices.Clone(argv), "--init-command=source '"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(file)+"'"), set, nil
	}
	keep("ENV")
	return argv, append(set, "ENV="+file), nil
}

func install(file, shell string) error {
	script, err := assets.Shell.ReadFile("shell/marks." + shell)
	if err != nil {
		return err
	} else if old, _ := os.ReadFile(file); bytes.Equal(old, script) {
		return nil
	} else if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, script, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}
