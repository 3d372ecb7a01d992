package native

import (
	"cmp"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

type claudeRecord struct {
	Subtype       string          `json:"subtype"`
	UUID          string          `json:"uuid"`
	Parent        string          `json:"parentUuid"`
	LogicalParent string          `json:"logicalParentUuid"`
	Session       string          `json:"sessionId"`
	Dir           string          `json:"cwd"`
	Branch        string          `json:"gitBranch"`
	Sidechain     bool            `json:"isSidechain"`
	Meta          bool            `json:"isMeta"`
	Digest        bool            `json:"isCompactSummary"`
	Summary       string          `json:"summary"`
	CustomTitle   string          `json:"customTitle"`
	AITitle       string          `json:"aiTitle"`
	Message       json.RawMessage `json:"message"`
	Content       json.RawMessage `json:"content"`
	ForkedFrom    json.RawMessage `json:"forkedFrom"`
	Attachment    struct {
		Type   string          `json:"type"`
		Prompt json.RawMessage `json:"prompt"`
	} `json:"attachment"`
	Compaction struct {
		Preserved json.RawMessage `json:"preservedSegment"`
	} `json:"compactMetadata"`
}

type claudeMessage struct {
	ID      string          `json:"id"`
	Model   string          `json:"model"`
	Content json.RawMessage `json:"content"`
	Usage   *claudeUsage    `json:"usage"`
}

type claudeUsage struct {
	Input      tokens `json:"input_tokens"`
	Output     tokens `json:"output_tokens"`
	CacheRead  tokens `json:"cache_read_input_tokens,omitempty"`
	CacheWrite tokens `json:"cache_creation_input_tokens,omitempty"`
}

func (l *line) readClaude(r claudeRecord) {
	l.uuid, l.parent, l.sidechain = r.UUID, cmp.Or(r.Parent, r.LogicalParent), r.Sidechain
	l.copied = len(r.ForkedFrom) > len("null")
	switch l.kind {
	case "user", "assistant":
		var m claudeMessage
		if decode(r.Message, &m) != nil {
			return
		}
		l.readClaudeMessage(r, m)
	case "summary":
		l.title, l.titleRank = r.Summary, titledBySummary
	case "ai-title":
		l.title, l.titleRank = r.AITitle, titledByModel
	case "custom-title":
		l.title, l.titleRank = r.CustomTitle, titledByPerson
	case "system":
		l.compacts = r.Subtype == "compact_boundary" && len(r.Compaction.Preserved) == 0
		if r.Subtype == "local_command" {
			l.readClaudeMessage(r, claudeMessage{Content: r.Content})
		}
	case "attachment":
		if r.Attachment.Type == "queued_command" { // what the person typed during a turn
			l.readClaudeMessage(r, claudeMessage{Content: r.Attachment.Prompt})
		} else {
			l.items = []item{{kind: injected}}
		}
	case "pr-link", "progress", "file-history-snapshot", "queue-operation", "last-prompt", "permission-mode", "mode", "agent-name", "tag":
	default:
		return
	}
	l.harness, l.session, l.dir, l.branch = proto.Claude, r.Session, r.Dir, r.Branch
}

func (l *line) readClaudeMessage(r claudeRecord, m claudeMessage) {
	if l.reply = m.ID; !strings.HasPrefix(m.Model, "<") { // as the harness signs its own notices
		l.model = m.Model
	}
	if u := m.Usage; u != nil {
		l.usage = &proto.Usage{InputTokens: int64(u.Input), OutputTokens: int64(u.Output), CacheReadTokens: int64(u.CacheRead), CacheWriteTokens: int64(u.CacheWrite)}
	}
	for _, b := range blocksOf(m.Content) {
		it := item{kind: foreign, name: b.Type}
		switch url := b.image(); {
		case b.Type == "thinking" || b.Type == "redacted_thinking":
			it = item{kind: thought, text: b.Thinking}
		case strings.HasSuffix(b.Type, "tool_use"):
			it = item{kind: call, id: b.ID, name: b.Name, input: string(b.Input)}
		case strings.HasSuffix(b.Type, "tool_result"):
			it = resultOf(b.CallID, b.Content)
			it.failed = b.IsError
		case url != "":
			it = item{kind: prompt, images: []string{url}}
		case !b.isText():
		case l.kind == "assistant":
			it = item{kind: answer, text: b.Text}
		case r.Digest:
			it = item{kind: digest, text: b.Text}
		case r.Meta || onlyIn(b.Text, "system-reminder"):
			it = item{kind: injected}
		default:
			it = item{kind: prompt, text: b.Text, untitled: startsWithAny(b.Text, "<command-", "<local-command-", "<bash-", "<ide_", "<task-notification>", "[Request interrupted")}
		}
		l.items = append(l.items, it)
	}
}
