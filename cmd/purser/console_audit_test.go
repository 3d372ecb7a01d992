package main

import (
	"os"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

func TestConsoleNarrowsTheAuditLog(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Shell("first", "exec cat")
	team.Alice.Shell("second", "exec cat")
	team.Alice.Run("share", "first", "--to", "bob")
	team.Bob.Fails(4, "control", "send", "alpha/first", "x")
	x := teamConsole(team.Alice)
	x.Type("7")
	x.Wait("[alpha]", "launch", "second", "refuse")
	team.Alice.Run("suspend", "second")
	x.Wait("suspend ") // unasked

	x.Type("fbob\t\t1h\r")
	if screen := x.Wait("Audit of bob in the last 1h", "refuse"); strings.Contains(screen, "launch") {
		t.Errorf("what is not bob's is listed:\n%s", screen)
	}
	x.Type("]")
	x.Wait("[the team]", "Audit of bob", "observe on pane:")
	x.Type("v")
	x.Wait("The log of the team", "✓ Sound")

	x.Type("q2jl")
	if screen := x.Wait("Audit on second", "launch"); strings.Contains(screen, "first") {
		t.Errorf("another pane's entries are listed:\n%s", screen)
	}
	x.Type("G\r")
	x.Wait(`sh -c "exec cat"`, "Directory", "Hash")
	x.Type("q\x1b")
	x.Wait("2 of 2", "alpha/second")
}

func TestConsolePagesBackAndNamesABadLine(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("work", "exec cat")
	c := h.Client()
	for range audit.DefaultLimit / 2 {
		if _, err := c.Suspend(t.Context(), "work"); err != nil {
			t.Fatal(err)
		} else if _, err := c.Resume(t.Context(), "work", proto.ResumeArgs{}); err != nil {
			t.Fatal(err)
		}
	}
	x := openConsole(h)
	x.Type("7")
	x.Wait("1 of 200", "m reads older")
	x.Type("m")
	x.Wait("launch")
	x.WaitGone("m reads older")
	x.Type("v")
	x.Wait("✓ Sound", "No record of it is kept elsewhere")

	path := h.State.Path("audit/log.jsonl")
	log, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.Replace(string(log), "exec cat", "exec cut", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	x.Type("qv")
	x.Wait("✗ Not sound", "log.jsonl, line ")
}
