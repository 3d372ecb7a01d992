// Package hooks turns the events that agents hand to `purser hook` into what a pane is doing.
package hooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/purserhq/purser/proto"
)

// The agents that have hooks.
const (
	Claude = "claude"
	Codex  = "codex"
	Gemini = "gemini"
)

// maxEvent is generous because an event holds the whole of a tool's input and output.
const maxEvent = 16 << 20

// event holds what is used of any agent's event.
type event struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	Subagent   string `json:"agent_id"`

	Source  string `json:"source"`
	Trigger string `json:"trigger"`

	Tool        string  `json:"tool_name"`
	Input       subject `json:"tool_input"`
	Interrupted bool    `json:"is_interrupt"`

	Kind    string  `json:"notification_type"`
	Message string  `json:"message"`
	Details subject `json:"details"`

	LastMessage  string     `json:"last_assistant_message"`
	Response     string     `json:"prompt_response"`
	Background   []struct{} `json:"background_tasks"`
	Error        string     `json:"error"`
	ErrorDetails string     `json:"error_details"`
}

// Read reads one event, and reports whether it says anything of the pane.
func Read(agent string, r io.Reader) (proto.NotifyArgs, bool) {
	var e event
	err := json.NewDecoder(io.LimitReader(r, maxEvent)).Decode(&e)
	if _, onlyAField := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !onlyAField {
		return proto.NotifyArgs{}, false
	}
	state, text := e.meaning()
	if state == "" || e.Subagent != "" && state != proto.NeedsYou {
		return proto.NotifyArgs{}, false
	}
	return proto.NotifyArgs{State: state, Text: firstWords(text), Hook: &proto.Hook{
		Agent: agent, Event: e.Name, Session: proto.Clean(e.Session, proto.MaxTitle), Transcript: proto.Clean(e.Transcript, maxPath),
		Call:   e.call(),
		Repeat: e.Name == "Notification" && (e.Kind == "idle_prompt" || e.Kind == "permission_prompt"),
		Ends:   e.Name == "SessionEnd",
	}}, true
}

const maxPath = 4096

// call goes by the tool and its subject, since a request for permission has no id for the use.
func (e event) call() string {
	if e.Tool == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(e.toolUse()))
	return hex.EncodeToString(sum[:8])
}

// meaning returns no state for an event that changes nothing. The agents' names for events do not clash.
func (e event) meaning() (proto.State, string) {
	switch e.Name {
	case "SessionStart":
		if e.Source != "compact" { // which comes in the middle of a turn
			return proto.Idle, ""
		}
	case "UserPromptSubmit", "BeforeAgent", "PostToolUse", "AfterTool", "ElicitationResult":
		return proto.Working, ""
	case "PreToolUse", "BeforeTool":
		if e.Tool == "AskUserQuestion" {
			return proto.NeedsYou, e.toolUse()
		}
		return proto.Working, e.toolUse()
	case "PostToolUseFailure":
		if e.Interrupted { // the turn may be over, and no Stop would say so
			return proto.Unknown, ""
		}
		return proto.Working, ""
	case "PermissionRequest":
		return proto.NeedsYou, cmp.Or(e.toolUse(), "needs permission")
	case "Elicitation":
		return proto.NeedsYou, cmp.Or(e.Message, "has a question")
	case "Notification":
		return e.notification()
	case "Stop", "AfterAgent":
		if n := len(e.Background); n > 0 {
			return proto.Working, fmt.Sprint("background tasks still running: ", n)
		}
		return proto.Done, cmp.Or(e.LastMessage, e.Response)
	case "StopFailure":
		return proto.Failed, labelled(strings.ReplaceAll(cmp.Or(e.Error, "error"), "_", " "), cmp.Or(e.ErrorDetails, e.LastMessage))
	case "PreCompact":
		if e.Trigger == "manual" { // an automatic one is part of a turn
			return proto.Working, "compacting"
		}
	case "PostCompact":
		if e.Trigger == "manual" {
			return proto.Idle, ""
		}
	case "Interrupt":
		return proto.Idle, ""
	case "SessionEnd":
		return proto.Unknown, ""
	}
	return "", ""
}

func (e event) notification() (proto.State, string) {
	switch e.Kind {
	case "permission_prompt", "elicitation_dialog", "elicitation_url_dialog", "agent_needs_input":
		return proto.NeedsYou, e.Message
	case "ToolPermission":
		return proto.NeedsYou, labelled(e.Message, e.Details.String())
	case "elicitation_complete", "elicitation_response":
		return proto.Working, ""
	case "idle_prompt": // its message says that input is needed, which it is not
		return proto.Done, ""
	}
	return "", ""
}
