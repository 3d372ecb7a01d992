package main

import (
	"fmt"
	"regexp"
	"strings"
)

// debianVersion turns a version of the Makefile's into one that dpkg puts in the order of the commits:
// a pre-release before its release, and what follows a tag after it.
func debianVersion(version string) (string, error) {
	// The parts are a tag's number, its pre-release, the count or time and the name of a later commit, and git's mark of edits.
	form := regexp.MustCompile(`^v?(\d+(?:\.\d+)*)(?:-([0-9A-Za-z.-]+?))??(?:-(\d+-g[0-9a-f]+))?(-dirty)?$`)
	parts := form.FindStringSubmatch(version)
	if parts == nil {
		return "", fmt.Errorf("%q is not a release's version; build in a git checkout, or give one such as VERSION=v1.2.3", version)
	}
	debian := parts[1]
	for i, joint := range []string{"~", "+", "+"} {
		if part := strings.TrimPrefix(parts[i+2], "-"); part != "" {
			debian += joint + strings.ReplaceAll(part, "-", ".")
		}
	}
	return debian, nil
}
