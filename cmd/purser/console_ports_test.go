package main

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// forwarded waits until the console says that it has forwarded a port, and returns where from.
func forwarded(x *fleettest.Terminal, port string) string {
	return regexp.MustCompile(`(localhost:\d+) leads to`).FindStringSubmatch(x.Wait("leads to port " + port))[1]
}

func TestConsoleShowsAPortAndForwardsItInOneKey(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Run("new", "web")
	x := openConsole(h)
	x.Wait("ready>")
	x.Type("F")
	x.Wait("listens on a port")
	x.Type("\x1b")
	x.Wait("ready>")

	h.Run("send", "web", "--enter", devServerCommand(t, "site", "127.0.0.1:0"))
	port := waitUp(h, "web", "site")[0]
	x.Wait("port " + port + " (F)")
	x.Type("F")
	address := forwarded(x, port)
	reaches(t, address, "site")
	x.Type("y")
	x.WaitRaw(base64.StdEncoding.EncodeToString([]byte(address)))
	x.Type("\x1b")
	x.Wait("port "+port+" → "+address, "1 forward")

	x.Type("\r")
	x.Wait("d detaches")
	reaches(t, address, "site")
	x.Type("\x03" + detach)
	x.Wait("Detached from")
	x.Type("F")
	x.Wait(address + " (not listening)")
	reaches(t, address, "failed")
	x.Wait("the last connection was refused: web is not listening")

	if quitConsole(t, x); !strings.Contains(x.Screen(), "closed 1 forward with the console: "+address) {
		t.Errorf("it left:\n%s", x.Screen())
	}
}

func TestConsolePicksSharesAndStopsAPort(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	devServer(t, team.Alice, "web", "127.0.0.1:0", "127.0.0.1:0")
	ports := fleettest.JSON[[]proto.Port](team.Alice, "ports")
	first, second := strconv.Itoa(ports[0].Port), strconv.Itoa(ports[1].Port)
	x, y := teamConsole(team.Alice), teamConsole(team.Bob)
	x.Wait("ports " + first + ", " + second)
	x.Type("Fj\r")
	address := forwarded(x, second)
	x.Wait("1 forward")
	reaches(t, address, "web")
	x.Type("x")
	x.Wait("stopped forwarding port " + second)
	fleettest.Until(t, "the listener to close", func() (bool, any) { got := fetch(address); return strings.Contains(got, "refused"), got })

	x.Type("s\r")
	x.Wait("granted bob ports on port " + second + " of alpha/web")
	grant := onlyGrant(t, team.Alice)
	if grant.On != access.Port(ports[1].Pane, ports[1].Port) || grant.Caps != access.Ports {
		t.Errorf("the grant is %+v", grant)
	}

	y.Wait("alice granted you ports on port " + second + " on alpha")
	y.Type("4F")
	address = forwarded(y, second)
	if reaches(t, address, "web"); strings.Contains(y.Wait("Ports of alpha/web"), " "+first+" ") {
		t.Errorf("bob sees the other port:\n%s", y.Screen())
	}
	team.Alice.Run("revoke", grant.ID)
	y.Wait(address + " no longer leads to port " + second)
	reaches(t, address, "failed")
}
