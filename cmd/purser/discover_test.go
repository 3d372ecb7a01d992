package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/mdns"
)

// Whatever advertises or discovers runs in a namespace made here, and never on the machine's own network.

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	if out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v: %s", fmt.Sprintf(format, args...), err, out)
	}
}

// isolatedHome returns a home whose commands run in a new network namespace, and that namespace's name.
func isolatedHome(t *testing.T) (*fleettest.Home, string) {
	t.Helper()
	fleettest.Need(t, "ip")
	name := "purser-" + rand.Text()[:8]
	if out, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil && os.Getenv("PURSER_TEST_NO_SKIP") != "" {
		t.Fatalf("network namespaces cannot be made: %s", out)
	} else if err != nil {
		t.Skipf("network namespaces cannot be made: %s", out)
	}
	t.Cleanup(func() { ip(t, "netns delete %s", name) })
	ip(t, "-n %s link set lo up", name)
	h := fleettest.NewHome(t)
	h.Binary = h.WriteFile("isolated", fmt.Sprintf("#!/bin/sh\nexec ip netns exec %s %q \"$@\"\n", name, h.Binary))
	return h, name
}

// cable joins two namespaces, which become 10.77.N.1 and 10.77.N.2.
func cable(t *testing.T, n int, one, two string) {
	ip(t, "-n %s link add cable%d type veth peer name cable%[2]d netns %s", one, n, two)
	for i, name := range []string{one, two} {
		ip(t, "-n %s address add 10.77.%d.%d/24 dev cable%[2]d", name, n, i+1)
		ip(t, "-n %s link set cable%d up", name, n)
	}
}

func discovered(h *fleettest.Home) []mdns.Server {
	return fleettest.JSON[[]mdns.Server](h, "discover", "--wait", "0.3s")
}

func waitDiscovered(t *testing.T, h *fleettest.Home, count int) (found []mdns.Server) {
	t.Helper()
	fleettest.Until(t, "servers to answer", func() (bool, any) {
		found = discovered(h)
		return len(found) == count, found
	})
	return found
}

func TestATeamOnALocalNetwork(t *testing.T) {
	t.Parallel()
	alice, alpha := isolatedHome(t)
	bob, beta := isolatedHome(t)
	bob.Fails(6, "no interface is up", "discover")
	bob.Fails(2, "not a length of time", "discover", "--wait", "soon")
	cable(t, 0, alpha, beta)
	alice.Fails(2, "add --listen 0.0.0.0:7433", "host", "--advertise")
	alice.Fails(2, "give --public-url", "serve", "--advertise", "--listen", ":7433", "--public-url", "http://localhost:7433")
	alice.Fails(2, "shorten --public-url", "serve", "--advertise", "--public-url", "http://10.77.0.1/"+strings.Repeat("x", 240))

	alice.Run("host", "--as", "alice", "--machine", "alpha", "--listen", "0.0.0.0:7433")
	if found := discovered(bob); len(found) != 0 {
		t.Errorf("nobody advertises, and bob finds %v", found)
	}
	alice.Run("host", "--advertise")
	found := waitDiscovered(t, bob, 1)[0]
	if found.URL != "https://10.77.0.1:7433" || len(found.Pin) != 64 || found.Team != alice.Status().Team || found.Name == "" {
		t.Errorf("bob finds %+v", found)
	}
	fleettest.Until(t, "the listing", func() (bool, any) {
		r := bob.Try("discover", "--wait", "0.3s")
		return strings.Contains(r.Stdout, found.URL+"  "+found.Pin) && strings.Contains(r.Stderr, "ask an owner for a code"), r
	})
	bob.Fails(1, "no team", "members")

	// The way in is a code, and a proxy is not in the way of a server that NO_PROXY lists.
	bob.With("HTTPS_PROXY=127.0.0.1:1").Fails(6, "through the proxy", "join", alice.Run("invite", "carol"), "--no-machine")
	bob = bob.With("HTTPS_PROXY=127.0.0.1:1", "NO_PROXY=10.77.0.0/24")
	bob.Run("daemon", "restart")
	if code, _ := joinShareSend(t, alice, bob); code.Server != found.Endpoint {
		t.Errorf("the code is for %+v, and what was found is %+v", code.Server, found.Endpoint)
	}

	// It is advertised after a restart, beside another server on its machine, and on a network that comes later.
	alice.Run("daemon", "restart")
	background(t, alice.Command("serve", "--advertise", "--data", "second", "--listen", "10.77.0.1:7434"))
	both := waitDiscovered(t, bob, 2)
	waitDiscovered(t, alice, 2)
	carol, gamma := isolatedHome(t)
	cable(t, 1, alpha, gamma)
	if got := waitDiscovered(t, carol, 1); got[0] != found {
		t.Errorf("on another network than the second server's, carol finds %+v", got)
	}
	alice.Run("host", "--advertise=false")
	if got := waitDiscovered(t, bob, 1); !slices.Equal(got, both[1:]) {
		t.Errorf("once alice stops advertising, bob finds %+v", got)
	}
}
