package main

import (
	"os/exec"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

// versions are in the order of a project's life.
var versions = [][2]string{
	{"v0.0.0-20261229164742-gffffffffffff", "0.0.0+20261229164742.gffffffffffff"},
	{"v0.0.0-20261230090000-g000000000000", "0.0.0+20261230090000.g000000000000"},
	{"v0.0.0-20261230090000-g000000000000-dirty", "0.0.0+20261230090000.g000000000000+dirty"},
	{"v1.0.0-rc.1", "1.0.0~rc.1"},
	{"v1.0.0-rc.1-3-gabcdef012345", "1.0.0~rc.1+3.gabcdef012345"},
	{"v1.0.0", "1.0.0"},
	{"v1.0.0-9-gffffffffffff", "1.0.0+9.gffffffffffff"},
	{"v1.0.0-10-g000000000000", "1.0.0+10.g000000000000"},
	{"1.0.1", "1.0.1"},
	{"v1.0.1-dirty", "1.0.1+dirty"},
}

func TestDebianVersion(t *testing.T) {
	for _, pair := range versions {
		if got, err := debianVersion(pair[0]); got != pair[1] || err != nil {
			t.Errorf("%s gives %q, %v; want %s", pair[0], got, err, pair[1])
		}
	}
	for _, bad := range []string{"", "dev", "abcdef0", "v1.0 beta", "v1/../2", "v1.0.0\n"} {
		if got, err := debianVersion(bad); err == nil {
			t.Errorf("%q gives %q", bad, got)
		}
	}
}

func TestDpkgOrdersVersionsAsTheyWereMade(t *testing.T) {
	fleettest.Need(t, "dpkg")
	for i := range len(versions) - 1 {
		earlier, _ := debianVersion(versions[i][0])
		later, _ := debianVersion(versions[i+1][0])
		if out, err := exec.Command("dpkg", "--compare-versions", earlier, "lt-nl", later).CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("%q is not before %q: %s", earlier, later, out)
		}
	}
}
