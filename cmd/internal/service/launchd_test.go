package service

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/home"
)

// TestLaunchd runs on any system: launchctl is a script that records what it is asked.
func TestLaunchd(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("PATH", user)
	script := `#!/bin/sh
case $1 in
print) [ -e "$HOME/${2##*/}.plist" ] && echo "state = running"; exit ;;
bootstrap) : >"$HOME/${3##*/}" ;;
esac
echo $1 ${2##*.} ${3##*/} >>"$HOME/calls"
`
	check(os.WriteFile(filepath.Join(user, "launchctl"), []byte(script), 0o700))
	dir := home.Dir(filepath.Join(user, `a <b> & "c" 'd' ]]> --> {{log}}`))
	s, err := forSystem("darwin", dir)
	check(err)
	changed, err := s.Write()
	check(err)
	if again, err := s.Write(); !changed || again || err != nil {
		t.Errorf("writing changed the agents: %t, and then %t (%v)", changed, again, err)
	}
	for _, u := range []unit{s.daemon, s.keeper} {
		var agent struct {
			Strings     []string `xml:"dict>string"`
			Environment []string `xml:"dict>dict>string"`
		}
		text, _ := ours(u.path)
		check(xml.Unmarshal([]byte(text), &agent))
		if agent.Strings[0]+".plist" != filepath.Base(u.path) || !slices.Contains(agent.Strings, dir.Path("daemon.log")) || agent.Environment[0] != string(dir) {
			t.Errorf("%s reads as %q", u.path, agent)
		}
	}

	// Once both are running, nothing may boot the keeper out.
	check(s.Load(t.Context(), true))
	check(s.Load(t.Context(), false))
	check(s.Load(t.Context(), true))
	removed, err := s.Remove()
	check(err)
	s.Unload(t.Context(), true)
	calls, err := os.ReadFile(filepath.Join(user, "calls"))
	check(err)
	bootstrap := func(u unit) string { return "bootstrap " + domain() + " " + filepath.Base(u.path) }
	want := strings.Join([]string{bootstrap(s.keeper), bootstrap(s.daemon), "bootout daemon", bootstrap(s.daemon), "bootout daemon", ""}, "\n")
	if string(calls) != want || len(removed) != 2 || s.Installed() {
		t.Errorf("%q were removed, and launchctl was asked:\n%s", removed, calls)
	}
}
