package scripted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

type turn struct {
	ctx context.Context
	*agent
	session acp.SessionId
}

func (t turn) send(updates ...acp.SessionUpdate) {
	for _, u := range updates {
		_ = t.conn.SessionUpdate(context.WithoutCancel(t.ctx), acp.SessionNotification{SessionId: t.session, Update: u}) // its client has gone
	}
}

func (t turn) say(text string) { t.send(acp.UpdateAgentMessageText(text)) }

// play plays one step of a prompt, in which " && " comes between steps. What is no step is said back.
func (t turn) play(step, earlier string) error {
	verb, rest, _ := strings.Cut(step, " ")
	count, _ := strconv.Atoi(rest) // only some take one
	switch verb {
	case "say":
		t.say(rest)
	case "recall":
		t.say("I remember: " + strings.Join(strings.Split(strings.TrimSpace(earlier), "\n"), "; "))
	case "run":
		out, _ := exec.CommandContext(t.ctx, "sh", "-c", rest).CombinedOutput() // the output says how it went
		t.say(string(out))
	case "many":
		for i := range count {
			t.say(fmt.Sprintf("line %d\n\n", i+1))
		}
	case "ticks": // each piece is the time at which it was sent
		for range count {
			time.Sleep(10 * time.Millisecond)
			t.say(strconv.FormatInt(time.Now().UnixNano(), 10))
		}
	case "hold": // until there is a file of that name in its state, or a cancel
		for _, err := os.Stat(filepath.Join(t.dir, rest)); err != nil && t.ctx.Err() == nil; _, err = os.Stat(filepath.Join(t.dir, rest)) {
			time.Sleep(5 * time.Millisecond)
		}
	case "hang":
		time.Sleep(10 * time.Minute)
	case "crash":
		fmt.Fprintln(os.Stderr, "fatal: out of cheese")
		os.Exit(3)
	case "refuse":
		return errors.New("the model is overloaded")
	case "garbage":
		_, err := os.Stdout.WriteString("Loading plugins\x1b[2J…\n\x00\xff\xfe\n{\"jsonrpc\":\n[1,2]\n\r\n")
		return err
	case "huge": // so many MB
		return t.sayHuge(count)
	case "escape":
		const evil = "\x1b]0;owned\a\x1b]52;c;b3duZWQ=\a\x1b[2J\x9b2J\u202e&#27;[41m"
		t.send(
			acp.UpdateAgentMessageText("before"+evil+"\x1b"), acp.UpdateAgentMessageText("]0;owned\a [link](x"+evil+") after"), acp.UpdateAgentThoughtText(evil),
			acp.UpdatePlan(acp.PlanEntry{Content: evil, Priority: "low", Status: "pending"}),
			acp.StartToolCall("e", evil, acp.WithStartContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(evil)), acp.ToolDiffContent(evil, evil)})),
		)
	case "ask":
		return t.ask(rest)
	case "tour":
		t.tour()
	default:
		for word := range strings.SplitAfterSeq("You said: "+step, " ") {
			t.say(word)
		}
	}
	return nil
}

// sayHuge writes its message by hand. Under the race detector the SDK would take most of a minute over it.
func (t turn) sayHuge(megabytes int) error {
	const piece = `é\"0123456\n`
	_, err := fmt.Printf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}}}`+"\n",
		t.session, strings.Repeat(piece, megabytes*1e6/len(piece)))
	return err
}

func (t turn) ask(command string) error {
	input, _ := json.Marshal(map[string]string{"command": command}) // strings
	t.send(acp.StartToolCall("c", "Run a command", acp.WithStartKind(acp.ToolKindExecute), acp.WithStartRawInput(json.RawMessage(input))))
	answer, err := t.conn.RequestPermission(context.WithoutCancel(t.ctx), acp.RequestPermissionRequest{
		SessionId: t.session, ToolCall: acp.ToolCallUpdate{ToolCallId: "c"},
		Options: []acp.PermissionOption{
			{OptionId: "always", Name: "Always allow", Kind: acp.PermissionOptionKindAllowAlways},
			{OptionId: "yes", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "no", Name: "Reject", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	if chosen := answer.Outcome.Selected; chosen != nil {
		t.send(acp.UpdateToolCall("c", acp.WithUpdateStatus(acp.ToolCallStatusCompleted)))
		t.say("The answer was " + string(chosen.OptionId) + ".")
	}
	return err
}

// tour makes one of everything that a chat draws.
func (t turn) tour() {
	dir, _ := os.Getwd() // it has one
	file := filepath.Join(dir, "retry.go")
	t.send(
		acp.UpdateAgentThoughtText("The loop never sleeps."),
		acp.UpdatePlan(acp.PlanEntry{Content: "Find the loop", Priority: "high", Status: "completed"}, acp.PlanEntry{Content: "Add a pause", Priority: "high", Status: "in_progress"}),
		acp.StartToolCall("r", "Read "+file, acp.WithStartKind(acp.ToolKindRead)),
		acp.UpdateToolCall("r", acp.WithUpdateStatus(acp.ToolCallStatusCompleted), acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock("12 lines in " + dir))})),
		acp.StartToolCall("w", "Edit retry.go", acp.WithStartKind(acp.ToolKindEdit), acp.WithStartStatus(acp.ToolCallStatusCompleted),
			acp.WithStartContent([]acp.ToolCallContent{acp.ToolDiffContent(file, "for {\n\ttry()\n\tpause(delay)\n}\n", "for {\n\ttry()\n\tcontinue\n}\n")})),
	)
	const answer = "## Fixed\n\nThe loop now **backs off**, by `delay`; see [the notes](https://example.com/retry).\n\n" +
		"- first try\n- later tries\n\n```go\npause(delay)\n```\n\n| try | wait |\n| --- | --- |\n| 1 | 100 ms |\n"
	for rest := answer; rest != ""; rest = rest[min(len(rest), 7):] {
		t.say(rest[:min(len(rest), 7)])
	}
}
