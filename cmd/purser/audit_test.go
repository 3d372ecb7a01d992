package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
)

func TestTheAuditLogTellsTheStory(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Shell("secret", "sleep 600")
	alice.Run("new", "p", "--", "cat", "-")
	id := alice.Run("share", "p", "--to", "bob", "--control")
	bob.Fails(3, "no pane", "screen", "alpha/secret")
	bob.Fails(4, "needs operate", "audit", "--machine", "alpha")
	x := bob.Terminal(80, 24, "attach", "alpha/p")
	x.Wait("left")
	x.Type("hunter2\r")
	alice.WaitScreen("p", "hunter2\nhunter2")
	alice.Run("suspend", "p")
	alice.Run("resume", "p")
	alice.Run("revoke", id)
	x.Exit()
	alice.Run("close", "p")

	var story []string
	for _, e := range fleettest.JSON[[]audit.Entry](alice, "audit", "--pane", "p", "--since", "1h") {
		story = append(story, fmt.Sprint(e.Who, " ", e.Event, " ", e.Command, " ", e.Dir == alice.Dir, " ", e.Bytes, " ", e.Grant == id))
	}
	if want := []string{
		"alice launch [cat -] true 0 false", "alice grant [] false 0 true", "bob admit [] false 0 true", "bob attach [] false 0 true", "bob input [] false 8 false",
		"alice suspend [] false 0 false", "alice resume [] false 0 false", "alice revoke [] false 0 true", "bob detach [] false 0 false", "alice close [cat -] true 0 false",
	}; !slices.Equal(story, want) {
		t.Errorf("the log has\n%s", strings.Join(story, "\n"))
	}
	alice.Fails(3, "did you mean bob?", "audit", "--who", "bbo")
	alice.Fails(3, "did you mean secret?", "audit", "--pane", "secert")
	alice.Run("members", "rename", "bob", "robert")
	if bobs := alice.Run("audit", "--who", "ROBERT"); strings.Count(bobs, "refuse") != 2 || !strings.Contains(bobs, "secret") || strings.Contains(bobs, "launch") {
		t.Errorf("bob's part is:\n%s", bobs)
	}
	if strings.Contains(alice.ReadFile("state/audit/log.jsonl"), "hunter") {
		t.Error("the log holds what was typed")
	}
	if log := bob.Run("audit", "--team", "--who", "alice"); !strings.Contains(log, "revoke") {
		t.Errorf("the team's log is:\n%s", log)
	}
	first, second := fleettest.JSON[client.Verdict](alice, "audit", "verify", "--team"), fleettest.JSON[client.Verdict](alice, "audit", "verify", "--team")
	if first.Head.Seq < 5 || first.Anchored != 0 || second.Anchored != first.Head.Seq {
		t.Errorf("verifying the team's log gave %+v, and then %+v", first, second)
	}
}

func TestTamperingWithTheAuditLogShows(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, laptop := team.Alice, fleettest.NewHome(t)
	laptop.Run("join", alice.Run("invite", "--device"), "--no-machine")
	for _, name := range []string{"one", "two", "three", "four"} {
		alice.Shell(name, "true")
	}
	fleettest.Until(t, "the head to be anchored", func() (bool, any) {
		v := fleettest.JSON[client.Verdict](alice, "audit", "verify")
		return v.Anchored == 5, v
	})
	const path = "state/audit/log.jsonl"
	lines := strings.SplitAfter(alice.ReadFile(path), "\n")
	for want, text := range map[string]string{
		"line 3: it was changed":                 strings.Replace(strings.Join(lines, ""), `"two"`, `"owt"`, 1),
		"line 2: entry 2 is missing":             lines[0] + strings.Join(lines[2:], ""),
		"line 1: entry 1 is missing":             strings.Join(lines[1:], ""),
		"line 4: the log was truncated":          strings.Join(lines[:3], ""),
		"line 3: it is not an audit entry":       lines[0] + lines[1] + lines[2][:40],
		"line 1: the log was truncated: entries": "",
	} {
		alice.WriteFile(path, text)
		alice.Fails(1, "log.jsonl, "+want, "audit", "verify")
	}
	alice.WriteFile(path, "\ufeff"+strings.Join(lines, "\n")+"\r\n")
	alice.Run("audit", "verify")

	// With the daemon stopped and its own mark gone, only the server knows; and it remembers after the log regrows.
	alice.Run("daemon", "stop")
	alice.WriteFile(path, strings.Join(lines[:3], ""))
	if err := os.Remove(alice.State.Path("audit", "head.json")); err != nil {
		t.Fatal(err)
	}
	waitLinked(t, alice)
	alice.Fails(1, "line 4: the log was truncated: entries 4 to 5", "audit", "verify")
	for _, name := range []string{"five", "six", "seven"} {
		alice.Shell(name, "true")
	}
	alice.Run("daemon", "restart")
	waitLinked(t, alice)
	laptop.Fails(1, "line 5: entry 5 is not the one that was anchored", "audit", "verify", "--machine", "alpha")
}

func TestTheAuditLogVerifiesAcrossRotations(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", "[audit]\nmax_size = \"64KiB\"\nkeep = 2\n")
	for range 35 {
		h.Run("close", h.Run("new", "--", "true", strings.Repeat("x", 5000)))
	}
	v, all := fleettest.JSON[client.Verdict](h, "audit", "verify"), fleettest.JSON[[]audit.Entry](h, "audit", "--limit", "0")
	files, _ := os.ReadDir(h.State.Path("audit"))
	if v.First == 1 || all[0].Seq != v.First || len(all) != int(v.Head.Seq-v.First+1) || len(files) != 4 {
		t.Fatalf("%+v, with %d entries in %v", v, len(all), files)
	}
	if err := os.Remove(h.State.Path("audit", files[1].Name())); err != nil {
		t.Fatal(err)
	}
	h.Fails(1, files[2].Name()+", line 1: entries", "audit", "verify")
}
