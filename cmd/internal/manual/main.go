// Command manual holds the docs to the code. It checks the generated references, the figures that are
// tied to constants, the links and the command lines. docs/compatibility.md says how to tie a figure.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/purserhq/purser/cmd/internal/cli"
	"github.com/purserhq/purser/cmd/internal/source"
)

func main() {
	write := flag.Bool("write", false, "write the references before checking")
	flag.Parse()
	faults, err := run(*write)
	if err != nil {
		faults = append(faults, err.Error())
	}
	for _, fault := range faults {
		fmt.Fprintln(os.Stderr, fault)
	}
	if len(faults) > 0 {
		os.Exit(1)
	}
}

func run(write bool) (faults []string, err error) {
	m, err := source.Load()
	if err != nil {
		return nil, err
	}
	tree := cli.Tree()
	settings, err := settingsReference(m)
	if err != nil {
		return nil, err
	}
	for name, text := range map[string]string{"docs/commands.md": commandReference(tree), "docs/settings.md": settings} {
		stale, err := regenerate(filepath.Join(m.Dir, name), text, write)
		if err != nil {
			return nil, err
		} else if stale {
			faults = append(faults, name+": it differs from the code; run make docs")
		}
	}
	pages, err := readPages(m.Dir)
	for _, p := range pages {
		faults = slices.Concat(faults, checkFigures(p, (&code{m, tree}).value), checkLinks(p, m.Dir), checkCommandLines(p, tree))
	}
	return faults, err
}
