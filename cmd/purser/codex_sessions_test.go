//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const codexTelemetry = `[otel]
exporter = { otlp-http = { endpoint = "%s/v1/logs", protocol = %q, headers = { Authorization = "Bearer %s" } } }
metrics_exporter = { otlp-http = { endpoint = "%[1]s/v1/metrics", protocol = %[2]q, headers = { Authorization = "Bearer %[3]s" } } }
`

// codexTeam is a team whose Codexes run in a namespace, and can reach only a model and the server's telemetry routes.
type codexTeam struct {
	*fleettest.Team
	t       *testing.T
	command []string
	url     string
	// asked is the last that the model was sent.
	asked atomic.Value
}

func newCodexTeam(t *testing.T) *codexTeam {
	codex := installedCodex(t)
	_, namespace := isolatedHome(t)
	ip, _ := exec.LookPath("ip")
	c := &codexTeam{Team: fleettest.NewTeam(t), t: t, command: []string{ip, "netns", "exec", namespace, "sh", "-c", runCodex, codex}}
	server, _ := url.Parse(c.Alice.Status().Server)
	telemetry := httputil.NewSingleHostReverseProxy(server)
	telemetry.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode != http.StatusOK {
			body, _ := io.ReadAll(r.Body)
			t.Errorf("%s was refused: %s", r.Request.URL.Path, body)
		}
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle(proto.RouteLogs, telemetry)
	routes.Handle(proto.RouteMetrics, telemetry)
	routes.HandleFunc("/v1/responses", c.model)
	mock := &httptest.Server{Listener: listenIn(t, namespace), Config: &http.Server{Handler: routes}}
	mock.Start()
	t.Cleanup(mock.Close)
	t.Cleanup(mock.CloseClientConnections)
	c.url = mock.URL
	return c
}

// model runs a command when it is asked to, and otherwise answers. Each response is 60 + 40 + 7 tokens.
func (c *codexTeam) model(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Input []json.RawMessage
		Tools []struct{}
	}
	item := fmt.Sprintf(modelMessage, `{"title":"A title"}`)
	if json.Unmarshal(body, &request) == nil && len(request.Tools) > 0 {
		input, _ := json.Marshal(request.Input)
		if item = fmt.Sprintf(modelMessage, "Noted by the model."); strings.Contains(string(request.Input[len(request.Input)-1]), "multiply") {
			item = `{"type":"function_call","call_id":"c1","name":"exec_command","arguments":"{\"cmd\":\"echo product-$((6*7))\"}"}`
		}
		c.asked.Store(string(input))
	}
	recorded := httptest.NewRecorder()
	respond(recorded, item)
	w.Header().Set("Content-Type", "text/event-stream")
	const usage = `"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":40},"output_tokens":7,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":107},`
	fmt.Fprint(w, strings.Replace(recorded.Body.String(), `completed","response":{`, `completed","response":{`+usage, 1))
}

// install gives a home a Codex whose provider has a name of its own, and returns a folder that it trusts.
func (c *codexTeam) install(h *fleettest.Home, provider, more string) (work string) {
	work = filepath.Dir(h.WriteFile("work/README", ""))
	config := strings.NewReplacer(`"mock"`, `"`+provider+`"`, ".mock]", "."+provider+"]").Replace(fmt.Sprintf(codexConfig, c.url, work))
	h.WriteFile(".codex/config.toml", "sandbox_mode = 'danger-full-access'\n"+config+more)
	command, _ := json.Marshal(append(c.command, "--no-daemon"))
	h.WriteFile("state/config.toml", fmt.Sprintf("[profiles.codex]\npane_command = %s\n", command))
	h.Run("daemon", "restart")
	return work
}

func (c *codexTeam) exec(h *fleettest.Home, work, prompt string) {
	c.t.Helper()
	cmd := exec.Command(c.command[0], append(c.command[1:], "exec", "--skip-git-repo-check", prompt)...)
	cmd.Env, cmd.Dir = h.Env, work
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, out)
	}
}

// prompt types at a Codex that shows some text, and checks what then reaches the model, in order.
func (c *codexTeam) prompt(h *fleettest.Home, pane, shown, text string, history ...string) (sent string) {
	c.t.Helper()
	h.WaitScreen(pane, shown)
	h.WaitPane(pane, "idle", func(p proto.Pane) bool { return p.State == proto.Idle && p.Source == proto.SourceStatus })
	h.Run("send", pane, "\x1b[200~"+text+"\x1b[201~")
	h.WaitScreen(pane, "› "+text)
	h.Run("send", pane, "--key", "Enter", "--force")
	fleettest.Until(c.t, "the model to be sent "+text, func() (bool, any) {
		sent, _ = c.asked.Load().(string)
		return strings.Contains(sent, text), h.Run("screen", pane)
	})
	rest := sent
	for _, want := range append(history, text) {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			c.t.Fatalf("the model was not sent %s in its place, of %s", want, sent)
		}
	}
	return sent
}

func TestTheRealCodexResumesACapturedSessionOnASecondDaemon(t *testing.T) {
	t.Parallel()
	c := newCodexTeam(t)
	alice, bob := c.Alice, c.Bob
	hers, his := c.install(alice, "hers", ""), c.install(bob, "his", "")
	alice.Run("sessions", "capture", "codex")
	alice.Run("sessions", "sync", "--full")
	c.exec(alice, hers, "multiply them")
	s := waitFound(t, alice, "noted", 1)[0]
	if s.Title != "multiply them" || s.Usage != (proto.Usage{InputTokens: 120, CacheReadTokens: 80, OutputTokens: 14, Unpriced: 214}) || s.Unknown+s.Broken > 0 {
		t.Errorf("it is captured as %+v", s)
	}
	source, _ := os.ReadFile(s.Path)
	alice.Run("sessions", "share", s.ID, "--to", "bob", "--continue")
	made := fleettest.JSON[proto.Continued](bob, "sessions", "continue", s.ID, "--cwd", his, "--lossless")
	pane, history := made.Pane.ID, []string{"multiply them", `"call_id":"c1"`, "product-42", "Noted by the model."}
	c.prompt(bob, pane, "Noted by the model.", "second question", history...)
	fleettest.Until(t, "its own usage", func() (bool, any) {
		found := waitFound(t, bob, "question", 1)
		return found[0].OutputTokens == 7 && found[0].Pane == pane, found
	})

	// Another pane's Codex has a later conversation, and no hooks: each comes back to its own.
	other := bob.Run(append([]string{"new", "--cwd", his, "--"}, append(c.command, "--no-daemon", "an unrelated matter")...)...)
	bob.WaitPane(other, "linked", func(p proto.Pane) bool { return p.Session != "" })
	for _, id := range []string{pane, other} {
		bob.Run("signal", id, "KILL")
		bob.WaitExit(id)
	}
	bob.Run("respawn", pane)
	c.prompt(bob, pane, "second question", "third question", append(history, "second question")...)
	bob.Run("respawn", other)
	if sent := c.prompt(bob, other, "unrelated matter", "its own next", "an unrelated matter"); strings.Count(sent, "an unrelated matter") != 1 || strings.Contains(sent, "second question") {
		t.Errorf("the other pane's model was sent %s", sent)
	}
	if after, _ := os.ReadFile(s.Path); string(after) != string(source) {
		t.Error("the source was changed")
	}
}

func TestTheRealCodexResumesASessionOfClaudeCodes(t *testing.T) {
	t.Parallel()
	c := newCodexTeam(t)
	his := c.install(c.Bob, "his", "")
	c.Bob.Run("grant", "beta", "--to", "alice", "--caps", "operate", "--on", "*")
	compaction := `{"type":"system","subtype":"compact_boundary","uuid":"b","logicalParentUuid":"a6"}` + "\n" +
		`{"type":"user","uuid":"d","parentUuid":"b","isCompactSummary":true,"message":{"content":"So far: a pause."}}` + "\n" + promptLine("After that.")
	for i, more := range []string{"", compaction} {
		id := c.Alice.Run("sessions", "import", c.Alice.WriteFile("claude.jsonl", transcriptOf(t, proto.Claude)+more))
		made := fleettest.JSON[proto.Continued](c.Alice, "sessions", "continue", id, "--as", "codex", "--machine", "beta", "--cwd", his)
		history := []string{
			"Why does the checkout retry for ever?", "I will read the loop.", `/srv/shop/retry.go\"}`, "9007199254740993", "[error] /srv/shop", "Überweisung 支払い",
			"no **backoff**", "Add one, please.", "Done: it now waits.",
		}
		if more != "" {
			history = []string{"So far: a pause.", "After that."}
		}
		sent := c.prompt(c.Bob, made.Pane.ID, "Done: it now waits.", fmt.Sprint("question ", i), history...)
		if made.Fidelity != proto.FidelityConverted || strings.Contains(sent, "abandoned idea") || strings.Contains(sent, `"aborted"`) || strings.Contains(sent, "backoff") == (more != "") {
			t.Errorf("%s, and the model was sent %s", made.Fidelity, sent)
		}
	}
}

func TestTheRealCodexsTelemetryArrives(t *testing.T) {
	t.Parallel()
	c := newCodexTeam(t)
	alice := c.Alice
	token := alice.Run("sessions", "token", "new", "ci")
	for _, protocol := range []string{"json", "binary"} {
		c.exec(alice, c.install(alice, "hers", fmt.Sprintf(codexTelemetry, c.url, protocol, token)), "multiply them")
	}
	both := func(holds proto.Holding) {
		t.Helper()
		page, err := alice.Client().CatalogSessions(t.Context(), proto.SessionQuery{})
		if len(page.Sessions) != 2 {
			t.Fatalf("the catalog has %+v, %v", page, err)
		}
		for _, s := range page.Sessions {
			if s.Harness != proto.Codex || s.Model != "mock-model" || s.InputTokens != 120 || s.OutputTokens != 14 || s.Holds != holds || s.Resumable != (holds == proto.HoldsTranscript) {
				t.Errorf("it has %+v", s)
			}
		}
	}
	both(proto.HoldsTelemetry)
	alice.Fails(5, "only from telemetry", "sessions", "continue", sessionsOf(alice, "ls")[0].ID)
	waitFound(t, alice, "product", 0)
	alice.Run("sessions", "capture", "codex")
	alice.Run("sessions", "sync", "--full")
	both(proto.HoldsTranscript)
}
