package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestEventsHaveTheCommandsThatAPersonTyped(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		h.Run("wait", shell, "--until", "idle")
		person := h.Terminal(60, 24, "attach", shell)
		long := strings.Repeat("word ", 30) + "100%"
		for n, c := range []struct {
			keys         []string
			line, output string
			code         int
		}{
			{[]string{"\r", "printf onx\x7fe; false\r"}, "printf one; false", "one", 1},
			{[]string{"echo " + long + "\r"}, "echo " + long, long + "\n", 0},
			{[]string{"given up", "\x03", "echo 'a\r", "b'\r"}, "echo 'a\nb'", "a\nb\n", 0},
		} {
			for _, keys := range c.keys {
				before := fleettest.JSON[proto.Output](h, "read", shell).Total
				person.Type(keys)
				fleettest.Until(t, "the shell to take the keys", func() (bool, any) { // as a person would
					raw := h.Try("read", shell, "--raw", "--from", fmt.Sprint(before)).Stdout
					return strings.Contains(raw, "133;A") || strings.Contains(raw, "up") || keys == "echo 'a\r" && shell != "dash" && strings.Contains(raw, "\n"), raw
				})
			}
			var all []proto.Event
			fleettest.Until(t, "the command's event", func() (bool, any) { all = commands(h, shell); return len(all) > n, all })
			if e := all[n]; e.Command != c.line || e.Output != c.output || *e.ExitCode != c.code || e.StartedAt.IsZero() || e.EndedAt.Before(e.StartedAt) || e.Name != shell {
				t.Errorf("%q: %+v", c.line, all[n:])
			}
		}
	})
}

func TestEventsAreNumberedResumableAndHonestAboutGaps(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	newShell(t, h, "dash")
	h.Run("exec", "dash", "--", "seq 10000")
	first := fleettest.JSON[[]proto.Event](h, "events", "--kind", "command", "--max-output", "13")[0]
	if first.Output != "9999\n10000\n" || !first.Truncated {
		t.Errorf("capped: %+v", first)
	}
	follow := h.Command("events", "--json", "--follow", "--since", fmt.Sprint(first.Seq), "--kind", "command,renamed,exited,closed")
	out, err := follow.StdoutPipe()
	if err == nil {
		err = follow.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()
	_ = out.(*os.File).SetReadDeadline(time.Now().Add(2 * fleettest.Patience)) // a pipe has deadlines
	lines, last := bufio.NewScanner(out), first.Seq
	next := func(want string) {
		t.Helper()
		var e proto.Event
		if lines.Scan(); json.Unmarshal(lines.Bytes(), &e) != nil || e.Seq <= last || fmt.Sprint(e.Kind, " ", e.Name, " ", e.Command) != want {
			t.Fatalf("after %d came %s (%v); want %s", last, lines.Text(), lines.Err(), want)
		}
		last = e.Seq
	}
	h.Run("exec", "dash", "--", "echo two")
	next("command dash echo two")
	h.Kill(h.Status().PID)
	h.Run("rename", "dash", "moved")
	next("renamed moved ")
	h.Try("exec", "moved", "--", "exit 3")
	next("command moved exit 3")
	next("exited moved ")
	h.Run("close", "moved")
	next("closed moved ")

	all := fleettest.JSON[[]proto.Event](h, "events", "--since", "0")
	for i, e := range all {
		if e.Seq != uint64(i+1) || i == 0 && e.Kind != proto.EventCreated || e.Command == "echo two" && e.Output != "two\n" {
			t.Errorf("event %d: %+v", i, e)
		}
	}
	h.Fails(2, "has not happened", "events", "--since", "999")
	h.Fails(2, "command", "events", "--kind", "commands")
	h.WriteFile("state/config.toml", "[events]\nkeep = 2\n")
	fleettest.Until(t, "a gap", func() (bool, any) {
		kept := fleettest.JSON[[]proto.Event](h, "events", "--since", "1")
		return len(kept) == 3 && kept[0].Kind == proto.EventGap && kept[0].Seq == last-2, kept
	})
}

func TestEventsAndWaitsShowAGuestOnlyWhatTheirGrantDoes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	seen := func() (all string) {
		for _, e := range fleettest.JSON[[]proto.Event](bob, "events", "--machine", "alpha", "--kind", "command,created,renamed,closed") {
			all += fmt.Sprint(e.Kind, ":", e.Name, ":", e.Output, e.Message, " ")
		}
		return all
	}
	for _, name := range []string{"shared", "other", "gone"} {
		alice.Run("new", name)
		alice.Run("exec", name, "--", "printf early")
	}
	alice.Run("close", "gone", "--forget")
	if strings.Count(alice.ReadFile("state/events.jsonl"), "printf early") != 2 {
		t.Errorf("a forgotten pane's command is kept:\n%s", alice.ReadFile("state/events.jsonl"))
	}
	bob.Fails(3, "", "events", "--machine", "alpha")
	alice.Run("share", "shared", "--to", "bob")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "view", "--on", "pane:*")
	notYet(bob, "alpha/shared", "--match", "early", "--from", "0")
	alice.Run("exec", "shared", "--", "printf late")
	alice.Run("exec", "other", "--", "printf private")
	alice.Run("rename", "other", "second")
	if got := seen(); got != "command:shared:late renamed:second: " {
		t.Errorf("with observe on one pane and view on all: %s", got)
	}
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "pane:*")
	if got := seen(); strings.Contains(got, "early") || strings.Contains(got, "private") || strings.Contains(got, "gone") {
		t.Errorf("with observe on all, from now on: %s", got)
	}
	alice.Run("share", "shared", "--to", "bob", "--history")
	if got := seen(); !strings.HasPrefix(got, "created:shared: command:shared:early command:shared:late") {
		t.Errorf("with one pane's history: %s", got)
	}
}
