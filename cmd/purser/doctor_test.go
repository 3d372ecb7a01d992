package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// wantCheck runs the doctor, whose report must have that verdict on a topic, with text in its detail or its fix.
func wantCheck(t *testing.T, h *fleettest.Home, topic string, verdict proto.Verdict, text string) {
	t.Helper()
	fleettest.Until(t, "the doctor to say "+text, func() (bool, any) {
		var report struct {
			OK     bool
			Checks []proto.Check
		}
		got := h.Try("doctor", "--json")
		if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || report.OK != (got.Code == 0) {
			t.Fatalf("%+v: %v", got, err)
		}
		return slices.ContainsFunc(report.Checks, func(c proto.Check) bool {
			return c.Topic == topic && c.Verdict == verdict && strings.Contains(c.Detail+c.Fix, text) &&
				(c.Fix == "") == (verdict == proto.Sound) && (verdict != proto.Fault || !report.OK)
		}), got.Stdout
	})
}

func TestTheDoctorFindsAMachinesFaults(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	wantCheck(t, h, "daemon", proto.Sound, "starts on first use")
	if _, err := os.Stat(string(h.State)); err == nil {
		t.Error("the doctor made the home")
	}
	h.Shell("job", "exec cat")
	wantCheck(t, h, "keeper", proto.Sound, strconv.Itoa(h.Status().KeeperPID))

	h.WriteFile("state/config.toml", "[panes]\nscrolback = 1\n")
	wantCheck(t, h, "settings", proto.Fault, "line 2")
	console := h.Terminal(100, 30)
	console.Wait("job")
	console.Type("!")
	console.Wait("Doctor", "✗ settings", "fix: ", "✓ socket")
	console.Type("\x1b")
	console.WaitGone("Doctor")
	console.Type("q")
	console.Exit()
	h.WriteFile("state/config.toml", "")

	if err := os.Chmod(h.State.Socket(), 0o666); err != nil {
		t.Fatal(err)
	}
	wantCheck(t, h, "socket", proto.Fault, "chmod 600")
	if err := os.Remove(h.State.Socket()); err != nil {
		t.Fatal(err)
	}
	wantCheck(t, h, "socket", proto.Fault, "was deleted")
	h.Run("daemon", "start")
	wantCheck(t, h, "socket", proto.Sound, "this user only")
	h.Run("daemon", "stop")
	wantCheck(t, h, "daemon", proto.Fault, "though its panes are")
}

func TestTheDoctorFindsALowLimit(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "prlimit")
	h := fleettest.NewHome(t)
	limit := func(files string) {
		if out, err := exec.Command("prlimit", "--pid", strconv.Itoa(h.Status().KeeperPID), "--nofile="+files+":").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	limit("12")
	wantCheck(t, h, "limits", proto.Fault, "of 12 keeper open files")
	limit("512")
	wantCheck(t, h, "limits", proto.Sound, "of 512 keeper open files")
}

func TestTheDoctorFindsALostServerAndAWrongClock(t *testing.T) {
	t.Parallel()
	var address atomic.Value
	front := httptest.NewServer(&httputil.ReverseProxy{
		Director:     func(r *http.Request) { r.URL.Scheme, r.URL.Host = "http", address.Load().(string) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			r.Header.Set(proto.HeaderNow, time.Now().Add(10*time.Minute).Format(time.RFC3339Nano))
			return nil
		},
	})
	t.Cleanup(front.Close)
	server, alice, bob := fleettest.NewServer(t, "--public-url", front.URL), fleettest.NewHome(t), fleettest.NewHome(t)
	address.Store(server.Listen)
	alice.Run("join", server.OwnerCode, "--as", "alice", "--machine", "alpha")
	bob.Run("join", alice.Run("invite", "bob"), "--no-machine")
	wantCheck(t, alice, "link", proto.Sound, "alpha is linked")
	wantCheck(t, alice, "clock", proto.Sound, "within") // by its link, which has the server's own word
	wantCheck(t, bob, "clock", proto.Fault, "10m behind")
	server.Kill()
	wantCheck(t, alice, "link", proto.Fault, "it is down")
	wantCheck(t, bob, "server", proto.Fault, front.URL)
	alice.Run("daemon", "stop", "--panes")
	wantCheck(t, alice, "link", proto.Fault, "alpha is offline")
}
