package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
)

var binary string

// buildHome is where Go's caches are, though a test may change HOME.
var buildHome = os.Getenv("HOME")

// Binary returns the path of the purser that Main built.
func Binary() string { return binary }

// Build builds a purser that reports the given version.
func Build(path, version string) error {
	return build(path, "cmd/purser", "-X main.version="+version)
}

// BuildExample builds a program in docs/examples.
func BuildExample(path, name string) error {
	return build(path, "docs/examples/"+name, "")
}

// testFlags are the running test's own, with which nearly all is compiled already.
func testFlags() (flags []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "-race" || s.Key == "-gcflags" {
				flags = append(flags, s.Key+"="+s.Value)
			}
		}
	}
	return flags
}

func build(path, dir, linkFlags string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path, "-ldflags", "-w " + linkFlags}, testFlags(), []string{"github.com/purserhq/purser/" + dir})...)
	cmd.Env = append(os.Environ(), "HOME="+buildHome)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", dir, err, out)
	}
	return nil
}
