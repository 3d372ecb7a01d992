package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/scripted"
	"github.com/purserhq/purser/proto"
)

// scriptedAgent is the command of an agent whose state is the folder "agent" of a home.
func scriptedAgent(h *fleettest.Home, flags ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, scripted.Command, "--state", filepath.Join(h.Dir, "agent")}, flags...)
}

// scriptedProfile writes the settings of a home: the profile "script", with more lines.
func scriptedProfile(h *fleettest.Home, more string, flags ...string) {
	command, _ := json.Marshal(scriptedAgent(h, flags...))
	h.WriteFile("state/config.toml", fmt.Sprintf("[profiles.script]\ncommand = %s\n%s\n", command, more))
}

func newChat(h *fleettest.Home, name string, flags ...string) string {
	return h.Run(slices.Concat([]string{"chat", "new", name, "--"}, scriptedAgent(h, flags...))...)
}

func waitChat(t *testing.T, h *fleettest.Home, chat, what string, wanted func(proto.Chat) bool) (c proto.Chat) {
	t.Helper()
	fleettest.Until(t, chat+" to be "+what, func() (bool, any) {
		var err error
		c, err = h.Client().Chat(t.Context(), chat)
		return err == nil && wanted(c), []any{c, err}
	})
	return c
}

func inPhase(phase proto.Phase) func(proto.Chat) bool {
	return func(c proto.Chat) bool { return c.Phase == phase && c.State != proto.Working }
}

func isAsking(c proto.Chat) bool { return c.Asking != nil }

// waitTranscript waits until a transcript has each text, in that order.
func waitTranscript(t *testing.T, h *fleettest.Home, chat string, texts ...string) (all string) {
	t.Helper()
	fleettest.Until(t, fmt.Sprintf("the transcript to have %q", texts), func() (found bool, _ any) {
		r := h.Try("chat", "transcript", chat)
		rest := r.Stdout
		for _, text := range texts {
			if _, rest, found = strings.Cut(rest, text); !found {
				break
			}
		}
		all = r.Stdout
		return found, r.Stderr + all[max(len(all)-3000, 0):]
	})
	return all
}

// checkWhole sees that a transcript's records are numbered without a gap, and that each prompt has one end.
func checkWhole(t *testing.T, h *fleettest.Home, chat string, prompts int) {
	t.Helper()
	turns := map[uint64]string{}
	for i, r := range fleettest.JSON[[]proto.ChatRecord](h, "chat", "transcript", chat, "--all") {
		if r.Seq != uint64(i+1) {
			t.Fatalf("record %d has the number %d", i+1, r.Seq)
		} else if r.Turn != 0 && (r.Kind == proto.RecordPrompt || r.Kind == proto.RecordEnd) {
			turns[r.Turn] += string(r.Kind)
		}
	}
	for turn := range uint64(prompts) {
		if turns[turn+1] != "promptend" || len(turns) != prompts {
			t.Fatalf("of %d prompts, the turns are %v", prompts, turns)
		}
	}
}

func wantAnswer(t *testing.T, h *fleettest.Home, chat, prompt, want string) {
	t.Helper()
	if got := h.Run("chat", "prompt", chat, prompt, "--wait"); got != want {
		t.Errorf("%q was answered %.300q, want %q", prompt, got, want)
	}
}

func TestAChatIsPromptedQueuedCancelledAndClosed(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	scriptedProfile(h, "")
	id := h.Run("chat", "new", "fix", "--profile", "Script")
	h.Fails(1, "already a chat named fix", "chat", "new", "fix", "--profile", "script")
	h.Fails(3, "did you mean script", "chat", "new", "--profile", "scrip")
	h.Fails(3, "did you mean fix", "chat", "prompt", "fox", "x")
	h.Fails(2, "empty", "chat", "prompt", "fix", " \n")
	h.Fails(5, "128 KiB", "chat", "prompt", "fix", "--file", h.WriteFile("long", strings.Repeat("x", proto.MaxPrompt+1)))
	h.Fails(5, "purser chat clear", "chat", "prompt", "fix", " /Clear")
	wantAnswer(t, h, id, "hello there", "You said: hello there")
	h.Run("chat", "prompt", "fix", "--wait", "--file", h.WriteFile("p", "\ufeffsay one\r\ntwo\r\n"))
	h.Run("chat", "prompt", "fix", "tour", "--wait")
	waitTranscript(t, h, "fix", "  one\n  two\n", "The loop never sleeps.", "[x] Find the loop", "[completed] Edit retry.go", "retry.go +1 -1", "-\tcontinue", "+\tpause(delay)", "## Fixed")

	h.Run("chat", "prompt", "fix", "say waiting && hold first")
	h.Run("chat", "prompt", "fix", "say second && hold never")
	if queued := fleettest.JSON[proto.Prompted](h, "chat", "prompt", "fix", "say third"); queued.Ahead != 2 || queued.Turn != 6 {
		t.Errorf("the third is %+v", queued)
	}
	if r := h.Try("chat", "prompt", "fix", "say fourth", "--timeout", "0.1s"); r.Code != 124 {
		t.Errorf("a timeout: %+v", r)
	}
	h.WriteFile("agent/first", "")
	waitTranscript(t, h, "fix", "(agent)", "  second")
	h.Run("chat", "cancel", "fix")
	waitTranscript(t, h, "fix", "  waiting", "  second", "-- cancelled by", "  third", "  fourth")
	waitChat(t, h, "fix", "done", func(c proto.Chat) bool { return c.State == proto.Done && c.Attention && c.Message == "fourth" })
	h.Run("attention", "ack", "fix")
	if last := fleettest.JSON[[]proto.ChatRecord](h, "chat", "transcript", "fix", "--limit", "2"); len(last) != 2 || last[0].Text != "fourth" || h.Run("status") != "all quiet" {
		t.Errorf("the last records are %+v, and the status %s", last, h.Run("status"))
	}

	following := fleettest.Background(t, h.Command("chat", "transcript", "fix", "--follow"))
	h.Run("chat", "prompt", "fix", "hold never")
	h.Run("chat", "prompt", "fix", "say unsent")
	pid := waitChat(t, h, "fix", "followed", func(c proto.Chat) bool { return len(c.Here) == 1 && len(c.Queue) == 1 }).PID
	h.Run("chat", "close", "fix")
	if r := following.Wait(); r.Code != 0 || !strings.Contains(r.Stdout, "not sent: the chat was closed") || fleettest.Alive(pid) || h.Run("chat", "ls", "--json") != "[]" {
		t.Errorf("following ended with %+v, and the agent is alive: %t", r, fleettest.Alive(pid))
	}
	h.Run("daemon", "restart")
	checkWhole(t, h, "fix", 9)
	h.Fails(3, "no chat", "chat", "prompt", "fix", "x")
	h.Run("chat", "close", "fix", "--forget")
	if _, err := os.Stat(h.State.Path("chats", id)); err == nil {
		t.Error("its transcript is still there")
	}
}

func TestAPermissionRequestWaitsForAHost(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, carol := team.Alice, team.Bob, team.Add("carol")
	newChat(alice, "fix")
	if r := alice.Try("chat", "share", "fix", "--to", "bob"); !strings.Contains(r.Stderr, "bob's prompts run with the agent's own permissions") {
		t.Errorf("sharing said %+v", r)
	}
	alice.Run("grant", "alpha", "--to", "carol", "--caps", "operate", "--on", "*")
	waiting := fleettest.Background(t, bob.Command("chat", "prompt", "alpha/fix", "ask rm -rf build", "--wait"))
	ask := waitChat(t, alice, "fix", "asking", isAsking).Asking
	fleettest.Until(t, "the fleet's queue", func() (bool, any) {
		queue := carol.Run("attention", "--fleet")
		return strings.Contains(queue, "alpha/fix  needs-you") && strings.Contains(queue, "asks permission: Run a command"), queue
	})
	if shown := carol.Run("chat", "permit", "alpha/fix"); !strings.Contains(shown, "rm -rf build") || !strings.Contains(shown, "3  Reject") || bob.Run("attention", "--fleet", "--json") != "[]" {
		t.Errorf("the request is shown as %s", shown)
	}
	if _, err := bob.Client().Permit(t.Context(), "alpha/fix", proto.PermitArgs{Ask: ask.ID, Option: "2"}); proto.CodeOf(err) != proto.CodeDenied {
		t.Errorf("a teammate's answer: %v", err)
	} else if _, err := alice.Client().Permit(t.Context(), "fix", proto.PermitArgs{Ask: "q_another", Option: "2"}); proto.CodeOf(err) != proto.CodeChanged {
		t.Errorf("an answer to another request: %v", err)
	}
	carol.Run("chat", "permit", "alpha/fix", "Allow", "--ask", ask.ID)
	if r := waiting.Wait(); r.Stdout != "The answer was yes.\n" || !strings.Contains(r.Stderr, "the chat's host must answer") {
		t.Errorf("the teammate got %+v", r)
	}
	bob.Run("chat", "prompt", "alpha/fix", "ask again")
	waitChat(t, alice, "fix", "asking", isAsking)
	bob.Run("chat", "cancel", "alpha/fix")
	waitTranscript(t, bob, "alpha/fix", "bob (teammate)", "carol answered: Allow", "withdrawn", "cancelled by bob")
	bob.Fails(4, "slash commands", "chat", "prompt", "alpha/fix", "/logout")

	var stamps []string
	for line := range strings.Lines(alice.ReadFile("agent/heard")) {
		type stamped struct {
			Meta   struct{ Purser struct{ Author proto.Author } } `json:"_meta"`
			Prompt []struct{ Text string }
		}
		var m struct {
			Method         string
			Params, Result stamped
		}
		if err := json.Unmarshal([]byte(line), &m); err != nil {
			t.Fatal(err)
		} else if m.Method == "" {
			m.Params = m.Result
		}
		by := m.Params.Meta.Purser.Author
		stamps = append(stamps, fmt.Sprint(m.Method, m.Params.Prompt, by.Name, " ", by.Teammate, " ", proto.IsID(by.ID)))
	}
	if want := []string{
		"initialize[]alice false false", "session/new[]alice false false", "session/prompt[{ask rm -rf build}]bob true true", "[]carol false true",
		"session/prompt[{ask again}]bob true true", "session/cancel[]bob true true", "[]bob true true",
	}; !slices.Equal(stamps, want) {
		t.Errorf("the agent heard %q", stamps)
	}
	if log := alice.Run("audit", "--who", "bob,carol"); !strings.Contains(log, "chat.prompt") || !strings.Contains(log, "Allow: Run a command") || strings.Contains(log, "ask again") {
		t.Errorf("the audit log has\n%s", log)
	}
}

func TestSharingAChatHoweverTheGrantIsMade(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	newChat(alice, "fix")
	newChat(alice, "other")
	wantAnswer(t, alice, "fix", "say first", "first")
	first := waitChat(t, alice, "fix", "there", inPhase(proto.PhaseRunning)).Session
	listed := func(names string) {
		t.Helper()
		fleettest.Until(t, "the server to list "+names, func() (bool, any) {
			var got []string
			for _, c := range fleettest.JSON[[]proto.Chat](bob, "chat", "ls", "--fleet") {
				got = append(got, c.Name+c.Dir+c.Session)
			}
			return strings.Join(got, " ") == names, got
		})
	}
	alice.Run("groups", "add", "ops", "bob")
	alice.Run("grant", "alpha", "--to", "group:ops", "--caps", "interact", "--on", "runtime:fix")
	listed("fix")
	wantAnswer(t, bob, "alpha/fix", "recall", "I remember: say first")
	bob.Fails(3, "no chat", "chat", "transcript", "alpha/other")
	bob.Fails(4, "needs operate", "chat", "new", "alpha/mine", "--", "true")

	alice.Run("chat", "clear", "fix")
	bob.Fails(4, "share it again", "chat", "prompt", "alpha/fix", "x")
	listed("")
	if grants := bob.Run("grants"); !strings.Contains(grants, "runtime:fix (an earlier conversation)") || strings.Contains(alice.Run("access", "runtime:fix"), "bob") {
		t.Errorf("the grants are\n%s", grants)
	}
	alice.Run("approve", bob.Run("request", "alpha/runtime:fix", "--caps", "interact"))
	wantAnswer(t, bob, "alpha/fix", "recall", "I remember:")

	alice.Fails(3, "the chat is as it was", "chat", "switch", "fix", "nonesuch")
	if !strings.Contains(alice.Run("chat", "conversations", "fix"), first) || strings.Contains(bob.Run("chat", "transcript", "alpha/fix"), "first") {
		t.Error("the first conversation is not listed, or is shown")
	}
	alice.Run("chat", "switch", "fix", first)
	bob.Fails(4, "share it again", "chat", "transcript", "alpha/fix")
	grant := alice.Run("chat", "share", "fix", "--to", "bob")
	waitTranscript(t, bob, "alpha/fix", "alice switched the chat", "(earlier prompt)", "say first", "replayed")

	alice.Run("chat", "prompt", "fix", "hold gate")
	alice.Run("chat", "prompt", "fix", "say hosts")
	bob.Run("chat", "prompt", "alpha/fix", "run touch by-bob")
	following := fleettest.Background(t, bob.Command("chat", "transcript", "alpha/fix", "--follow", "--json"))
	waitChat(t, alice, "fix", "joined", func(c proto.Chat) bool { return len(c.Here) == 1 && c.Here[0].Name == "bob" })
	alice.Run("revoke", grant)
	alice.WriteFile("agent/gate", "")
	waitTranscript(t, alice, "fix", "  hosts", "run touch by-bob", "not sent: bob no longer has access")
	if r := following.Wait(); r.Code != 4 || strings.Contains(alice.ReadFile("agent/heard"), "by-bob") {
		t.Errorf("after the revocation: %+v", r)
	}
}

func TestAChatOutlivesItsDaemon(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"reloads": nil, "forgets": {"--plain"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := fleettest.NewHome(t)
			h.With("SECRET=hush").Run(slices.Concat([]string{"chat", "new", "fix", "--"}, scriptedAgent(h, flags...))...)
			wantAnswer(t, h, "fix", "run echo $SECRET", "hush")
			h.Run("chat", "prompt", "fix", "say begun && hang")
			h.Run("chat", "prompt", "fix", "recall")
			waitTranscript(t, h, "fix", "(agent)", "(agent)", "begun")
			before := waitChat(t, h, "fix", "there", func(proto.Chat) bool { return true })
			h.Kill(h.Status().PID)
			if flags == nil {
				waitTranscript(t, h, "fix", "begun", "cut short", "reloaded the conversation", "I remember: run echo $SECRET; say begun && hang")
			} else {
				waitTranscript(t, h, "fix", "begun", "cut short", "cannot reload a conversation", "recall", "not sent: the agent has lost")
				waitChat(t, h, "fix", "saying so", func(c proto.Chat) bool { return strings.Contains(c.Message, "remembers nothing") })
			}
			h.Run("daemon", "restart")
			wantAnswer(t, h, "fix", "say again", "again")
			checkWhole(t, h, "fix", 4)
			if strings.Contains(h.Run("chat", "transcript", "fix"), "replayed") || strings.Count(h.ReadFile("agent/heard"), "say begun") != 1 ||
				strings.Contains(h.ReadFile("state/chats/"+before.ID+"/chat.json"), "SECRET=hush") {
				t.Error("a replay was recorded, a prompt was sent twice, or the environment was stored")
			}
			fleettest.Until(t, "the first agent to end", func() (bool, any) { return !fleettest.Alive(before.PID), before.PID })
		})
	}
}

func TestAForkHasTheConversationAndGoesItsOwnWay(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	parent := newChat(h, "fix")
	wantAnswer(t, h, "fix", "say shared past", "shared past")
	child := h.Run("chat", "fork", "fix")
	wantAnswer(t, h, "fix", "say parent only", "parent only")
	wantAnswer(t, h, "fix-2", "recall", "I remember: say shared past")
	if text := waitTranscript(t, h, child, "shared past", "forked the conversation here"); strings.Contains(text, "parent only") {
		t.Error(text)
	}
	if children := fleettest.JSON[[]proto.Chat](h, "chat", "children", "fix"); len(children) != 1 || children[0].ID != child || children[0].Parent != parent {
		t.Errorf("its children are %+v", children)
	}
	checkWhole(t, h, child, 2)
	newChat(h, "plain", "--plain")
	wantAnswer(t, h, "plain", "say x", "x")
	if r := h.Try("chat", "fork", "plain", "kid"); r.Code != 0 || !strings.Contains(r.Stderr, "cannot fork a conversation") {
		t.Errorf("an agent that cannot fork: %+v", r)
	}
}

func TestAnAgentThatDoesNotStartGivesAClearState(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	scriptedProfile(h, "auth = \"key\"\n[profiles.mute]\ncommand = [\"sleep\", \"600\"]\nstart_timeout = \"0.2s\"", "--key", "API_KEY")
	h.Fails(3, `"nonesuch" was not found`, "chat", "new", "--", "nonesuch")
	h.With("PATH=/nowhere").Fails(3, "npm install -g @agentclientprotocol/codex-acp", "chat", "new", "--profile", "codex")
	h.Fails(3, "does not exist", "chat", "new", "--profile", "script", "--cwd", "nowhere")
	if left := h.Run("chat", "ls", "--json"); left != "[]" {
		t.Errorf("there are %s", left)
	}
	for name, c := range map[string]struct {
		args  []string
		phase proto.Phase
		says  string
	}{
		"dies":  {[]string{"--", "sh", "-c", "echo no such flag >&2; exit 2"}, proto.PhaseFailed, "with exit code 2; a prompt starts it again: no such flag"},
		"mute":  {[]string{"--profile", "mute"}, proto.PhaseFailed, "did not answer within"},
		"login": {append([]string{"--"}, scriptedAgent(h, "--key", "API_KEY")...), proto.PhaseNeedsLogin, "needs a login: log it in"},
	} {
		if r := h.Try(append([]string{"chat", "new", name}, c.args...)...); r.Code != 1 || !strings.Contains(r.Stderr, c.says) || !proto.IsID(strings.TrimSpace(r.Stdout)) {
			t.Errorf("%s: %+v", name, r)
		}
		if now := waitChat(t, h, name, string(c.phase), inPhase(c.phase)); !now.Attention || now.PID != 0 {
			t.Errorf("%s is %+v", name, now)
		}
		h.Fails(1, "not sent: the agent", "chat", "prompt", name, "kept words", "--wait")
		waitTranscript(t, h, name, "kept words")
	}
	h.With("API_KEY=1").Run("chat", "restart", "login")
	wantAnswer(t, h, "login", "say in", "in")
	wantAnswer(t, h, h.Run("chat", "new", "--profile", "script"), "say by auth", "by auth")

	h.Run("chat", "new", "stuck", "--no-wait", "--", "sleep", "600")
	pid := waitChat(t, h, "stuck", "spawned", func(c proto.Chat) bool { return c.PID != 0 }).PID
	h.Run("chat", "cancel", "stuck")
	if waitChat(t, h, "stuck", "stopped", inPhase(proto.PhaseStopped)); fleettest.Alive(pid) {
		t.Error("it runs on")
	}
}

func TestAnAgentThatMisbehavesLosesNoTranscript(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	scriptedProfile(h, `silence_after = "0.3s"`)
	h.Run("chat", "new", "fix", "--profile", "script")
	wantAnswer(t, h, "fix", "say before && garbage && say , after", "before, after")
	if r := h.Try("chat", "prompt", "fix", "huge 50 && say the end", "--wait"); r.Code != 0 || !strings.Contains(r.Stderr, "message of 50 MB") || len(r.Stdout) < 500e3 || !strings.HasSuffix(r.Stdout, "the end\n") {
		t.Errorf("a huge message: exit %d, %d bytes, and %s", r.Code, len(r.Stdout), r.Stderr)
	}
	h.Run("chat", "prompt", "fix", "escape", "--wait")
	for _, args := range [][]string{{"chat", "transcript", "fix"}, {"chat", "transcript", "fix", "--json"}, {"chat", "ls"}} {
		if out := h.Run(args...); strings.ContainsAny(out, "\x1b\a\x00\u009b\u202e") || strings.Contains(out, `\u001b`) {
			t.Errorf("%q printed a control", args)
		}
	}
	for prompt, says := range map[string]string{"say last words && crash": "exit code 3", "refuse": "the model is overloaded"} {
		if r := h.Try("chat", "prompt", "fix", prompt, "--wait"); r.Code != 1 || !strings.Contains(r.Stderr, says) {
			t.Errorf("%s: %+v", prompt, r)
		}
		waitChat(t, h, "fix", "failed", func(c proto.Chat) bool { return c.State == proto.Failed && c.Attention })
	}
	h.Run("chat", "prompt", "fix", "say hanging && hang")
	waitTranscript(t, h, "fix", "(agent)", "\n  hanging")
	hung := waitChat(t, h, "fix", "silent", func(c proto.Chat) bool { return c.Phase == proto.PhaseSilent && c.Attention })
	h.Run("chat", "cancel", "fix")
	wantAnswer(t, h, "fix", "say back", "back")
	waitTranscript(t, h, "fix", "not an ACP message", "4 lines", "last words", "out of cheese", "did not heed the cancel", "reloaded", "back")
	if checkWhole(t, h, "fix", 7); fleettest.Alive(hung.PID) {
		t.Error("the agent that hung runs on")
	}
}
