package native

import (
	"cmp"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

type codexUsage struct {
	Input      tokens `json:"input_tokens"`
	Cached     tokens `json:"cached_input_tokens"`
	CacheWrite tokens `json:"cache_write_input_tokens"`
	Output     tokens `json:"output_tokens"`
}

// neutral takes the cached tokens out of the input, which Codex has them in.
func (u *codexUsage) neutral() *proto.Usage {
	if u == nil {
		return nil
	}
	return &proto.Usage{InputTokens: int64(max(u.Input-u.Cached-u.CacheWrite, 0)), OutputTokens: int64(u.Output), CacheReadTokens: int64(u.Cached), CacheWriteTokens: int64(u.CacheWrite)}
}

// codexSetting has the fields of the records that are not conversation.
type codexSetting struct {
	ID     string `json:"id"`
	Dir    string `json:"cwd"`
	Model  string `json:"model"`
	Type   string `json:"type"`
	Turns  int    `json:"num_turns"`
	Forked string `json:"forked_from_id"`
	Git    struct {
		Branch string `json:"branch"`
	} `json:"git"`
	Info struct {
		Total *codexUsage `json:"total_token_usage"`
		Last  *codexUsage `json:"last_token_usage"`
	} `json:"info"`
	Thread  *codexUsage       `json:"thread_token_usage"`
	Usage   *codexUsage       `json:"usage"`
	Message json.RawMessage   `json:"message"`
	History []json.RawMessage `json:"replacement_history"`
}

type codexItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Role      string          `json:"role"`
	Content   json.RawMessage `json:"content"`
	Summary   json.RawMessage `json:"summary"`
	Name      string          `json:"name"`
	CallID    string          `json:"call_id"`
	Arguments json.RawMessage `json:"arguments"`
	Input     json.RawMessage `json:"input"`
	Action    json.RawMessage `json:"action"`
	Output    json.RawMessage `json:"output"`
	Tools     json.RawMessage `json:"tools"`
	Namespace string          `json:"namespace"`
	Prompt    string          `json:"revised_prompt"`
	Result    string          `json:"result"`
}

// usageRecord repeats what the events say of usage, and counts only in a file that has none of those.
const usageRecord = "token_usage_record"

func (l *line) readCodex(payload json.RawMessage) {
	if l.kind == "response_item" {
		if l.items = codexItems(payload); l.items != nil {
			l.harness = proto.Codex
		}
		return
	}
	var s codexSetting
	if decode(payload, &s) != nil && l.kind != "event_msg" {
		return
	}
	switch l.kind {
	case "session_meta":
		l.session, l.dir, l.branch, l.forked = s.ID, s.Dir, s.Git.Branch, s.Forked != ""
	case "turn_context":
		l.dir, l.model = s.Dir, s.Model
	case "event_msg":
		l.usage, l.last = s.Info.Total.neutral(), s.Info.Last.neutral()
		if s.Type == "thread_rolled_back" {
			l.undoes = s.Turns
		}
	case usageRecord:
		l.usage, l.last = s.Thread.neutral(), s.Usage.neutral()
	case "compacted":
		l.readCompaction(s)
	case "world_state":
	default:
		return
	}
	l.harness = proto.Codex
}

// readCompaction makes a digest of what replaces the history. One that is encrypted stands for nothing here.
func (l *line) readCompaction(s codexSetting) {
	message := textOf(s.Message)
	var kept []string
	for _, raw := range s.History {
		for _, it := range codexItems(raw) {
			switch it.kind {
			case foreign:
				return
			case prompt, answer:
				kept = append(kept, it.text)
			}
		}
	}
	text := strings.Join(kept, "\n\n")
	if !strings.Contains(text, message) {
		text = strings.TrimSpace(text + "\n\n" + message)
	}
	if text != "" {
		l.compacts, l.items = true, []item{{kind: digest, text: text}}
	}
}

// codexItems returns nil for an item that cannot be read.
func codexItems(payload json.RawMessage) []item {
	var c codexItem
	if decode(payload, &c) != nil {
		return nil
	}
	switch id := cmp.Or(c.CallID, c.ID); {
	case c.Type == "message":
		return codexMessage(c)
	case c.Type == "reasoning":
		return []item{{kind: thought, text: resultOf("", c.Summary).text}}
	case strings.HasSuffix(c.Type, "_output"):
		if len(c.Output) == 0 {
			c.Output = c.Tools
		}
		return []item{resultOf(id, c.Output)}
	case c.Type == "image_generation_call" && c.Result != "":
		return []item{{kind: call, id: id, name: "image_generation", input: c.Prompt}, {kind: result, id: id, images: []string{"data:image/png;base64," + c.Result}}}
	case strings.HasSuffix(c.Type, "_call"):
		if c.Namespace != "" {
			c.Name = strings.TrimSuffix(c.Namespace, "__") + "__" + c.Name
		}
		return []item{{kind: call, id: id, name: cmp.Or(c.Name, strings.TrimSuffix(c.Type, "_call")), input: cmp.Or(textOf(c.Arguments), textOf(c.Input), textOf(c.Action))}}
	}
	return []item{{kind: foreign, name: c.Type}}
}

func codexMessage(c codexItem) []item {
	items := []item{}
	for _, b := range blocksOf(c.Content) {
		it := item{kind: prompt, text: b.Text}
		switch url := b.image(); {
		case c.Role == "developer" || c.Role == "system":
			it = item{kind: injected}
		case url != "":
			it.images = []string{url}
		case !b.isText():
			it = item{kind: foreign, name: b.Type}
		case c.Role == "assistant":
			it.kind = answer
		case startsWithAny(b.Text, "# AGENTS.md instructions") || onlyIn(b.Text, "environment_context", "user_instructions", "turn_aborted", "skill", "recommended_plugins"):
			it = item{kind: injected}
		default:
			it.untitled = startsWithAny(b.Text, "<user_shell_command>", "<subagent_notification>", "<image", "</image>")
		}
		items = append(items, it)
	}
	return items
}

// CodexTitles is the file beside Codex's sessions folder that names them.
const CodexTitles = "session_index.jsonl"

// Titles reads that file from where f is, and passes each id and title on. A later one replaces an earlier.
func Titles(f *File, take func(id, title string)) error {
	for f.Next() {
		var entry struct {
			ID   string `json:"id"`
			Name string `json:"thread_name"`
		}
		if decode(f.Line(), &entry) == nil && entry.ID != "" {
			take(strings.Clone(entry.ID), titleOf(entry.Name))
		}
	}
	return f.Err()
}
