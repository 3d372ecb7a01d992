package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// watching attaches h to a probe, and returns what checks that it is then cut off, and told so.
func watching(t *testing.T, h *fleettest.Home, pane string) (expectCut func(why string)) {
	t.Helper()
	x := h.Terminal(80, 24, "attach", pane)
	x.Wait("probing")
	return func(why string) {
		t.Helper()
		if code := x.Exit(); code == 0 || !strings.Contains(x.Raw(), why) {
			t.Errorf("the attachment ended with %d, and not saying %q:\n%s", code, why, x.Screen())
		}
	}
}

func waitLinked(t *testing.T, h *fleettest.Home) {
	t.Helper()
	fleettest.Until(t, "the link", func() (bool, any) {
		status := h.Status()
		return status.Linked, status
	})
}

func TestEveryFormOfTargetCanBeGranted(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	pane, chat := alice.Shell("web", "sleep 600"), newChat(alice, "fix")
	for _, c := range []struct{ on, caps, stored, asked, holds string }{
		{"root:/srv/reports/", "Files", "root:/srv/reports", "root:/srv/reports/q3/a.csv", "files"},
		{"port:web/8080", "ports", "port:" + pane + "/8080", "port:web/8080", "ports"},
		{"port:*", "view", "port:*", "port:web/22", "view"},
		{"runtime:*", "view", "runtime:*", "runtime:" + chat, "view"},
		{"browser-profile:work", "observe, control", "browser-profile:work", "browser-profile:work", "control"},
		{"*", "operate", "*", "browser-profile:work", "view"},
		{"*", "operate", "*", "web", "operate"},
		{"pane:*", "interact", "pane:*", "alpha/web", "interact"},
	} {
		g := fleettest.JSON[proto.Grant](alice, "grant", "alpha", "--to", "bob", "--on", c.on, "--caps", c.caps)
		reach := fleettest.JSON[[]proto.Reach](alice, "access", c.asked, "--as", "bob")
		if string(g.On) != c.stored || len(reach) != 1 || reach[0].Grant != g.ID || reach[0].Caps.Strongest().String() != c.holds {
			t.Errorf("%+v: the grant is on %s, and bob reaches %+v", c, g.On, reach)
		}
		if c.stored != "*" && c.stored != "pane:*" {
			bob.Fails(3, "no pane", "screen", "alpha/web")
		}
		alice.Run("revoke", g.ID)
	}
	alice.Fails(3, "no chat", "access", "runtime:c_aaaaaaaaaaaa", "--as", "bob")
	for _, c := range []struct {
		code      int
		says, arg string
	}{
		{3, "did you mean bob?", "alpha --to bbo --caps view --on *"},
		{3, "group", "alpha --to group:ops --caps view --on *"},
		{3, "did you mean alpha?", "alhpa --to bob --caps view --on *"},
		{3, "no machine of yours matches", "b* --to bob --caps view --on *"},
		{2, "did you mean observe?", "alpha --to bob --caps obsreve --on pane:*"},
		{2, `did you mean "pane:web"?`, "alpha --to bob --caps view --on pnae:web"},
		{2, "did you mean pane?", "alpha --to bob --caps view --on pain:web"},
		{2, "--any-kind", "alpha --to bob --caps view --on window:1"},
		{3, "did you mean web?", "alpha --to bob --caps view --on pane:wbe"},
		{3, "did you mean web?", "alpha --to bob --caps ports --on port:wbe/80"},
		{2, "use view, operate", "alpha --to bob --caps control --on *"},
		{2, "use view, observe, files", "alpha --to bob --caps control --on root:/"},
		{2, "once for each", "alpha --to bob --to alice --caps view --on *"},
		{2, "use view", "alpha --to bob --caps observe --on runtime:*"},
	} {
		alice.Fails(c.code, c.says, append([]string{"grant"}, strings.Fields(c.arg)...)...)
	}
	if left := alice.Run("grants", "--json"); left != "[]" {
		t.Errorf("a refused grant was made: %s", left)
	}
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "view", "--on", "window:1", "--any-kind")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "files", "--on", "root:/")
	if own := alice.Run("access", "root:"+alice.State.Path("machine.json"), "--json"); own != "[]" {
		t.Errorf("Purser's own state is reached by %s", own)
	}
}

func TestAGlobGrantsOnAllMyMachinesOrNone(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, code := team.Alice, team.Alice.Run("invite", "--machine", "--uses", "2")
	var webs [2]*fleettest.Home
	for i := range webs {
		webs[i] = fleettest.NewHome(t)
		webs[i].Run("join", code, "--machine", fmt.Sprint("web-", i))
	}
	team.Bob.Run("machines", "rename", "beta", "web-bob")
	webs[0].Probe("log", "")
	alice.Fails(3, "on web-1", "grant", "web-*", "--to", "bob", "--caps", "observe", "--on", "pane:log")
	webs[1].Probe("log", "")
	r := alice.Try("grant", "web-*", "--to", "bob", "--caps", "control", "--on", "pane:log")
	if grants := fleettest.JSON[[]proto.Grant](alice, "grants"); len(strings.Fields(r.Stdout)) != 2 || len(grants) != 2 ||
		!strings.Contains(r.Stderr, "a shell as this user") || strings.Contains(r.Stderr, "credential") {
		t.Fatalf("got %+v, and the grants %+v", r, grants)
	}
	cut := watching(t, team.Bob, "web-1/log")
	webs[1].Run("revoke", "--all") // with no member's credential
	cut("revoked")
	team.Bob.WaitScreen("web-0/log", "probing")
}

func TestAGrantChangesInPlace(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	probe := alice.Probe("p", "")
	id := alice.Run("share", "p", "--to", "bob", "--ttl", "10m")
	x := bob.Terminal(100, 30, "attach", "alpha/p")
	x.Wait("Watching", "10m left")
	bob.Fails(4, "custodian", "extend", id, "--ttl", "1d")
	g := fleettest.JSON[proto.Grant](alice, "extend", id, "--ttl", "2h", "--caps", "control")
	if g.ID != id || time.Until(*g.ExpiresAt).Round(time.Hour) != 2*time.Hour {
		t.Errorf("it became %+v", g)
	}
	x.Wait("You have the keyboard")
	x.Type("k")
	probe.Expect("k")
	x.Wait("2h left")
	alice.Fails(2, "cannot be granted", "extend", id, "--caps", "files")
	alice.Run("extend", id, "--caps", "observe", "--ttl", "never")
	x.Wait("no longer type")
	alice.Run("extend", id, "--caps", "view")
	if code := x.Exit(); code != 4 {
		t.Errorf("without observe, the attachment ended with %d", code)
	}
}

func TestARequestStartsItsClockWhenApproved(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Probe("hidden", "")
	probe := alice.Probe("p", "")
	alice.Run("share", "p", "--to", "bob")
	hidden, missing := bob.Try("request", "alpha/hidden"), bob.Try("request", "alpha/absent")
	if hidden.Code != 3 || strings.Replace(hidden.Stderr, "hidden", "absent", 1) != missing.Stderr {
		t.Errorf("a hidden pane gives %+v, and a missing one %+v", hidden, missing)
	}
	_, advice, _ := strings.Cut(bob.Try("send", "alpha/p", "x").Stderr, "`purser ")
	id := bob.Run(append(strings.Fields(strings.Trim(advice, "`\n")), "--ttl", "30m", "--note", "two\nminutes \x1b[2J")...)
	for _, flags := range [][]string{nil, {"--fleet"}} {
		if queue := alice.Run(append([]string{"attention"}, flags...)...); !strings.Contains(queue, "purser approve "+id) || strings.Contains(queue, "\x1b") {
			t.Errorf("the queue is %q", queue)
		}
	}
	if queue := bob.Run("attention", "--fleet", "--json"); queue != "[]" {
		t.Errorf("the asker's queue is %s", queue)
	}
	bob.Fails(4, "alice", "approve", id)
	before := time.Now()
	if g := fleettest.JSON[proto.Grant](alice, "approve", id); g.Caps != access.Control || g.ExpiresAt.Before(before.Add(30*time.Minute-time.Millisecond)) {
		t.Errorf("approved at %v, it gave %+v", before, g)
	}
	bob.Run("send", "alpha/p", "k")
	probe.Expect("k")
	alice.Fails(3, "request", "approve", id)

	alice.Run("deny", bob.Run("request", "alpha/p", "--caps", "operate"))
	bob.Fails(4, "`purser request alpha --on '*' --caps operate`", "close", "alpha/p")
	if left := bob.Run("requests", "--json") + alice.Run("attention", "--json"); left != "[][]" {
		t.Errorf("still waiting: %s", left)
	}
}

func TestAccessSaysWhoThroughWhatAndUntilWhen(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, cy := team.Alice, team.Bob, team.Add("cy")
	alice.Probe("p", "")
	alice.Probe("other", "")
	alice.Run("groups", "add", "ops", "bob, cy")
	direct, group := alice.Run("share", "p", "--to", "bob", "--control"), alice.Run("share", "p", "--to", "group:ops", "--ttl", "never")
	rows := func(h *fleettest.Home) (got []string) {
		for _, r := range fleettest.JSON[[]proto.Reach](h, "access", "alpha/p") {
			got = append(got, fmt.Sprint(r.Who, " ", r.Caps.Strongest(), " ", r.Through, " ", r.Grant, " ", r.ExpiresAt != nil))
		}
		return slices.Sorted(slices.Values(got))
	}
	want := []string{"alice operate custodian  false", "bob control user:bob " + direct + " true", "bob observe group:ops " + group + " false", "cy observe group:ops " + group + " false"}
	if got := rows(alice); !slices.Equal(got, want) || !slices.Equal(rows(cy), []string{want[0], want[3]}) {
		t.Errorf("alice is told %q, and cy %q", got, rows(cy))
	}
	if as, own := alice.Run("ls", "--as", "cy", "--json"), cy.Run("ls", "--fleet", "--json"); as != own || strings.Contains(as, "other") {
		t.Errorf("the preview is\n%s\nand cy sees\n%s", as, own)
	}
	if r := alice.Try("revoke", alice.Run("share", "p", "--to", "bob")); !strings.Contains(r.Stderr, "bob still has control") {
		t.Errorf("revoking one of bob's said %+v", r)
	}
	if r := alice.Try("revoke", "--to", "bob"); !strings.Contains(r.Stderr, "bob still has observe on pane:p of alpha, through group:ops") {
		t.Errorf("revoking bob's own said %+v", r)
	}
	alice.Fails(3, "did you mean bob?", "revoke", "--to", "bbo")
	bob.WaitScreen("alpha/p", "probing")
}

func TestAnAcknowledgedRevocationSurvivesKillingEitherSide(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	laptop := fleettest.NewHome(t)
	laptop.Run("join", alice.Run("invite", "--device"), "--no-machine")
	alice.Probe("p", "")
	alice.Probe("open", "")
	alice.Run("share", "open", "--to", "bob") // so that the server goes on relaying, and the daemon must refuse
	killDaemon := func() { alice.Kill(alice.Status().PID) }
	killServer := func() {
		team.Server.Kill()
		team.Server.Start()
	}
	for name, revoke := range map[string]func(id string){
		"at the server, which is killed":    func(id string) { laptop.Run("revoke", id); killServer() },
		"at the server, killing the daemon": func(id string) { laptop.Run("revoke", id); killDaemon() },
		"on the machine, killing both":      func(id string) { alice.Run("revoke", id); killDaemon(); killServer() },
		"with the server down, killing the daemon before and after": func(string) {
			team.Server.Kill()
			killDaemon()
			grants := fleettest.JSON[[]proto.Grant](alice, "grants")
			alice.Run("revoke", grants[slices.IndexFunc(grants, func(g proto.Grant) bool { return g.PaneName == "p" })].ID)
			killDaemon()
			team.Server.Start()
		},
	} {
		id := alice.Run("share", "p", "--to", "bob")
		bob.WaitScreen("alpha/p", "probing")
		revoke(id)
		fleettest.Until(t, "the machine to be back", func() (bool, any) {
			if r := bob.Try("screen", "alpha/p"); r.Code == 0 {
				t.Fatalf("revoked %s, bob is back in", name)
			}
			r := bob.Try("screen", "alpha/open")
			return r.Code == 0 && !strings.Contains(laptop.Run("grants"), id), r
		})
		bob.Fails(3, "no pane", "screen", "alpha/p")
	}
}

func TestARevocationOutlivesPuttingTheServersFilesBack(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, data := team.Alice, team.Bob, team.Server.Host().State.Path("server")
	alice.Probe("p", "")
	alice.Probe("open", "")
	alice.Run("share", "open", "--to", "bob")
	id := alice.Run("share", "p", "--to", "bob")
	restart := func(meanwhile func() error) {
		team.Server.Kill()
		if err := meanwhile(); err != nil {
			t.Fatal(err)
		}
		team.Server.Start()
		bob.WaitScreen("alpha/open", "probing")
	}
	restart(func() error { return os.CopyFS(data+".copy", os.DirFS(data)) })
	bob.Run("revoke", id) // at the server
	restart(func() error { return errors.Join(os.RemoveAll(data), os.Rename(data+".copy", data)) })
	bob.Fails(3, "no pane", "screen", "alpha/p")
	fleettest.Until(t, "the server to hear of it", func() (bool, any) {
		log := alice.Run("audit", "--team", "--limit", "2")
		return strings.Contains(log, "policy.rollback") && strings.Contains(log, "revoke") && !strings.Contains(bob.Run("grants"), id), log
	})
}

func TestACeilingThatWasNeverReadAllowsNothing(t *testing.T) {
	t.Parallel()
	alice, box := fleettest.NewTeam(t).Alice, fleettest.NewHome(t)
	box.WriteFile("state/config.toml", "[remote]\nceiling = [\"obsrve\"]\n")
	if r := box.Try("join", alice.Run("invite", "--machine"), "--machine", "box"); !strings.Contains(r.Stderr, "did you mean observe?") {
		t.Errorf("joining gave %+v", r)
	}
	alice.Fails(4, "remote.ceiling", "new", "--machine", "box")
}

func TestTheCeilingIsTheMachinesOwn(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	laptop := fleettest.NewHome(t)
	laptop.Run("join", alice.Run("invite", "--device"), "--no-machine")
	probe := alice.Probe("p", "")
	alice.Run("share", "p", "--to", "bob", "--control")
	x := bob.Terminal(80, 24, "attach", "alpha/p")
	x.Wait("probing")
	alice.WriteFile("state/config.toml", "[remote]\nceiling = [\"observe\"]\n")
	x.Wait("no longer type")
	fleettest.Until(t, "the server to list the ceiling", func() (bool, any) {
		r := laptop.Try("share", "alpha/p", "--to", "bob", "--control")
		return strings.Contains(r.Stderr, "remote.ceiling on alpha keeps control"), r
	})

	alice.WriteFile("state/config.toml", "[remote]\nceiling = [\"observe\"\n")
	alice.Run("daemon", "restart")
	waitLinked(t, alice)
	for _, h := range []*fleettest.Home{bob, laptop} {
		h.WaitScreen("alpha/p", "probing")
		h.Fails(4, "remote.ceiling", "send", "alpha/p", "x")
	}
	alice.Run("send", "p", "k")
	probe.Expect("k")
	alice.WriteFile("state/config.toml", "[remote]\nceiling = []\n")
	fleettest.Until(t, "the server to forget the panes", func() (bool, any) {
		panes := laptop.Run("ls", "--fleet", "--json")
		return panes == "[]", panes
	})
}
