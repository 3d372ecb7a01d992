package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto/link"
)

// With the arguments dev-server NAME ADDRESS..., the test binary is a web server in a pane.
func init() {
	if len(os.Args) < 4 || os.Args[1] != "dev-server" {
		return
	}
	failed, said := make(chan error), os.Args[2]+" is up on"
	for _, address := range os.Args[3:] {
		l, err := net.Listen("tcp", address)
		if err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		said += fmt.Sprint(" ", l.Addr().(*net.TCPAddr).Port)
		go func() { failed <- http.Serve(l, http.HandlerFunc(serveDev)) }()
	}
	fmt.Println(said + ".")
	fmt.Println(<-failed)
	os.Exit(1)
}

func serveDev(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/":
		fmt.Fprint(w, os.Args[2])
		return
	case "/ws":
		if ws, err := link.Accept(r.Context(), w, r); err == nil {
			_, _ = io.Copy(ws, ws)
		}
		return
	}
	conn, rest, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	switch tcp, sum := conn.(*net.TCPConn), sha256.New(); r.URL.Path {
	case "/echo": // and then, once the caller has finished, the sum of it all
		_, _ = io.Copy(io.MultiWriter(conn, sum), rest.Reader)
		fmt.Fprintf(conn, "%x", sum.Sum(nil))
	case "/mute": // finishes first, and then shows what it hears
		_ = tcp.CloseWrite()
		heard, _ := io.ReadAll(rest)
		fmt.Printf("heard %s.\n", heard)
	case "/reset":
		_ = tcp.SetLinger(0)
	}
}

func devServerCommand(t *testing.T, name string, addresses ...string) string {
	self, err := os.Executable()
	orFatal(t, err)
	return fmt.Sprintf("'%s' dev-server %s '%s'", self, name, strings.Join(addresses, "' '"))
}

// waitUp waits until the server of that name has started in a pane, and returns its ports.
func waitUp(h *fleettest.Home, pane, name string) []string {
	up := regexp.MustCompile(name + ` is up on ([\d ]+)\.`)
	return strings.Fields(up.FindStringSubmatch(h.WaitScreen(pane, name+" is up on"))[1])
}

// devServer starts a pane whose grandchild is one, and returns its first port.
func devServer(t *testing.T, h *fleettest.Home, name string, addresses ...string) string {
	h.Shell(name, `sh -c "`+devServerCommand(t, name, addresses...)+`; :"; exec cat`)
	return waitUp(h, name, name)[0]
}

// needAddress skips the test on a machine that cannot listen there.
func needAddress(t *testing.T, host string) {
	l, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skipf("this machine has no %s", host)
	}
	l.Close()
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// fetch returns the name of the server at an address, or why there is none.
func fetch(address string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fleettest.Patience}
	answer, err := client.Get("http://" + address)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return string(body)
}

func reaches(t *testing.T, address, want string) {
	t.Helper()
	if got := fetch(address); !strings.HasPrefix(got, want) {
		t.Errorf("%s answered %q, want %q", address, got, want)
	}
}
