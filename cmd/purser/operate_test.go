package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestAServerIsProbedMeasuredAndDrained(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t, "--metrics-listen", "127.0.0.1:0", "--drain", "1h")
	s := team.Server
	expect := func(address, path string, status int, lines ...string) {
		t.Helper()
		fleettest.Until(t, path, func() (bool, any) {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
			request.Close = true
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return status == 0, err
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			ok := response.StatusCode == status
			for _, line := range lines {
				ok = ok && strings.Contains(string(body), "\n"+line+"\n")
			}
			return ok, response.Status + "\n" + string(body)
		})
	}
	expect(s.Listen, proto.RouteReady, http.StatusOK)
	expect(s.Listen, "/metrics", http.StatusNotFound)
	expect(s.Metrics, proto.RouteMembers, http.StatusNotFound)
	expect(s.Listen, proto.RouteApps, http.StatusUnauthorized)
	team.Alice.Probe("p", "")
	team.Alice.Run("share", "p", "--to", "bob")
	team.Bob.Terminal(80, 24, "attach", "alpha/p").Wait("probing")
	expect(s.Metrics, "/metrics", http.StatusOK, "purser_database_up 1", "purser_draining 0", "purser_machines 2", "purser_machines_online 2", "purser_relayed_streams 1",
		`purser_requests_total{method="POST",route="/v1/grants",code="ok"} 1`, `purser_requests_total{method="GET",route="`+proto.RouteApps+`",code="unauthenticated"} 1`)
	team.Bob.Fails(1, "--metrics-listen", "serve", "--listen", "127.0.0.1:0", "--metrics-listen", s.Metrics)
	team.Bob.Fails(2, "text or json", "serve", "--log-format", "xml")

	s.Signal(syscall.SIGTERM)
	expect(s.Listen, proto.RouteReady, http.StatusServiceUnavailable)
	expect(s.Listen, proto.RouteHealth, http.StatusOK)
	expect(s.Metrics, "/metrics", http.StatusOK, "purser_draining 1")
	team.Bob.WaitScreen("alpha/p", "probing")
	s.Signal(syscall.SIGTERM)
	expect(s.Metrics, "/metrics", 0)
}

func TestTheServerLogsInJSON(t *testing.T) {
	t.Parallel()
	host, alice := fleettest.NewHome(t), fleettest.NewHome(t)
	serve := fleettest.Background(t, host.Command("serve", "--listen", "127.0.0.1:0", "--log-format", "JSON"))
	code := serve.Line()
	alice.Run("join", code, "--as", "alice", "--machine", "alpha")
	stopped, messages := serve.Signal(syscall.SIGTERM), map[string]bool{}
	for line := range strings.Lines(stopped.Stderr) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || strings.Contains(line, code) {
			t.Errorf("a line of the log is %q (%v)", line, err)
		}
		messages[entry.Msg] = true
	}
	if stopped.Code != 0 || !messages["serving"] || !messages["member.join"] || !messages["link up"] || !messages["draining"] {
		t.Errorf("it ended with %+v", stopped)
	}
}
