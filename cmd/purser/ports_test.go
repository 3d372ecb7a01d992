package main

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// eachPortRoute is fleettest.EachRoute, for a viewer who may also connect to every port.
func eachPortRoute(t *testing.T, test func(*testing.T, fleettest.Route)) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		if r.Prefix != "" {
			r.Host.Run("grant", "alpha", "--to", "bob", "--caps", "ports", "--on", "port:*")
		}
		test(t, r)
	})
}

// forward runs `purser forward`, and returns it with the address that it printed.
func forward(h *fleettest.Home, args ...string) (*fleettest.Terminal, string) {
	x := h.Terminal(200, 24, append([]string{"forward"}, args...)...)
	address, _, _ := strings.Cut(x.Wait("Ctrl-C stops"), "\n")
	return x, strings.TrimSpace(address)
}

// dialRaw asks the server for one of its ways of treating a bare connection.
func dialRaw(t *testing.T, address, path string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	orFatal(t, err)
	t.Cleanup(func() { conn.Close() })
	orFatal(t, conn.SetDeadline(time.Now().Add(fleettest.Patience)))
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: test\r\n\r\n", path)
	orFatal(t, err)
	return conn.(*net.TCPConn)
}

func echoes(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	got := make([]byte, len(text))
	_, err := io.WriteString(conn, text)
	orFatal(t, err)
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != text {
		t.Fatalf("the echo is %q, %v", got, err)
	}
}

func isReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection ended with %v, and not a reset", err)
	}
}

func TestAGrandchildOnIPv6IsListedAndReached(t *testing.T) {
	needAddress(t, "::1")
	eachPortRoute(t, func(t *testing.T, r fleettest.Route) {
		port, other := devServer(t, r.Host, "web", "[::1]:0"), devServer(t, r.Host, "api", "127.0.0.1:0")
		pane := r.Host.WaitPane("web", "listed", func(proto.Pane) bool { return true })
		got := fleettest.JSON[[]struct {
			Pane, Address string
			Port, PID     int
		}](r.Viewer, "ports", r.Prefix+"web")
		if len(got) != 1 || got[0].Pane != pane.ID || got[0].Port != number(port) || got[0].Address != "::1" || got[0].PID == pane.PID || !fleettest.Alive(got[0].PID) {
			t.Errorf("got %+v", got)
		}
		both := regexp.MustCompile(`^PANE +PORT +ADDRESS +PID.*\n\S+/web +` + port + ` +::1 .*\n\S+/api +` + other + ` +127.0.0.1 .*$`)
		if all := r.Viewer.Run("ports", "--fleet"); !both.MatchString(all) {
			t.Errorf("the fleet's are:\n%s", all)
		}

		x, address := forward(r.Viewer, r.Prefix+"web", port)
		local, onLoopback := strings.CutPrefix(address, "127.0.0.1:")
		if !onLoopback || local == port { // the server has that number on ::1
			t.Errorf("it listens on %s", address)
		}
		reaches(t, address, "web")
		reaches(t, "[::1]:"+local, "web")
		if x.Type("\x03"); x.Exit() != 0 {
			t.Errorf("after Ctrl-C:\n%s", x.Screen())
		}
		reaches(t, address, "failed")
	})
}

func TestWhatPassesThroughAForward(t *testing.T) {
	eachPortRoute(t, func(t *testing.T, r fleettest.Route) {
		_, address := forward(r.Viewer, r.Prefix+"web", devServer(t, r.Host, "web", "127.0.0.1:0"))

		sent, conn := make([]byte, 3*proto.PortWindow), dialRaw(t, address, "/echo")
		_, _ = rand.Read(sent)
		go func() {
			_, _ = conn.Write(sent)
			_ = conn.CloseWrite()
		}()
		if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, fmt.Appendf(sent[:len(sent):len(sent)], "%x", sha256.Sum256(sent))) {
			t.Errorf("after the caller's half-close came %d bytes, %v", len(got), err)
		}

		conn = dialRaw(t, address, "/mute")
		if got, err := io.ReadAll(conn); err != nil || len(got) > 0 {
			t.Errorf("the server's half-close came as %q, %v", got, err)
		}
		fmt.Fprint(conn, "the last word")
		conn.Close()
		r.Host.WaitScreen("web", "heard the last word.")

		isReset(t, dialRaw(t, address, "/reset"))

		webSocket, err := link.NewServer(proto.Endpoint{URL: "http://" + address}, "").Dial(t.Context(), "/ws")
		orFatal(t, err)
		defer webSocket.Close()
		echoes(t, webSocket, "hot")

		var crowd sync.WaitGroup // more at once than a server lets one member have streams
		for range 300 {
			crowd.Go(func() { reaches(t, address, "web") })
		}
		crowd.Wait()
		echoes(t, webSocket, "reload")
	})
}

func TestAForwardFollowsThePaneAndNotTheNumber(t *testing.T) {
	eachPortRoute(t, func(t *testing.T, r fleettest.Route) {
		port := sparePort(t)
		r.Host.Run("new", "web")
		start := func(name string) {
			r.Host.Run("send", "web", "--enter", "--force", devServerCommand(t, name, "127.0.0.1:"+port))
			waitUp(r.Host, "web", name)
		}
		start("first")
		x, address := forward(r.Viewer, r.Prefix+"web", port)
		reaches(t, address, "first")

		r.Host.Kill(fleettest.JSON[[]proto.Port](r.Host, "ports", "web")[0].PID)
		devServer(t, r.Host, "usurper", "127.0.0.1:"+port)
		reaches(t, address, "failed")
		reaches(t, address, "failed")
		x.Wait("refused a connection: web is not listening on port " + port)

		r.Host.Run("close", "usurper")
		start("second")
		r.Host.Run("rename", "web", "site")
		reaches(t, address, "second")
		if said := x.Wait("connections go through again"); strings.Count(said, "refused") != 1 {
			t.Errorf("it said:\n%s", said)
		}

		r.Host.Run("daemon", "restart")
		fleettest.Until(t, "the forward to work again", func() (bool, any) { got := fetch(address); return got == "second", got })
		if r.Host.Run("close", "site"); x.Exit() == 0 || !strings.Contains(x.Screen(), "site was closed") && !strings.Contains(x.Screen(), "no pane") {
			t.Errorf("once the pane was closed:\n%s", x.Screen())
		}
	})
}

func TestAGrantOnOnePortIsEnoughAndItsEndEndsAll(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	devServer(t, alice, "web", "127.0.0.1:0", "127.0.0.1:0")
	ports := waitUp(alice, "web", "web")
	shared, private := ports[0], ports[1]
	seeing := alice.Run("grant", "alpha", "--to", "bob", "--caps", "view", "--on", "port:web/"+shared)
	bob.Fails(4, "purser request alpha --on 'port:web/"+shared+"' --caps ports", "forward", "alpha/web", shared)
	alice.Run("revoke", seeing)

	grant := alice.Run("grant", "alpha", "--to", "bob", "--caps", "ports", "--on", "port:web/"+shared)
	for _, args := range [][]string{{"ports", "alpha/web"}, {"ports", "--machine", "alpha"}, {"ports", "--fleet"}} {
		if got := fleettest.JSON[[]proto.Port](bob, args...); len(got) != 1 || got[0].Port != number(shared) || got[0].Name != "web" || got[0].Program != "" {
			t.Errorf("%s: %+v", args, got)
		}
	}
	bob.Fails(3, "no pane", "screen", "alpha/web")
	bob.Fails(3, "listens on port "+private, "forward", "alpha/web", private)

	x, address := forward(bob, "alpha/web", shared)
	conn := dialRaw(t, address, "/echo")
	echoes(t, conn, "before")
	if alice.Run("revoke", grant); x.Exit() != 4 || !strings.Contains(x.Screen(), "your access was revoked") {
		t.Errorf("after the revocation:\n%s", x.Screen())
	}
	isReset(t, conn)
	reaches(t, address, "failed")
	for _, want := range []string{
		`admit .*bob .*port.connect on port:web/` + shared + ` \(` + grant, `forward .*bob .*on port:web/` + shared + ` \d+ bytes`,
		`refuse .*bob .*port.forward on port:web/` + private + ` the port is hidden from them`,
	} {
		fleettest.Until(t, "the audit log to have "+want, func() (bool, any) {
			log := alice.Run("audit", "--pane", "web")
			return regexp.MustCompile(want).MatchString(log), log
		})
	}
}

func TestAForwardsLocalPort(t *testing.T) {
	t.Parallel()
	needAddress(t, "127.0.0.2") // which stands for another machine's
	needAddress(t, "::1")
	team := fleettest.NewTeam(t)
	team.Alice.Run("grant", "alpha", "--to", "bob", "--caps", "ports", "--on", "port:*")
	port, chosen := devServer(t, team.Alice, "web", "127.0.0.2:"+sparePort(t)), sparePort(t)
	if _, address := forward(team.Alice, "web", port); address == "127.0.0.1:"+port {
		t.Error("on the pane's own machine it took the pane's number")
	}
	for _, want := range []struct {
		flags []string
		port  string
		same  bool
	}{{nil, port, true}, {nil, port, false}, {[]string{"--local", chosen}, chosen, true}} {
		_, address := forward(team.Bob, append([]string{"alpha/web", port}, want.flags...)...)
		if reaches(t, address, "web"); (address == "127.0.0.1:"+want.port) != want.same {
			t.Errorf("%+v: it listens on %s", want, address)
		}
	}
	team.Bob.Fails(1, "port "+chosen+" is in use", "forward", "alpha/web", port, "--local", chosen)
	half := devServer(t, team.Bob, "mine", "[::1]:"+sparePort(t))
	team.Bob.Fails(1, "port "+half+" is in use", "forward", "alpha/web", port, "--local", half)
}

func TestPortsAndForwardRefuseBadInput(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	port := devServer(t, h, "web", "127.0.0.1:0")
	h.Shell("quiet", "exec cat")
	if r := h.Try("ports", "quiet"); r.Code != 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "quiet listens on no port") || h.Run("ports", "quiet", "--json") != "[]" {
		t.Errorf("a pane with none: %+v", r)
	}
	for _, bad := range []string{"0", "65536", "http", "80.5", "localhost:80"} {
		h.Fails(2, "from 1 to 65535", "forward", "web", bad)
	}
	h.Fails(2, "from 1 to 65535", "forward", "web", port, "--local", "70000")
	h.Fails(2, "names no pane", "ports", "alpha/")
	h.Fails(2, "different machines", "ports", "alpha/web", "--machine", "beta")
	h.Fails(3, "did you mean web?", "ports", "wbe")
	h.Fails(3, "did you mean web?", "forward", "wbe", port)
	h.Fails(3, `nothing in "quiet"`, "forward", "quiet", port)
}

// A pane that has ended has no pid that is sure to be its own.
func TestAPaneThatHasEndedHasNoPorts(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("web", "trap '' HUP; "+devServerCommand(t, "web", "127.0.0.1:0")+" & read line")
	port := waitUp(h, "web", "web")[0]
	h.Run("send", "web", "--enter")
	h.WaitExit("web")
	reaches(t, "127.0.0.1:"+port, "web")
	h.Fails(3, `nothing in "web"`, "forward", "web", port)
}

func TestAnAdoptedPaneHasPorts(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	tmux := newTmux(t, h)
	tmux.session("dev", devServerCommand(t, "web", "127.0.0.1:0"), "is up")
	pane := tmux.adopt()[0].Name
	_, address := forward(h, pane, waitUp(h, pane, "web")[0])
	reaches(t, address, "web")
}
