package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// codeOn returns the code that the console shows, once it says how often that works.
func codeOn(t *testing.T, x *fleettest.Terminal, works string) string {
	t.Helper()
	code := regexp.MustCompile(`(?s)purser join '(.*)'\s+It works`).FindStringSubmatch(x.Wait(works, "y copy"))
	if code == nil {
		t.Fatalf("there is no code on the screen:\n%s", x.Screen())
	}
	return code[1]
}

func TestConsoleChangesMembersAndGroups(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	c := team.Alice.Client()
	x := teamConsole(team.Alice)
	x.Type("8]nops\tbob alice \r")
	x.Wait("group:ops has 2 members", "alice, bob")
	x.Type("ealice \tsre\r")
	x.Wait("group:sre has 1 member", "› sre")
	if groups, err := c.Groups(t.Context()); err != nil || len(groups) != 1 || !slices.Equal(groups[0].Members, []string{"bob"}) {
		t.Errorf("the groups are %+v (%v)", groups, err)
	}
	x.Type("xy")
	x.Wait("No groups.")

	x.Type("[jerob\ta\r")
	x.Wait("rob is now in the team as admin", "› rob")
	if me, err := team.Bob.Client().Me(t.Context()); err != nil || me.Name != "rob" || me.Role != proto.RoleAdmin {
		t.Errorf("bob is %+v (%v)", me, err)
	}
	x.Type("py")
	x.Wait("p reactivate")
	if _, err := team.Bob.Client().Me(t.Context()); proto.CodeOf(err) != proto.CodeUnauthenticated {
		t.Errorf("a deactivated member gets %v", err)
	}
	x.Type("p")
	x.Wait("reactivated rob", "p deactivate")
	x.Type("x")
	x.Wait("takes 1 machine out of the team")
	x.Type("y")
	x.Wait("Nobody else is in the team", "1 machine ·")
}

func TestConsoleManagesDevicesAndCodes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	x, phone := teamConsole(team.Alice), fleettest.NewHome(t)
	x.Type("8]]n\r")
	phone.Run("join", codeOn(t, x, "It works once"), "--machine", "phone")

	x.Type("q]icy\r")
	code := codeOn(t, x, "It works once")
	x.Type("q")
	x.Wait("cy, as member")
	x.Type("xy")
	x.Wait("No unused codes")
	if result := fleettest.NewHome(t).Try("join", code, "--no-machine"); result.Code == 0 {
		t.Error("a cancelled code works")
	}

	x.Type("[")
	x.Wait("of 2", "(this one)")
	x.Type("Gxy")
	x.Wait("This is your only device")
	if _, err := phone.Client().Me(t.Context()); proto.CodeOf(err) != proto.CodeUnauthenticated {
		t.Errorf("a revoked device gets %v", err)
	}

	y := teamConsole(team.Bob)
	y.Type("8]]")
	y.Wait("(this one)")
	y.Type("xy")
	y.Wait("signed out", "enrolled, no member")
}

func TestConsoleJoinsSwitchesAndLeaves(t *testing.T) {
	t.Parallel()
	team, club := fleettest.NewTeam(t), fleettest.NewTeam(t)
	x := teamConsole(team.Bob)
	x.Type("8[n" + club.Alice.Run("invite", "robert") + "\tclub\r")
	x.Wait("club (in use)", "robert@beta", "of 2", "● connected")
	x.Type("g\r")
	x.Wait("bob@beta", "127.0.0.1 (in use)")
	x.Type("rwork\r")
	x.Wait("work (in use)", "  work\n")
	x.Type("G\rxy")
	x.Wait("left the team", "bob@beta", "1 of 1")
	if members, err := club.Alice.Client().Members(t.Context()); err != nil || len(members) != 2 {
		t.Errorf("the club has %+v (%v)", members, err)
	}
	if status := team.Bob.Status(); status.MachineID == "" {
		t.Errorf("leaving another team took this machine out of its own: %+v", status)
	}
}

func TestConsoleManagesMachines(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Bob.Run("grant", "beta", "--to", "alice", "--caps", "view", "--on", "*")
	own, err := team.Bob.Client().Describe(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	x, y := teamConsole(team.Alice), teamConsole(team.Bob)
	x.Type("1jd")
	x.Wait("✓ Verified", "now pinned", own.Fingerprint)
	x.Type("qd")
	x.Wait("the one pinned before")
	pins, err := filepath.Rel(team.Alice.Dir, team.Alice.State.Path("pins.json"))
	if err != nil {
		t.Fatal(err)
	}
	team.Alice.WriteFile(pins, strings.Replace(team.Alice.ReadFile(pins), own.Fingerprint, "SHA256:other", 1))
	x.Type("qd")
	x.Wait("beta is not verified", "has changed")
	x.Type(own.Fingerprint + "\r")
	x.Wait("✓ Verified")
	x.Type("qrgamma\r")
	y.Wait("bob@gamma")

	x.Type("T\r")
	x.Wait("bob → alice?")
	x.Type("Ty")
	x.Wait("withdrew the transfer")
	x.Type("T\r")
	x.Wait("proposed alice", "bob → alice?")
	y.Type("1")
	y.Wait("C confirm transfer")
	y.Type("C")
	y.Wait("alice gets a shell as this user")
	y.Type("y")
	y.Wait("alice now keeps gamma")
	x.WaitGone("bob → alice?")
	team.Alice.Run("new", "--machine", "gamma", "--", "cat")

	x.Type("xy")
	x.Wait("removed gamma", "1 machine ·")
}
