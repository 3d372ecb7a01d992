package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// hook hands an event to `purser hook`, which must succeed in silence whatever it is.
func hook(t *testing.T, h *fleettest.Home, agent, event string) {
	t.Helper()
	cmd := h.Command("hook", agent)
	cmd.Stdin = strings.NewReader(event)
	if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("the hook printed %q (%v)", out, err)
	}
}

func waitSaying(h *fleettest.Home, pane string, state proto.State, source, message string) proto.Pane {
	return h.WaitPane(pane, string(state)+" by "+source+", saying "+message, func(p proto.Pane) bool {
		return p.State == state && p.Source == source && p.Message == message
	})
}

func TestHooksFollowATurn(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	id := h.Shell("agent", "stty raw -echo; echo up; cat >/dev/null")
	h.WaitScreen(id, "up")
	send := func(fields string, state proto.State, message string) proto.Pane {
		t.Helper()
		hook(t, h.With("PURSER_PANE="+id), "claude", `{"hook_event_name":`+fields+"}")
		return waitSaying(h, id, state, proto.SourceHook, message)
	}
	const reminder = `"Notification","notification_type":"idle_prompt","message":"Waiting for your input"`
	send(`"UserPromptSubmit"`, proto.Working, "")
	done := send(`"Stop","last_assistant_message":"All\nfixed."`, proto.Done, "All fixed.")
	send(`"PostToolUse","agent_id":"late"`, proto.Done, "All fixed.")
	if again := send(reminder, proto.Done, "All fixed."); !again.Attention || !again.Since.Equal(done.Since) {
		t.Errorf("a reminder made %+v of %+v", again, done)
	}
	h.Run("attention", "ack", id)
	send(reminder, proto.Idle, "")
	send(`"PermissionRequest","agent_id":"sub","tool_name":"Bash","tool_input":{"command":"rm x"}`, proto.NeedsYou, "Bash: rm x")
	send(`"Notification","notification_type":"permission_prompt","message":"Needs permission"`, proto.NeedsYou, "Bash: rm x")
	h.Run("send", id, "1")
	waitSaying(h, id, proto.Working, proto.SourceHook, "")
	send(`"StopFailure","error":"overloaded"`, proto.Failed, "overloaded")
}

func TestAHookIsHarmless(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	inside := h.With("PURSER_PANE=p_aaaaaaaaaaaa")
	for _, event := range []string{`{"hook_event_name":"Stop"}`, "", "[", "\xff\x00"} {
		hook(t, h, "codex", event)
		hook(t, inside, "gemini", event)
	}
	for _, args := range [][]string{{"hook"}, {"hook", "other"}, {"hook", "claude", "--new-flag"}} {
		if r := inside.Try(args...); r.Code != 0 || r.Stdout != "" || r.Stderr == "" {
			t.Errorf("purser %q: %+v", args, r)
		}
	}
	if code := inside.Terminal(80, 24, "hook", "claude").Exit(); code != 0 { // its input never ends
		t.Errorf("waiting for an event, it exits with %d", code)
	}
	h.Fails(6, "not running", "daemon", "status")
}

func TestHooksOfASharedServerOrAHelperAreNotBelieved(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	fleettest.Need(t, "bash")
	h.WriteFile("report", `echo '{"hook_event_name":"Stop"}' | purser hook codex; echo reported; read -r _`)
	h.WriteFile("app-server", h.ReadFile("report"))
	h.WriteFile("tool", `bash -c 'exec -a codex bash report'; true`)
	h.WriteFile("parent", "bash tool; true")
	for command, believed := range map[string]bool{"codex bash report": true, "codex bash app-server": false, "claude bash parent": false} {
		id := h.Run("new", "--", "bash", "-c", "exec -a "+command)
		h.WaitScreen(id, "reported")
		if p, err := h.Client().Pane(context.Background(), id); err != nil || (p.State == proto.Done) != believed {
			t.Errorf("under %s the pane is %s (%v)", command, p.State, err)
		}
	}
}

func TestSetupShowsAsksAndUndoes(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	const file, original = "elsewhere/settings.json", "{\n  \"model\": \"m\"\n}\n"
	h = h.With("CLAUDE_CONFIG_DIR=" + filepath.Dir(h.WriteFile(file, original)))
	shown := h.Run("setup", "claude", "--print")
	refusing := h.Terminal(200, 60, "setup", "claude")
	refusing.Wait(`+  "hooks": {`, "[y/N]")
	refusing.Type("n\r")
	if refusing.Exit() != 1 || h.ReadFile(file) != original {
		t.Fatalf("unconfirmed, the file became %s", h.ReadFile(file))
	}
	if applied := h.Run("setup", "claude"); applied != shown || !strings.Contains(h.ReadFile(file), h.Binary+" hook claude") {
		t.Errorf("it showed\n%s\nthen\n%s\nand wrote\n%s", shown, applied, h.ReadFile(file))
	}
	const servers = "elsewhere/.claude.json"
	if entry := `"purser": {"command": "` + h.Binary + `", "args": ["mcp"]`; !strings.Contains(shown, entry) || !strings.Contains(h.ReadFile(servers), entry) {
		t.Errorf("it showed\n%s\nand the servers are\n%s", shown, h.ReadFile(servers))
	}
	if again := fleettest.JSON[struct{ Changed bool }](h, "setup", "claude"); again.Changed {
		t.Error("a second run changed the file")
	}
	if h.Terminal(200, 60, "setup", "claude", "--remove", "--yes").Exit() != 0 || h.ReadFile(file)+h.ReadFile(servers) != original {
		t.Errorf("after removing, the files are %s and %s", h.ReadFile(file), h.ReadFile(servers))
	}
	if r := h.Try("setup", "claude", "--no-mcp"); h.ReadFile(servers) != "" || !strings.Contains(r.Stderr, "Gave Claude Code Purser's hooks.") {
		t.Errorf("with --no-mcp it says %+v, and the servers are %s", r, h.ReadFile(servers))
	}
	h.WriteFile(file, "{\n  model\n}")
	h.Fails(1, "settings.json, line 2", "setup", "claude")
	h.Fails(2, "name claude, codex or gemini", "setup", "opencode")
}

func TestRulesApplyLiveAndOutlastABadEdit(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	const file = "state/rules/mine.toml"
	rule := func(message string) string {
		return "programs = ['mine']\n[[rule]]\nid = 'menu'\nstate = 'needs-you'\nall = ['^Pick one']\nmessage = '" + message + "'\n"
	}
	const redraw = "#!/bin/sh\nstty raw -echo\nwhile printf '\\033[H%b' \"$1\"; do sleep 0.2; done\n"
	h.Run("new", "mine", "--", h.WriteFile("mine", redraw), "Pick one")
	h.Run("new", "builtin", "--", h.WriteFile("claude", redraw), `Do you want to proceed?\r\n❯ 1. Yes\r\n  2. No`)
	waitSaying(h, "builtin", proto.NeedsYou, proto.SourceScreen, "Do you want to proceed?")

	h.WriteFile(file, rule("first"))
	waitSaying(h, "mine", proto.NeedsYou, proto.SourceScreen, "first")
	h.WriteFile(file+".new", rule("second")+"none = ['(']\n")
	if err := os.Rename(filepath.Join(h.Dir, file+".new"), filepath.Join(h.Dir, file)); err != nil {
		t.Fatal(err)
	}
	fleettest.Until(t, "the problem to be told", func() (bool, any) {
		status := h.Run("daemon", "status")
		return strings.Contains(status, "mine.toml, line 7") && !strings.Contains(status, "ceiling"), status
	})
	h.Fails(1, "mine.toml, line 7", "config")
	h.Fails(1, "mine.toml, line 7", "rules")
	h.Run("new", "later", "--", filepath.Join(h.Dir, "mine"), "Pick one")
	waitSaying(h, "later", proto.NeedsYou, proto.SourceScreen, "first")

	h.WriteFile(file, rule("third"))
	waitSaying(h, "mine", proto.NeedsYou, proto.SourceScreen, "third")
	h.WriteFile("state/rules/claude.toml", strings.Replace(h.Run("rules", "show", "claude"), `id = "permission"`, "id = 'permission'\ndisabled = true", 1))
	h.WaitPane("builtin", "unknown", func(p proto.Pane) bool { return p.State == proto.Unknown })
	listed := strings.Join(strings.Fields(h.Run("rules")), " ")
	for _, want := range []string{"claude/permission disabled", "mine/menu needs-you 0 bottom " + filepath.Join(h.Dir, file), "codex/approval needs-you"} {
		if !strings.Contains(listed, want) {
			t.Errorf("%q is not among %s", want, listed)
		}
	}
	h.Fails(3, "only for claude, codex, gemini, opencode", "rules", "show", "mine")
}
