package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const (
	claudeID   = "0b7c5c1e-6f0a-4c53-9d55-3f1d2a9e7c01"
	claudeFile = ".claude/projects/-srv-shop/" + claudeID + ".jsonl"
)

func transcriptOf(t *testing.T, harness string) string {
	text, err := os.ReadFile("../../daemon/internal/native/testdata/" + harness + ".jsonl")
	orFatal(t, err)
	return string(text)
}

func promptLine(text string) string {
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf(`{"type":"user","timestamp":%q,"message":{"role":"user","content":%s}}`+"\n", time.Now().UTC().Format(time.RFC3339Nano), quoted)
}

func appendTo(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	orFatal(t, err)
	_, err = file.WriteString(text)
	orFatal(t, err)
	orFatal(t, file.Close())
}

func sessionsOf(h *fleettest.Home, args ...string) []proto.Session {
	return fleettest.JSON[[]proto.Session](h, append([]string{"sessions"}, args...)...)
}

func waitFound(t *testing.T, h *fleettest.Home, word string, count int) (found []proto.Session) {
	t.Helper()
	fleettest.Until(t, fmt.Sprint(count, " sessions with ", word), func() (bool, any) {
		found = sessionsOf(h, "search", word)
		return len(found) == count, found
	})
	return found
}

func capture(h *fleettest.Home, args ...string) proto.Capture {
	return fleettest.JSON[proto.Capture](h, append([]string{"sessions"}, args...)...)
}

func TestCaptureTailsAFolderWithNoServer(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	path := h.WriteFile(claudeFile, transcriptOf(t, proto.Claude))
	h.WriteFile(".claude/history.jsonl", promptLine("outside"))
	h.WriteFile(".codex/sessions/2026/12/28/rollout-x.jsonl", transcriptOf(t, proto.Codex))
	h.WriteFile("state/config.toml", "[prices.Claude-Test]\ninput = 1_000\noutput = '$2000'\ncache_read = 0.0\n")
	if before := sessionsOf(h, "ls"); len(before) != 0 {
		t.Errorf("with no folder on, it lists %+v", before)
	}
	h.Fails(3, "no folder", "sessions", "capture", "nowhere")
	h.Run("sessions", "capture", "Claude")
	s := sessionsOf(h, "ls")[0]
	if len(sessionsOf(h, "ls")) != 1 || s.NativeID != claudeID || !s.Resumable || s.Dir != "/srv/shop" || s.OutputTokens != 97 || s.Cost() != "$0.25" {
		t.Errorf("it lists %+v", s)
	}

	next := promptLine("\x1b[2Jand now a \x1b[1;32mzebra\x1b")
	appendTo(t, path, next[:30])
	fleettest.Until(t, "half a line", func() (bool, any) { s = sessionsOf(h, "ls")[0]; return s.Unfinished == 16 && s.Broken == 1, s })
	appendTo(t, path, next[30:])
	if s = waitFound(t, h, "ZEBRA", 1)[0]; s.Broken != 0 || s.Snippet != "and now a zebra" || strings.Contains(h.Run("sessions", "show", s.ID), "\x1b") {
		t.Errorf("it finds %+v", s)
	}
	appendTo(t, path, promptLine(strings.Repeat("long ", 100_000)+"okapi"))
	waitFound(t, h, "okapi", 1)
	read := capture(h, "capture").BytesRead
	appendTo(t, path, promptLine("a little more"))
	fleettest.Until(t, "the next line", func() (bool, any) { s = sessionsOf(h, "ls")[0]; return s.Messages == 9, s })
	if more := capture(h, "capture").BytesRead - read; more > 10_000 {
		t.Errorf("a short line cost %d bytes of reading", more)
	}

	h.WriteFile(".claude/projects/-srv-shop/"+claudeID+"/subagents/agent-a1.jsonl",
		`{"type":"assistant","isSidechain":true,"sessionId":"`+claudeID+`","message":{"id":"m","content":"aside","usage":{"output_tokens":3}}}`+"\n")
	fleettest.Until(t, "the subagent's tokens", func() (bool, any) {
		all := sessionsOf(h, "ls")
		return len(all) == 1 && all[0].OutputTokens == 100, all
	})
	h.Run("sessions", "capture", "codex")
	h.WriteFile(".codex/session_index.jsonl", `{"id":"01a2c24e-0e0d-7ea1-9e35-f59dd735eb56","thread_name":"Billing"}`+"\n")
	waitFound(t, h, "billing", 1)

	h.Run("daemon", "restart")
	if again := capture(h, "capture", "claude"); again.BytesRead != 0 || again.Sessions != 2 || sessionsOf(h, "ls", "--harness", "codex")[0].Title != "Billing" {
		t.Errorf("after a restart: %+v", again)
	}
	h.WriteFile(claudeFile, promptLine("compacted to this"))
	if now := waitFound(t, h, "compacted", 1)[0]; now.ID != s.ID || now.Messages != 1 || len(sessionsOf(h, "search", "zebra")) != 0 {
		t.Errorf("rewritten, it is %+v", now)
	}
	orFatal(t, os.RemoveAll(filepath.Dir(path)))
	waitFound(t, h, "compacted", 0)
	h.Run("sessions", "capture", "--off", "codex")
	waitFound(t, h, "invoice", 0)
	h.Fails(1, "no team", "sessions", "sync", "--full")
}

func TestImportNamesWhatIsBrokenAndKeepsItsOwnCopy(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	lines := strings.SplitAfter(transcriptOf(t, proto.Claude), "\n")
	path := h.WriteFile("in.jsonl", "\ufeff"+strings.Join(slices.Insert(lines, 2, "{oops\r\n", "\r\n"), "")+`{"type":"us`)
	r := h.Try("sessions", "import", "in.jsonl")
	id := strings.TrimSpace(r.Stdout)
	if r.Code != 0 || !strings.Contains(r.Stderr, "2 broken lines are left out: line 3, line 18 (half written)") || h.Run("sessions", "import", path) != id {
		t.Errorf("got %+v", r)
	}
	orFatal(t, os.Remove(path))
	h.Run("daemon", "restart")
	shown := fleettest.JSON[struct {
		proto.Session
		Records []proto.ChatRecord
	}](h, "sessions", "show", id, "--limit", "2")
	if shown.Broken != 2 || len(shown.Records) != 2 || shown.Records[1].Text != "Done: it now waits." || len(sessionsOf(h, "ls")) != 1 {
		t.Errorf("it shows %+v", shown)
	}
	h.Fails(5, "broken lines (2)", "sessions", "continue", id, "--cwd", ".", "--no-open", "--lossless")
	h.Fails(3, "--cwd", "sessions", "continue", id, "--no-open")
	h.Fails(2, "claude or codex", "sessions", "continue", id, "--as", "gemini")
	if _, err := os.Stat(filepath.Join(h.Dir, ".claude")); err == nil {
		t.Error("a refusal wrote something")
	}
	h.Fails(2, "no record of Claude Code or Codex", "sessions", "import", h.WriteFile("other.jsonl", "{}\n"))
	h.Fails(2, "not a regular file", "sessions", "import", ".")
	h.Run("sessions", "rm", id)
	h.Fails(3, "no session", "sessions", "show", id)
}

func TestOnlyWhatWasChosenLeavesAMachine(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, secret := team.Alice, team.Bob, "ghp_"+strings.Repeat("Q7", 18)
	path := alice.WriteFile(claudeFile, strings.Replace(transcriptOf(t, proto.Claude), "Fix the", secret, 1)+promptLine("use "+secret))
	alice.WriteFile(".codex/sessions/rollout-x.jsonl", transcriptOf(t, proto.Codex))
	alice.Run("sessions", "capture", "claude", "codex")
	id := sessionsOf(alice, "ls")[0].ID
	catalog := func(text string) (held []string) {
		page, err := alice.Client().CatalogSessions(t.Context(), proto.SessionQuery{Text: text})
		orFatal(t, err)
		for _, s := range page.Sessions {
			held = append(held, s.Harness+" "+string(s.Holds))
		}
		return held
	}
	has := func(text string, want ...string) {
		if t.Helper(); !slices.Equal(catalog(text), want) {
			t.Errorf("with %q, the catalog has %q, want %q", text, catalog(text), want)
		}
	}
	alice.Fails(5, "until you choose", "sessions", "sync")
	alice.Fails(5, "has not left this machine", "sessions", "share", id, "--to", "bob")
	has("")
	alice.Run("sessions", "sync", "--summaries", "--include", "/srv", "--exclude", "/srv/api")
	has("", "claude summary")
	has("backoff")
	alice.Fails(5, "only the session's summary", "sessions", "share", id, "--to", "bob", "--continue")
	sent := capture(alice, "sync", "--full")
	has("", "claude transcript")
	alice.Run("daemon", "restart")
	if again := capture(alice, "sync"); again.PartsSent != 0 || again.BytesRead != 0 || sent.PartsSent != 2 {
		t.Errorf("it sent %+v, and then %+v", sent, again)
	}
	alice.Run("sessions", "share", id, "--to", "bob", "--continue")

	team.Server.Kill()
	appendTo(t, path, promptLine("while it was down"))
	if r := alice.Try("sessions", "search", "down"); r.Code != 0 || !strings.Contains(r.Stdout, id) || !strings.Contains(r.Stderr, "only this machine's") {
		t.Errorf("with the server down: %+v", r)
	}
	team.Server.Start()
	if s := waitFound(t, bob, "down", 1)[0]; s.Masked != 2 || !strings.HasPrefix(s.Title, "[purser-masked:github-token]") || capture(alice, "capture").BytesSent > sent.BytesSent/2 {
		t.Errorf("bob finds %+v, after %+v", s, capture(alice, "capture"))
	}
	if rows := fleettest.JSON[[]proto.UsageRow](alice, "sessions", "usage", "--by", "person"); len(rows) != 1 || rows[0].Sessions != 2 || rows[0].OutputTokens != 97+16 {
		t.Errorf("of one session in the catalog and one that is not, the usage is %+v", rows)
	}

	orFatal(t, os.Remove(path))
	fleettest.Until(t, "the file to be missed", func() (bool, any) { return len(sessionsOf(alice, "ls", "--local")) == 1, nil })
	bob.Fails(5, "secrets that were masked (2)", "sessions", "continue", id, "--cwd", ".", "--no-open", "--lossless")
	bob.Fails(3, "no machine", "sessions", "continue", id, "--machine", "alpha", "--no-open")
	made := fleettest.JSON[proto.Continued](bob, "sessions", "continue", id, "--cwd", ".", "--no-open")
	if made.Fidelity != proto.FidelityPartial || made.Session.From != id || made.Session.Messages != 8 || made.Session.Tokens() != 0 {
		t.Errorf("it was continued as %+v", made)
	}
	for _, dir := range []string{bob.Dir, team.Server.Host().Dir} {
		orFatal(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
			if text, _ := os.ReadFile(path); d.Type().IsRegular() && strings.Contains(strings.ToUpper(string(text)), "Q7Q7Q7") {
				t.Errorf("the secret is in %s", path)
			}
			return nil
		}))
	}

	alice.Run("sessions", "sync", "--all-folders")
	has("", "claude transcript", "codex transcript")
	if now := capture(alice, "sync", "--summaries"); now.Beyond != 1 || capture(alice, "sync", "--withdraw").Beyond != 0 {
		t.Errorf("narrowed, it says %+v", now)
	}
	has("", "claude transcript", "codex summary")
	has("migration")
	alice.Run("sessions", "sync", "--off", "--withdraw")
	has("", "claude transcript")
	alice.Run("sessions", "sync", "--full")
	alice.Run("sessions", "rm", sessionsOf(alice, "ls", "--local")[0].ID)
	fleettest.Until(t, "the machine to hear of that", func() (bool, any) { c := capture(alice, "capture"); return c.Synced == 0 && len(c.Problems) == 0, c })
	alice.Run("sessions", "sync")
	has("", "claude transcript")
}

func TestASyncThatIsCutShortGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice := team.Alice
	var text strings.Builder
	for i := range 24 {
		text.WriteString(promptLine(fmt.Sprint("n", i, strings.Repeat(" filler", 40_000))))
	}
	alice.WriteFile(claudeFile, text.String())
	alice.Run("sessions", "capture", "claude")
	syncing := fleettest.Background(t, alice.Command("sessions", "sync", "--full"))
	fleettest.Until(t, "a part", func() (bool, any) {
		c, err := alice.Client().Capture(t.Context(), proto.CaptureArgs{})
		return c.PartsSent > 0, err
	})
	team.Server.Kill()
	syncing.Wait()
	team.Server.Start()
	fleettest.Until(t, "the rest", func() (bool, any) {
		r := alice.Try("sessions", "share", claudeID, "--to", "bob", "--continue")
		return r.Code == 0, r
	})
	made := fleettest.JSON[proto.Continued](team.Bob, "sessions", "continue", claudeID, "--no-open", "--lossless")
	if got, _ := os.ReadFile(made.Session.Path); string(got) != text.String() || capture(alice, "capture").PartsSent > 7 {
		t.Errorf("%d of %d bytes arrived, after %+v", len(got), text.Len(), capture(alice, "capture"))
	}
}

// fakeClaude stands where Claude Code would: it says how it was run, reports a session by its hook, and adds what is typed to that.
const fakeClaude = `#!/bin/sh
id=$(cat "$HOME/next-id"); [ "$(echo "$@" | grep -c -e --resume)" = 1 ] && for id; do :; done
file=$(ls "$HOME"/.claude/projects/*/"$id".jsonl)
echo "{\"hook_event_name\":\"SessionStart\",\"source\":\"startup\",\"session_id\":\"$id\",\"transcript_path\":\"$file\"}" | purser hook claude
printf '\033[?2004hran with: %s.\n' "$*"
while read -r line && [ "$line" != exit ]; do
  echo "{\"type\":\"assistant\",\"message\":{\"content\":\"heard $(echo "$line" | sed 's/.\[20[01]~//g')\"}}" >>"$file"
done
`

func withFakeClaude(t *testing.T, h *fleettest.Home) string {
	path := h.WriteFile("bin/claude", fakeClaude)
	orFatal(t, os.Chmod(path, 0o700))
	h.WriteFile("next-id", claudeID)
	agent, _ := json.Marshal(scriptedAgent(h))
	h.WriteFile("state/config.toml", fmt.Sprintf("[profiles.claude]\npane_command = [%q]\ncommand = %s\nenv = {PATH = '%s:/usr/bin:/bin'}\n", path, agent, filepath.Dir(fleettest.Binary())))
	h.Run("daemon", "restart")
	return path
}

func TestAPaneIsLinkedToItsSessionAndRespawnResumesThat(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	claude, source := withFakeClaude(t, alice), transcriptOf(t, proto.Claude)
	alice.WriteFile(claudeFile, source)
	alice.WriteFile(strings.TrimSuffix(claudeFile, ".jsonl")+"/tool-results/big.txt", "long output")
	alice.Run("sessions", "capture", "claude")
	pane := alice.Run("new", "fix", "--", claude, "--model", "big", "a first prompt")
	alice.WaitScreen(pane, "ran with")
	s := fleettest.JSON[proto.Session](alice, "sessions", "show", "fix", "--summary")
	fleettest.Until(t, "the link", func() (bool, any) { s = sessionsOf(alice, "ls")[0]; return s.Pane == pane && s.RanIn == "fix", s })
	for _, step := range [][]string{{"--model big --resume " + claudeID}, {"--model big a first prompt.\n", "--fresh"}} {
		alice.Run("send", pane, "exit", "--enter")
		alice.WaitExit(pane)
		alice.Run(append([]string{"respawn", pane}, step[1:]...)...)
		fleettest.Until(t, step[0], func() (bool, any) {
			shown := alice.Run("screen", pane)
			return strings.HasSuffix(strings.TrimSpace(shown), strings.TrimSuffix(strings.TrimSpace(step[0]), ".")+"."), shown
		})
	}

	withFakeClaude(t, bob)
	bob.Run("grant", "beta", "--to", "alice", "--caps", "control", "--on", "pane:*")
	alice.Fails(4, "operate", "sessions", "continue", "fix", "--machine", "beta", "--cwd", "~")
	bob.Run("grant", "beta", "--to", "alice", "--caps", "operate", "--on", "*")
	made := fleettest.JSON[proto.Continued](alice, "sessions", "continue", "fix", "--machine", "beta", "--cwd", "~", "--lossless")
	bob.WaitScreen(made.Pane.ID, "ran with: --resume "+made.Session.NativeID)
	beside, _ := os.ReadFile(strings.TrimSuffix(made.Session.Path, ".jsonl") + "/tool-results/big.txt")
	if made.Fidelity != proto.FidelityExact || made.Session.Dir != bob.Dir || string(beside) != "long output" || alice.ReadFile(claudeFile) != source {
		t.Errorf("it was continued as %+v", made)
	}
	alice.Fails(4, "private to its custodian", "sessions", "ls", "--local", "--machine", "beta")
}

func TestAWorkplaceReadsABoundSessionAndSendsTurns(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, w := team.Alice, startWorkplace(t, team.Alice)
	claude := withFakeClaude(t, alice)
	alice.WriteFile(claudeFile, strings.ReplaceAll(transcriptOf(t, proto.Claude), `"cwd":"/srv/shop"`, `"cwd":"`+alice.Dir+`"`))
	alice.Run("sessions", "capture", "claude")
	alice.Run("sessions", "sync", "--full")
	alice.Run("sessions", "share", claudeID, "--team", "--continue")
	flags := []string{claudeID, "--room", "demo", "--agent", "helper", "--workplace", w.origin}
	alice.Fails(2, "not both", slices.Concat([]string{"sessions", "bind", "--conversation", "c"}, flags)...)
	team.Bob.Fails(4, "custodian", append([]string{"sessions", "bind"}, flags...)...)
	post := func(path, body string) string {
		request, _ := http.NewRequest(http.MethodPost, w.origin+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+w.token)
		response, err := http.DefaultClient.Do(request)
		orFatal(t, err)
		defer response.Body.Close()
		var answer json.RawMessage
		orFatal(t, json.NewDecoder(response.Body).Decode(&answer))
		return string(answer)
	}
	post("/bindings", alice.Run(append([]string{"sessions", "bind", "--json"}, flags...)...))
	turn := func(access, body, want string) {
		if t.Helper(); !strings.Contains(post("/messages/demo:dm:helper/turns?as=dana&access="+access, body), want) {
			t.Errorf("%s with %s: %s", body, access, post("/messages/demo:dm:helper/turns?as=dana&access="+access, body))
		}
	}
	pane := alice.Run("new", "fix", "--", "sh", "-c", claude+"; exec sh")
	alice.WaitScreen(pane, "ran with")
	turn("view", `{"text":"no"}`, "only reads")
	turn("control", `{"text":" !rm -rf ."}`, "as a command")
	alice.Run("notify", "--pane", pane, "--state", "needs-you")
	turn("control", `{"text":"y"}`, "custodian's answer")
	alice.Run("notify", "--pane", pane, "--state", "unknown")
	turn("control", `{"text":"once","key":"k"}`, `"via":"pane"`)
	turn("control", `{"text":"once","key":"k"}`, `"via":"pane"`)
	alice.Run("send", pane, "exit", "--enter", "--force")
	alice.WaitScreen(pane, "ready>")
	if heard := alice.ReadFile(claudeFile); strings.Count(heard, "heard ") != 1 || !strings.Contains(heard, "heard once") {
		t.Errorf("the agent was sent %s", heard)
	}
	if opened := w.fetch(http.MethodGet, "/messages/demo:dm:helper/open?as=dana"); !strings.Contains(opened, "backoff") || len(fleettest.JSON[[]proto.Chat](alice, "chat", "ls")) != 0 {
		t.Errorf("opening gave %s, or started something", opened)
	}
	turn("control", `{"text":"say not to the shell"}`, `"via":"chat"`)
	waitChat(t, alice, "claude", "done", func(c proto.Chat) bool { return c.State == proto.Done })
	if said := alice.Run("chat", "transcript", "claude"); !strings.Contains(said, "guest:dana@example (teammate)") || strings.Contains(alice.Run("screen", pane), "shell") {
		t.Errorf("the chat has %s", said)
	}

	t.Run("in a browser", func(t *testing.T) {
		page := fleettest.OpenPage(t, fleettest.NewChromium(t), w.origin+"/messages/demo:dm:helper?as=dana&access=control", "")
		page.Wait("Why does the checkout retry", "heard once", "Send")
		appendTo(t, filepath.Join(alice.Dir, claudeFile), promptLine("<b>live</b>"))
		page.Wait("<b>live</b>")
		alice.Run(append([]string{"sessions", "unbind"}, flags...)...)
		page.Wait("no longer bound")
	})
}

func TestConsoleFindsReadsSharesAndContinuesASession(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice := team.Alice
	withFakeClaude(t, alice)
	text := strings.ReplaceAll(transcriptOf(t, proto.Claude), `"cwd":"/srv/shop"`, `"cwd":"`+alice.Dir+`"`)
	for i := range 1200 {
		text += promptLine(fmt.Sprint("step", i, "."))
	}
	path := alice.WriteFile(claudeFile, text)
	x := alice.Terminal(80, 24)
	x.Type("6")
	x.Wait("No sessions yet", "1 Machines")
	x.Type("C")
	x.Wait("[ ] claude")
	x.Type(" \t\x1b[D\r")
	x.Wait("Fix the checkout's retry loop", "has its transcript", "█")
	x.Type("]")
	x.Wait("[by day]", "2026-12-28", "████ 557")
	x.Type("fstep600\r")
	x.Wait(`Sessions: "step600"`, "step600.")
	x.Type("\r")
	x.Wait("step600.", "step601.", "more below")
	x.Type("g")
	x.Wait("Why does the checkout retry")
	x.Type("G")
	x.Wait("step1199.")
	appendTo(t, path, promptLine("just now"))
	x.Wait("just now")
	x.Type("sbob\r")
	x.Wait("shared with bob")
	y := team.Bob.Terminal(100, 24)
	y.Type("6")
	y.Wait("alice", "read only")
	y.Type("c")
	y.Wait("ask alice to let you continue")
	x.Type("c\r")
	x.Wait("Panes ─", "ran with: --resume")
	quitConsole(t, x)
}

func TestWhatIsLeftOutStaysOutAndIsListedOnce(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice := team.Alice
	alice.WriteFile(claudeFile, transcriptOf(t, proto.Claude))
	for i := range 120 { // at one moment, so that some share a place
		alice.WriteFile(fmt.Sprint(".claude/projects/p/", i, ".jsonl"), `{"type":"user","cwd":"/w","timestamp":"2026-01-01T00:00:00Z","message":{"content":"alike"}}`)
	}
	alice.WriteFile(".claude/projects/p/long.jsonl", `{"type":"user","cwd":"/w","message":{"content":"`+strings.Repeat("filler ", 200_000)+`ending"}}`)
	alice.Run("sessions", "capture", "claude")
	alice.Run("sessions", "sync", "--full", "--exclude", "/srv/shop")
	made := fleettest.JSON[proto.Continued](alice, "sessions", "continue", claudeID, "--as", "codex", "--cwd", ".", "--no-open")
	if c := capture(alice, "sync"); c.Synced != 121 || c.Sessions != 123 || len(made.Notes) != 1 {
		t.Errorf("after continuing one that is left out: %+v, %+v", c, made)
	}
	if page, err := alice.Client().CatalogSessions(t.Context(), proto.SessionQuery{Text: "ending"}); len(page.Sessions) != 1 {
		t.Errorf("the end of a long line finds %+v, %v", page, err)
	}
	request, _ := http.NewRequest(http.MethodPost, alice.Status().Server+proto.RouteLogs, strings.NewReader(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"attributes":[
		{"key":"session.id","value":{"stringValue":"`+claudeID+`"}},{"key":"output_tokens","value":{"intValue":97}}]}]}]}]}`))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + alice.Run("sessions", "token", "new", "t")}}
	response, err := http.DefaultClient.Do(request)
	orFatal(t, err)
	response.Body.Close()
	if rows := fleettest.JSON[[]proto.UsageRow](alice, "sessions", "usage", "--by", "person"); response.StatusCode != http.StatusOK || rows[0].OutputTokens != 97 {
		t.Errorf("with telemetry of it (%s), the usage is %+v", response.Status, rows)
	}
	seen := map[string]int{}
	for q, more := (proto.SessionQuery{Limit: 1}), true; more; {
		page, err := alice.Client().Sessions(t.Context(), q)
		orFatal(t, err)
		for _, s := range page.Sessions {
			seen[s.NativeID]++
		}
		q.After, more = page.Next, page.Next != 0
	}
	if len(seen) != 123 || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
		t.Errorf("the pages have %v", seen)
	}
}
