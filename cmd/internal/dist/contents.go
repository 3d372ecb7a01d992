package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/cmd/internal/cli"
)

const (
	docDir  = "share/doc/purser/"
	manDir  = "share/man/man1/"
	zshFile = "share/zsh/site-functions/_purser"
)

// sharedFiles are those that are the same on every platform.
func (r release) sharedFiles() ([]file, error) {
	root := cli.Tree()
	root.InitDefaultVersionFlag()
	var bash, zsh, fish bytes.Buffer
	for _, err := range []error{root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)} {
		if err != nil {
			return nil, err
		}
	}
	files := append(r.manPages(root),
		file{"share/bash-completion/completions/purser", 0o644, bash.Bytes()},
		file{zshFile, 0o644, zsh.Bytes()},
		file{"share/fish/vendor_completions.d/purser.fish", 0o644, fish.Bytes()})
	paths := []string{"LICENSE", "README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*.svg"} {
		found, _ := filepath.Glob(pattern) // the patterns are sound
		paths = append(paths, found...)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%w; run this at the top of the checkout", err)
		}
		files = append(files, file{docDir + path, 0o644, data})
	}
	return files, nil
}

// thirdPartyLicences gathers the notices that the modules in a platform's binary ask to be passed on with it.
func thirdPartyLicences(system, arch string) ([]byte, error) {
	list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/purser")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the modules: %w", err)
	}
	text := []byte("Purser's binary holds these modules, and Go's standard library, whose licence is that of golang.org/x/sys.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(out)))) {
		module, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		before := len(text)
		for _, entry := range entries {
			name := strings.ToUpper(entry.Name())
			if entry.IsDir() || !slices.ContainsFunc([]string{"LICEN", "COPYING", "NOTICE"}, func(start string) bool { return strings.HasPrefix(name, start) }) {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n==> %s, %s <==\n\n%s\n", module, entry.Name(), bytes.TrimRight(licence, "\r\n"))
		}
		if len(text) == before {
			return nil, fmt.Errorf("%s has no licence file; see that it may be distributed, or do without it", module)
		}
	}
	return text, nil
}
