//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const codexConfig = `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
[projects.%q]
trust_level = "trusted"
[features]
plugins = false
`

// runCodex gives Codex no more of an environment than this, and a namespace that ends whatever it starts.
const runCodex = `exec unshare -p -f --kill-child --mount-proc env -i PATH=/usr/bin:/bin HOME="$HOME" CODEX_HOME="$HOME/.codex" ` +
	`TERM=xterm-256color LANG=C.UTF-8 PURSER_PANE="$PURSER_PANE" PURSER_HOME="$PURSER_HOME" GORACE="$GORACE" "$0" "$@"`

// installedCodex returns the Codex that .ci/run installs. One on PATH is somebody's own, and is never run.
func installedCodex(t *testing.T) string {
	pattern, err := filepath.Abs("../../bin/codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
	if err != nil {
		t.Fatal(err)
	}
	found, _ := filepath.Glob(pattern) // with none, Need names the pattern
	path := append(found, pattern)[0]
	fleettest.Need(t, path, "unshare")
	return path
}

// listenIn listens on the loopback of a network namespace.
func listenIn(t *testing.T, namespace string) (listener net.Listener) {
	handle, err := os.Open("/run/netns/" + namespace)
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	made := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		err := unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		made <- err
	}()
	if err := <-made; err != nil {
		t.Fatal(err)
	}
	return listener
}

// mockModel thinks until it is told to go on, asks to run a command, and then answers with what only looks like a question.
func mockModel(goOn <-chan struct{}) http.HandlerFunc {
	type input struct{ Type string }
	const call = `{"type":"function_call","call_id":"c1","name":"exec_command","arguments":%q}`
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []input
			Tools []struct{}
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		item := fmt.Sprintf(modelMessage, "Made it. Would you like to go on?")
		if len(request.Tools) == 0 { // it wants a title for the chat
			item = fmt.Sprintf(modelMessage, `{"title":"Make a file"}`)
		} else if !slices.Contains(request.Input, input{"function_call_output"}) {
			select {
			case <-goOn:
			case <-r.Context().Done():
			}
			item = fmt.Sprintf(call, `{"cmd":"touch made.txt","sandbox_permissions":"require_escalated","justification":"to make it"}`)
		}
		respond(w, item)
	}
}

const modelMessage = `{"type":"message","role":"assistant","id":"m1","content":[{"type":"output_text","text":%q}]}`

// respond streams a model's response of one item.
func respond(w http.ResponseWriter, item string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [...][2]string{{"created", `"response":{"id":"r1"}`}, {"output_item.done", `"item":` + item}, {"completed", `"response":{"id":"r1"}`}} {
		fmt.Fprintf(w, "event: response.%s\ndata: {\"type\":\"response.%[1]s\",%s}\n\n", event[0], event[1])
	}
}

// codexHome returns a home that can reach only the model, after `purser setup codex`, and a folder that Codex trusts.
func codexHome(t *testing.T, handler http.Handler) (h *fleettest.Home, work string) {
	h, namespace := isolatedHome(t)
	model := &httptest.Server{Listener: listenIn(t, namespace), Config: &http.Server{Handler: handler}}
	model.Start()
	t.Cleanup(model.Close)
	t.Cleanup(model.CloseClientConnections)
	work = filepath.Dir(h.WriteFile("work/README", ""))
	h.WriteFile(".codex/config.toml", fmt.Sprintf(codexConfig, model.URL, work))
	h.With("CODEX_HOME="+filepath.Join(h.Dir, ".codex")).Run("setup", "codex")
	return h, work
}

func TestTheRealCodexWorksAsksAndFinishes(t *testing.T) {
	t.Parallel()
	codex := installedCodex(t)
	goOn := make(chan struct{})
	h, work := codexHome(t, mockModel(goOn))
	id := h.Run("new", "codex", "--cwd", work, "--size", "100x30", "--", "sh", "-c", runCodex, codex, "--no-daemon")

	// agree waits until the program's own report decides on a state, and other sources say what they should.
	agree := func(state proto.State, message string, others map[string]proto.State) (e proto.Explanation) {
		t.Helper()
		fleettest.Until(t, fmt.Sprint(state, " with ", others), func() (bool, any) {
			var err error
			if e, err = h.Client().Explain(t.Context(), id); err != nil {
				return false, err
			}
			agreeing := 0
			for _, s := range e.Signals {
				if s.State != "" && s.State == others[s.Source] || s.Source == proto.SourceStatus && s.Decided {
					agreeing++
				}
			}
			return e.Pane.State == state && strings.Contains(e.Pane.Message, message) && agreeing == len(others)+1,
				fmt.Sprintf("%+v\n%+v\n%s", e.Pane, e.Signals, h.Try("screen", id).Stdout)
		})
		return e
	}
	all := func(state proto.State) map[string]proto.State {
		return map[string]proto.State{proto.SourceHook: state, proto.SourceTitle: state, proto.SourceScreen: state}
	}

	agree(proto.NeedsYou, "", map[string]proto.State{proto.SourceScreen: proto.NeedsYou})
	h.Run("send", id, "--key", "Down")
	h.WaitScreen(id, "› 2. Trust all")
	h.Run("send", id, "--key", "Enter")
	agree(proto.Idle, "", map[string]proto.State{proto.SourceScreen: proto.Idle})
	h.Run("send", id, "\x1b[200~make it\x1b[201~") // pasted, or Codex might take the Enter as part of one
	h.WaitScreen(id, "› make it")
	h.Run("send", id, "--key", "Enter")
	agree(proto.Working, "", all(proto.Working))

	close(goOn)
	asked := agree(proto.NeedsYou, "Bash: touch made.txt", all(proto.NeedsYou))
	if !asked.Pane.Attention || !strings.Contains(strings.Join(asked.Prompt, "\n"), "$ touch made.txt") {
		t.Errorf("the item is %+v", asked)
	}
	if _, err := h.Client().Answer(t.Context(), id, proto.AnswerArgs{Item: asked.Pane.Item, Text: "y"}); err != nil {
		t.Fatal(err)
	}
	finished := agree(proto.Done, "Made it. Would you like to go on?", map[string]proto.State{
		proto.SourceHook: proto.Done, proto.SourceTitle: proto.Idle, proto.SourceScreen: proto.Idle,
	})
	if _, err := os.Stat(filepath.Join(work, "made.txt")); err != nil || !finished.Pane.Attention {
		t.Errorf("the pane is %+v, and the command's file: %v", finished.Pane, err)
	}
	h.Run("attention", "ack", id)
	agree(proto.Idle, "", all(proto.Idle))
}

// toolUser is a model that calls each of some of Purser's tools in turn, and passes on what it is told of each.
func toolUser(told chan<- string, calls ...[2]string) http.HandlerFunc {
	const call = `{"type":"function_call","call_id":"c%d","namespace":"mcp__purser","name":%q,"arguments":%q}`
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []struct {
				Type   string
				Output json.RawMessage
			}
			Tools []struct{}
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		made := 0
		for _, item := range request.Input {
			if item.Type == "function_call_output" {
				made++
			}
		}
		if len(request.Tools) == 0 { // it wants a title for the chat
			respond(w, fmt.Sprintf(modelMessage, `{"title":"Use panes"}`))
			return
		} else if made > 0 {
			told <- string(request.Input[len(request.Input)-1].Output)
		}
		if made < len(calls) {
			respond(w, fmt.Sprintf(call, made, calls[made][0], calls[made][1]))
		} else {
			respond(w, fmt.Sprintf(modelMessage, "Finished."))
		}
	}
}

func TestTheRealCodexDrivesPanesAfterSetup(t *testing.T) {
	t.Parallel()
	codex := installedCodex(t)
	told := make(chan string, 8)
	h, work := codexHome(t, toolUser(told,
		[2]string{"list", `{}`},
		[2]string{"exec", `{"command":"echo $((6*7)) | tee made.txt"}`},
		[2]string{"close", `{"pane":"codex"}`},
		[2]string{"notify", `{"text":"look here"}`},
	))
	id := h.Run("new", "codex", "--cwd", work, "--size", "120x30", "--", "sh", "-c", runCodex, codex, "--no-daemon", "--dangerously-bypass-hook-trust", "use the panes")
	hears := func(texts ...string) {
		t.Helper()
		fleettest.Until(t, "the model to be told a result", func() (bool, any) { return len(told) > 0, h.Try("screen", id).Stdout })
		result := strings.ReplaceAll(<-told, `\"`, `"`)
		for _, text := range texts {
			if !strings.Contains(result, text) {
				t.Errorf("the model was told %s, without %s", result, text)
			}
		}
	}
	alwaysAllow := func(tool string) {
		t.Helper()
		h.WaitScreen(id, `Allow the purser MCP server to run tool "`+tool+`"?`)
		h.Run("send", id, "--key", "Down Down")
		h.WaitScreen(id, "› 3. Always allow")
		h.Run("send", id, "--key", "Enter")
	}

	hears(`"id":"`+id, `"self":true`) // so both variables got through, and a tool that only looks was not asked about
	alwaysAllow("exec")
	hears(`"output":"42\\n"`, `"exit_code":0`)
	alwaysAllow("close")
	hears(`"code":"refused"`, "the pane that you run in")
	hears(`"pane":"codex"`, "say it in your reply too") // Codex's own report that it is working outranks it
	h.WaitScreen(id, "Finished.")
	if made := h.ReadFile("work/made.txt"); made != "42\n" {
		t.Errorf("in Codex's folder the command wrote %q", made)
	}

	// Codex has rewritten the file, with those approvals under Purser's entry.
	const config = ".codex/config.toml"
	h.Run("close", id)
	rewritten := h.ReadFile(config)
	h.Run("setup", "codex", "--remove")
	if left := h.ReadFile(config); !strings.Contains(rewritten, "[mcp_servers.purser.tools.exec]") || strings.Contains(left, "mcp_servers") || !strings.Contains(left, "plugins = false") {
		t.Errorf("removing made\n%s\nof\n%s", left, rewritten)
	}
}
