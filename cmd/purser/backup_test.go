package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

func TestMachinesFollowARestoredTeam(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, host := team.Alice, team.Bob, team.Server.Host()
	alice.Probe("early", "")
	alice.Probe("late", "")
	alice.Run("share", "early", "--to", "bob")
	file := filepath.Join(t.TempDir(), "team.backup")
	host.Run("serve", "backup", file)
	alice.Run("share", "late", "--to", "bob")
	bob.WaitScreen("alpha/late", "probing")
	host.Fails(1, "another server", "serve", "restore", file)

	team.Server.Kill()
	if r := host.Try("serve", "restore", file); !strings.Contains(r.Stderr, "team.replaced-") {
		t.Fatalf("restoring gave %+v", r)
	}
	team.Server.Start()
	fleettest.Until(t, "the machine to admit bob", func() (bool, any) {
		r := bob.Try("screen", "alpha/early")
		return strings.Contains(r.Stdout, "probing"), r
	})
	bob.Fails(3, "no pane", "screen", "alpha/late")
	alice.Run("audit", "verify", "--team")
	host.Fails(2, "--db", "serve", "migrate")
	host.Fails(1, "`purser host --stop`", "serve", "migrate", "--db", "postgres://127.0.0.1:1/none")
	host.Fails(2, "begins with postgres://", "serve", "recover", "--db", "team.db")
}

func TestAServerSaysWhenItsAddressHasChanged(t *testing.T) {
	t.Parallel()
	server := fleettest.NewServer(t)
	fleettest.NewHome(t).Run("join", server.OwnerCode, "--as", "alice", "--no-machine")
	server.Kill()
	for _, c := range []struct {
		tls   string
		warns bool
	}{{"off", false}, {"self", true}} {
		running := fleettest.Background(t, server.Host().Command("serve", "--json", "--listen", server.Listen, "--tls", c.tls))
		running.Line()
		if said := running.Signal(os.Interrupt).Stderr; strings.Contains(said, "was="+server.Public.URL) != c.warns {
			t.Errorf("with --tls %s, it said: %s", c.tls, said)
		}
	}
}
