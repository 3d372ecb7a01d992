package hooks

import (
	"fmt"
	"strings"
	"testing"
)

// The events here are model-written, from the agents' documented fields.
func TestWhatEventsMean(t *testing.T) {
	for fields, want := range map[string]string{
		`"SessionStart","source":"resume"`:                                             "idle",
		`"SessionStart","source":"compact"`:                                            "",
		`"UserPromptSubmit","prompt":"secret plans"`:                                   "working",
		`"PreToolUse","tool_name":"Edit","tool_input":{"file_path":"/w/a.go"}`:         "working Edit: /w/a.go",
		`"PostToolUseFailure","error":"exit 1"`:                                        "working",
		`"PostToolUseFailure","is_interrupt":true`:                                     "unknown",
		`"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls\nrm x\n"}`: "needs-you Bash: ls ⏎ rm x",
		`"PermissionRequest","tool_name":"odd","tool_input":[1],"new_field":{}`:        "needs-you odd",
		`"PermissionRequest","agent_id":"a1","tool_name":"Bash"`:                       "needs-you Bash",

		`"PreToolUse","tool_name":"AskUserQuestion","tool_input":{"questions":[{"question":"Which?"}]}`:   "needs-you Which?",
		`"Notification","notification_type":"ToolPermission","message":"Shell","details":{"command":"w"}`: "needs-you Shell: w",

		`"Notification","notification_type":"permission_prompt","message":"May I?"`:  "needs-you May I? (repeat)",
		`"Notification","notification_type":"idle_prompt","message":"Waiting"`:       "done (repeat)",
		`"Notification","notification_type":"auth_success"`:                          "",
		`"Notification","notification_type":"elicitation_response"`:                  "working",
		`"PostToolUse","agent_id":"a1"`:                                              "",
		`"Stop","agent_id":"a1"`:                                                     "",
		`"SubagentStop"`:                                                             "",
		`"Stop","last_assistant_message":"All\n\ndone.\u0007","background_tasks":[]`: "done All done.",
		`"Stop","last_assistant_message":null`:                                       "done",
		`"Stop","background_tasks":[{"id":"b"},"c"]`:                                 "working background tasks still running: 2",
		`"StopFailure","error":"rate_limit","error_details":"429"`:                   "failed rate limit: 429",
		`"PreCompact","trigger":"manual"`:                                            "working compacting",
		`"PostCompact","trigger":"manual"`:                                           "idle",
		`"PostCompact","trigger":"auto"`:                                             "",
		`"Interrupt"`:                                                                "idle",
		`"SessionEnd"`:                                                               "unknown (ends)",
		`"BeforeAgent"`:                                                              "working",
		`"AfterAgent","prompt_response":"Fixed."`:                                    "done Fixed.",
		`"SomethingNew"`:                                                             "",
		`"Stop",`:                                                                    "",

		`"Stop","last_assistant_message":"` + strings.Repeat("語", 10000) + `"`:    "done " + strings.Repeat("語", maxMessage/3) + "…",
		`"Stop","last_assistant_message":"` + strings.Repeat("x", maxEvent) + `"`: "",
	} {
		args, says := Read(Claude, strings.NewReader(`{"session_id":"s","transcript_path":"/t","hook_event_name":`+fields+"}"))
		got := strings.TrimSpace(fmt.Sprint(args.State, " ", args.Text))
		if h := args.Hook; says && (h.Agent != Claude || h.Session != "s" || h.Transcript != "/t") {
			t.Errorf("%.100s comes from %+v", fields, h)
		} else if says && h.Repeat {
			got += " (repeat)"
		} else if says && h.Ends {
			got += " (ends)"
		}
		if got != want || says != (want != "") {
			t.Errorf("%.100s means %q, not %q", fields, got, want)
		}
	}
}

func TestWhoseHooksAreBelieved(t *testing.T) {
	// Ancestors are nearest first, and the one with a * is the pane's program.
	for chain, want := range map[string]bool{
		"sh -c hook < claude < *-bash":                                       true,
		"bash -c hook < /v/codex --no-daemon < node /bin/codex < *zsh":       true,
		"sh -c hook < node --max-old-space-size=9 gemini < *node gemini":     true,
		"bash -c hook < /v/codex app-server --listen unix:// < */v/codex":    false,
		"bash -c hook < /v/codex app-server --listen unix:// < init":         false,
		"sh -c hook < claude -p hi < bash -c tool < claude < *bash":          false,
		"sh -c hook < claude < *sh -c claude":                                true,
		"sh -c hook < claude < tmux < init":                                  true,
		"sh -c hook < /v/codex exec < node codex.js < sh -c tool < *claude ": false,
	} {
		var ancestors []process
		pane := -1
		for pid, line := range strings.Split(chain, " < ") {
			if ancestors = append(ancestors, process{pid, strings.Fields(strings.TrimPrefix(line, "*"))}); line[0] == '*' {
				pane = pid
			}
		}
		if believable(ancestors, pane) != want {
			t.Errorf("believing %s should be %t", chain, want)
		}
	}
}
