package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// walk is the README's walk-through under way.
type walk struct {
	*testing.T
	alice, bob *fleettest.Home
	// line is the one being run, as the README has it.
	line string
	// yours has what a reader would put in the place of each word: a placeholder, or what is not a test's to take.
	yours map[string]string
}

// command gives the line to a shell.
func (w *walk) command(h *fleettest.Home) *exec.Cmd {
	line := w.line
	for word, mine := range w.yours {
		line = regexp.MustCompile(word+`\b`).ReplaceAllLiteralString(line, mine)
	}
	cmd := exec.Command("sh", "-c", "exec "+line)
	cmd.Env, cmd.Dir = h.Env, h.Dir
	return cmd
}

// run runs the line to its end. It must succeed, and print each text.
func (w *walk) run(h *fleettest.Home, texts ...string) string {
	w.Helper()
	r := fleettest.Background(w, w.command(h)).Wait()
	if r.Code != 0 {
		w.Fatalf("%s gave %+v", w.line, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout, text) {
			w.Fatalf("%s printed %q, without %q", w.line, r.Stdout, text)
		}
	}
	return strings.TrimSpace(r.Stdout)
}

func (w *walk) grantBob(caps, on string) {
	w.alice.Run("grant", "alpha", "--to", "bob", "--caps", caps, "--on", on)
}

func (w *walk) fetch(url string) string {
	response, err := (&http.Client{Timeout: fleettest.Patience}).Get(url)
	orFatal(w.T, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short one fails the step
	return string(body)
}

// step says, by a line's command, who runs it, what the README takes for granted, and what must come of it.
func (w *walk) step(command string) {
	alice, bob := w.alice, w.bob
	switch command {
	case "new":
		alice.WriteFile("Makefile", "all:\n\t@echo 'panic: out of cheese'; exit 1\n")
		w.run(alice, "p_")
	case "wait":
		w.run(alice, "failed")
	case "exec":
		git := exec.Command("git", "init", "-q", alice.Dir)
		git.Env = alice.Env
		orFatal(w.T, git.Run())
		w.run(alice, "No commits yet")
	case "grep":
		w.run(alice, "build", "out of cheese")
	case "attention":
		w.run(alice, "build", "failed")
	case "invite":
		w.yours["CODE"] = w.run(alice, "purser1")
	case "join":
		w.run(bob)
		bob.Run("machines", "rename", fleettest.JSON[proto.DaemonStatus](bob, "daemon", "status").Machine, "beta")
	case "share":
		if strings.Contains(w.line, "--link") {
			w.run(alice, "/view#token=")
		} else {
			alice.WriteFile("Makefile", "all:\n\t@echo building again; cat\n")
			w.run(alice, "g_")
			alice.Run("respawn", "build")
		}
	case "attach":
		x := fleettest.NewTerminal(w, 100, 30, w.command(bob))
		x.Wait("building again")
		x.Type(detach)
		x.Exit()
	case "revoke":
		w.run(alice)
		bob.Fails(3, "", "screen", "alpha/build")
	case "audit":
		w.run(alice, "attach", "revoke")
	case "files get":
		w.yours["/srv/reports"] = filepath.Dir(filepath.Dir(alice.WriteFile("reports/nightly/sales.csv", "1,2\n")))
		w.grantBob("observe", "root:"+w.yours["/srv/reports"])
		if w.run(bob); bob.ReadFile("nightly/sales.csv") != "1,2\n" {
			w.Error("the folder did not land")
		}
	case "forward":
		alice.Shell("web", "exec python3 -u -m http.server --bind 127.0.0.1 0")
		w.yours["3000"] = regexp.MustCompile(`port (\d+)`).FindStringSubmatch(alice.WaitScreen("web", ") ..."))[1]
		w.grantBob("ports", "port:web/"+w.yours["3000"])
		forwarding := fleettest.Background(w, w.command(bob))
		if got := w.fetch("http://" + forwarding.Line() + "/reports/nightly/sales.csv"); got != "1,2\n" {
			w.Errorf("the dev server answered %q", got)
		}
		forwarding.Signal(syscall.SIGINT)
	case "browser":
		w.Run("browser", func(t *testing.T) {
			fleettest.Need(t, "chromium")
			w := &walk{t, alice, bob, w.line, w.yours}
			serveBrowser(t, alice, "work")
			alice.Run("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "browser-profile:work", "--any-kind")
			if got := w.fetch(fleettest.Background(t, w.command(bob)).Line() + "/json/version"); !strings.Contains(got, "webSocketDebuggerUrl") {
				t.Errorf("the browser answered %q", got)
			}
		})
	case "chat new":
		x := fleettest.NewTerminal(w, 100, 30, w.command(alice))
		x.Wait("fix")
		waitChat(w.T, alice, "fix", "running", inPhase(proto.PhaseRunning))
		x.Type("hello\r")
		x.Wait("You said: hello")
	case "chat share":
		w.run(alice, "g_")
		if said := bob.Run("chat", "prompt", "alpha/fix", "say so be it", "--wait"); said != "so be it" {
			w.Errorf("the agent told bob %q", said)
		}
	case "sessions capture":
		alice.WriteFile(".codex/sessions/.keep", "")
		alice.WriteFile(claudeFile, strings.ReplaceAll(fmt.Sprintf(storedSession, claudeID, "checkout retry"), "/srv/shop", bob.Dir))
		w.run(alice)
		w.yours["ID"] = waitFound(w.T, alice, "retry", 1)[0].ID
	case "sessions search":
		w.run(alice, w.yours["ID"])
	case "sessions continue":
		bob.Run("grant", "beta", "--to", "alice", "--caps", "operate", "--on", "*")
		w.run(alice)
		bob.WaitScreen(fleettest.JSON[[]proto.Pane](bob, "ls")[0].ID, "codex was given resume")
	default:
		w.run(alice)
	}
}

// TestTheReadmesWalkThrough runs each purser command of the README's examples, in order. The profile
// codex stands for a scripted agent, so that no real one is run.
func TestTheReadmesWalkThrough(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "make", "git", "python3")
	readme, err := os.ReadFile("../../README.md")
	orFatal(t, err)
	_, examples, _ := strings.Cut(string(readme), "\n## From a script\n")
	examples, _, _ = strings.Cut(examples, "\n## Limits\n")
	lines := regexp.MustCompile(`(?m)^    (purser ((?:files |chat |sessions )?\w+).*)`).FindAllStringSubmatch(examples, -1)
	if len(lines) < 10 {
		t.Fatalf("the README has only these examples between its headings: %q", lines)
	}
	w := &walk{T: t, alice: fleettest.NewHome(t), bob: fleettest.NewHome(t), yours: map[string]string{`0\.0\.0\.0:7433`: "127.0.0.1:0"}}
	for _, h := range []*fleettest.Home{w.alice, w.bob} {
		agent, _ := json.Marshal(scriptedAgent(h)) // it is text
		h.WriteFile("state/config.toml", fmt.Sprintf("[profiles.codex]\ncommand = %s\npane_command = [%q]\n", agent, h.WriteFile("stand-in/codex", "#!/bin/sh\necho codex was given \"$@\"\n")))
	}
	for _, line := range lines {
		if w.line = line[1]; line[2] == "host" && !strings.Contains(w.line, "0.0.0.0:7433") {
			t.Fatalf("%s would listen where a test may not", w.line)
		}
		w.step(line[2])
	}
}
