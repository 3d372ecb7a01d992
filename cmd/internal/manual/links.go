package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\d _-]`)
)

// checkLinks finds relative links to a file, or to a heading, that is not there.
func checkLinks(p page, dir string) (faults []string) {
	for _, l := range p.lines {
		for _, match := range link.FindAllStringSubmatch(l.prose(), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			if strings.Contains(file, ":") {
				continue
			} else if file == "" {
				file = filepath.Base(p.name)
			}
			path := filepath.Join(dir, filepath.Dir(p.name), file)
			if _, err := os.Stat(path); err != nil {
				faults = append(faults, p.fault(l, "there is no %s", file))
			} else if anchor != "" && !anchors(path)[anchor] {
				faults = append(faults, p.fault(l, "%s has no heading #%s", file, anchor))
			}
		}
	}
	return faults
}

// anchors names a page's headings as GitHub does.
func anchors(path string) map[string]bool {
	text, _ := os.ReadFile(path) // what cannot be read has none
	all := map[string]bool{}
	for _, l := range parsePage(path, string(text)).lines {
		if match := heading.FindStringSubmatch(l.text); match != nil && !l.code {
			first := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			slug := first
			for n := 1; all[slug]; n++ {
				slug = fmt.Sprint(first, "-", n)
			}
			all[slug] = true
		}
	}
	return all
}
