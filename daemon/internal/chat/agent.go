package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/daemon/internal/profile"
	"github.com/purserhq/purser/proto"
)

const (
	// maxPiece bounds the text of one record of a message.
	maxPiece = 32 << 10
	maxSteps = 200
	// maxTools bounds the calls of one turn whose titles are remembered.
	maxTools = 1000
)

// agent is one run of a chat's agent, and turns what it says into records. It implements [acp.Handler].
type agent struct {
	*acp.Agent
	chat          *Chat
	profile       profile.Profile
	guidance, dir string
	// overflowed says that the transcript can take no more.
	overflowed chan error

	// The rest is under the chat's lock. session is the one that is listened to, and open says that it takes prompts.
	hello     acp.Result
	session   string
	open      bool
	switching *switching
	// lost says that it could not take up the conversation, until the summary does.
	lost string
	// heard is when it last said anything, and said how its last message began.
	heard time.Time
	said  string
	// lastKind and lastMessage are those of the last update that made a record.
	lastKind, lastMessage string
	tools                 map[string]call
	// held is the end of the last piece, while that may be the start of the chat's folder. A teammate is not shown
	// the folder, which can be hidden only if one record has it whole.
	held proto.ChatRecord
	// garbage counts the lines since the last turn's end that were no message, and oversized the messages that were too large.
	garbage, oversized int
	// crowded says that this turn has had its notice of too many permission requests.
	crowded bool
}

// call is what is remembered of a tool call: all but its output and diffs, and how much output has come in pieces.
type call struct {
	proto.Tool
	printed int
	// Until it ends, these are for a permission request to show: the rest of its input, and its text and diffs.
	options, content string
}

// hear notes a sign of life, and reports whether to record what came for a session.
func (a *agent) hear(session string) bool {
	c := a.chat
	if a.heard = time.Now(); c.rec.Phase == proto.PhaseSilent {
		c.rec.Phase, c.rec.Unseen = proto.PhaseRunning, false
		c.publish()
	}
	if a.switching != nil && session == a.switching.session {
		a.goOver()
	}
	if err := c.log.full(); err != nil {
		select {
		case a.overflowed <- fmt.Errorf("the agent was stopped, since %w", err):
		default:
		}
		return false
	}
	return session == a.session && session != ""
}

// Update implements [acp.Handler].
func (a *agent) Update(session string, u acp.Update) {
	var change call
	if strings.HasPrefix(u.SessionUpdate, "tool_call") {
		change = callOf(u, a.dir) // a diff takes too long to hold the lock for
	}
	c := a.chat
	c.mu.Lock()
	defer c.mu.Unlock()
	if !a.hear(session) {
		return
	}
	if slices.Contains([]string{"tool_call", "plan"}, u.SessionUpdate) {
		a.release()
	}
	switch u.SessionUpdate {
	case "agent_message_chunk":
		a.piece(proto.RecordMessage, u)
	case "agent_thought_chunk":
		a.piece(proto.RecordThought, u)
	case "user_message_chunk":
		if a.switching == nil { // only an echo of what is on the transcript
			return
		}
		a.piece(proto.RecordPrompt, u)
	case "tool_call", "tool_call_update":
		if t, changed := a.merge(change); changed {
			c.add(proto.ChatRecord{Kind: proto.RecordTool, Tool: &t})
		}
	case "plan":
		r := proto.ChatRecord{Kind: proto.RecordPlan}
		for _, entry := range u.Entries[:min(len(u.Entries), maxSteps)] {
			r.Plan = append(r.Plan, proto.PlanStep{Text: entry.Content, Status: entry.Status})
		}
		c.add(r)
	case "session_info_update":
		if title := proto.Clean(u.Title, proto.MaxTitle); title != "" {
			c.rec.Title = title
			c.publish()
		}
		return
	default:
		return
	}
	a.lastKind, a.lastMessage = u.SessionUpdate, u.MessageID
}

func (a *agent) piece(kind proto.RecordKind, u acp.Update) {
	text, follows := proto.Unstyled(blockText(u.Block())), a.lastKind == u.SessionUpdate
	r := proto.ChatRecord{Kind: kind, Starts: follows && u.MessageID != a.lastMessage}
	if kind == proto.RecordMessage {
		if !follows || r.Starts {
			a.said = ""
		}
		a.said += proto.CleanText(text, max(maxMessage-len(a.said), 0))
	}
	if text = proto.CleanText(text, len(text)*3); a.held.Text != "" && a.held.Kind == kind && !r.Starts {
		text, r.Starts, a.held.Text = a.held.Text+text, a.held.Starts, ""
	}
	a.release()
	for n := min(len(text), len(a.dir)-1); n > 0 && a.chat.rec.Running != 0; n-- {
		if rest, ok := strings.CutSuffix(text, a.dir[:n]); ok {
			text, a.held = rest, proto.ChatRecord{Kind: kind, Text: a.dir[:n], Starts: r.Starts && rest == ""}
			break
		}
	}
	for ; text != ""; r.Starts = false {
		r.Text = strings.ToValidUTF8(text[:min(len(text), maxPiece)], "")
		text = text[len(r.Text):]
		a.chat.add(r)
	}
}

func (a *agent) release() {
	if a.held.Text != "" {
		a.chat.add(a.held)
		a.held.Text = ""
	}
}

// merge returns a change to a tool call with its title, kind and status, and whether it says anything new.
func (a *agent) merge(change call) (proto.Tool, bool) {
	old, known := a.tools[change.ID]
	t := change.Tool
	t.Title, t.Kind, t.Status = cmp.Or(t.Title, old.Title, t.Kind, "a tool"), cmp.Or(t.Kind, old.Kind), cmp.Or(t.Status, old.Status, "pending")
	if len(a.tools) >= maxTools {
		clear(a.tools)
	}
	now := call{Tool: proto.Tool{Title: t.Title, Kind: t.Kind, Status: t.Status, Input: cmp.Or(t.Input, old.Input)}, printed: old.printed}
	if t.Status != "completed" && t.Status != "failed" {
		now.options, now.content = cmp.Or(change.options, old.options), cmp.Or(change.content, old.content)
	}
	if t.Follows {
		if now.printed += len(t.Output); old.printed > maxToolText {
			t.Output, t.Follows = "", false
		} else if now.printed > maxToolText {
			t.Output += "\n… (the rest is not kept)"
		}
	}
	if a.tools[t.ID] = now; t.Input == old.Input {
		t.Input = ""
	}
	return t, !known || t.Title != old.Title || t.Status != old.Status || t.Input+t.Output != "" || len(t.Diffs) > 0
}

// Garbage implements [acp.Handler]. It is said once a turn, and does not count as a sign of life.
func (a *agent) Garbage(start string) {
	a.chat.mu.Lock()
	defer a.chat.mu.Unlock()
	if a.garbage++; a.garbage == 1 {
		a.chat.notice("the agent printed something that is not an ACP message, which was passed over", start)
	}
}

// Oversized implements [acp.Handler].
func (a *agent) Oversized(size int, dropped bool) {
	a.chat.mu.Lock()
	defer a.chat.mu.Unlock()
	what := fmt.Sprintf("only the first %d MiB of each text in it is kept", acp.MaxString>>20)
	if dropped {
		what = fmt.Sprintf("the limit is %d MiB, so it was passed over", acp.MaxLine>>20)
	}
	if a.oversized++; a.oversized <= maxSteps {
		a.chat.notice(fmt.Sprintf("the agent sent a message of %.0f MB; %s", float64(size)/1e6, what), "")
	}
}

func (a *agent) endTurn() {
	if a.release(); a.garbage > 1 {
		a.chat.notice(fmt.Sprintf("in all, %d lines were not ACP messages", a.garbage), "")
	}
	a.garbage, a.oversized, a.crowded, a.lastKind = 0, 0, false, ""
	clear(a.tools)
}
