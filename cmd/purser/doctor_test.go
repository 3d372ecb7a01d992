package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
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

func TestTheDoctorFindsEachAgentsFaults(t *testing.T) {
	t.Parallel()
	for _, agent := range []struct{ name, hooks, servers, switches, hooksOff, event string }{
		{"claude", ".claude/settings.json", ".claude.json", ".claude/settings.json", `{"disableAllHooks": true}`, "Stop"},
		{"codex", ".codex/hooks.json", ".codex/config.toml", ".codex/config.toml", "[features]\nhooks = false\n", "Stop"},
		{"gemini", ".gemini/settings.json", ".gemini/settings.json", ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, "AfterAgent"},
	} {
		t.Run(agent.name, func(t *testing.T) {
			t.Parallel()
			h, name := fleettest.NewHome(t), agent.name
			// spoil makes an edit that the doctor must find, and its fix mend.
			spoil := func(file, old, changed string, verdict proto.Verdict, text string) {
				t.Helper()
				h.WriteFile(file, strings.Replace(h.ReadFile(file), old, changed, 1))
				wantCheck(t, h, name, verdict, text)
				h.Run("setup", name)
				wantCheck(t, h, name, proto.Sound, "hooks and MCP entry are in order")
			}
			wantCheck(t, h, "agents", proto.Sound, "no settings")
			h.WriteFile(agent.hooks, "")
			wantCheck(t, h, name, proto.Warning, "no hooks and no MCP entry")
			h.Run("setup", name, "--no-mcp")
			wantCheck(t, h, name, proto.Warning, "but no MCP entry")
			h.Run("setup", name)
			spoil(agent.hooks, h.Binary+" hook", "'/gone for good/purser' hook", proto.Fault, "hooks run /gone for good/purser,")
			spoil(agent.servers, `"`+h.Binary+`"`, `"`+h.Dir+`"`, proto.Fault, "MCP entry runs "+h.Dir)
			spoil(agent.hooks, `"`+agent.event+`"`, `"Other"`, proto.Warning, "no hook for "+agent.event)
			h.Run("setup", name, "--remove", "--no-mcp")
			wantCheck(t, h, name, proto.Warning, "no hooks, so")

			h.WriteFile(agent.switches, agent.hooksOff)
			if r := h.Try("setup", name); !strings.Contains(r.Stderr, "No hook runs until") {
				t.Errorf("setup says %q", r.Stderr)
			}
			wantCheck(t, h, name, proto.Warning, " in "+filepath.Join(h.Dir, agent.switches))
			h.WriteFile(agent.servers, "\n}")
			wantCheck(t, h, name, proto.Fault, agent.servers+", line 2")
		})
	}
}

func TestTheDoctorFindsAServerThatIsOffOrTheUsersOwn(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Run("setup", "codex")
	h.WriteFile(".codex/config.toml", h.ReadFile(".codex/config.toml")+"enabled = false\n")
	wantCheck(t, h, "codex", proto.Warning, "take out mcp_servers.purser.enabled")
	h.WriteFile(".gemini/settings.json", `{"mcp": {"excluded": ["purser"]}}`)
	h.Run("setup", "gemini")
	wantCheck(t, h, "gemini", proto.Warning, "take out mcp.excluded")
	h.WriteFile(".codex/config.toml", "[mcp_servers.purser]\ncommand = 'wrapper'\n")
	wantCheck(t, h, "codex", proto.Sound, "your own")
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
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address.Load().(string) },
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

func TestTheDoctorFindsAHungKeeperAndAHomeThatIsAFile(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	keeper := h.Status().KeeperPID
	if err := syscall.Kill(keeper, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(keeper, syscall.SIGCONT) }()
	wantCheck(t, h, "keeper", proto.Fault, "kill -CONT")
	wantCheck(t, h.With("PURSER_HOME="+h.WriteFile("file", "")), "home", proto.Fault, "must be a folder")
}
