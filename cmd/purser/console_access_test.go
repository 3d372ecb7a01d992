package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// onlyGrant returns the one grant that a home can see.
func onlyGrant(t *testing.T, h *fleettest.Home) proto.Grant {
	t.Helper()
	grants := fleettest.JSON[[]proto.Grant](h, "grants")
	if len(grants) != 1 {
		t.Fatalf("the grants are %+v", grants)
	}
	return grants[0]
}

func lasts(g proto.Grant, about time.Duration) bool {
	return g.ExpiresAt != nil && (time.Until(*g.ExpiresAt)-about).Abs() < 10*time.Minute
}

// teamConsole returns a console that has heard from the server.
func teamConsole(h *fleettest.Home) *fleettest.Terminal {
	x := openConsole(h)
	x.Wait("● connected")
	return x
}

func TestConsoleSharesInThreeKeysAndExtends(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	fleettest.NewHome(t).Run("join", team.Alice.Run("invite", "abe"), "--no-machine")
	team.Alice.Shell("work", "exec cat")
	x, y := teamConsole(team.Alice), teamConsole(team.Bob)

	x.Type("s\x1b[B\r")
	x.Wait("granted bob observe on alpha/work for 1h", "+bob ")
	y.Wait("alice granted you observe on alpha/work", "shared by alice (observe, ")
	first := onlyGrant(t, team.Alice)
	if first.To != "user:bob" || first.Caps != access.Observe || first.History || !lasts(first, time.Hour) {
		t.Errorf("the grant is %+v", first)
	}

	x.Type("sbob\x14\x0c\x0f")
	x.Wait("control is a shell as this user", "member's credential", "replaces their observe")
	x.Type("\r")
	x.Wait("granted bob control on alpha/work for 4h")
	if g := onlyGrant(t, team.Alice); g.ID != first.ID || g.Caps != access.Control || !g.History || !lasts(g, 4*time.Hour) {
		t.Errorf("after sharing again the grant is %+v", g)
	}

	y.Wait("shared by alice (control, ")
	y.Type("\r")
	x.Wait("*bob", "shared with bob (control, ")
	x.Type("4e2d\r")
	x.Wait("granted bob control on alpha/work for 2d", "yes")
	x.Type("e\tv\r")
	x.Wait("bob now holds view on alpha/work")
	if g := onlyGrant(t, team.Alice); g.ID != first.ID || g.Caps != access.View || !lasts(g, 48*time.Hour) {
		t.Errorf("after the changes the grant is %+v", g)
	}
}

func TestConsoleAsksAndAnswers(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	probe := team.Alice.Probe("work", "")
	team.Alice.Run("share", "work", "--to", "bob")
	x, y := teamConsole(team.Alice), teamConsole(team.Bob)
	y.Wait("alpha/work")
	y.Type("s")
	y.Wait("only its custodian, alice, can share", "press t")

	y.Type("t\r4")
	y.Wait("pending")
	x.Wait("Attention ▲1")
	y.Type("gxy")
	y.Wait("withdrew your request")
	y.WaitGone("pending")
	x.WaitGone("Attention ▲1")

	y.Type("2t\r")
	x.Wait("Attention ▲1")
	x.Type("oD")
	y.Wait("your request for control on alpha/work was not approved")
	x.Wait("Nothing needs you")

	x.Type("2")
	y.Type("t\t30m\t\tit hangs\r")
	x.Wait("Attention ▲1")
	x.Type("o")
	x.Wait("bob asks for control on alpha/work for 30m, without earlier output", "control is a shell", "it hangs")
	x.Type("A")
	y.Wait("alice approved your request: you hold control on alpha/work", "shared by alice (control, ")
	y.Type("ihello\r")
	probe.Expect("hello\r")

	x.Type("2")
	y.Type("t\tnever\r")
	x.Wait("with no end; it waits in Attention")
	x.Type("oE\t2h\r")
	x.Wait("granted bob control on alpha/work for 2h")
	if grants := fleettest.JSON[[]proto.Grant](team.Alice, "grants"); !slices.ContainsFunc(grants, func(g proto.Grant) bool { return lasts(g, 2*time.Hour) }) {
		t.Errorf("after approval on other terms the grants are %+v", grants)
	}
}

func TestConsoleSuspendsAndRevokesWithTheServerDown(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	probe := team.Alice.Probe("work", "")
	team.Alice.Run("share", "work", "--to", "bob", "--control")
	x := teamConsole(team.Alice)
	x.Type("p")
	x.Wait("suspended +bob", "p resume")
	team.Bob.Fails(5, "suspended", "send", "alpha/work", "x")
	x.Type("pcarry on\r")
	probe.Expect("carry on\r")
	x.Wait("p suspend")

	team.Server.Kill()
	x.Wait("server down")
	x.Type("p")
	x.Wait("p resume")
	x.Type("4")
	x.Wait("Grants on alpha", "alpha/work")
	x.Type("xy")
	x.Wait("revoked bob's control", "No grants to show")
}

func TestConsoleShowsWhoHasAccess(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Shell("work", "exec cat")
	team.Alice.Shell("secret", "exec cat")
	if _, err := team.Alice.Client().NewGroup(t.Context(), "ops", []string{"bob"}); err != nil {
		t.Fatal(err)
	}
	x := teamConsole(team.Alice)
	x.Type("sops\r")
	x.Wait("+group:ops")
	x.Type("4nbob\t\tf\t/srv/reports\r")
	x.Wait("granted bob observe on alpha:/srv/reports")

	x.Type("1a")
	x.Wait("Who can reach alpha", "custodian", "alpha/work", "alpha:/srv/reports")
	x.Type("2a")
	if screen := x.Wait("Who can reach alpha/work", "alice (you)", "group:ops"); strings.Contains(screen, "/srv/reports") {
		t.Errorf("a grant that does not reach the pane is listed:\n%s", screen)
	}
	x.Type("/bob\r\r")
	if screen := x.Wait("What bob sees", "alpha/work", "alpha:/srv/reports"); strings.Contains(screen, "secret") {
		t.Errorf("a pane that bob cannot see is listed:\n%s", screen)
	}
	x.Type("\x1b")
	x.Wait("Who can reach alpha/work")
	x.Type("xy")
	x.Wait("revoked group:ops's observe", "(1 hidden)")
	if g := onlyGrant(t, team.Alice); g.On != "root:/srv/reports" {
		t.Errorf("the grant left is %+v", g)
	}
}

func TestConsoleGrantsOnAGlobOfMachines(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	x := teamConsole(team.Alice)
	x.Type("1i2\r")
	code := codeOn(t, x, "It works 2 times")
	for _, name := range []string{"web-1", "web-2"} {
		fleettest.NewHome(t).Run("join", code, "--machine", name)
	}
	x.Wait("4 machines")
	x.Type("q4n\tweb-*\r")
	x.Wait("on 2 machines", "all panes on web-1", "all panes on web-2")
	if grants := fleettest.JSON[[]proto.Grant](team.Bob, "grants"); len(grants) != 2 {
		t.Errorf("the grants are %+v", grants)
	}
}
