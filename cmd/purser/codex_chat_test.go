//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// runAdapter is runCodex for the adapter: node, its script, and then Codex.
const runAdapter = `exec unshare -p -f --kill-child --mount-proc env -i PATH=/usr/bin:/bin HOME="$HOME" CODEX_HOME="$HOME/.codex" LANG=C.UTF-8 ` +
	`CODEX_PATH="$2" CODEX_CONFIG="$CODEX_CONFIG" INITIAL_AGENT_MODE=read-only "$0" "$1"`

func TestTheRealCodexAdapterChatsAsksReloadsAndForks(t *testing.T) {
	t.Parallel()
	codex := installedCodex(t)
	adapter, _ := filepath.Abs("../../bin/codex-acp/node_modules/.bin/codex-acp")
	fleettest.Need(t, adapter, "node")
	node, _ := exec.LookPath("node")
	var asked atomic.Value
	h, work := codexHome(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct {
			Input []json.RawMessage
			Tools []struct{}
		}
		if json.Unmarshal(body, &request) != nil || len(request.Tools) == 0 { // it wants a title
			respond(w, fmt.Sprintf(modelMessage, `{"title":"Make a file"}`))
			return
		}
		if asked.Store(string(body)); strings.Contains(string(request.Input[len(request.Input)-1]), "make it") {
			respond(w, `{"type":"function_call","call_id":"c1","name":"exec_command","arguments":"{\"cmd\":\"echo $((6*7)) | tee made.txt\",\"sandbox_permissions\":\"require_escalated\",\"justification\":\"to make it\"}"}`)
		} else {
			respond(w, fmt.Sprintf(modelMessage, "It is **done**."))
		}
	}))
	command, _ := json.Marshal([]string{"sh", "-c", runAdapter, node, adapter, codex})
	h.WriteFile("state/config.toml", fmt.Sprintf("[profiles.codex]\ncommand = %s\n", command))
	modelGot := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			if body, _ := asked.Load().(string); !strings.Contains(body, text) {
				t.Errorf("the model was not sent %s", text)
			}
		}
	}

	h.Run("chat", "new", "fix", "--profile", "codex", "--cwd", work)
	h.Run("sessions", "capture", "codex")
	waiting := fleettest.Background(t, h.Command("chat", "prompt", "fix", "make it", "--wait"))
	if ask := waitChat(t, h, "fix", "asking", isAsking).Asking; !strings.Contains(ask.Title+ask.Input, "tee made.txt") {
		t.Errorf("it asks %+v", ask)
	}
	fleettest.Until(t, "its session to be linked", func() (bool, any) {
		found := sessionsOf(h, "ls")
		return len(found) == 1 && found[0].RanIn == "fix", found
	})
	h.Run("chat", "permit", "fix", "allow")
	if r := waiting.Wait(); r.Code != 0 || !strings.HasSuffix(r.Stdout, "It is **done**.\n") || h.ReadFile("work/made.txt") != "42\n" {
		t.Fatalf("%+v\n%s", r, h.Run("chat", "transcript", "fix"))
	}
	waitTranscript(t, h, "fix", "tee made.txt", "answered", "    42\n", "done")
	modelGot("You are running in a Purser chat", `"text":"make it"`)

	h.Run("daemon", "restart")
	h.Run("chat", "prompt", "fix", "after the restart", "--wait")
	modelGot("make it", "tee made.txt", "after the restart")
	h.Run("chat", "fork", "fix", "child")
	h.Run("chat", "prompt", "child", "in the child", "--wait")
	modelGot("make it", "after the restart", "in the child")

	first := waitChat(t, h, "fix", "there", inPhase(proto.PhaseRunning)).Session
	h.Run("chat", "clear", "fix")
	if h.Run("chat", "prompt", "fix", "afresh", "--wait"); strings.Contains(asked.Load().(string), "after the restart") {
		t.Error("the model was sent the cleared conversation")
	}
	h.Run("chat", "switch", "fix", first)
	waitTranscript(t, h, "fix", "switched the chat", "make it", "after the restart")
	h.Run("chat", "prompt", "fix", "back again", "--wait")
	modelGot("after the restart", "back again")

	newScout(h, "--profile", "codex")
	h.Run("agent", "start", "scout", "--chat")
	h.Run("chat", "prompt", "scout", "who are you", "--wait")
	modelGot("# You are scout", "Your brief is")
}
