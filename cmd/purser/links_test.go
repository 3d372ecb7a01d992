package main

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestSharingByLink(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice := team.Alice
	alice.Shell("build", "exec cat")
	alice.WriteFile("out/report", "")
	r := alice.Try("share", "build", "--link", "--name", "dana", "--ttl", "2h", "--qr")
	if !regexp.MustCompile(`^`+team.Server.Public.URL+`/view#token=\w+\s*$`).MatchString(r.Stdout) || !strings.Contains(r.Stderr, "--listen 0.0.0.0:") || !strings.Contains(r.Stderr, "█▀▀▀▀▀█") {
		t.Errorf("sharing gave %+v", r)
	}
	if grants := alice.Run("grants"); !strings.Contains(grants, "link:dana") || !strings.Contains(grants, "2h") {
		t.Errorf("the grants are\n%s", grants)
	}
	for _, arg := range []string{"root:out", "root:~/out/", "alpha/root:" + alice.Dir + "/out"} {
		if link := fleettest.JSON[proto.Link](alice, "share", arg, "--link", "--control"); string(link.On) != "root:"+alice.Dir+"/out" || link.Caps.String() != "observe,files" {
			t.Errorf("%s gave %+v", arg, link)
		}
	}
	alice.Fails(2, "--link", "share", "build")
	alice.Fails(2, "--link", "share", "build", "--link", "--to", "bob")
	alice.Fails(2, "must expire", "share", "build", "--link", "--ttl", "never")
	alice.Fails(2, "root:PATH", "share", "./out", "--link")
	alice.Fails(2, "one folder", "share", "root:*", "--link")
	alice.Fails(3, "there is no", "share", "root:typo", "--link")
	alice.Fails(5, "own state", "share", "root:state", "--link")
	alice.Run("share", "root:out", "--to", "bob")
	team.Bob.Run("files", "ls", "alpha:out")
	team.Bob.Fails(4, "only its custodian", "share", "alpha/root:"+alice.Dir+"/out", "--link")
	alice.Run("revoke", "--to", "link:dana")
}

func TestConsoleSharesByLink(t *testing.T) {
	t.Parallel()
	alice := fleettest.NewHome(t)
	alice.Run("join", fleettest.NewServer(t).OwnerCode, "--as", "alice", "--machine", "alpha")
	alice.Shell("build", "exec cat")
	x := alice.Terminal(80, 24)
	x.Wait("● connected", "build")
	x.Type("s")
	x.Wait("Anyone with the link can watch, but not type")
	x.Type("\r")
	link := regexp.MustCompile(`http://\S+`).FindString(x.Wait("A link to alpha/build", "█▀▀▀▀▀█", "loopback"))
	x.Type("y")
	x.WaitRaw(base64.StdEncoding.EncodeToString([]byte(link)))
	x.Type("\x1b")
	x.WaitGone("A link to")
	x.Type("4")
	x.Wait(onlyGrant(t, alice).To)
	x.Type("xy")
	x.Wait("revoked link:")
}
