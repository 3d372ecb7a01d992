package native

import (
	"bufio"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
)

type rawValue = json.RawMessage

// claudeVersion is the release whose format is written.
const claudeVersion = "2.1.240"

type claudeWriter struct {
	w     *bufio.Writer
	place Place
	last  *string
}

type claudeLine struct {
	Type          string   `json:"type"`
	Subtype       string   `json:"subtype,omitempty"`
	UUID          string   `json:"uuid"`
	Parent        *string  `json:"parentUuid"`
	LogicalParent *string  `json:"logicalParentUuid,omitempty"`
	Session       string   `json:"sessionId"`
	Timestamp     string   `json:"timestamp"`
	Dir           string   `json:"cwd"`
	Version       string   `json:"version"`
	Sidechain     bool     `json:"isSidechain"`
	UserType      string   `json:"userType"`
	Digest        bool     `json:"isCompactSummary,omitempty"`
	Content       string   `json:"content,omitempty"`
	Compaction    rawValue `json:"compactMetadata,omitempty"`
	Message       rawValue `json:"message,omitempty"`
}

type claudeBlock struct {
	Type    string       `json:"type"`
	Text    string       `json:"text,omitempty"`
	ID      string       `json:"id,omitempty"`
	Name    string       `json:"name,omitempty"`
	Input   rawValue     `json:"input,omitempty"`
	CallID  string       `json:"tool_use_id,omitempty"`
	Content rawValue     `json:"content,omitempty"`
	IsError bool         `json:"is_error,omitempty"`
	Source  *claudeImage `json:"source,omitempty"`
}

type claudeImage struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

func (c *claudeWriter) write(when time.Time, l claudeLine) {
	l.UUID, l.Session, l.Timestamp, l.Dir, l.Version, l.UserType = newUUID(), c.place.ID, stamp(when), c.place.Dir, claudeVersion, "external"
	if l.Parent = c.last; l.Type == "system" {
		l.Parent, l.LogicalParent = nil, c.last
	}
	c.last = new(l.UUID)
	writeLine(c.w, encode(l))
}

func claudeContent(it item) (blocks []claudeBlock) {
	if strings.TrimSpace(it.text) != "" {
		blocks = append(blocks, claudeBlock{Type: "text", Text: it.text})
	}
	for _, url := range it.images {
		source := claudeImage{Type: "url", URL: url}
		if kind, data, ok := strings.Cut(url, ";base64,"); ok && strings.HasPrefix(kind, "data:") {
			source = claudeImage{Type: "base64", MediaType: kind[len("data:"):], Data: data}
		}
		blocks = append(blocks, claudeBlock{Type: "image", Source: &source})
	}
	return blocks
}

func userMessage(content rawValue) rawValue {
	return encode(struct {
		Role    string   `json:"role"`
		Content rawValue `json:"content"`
	}{"user", content})
}

func (c *claudeWriter) user(when time.Time, items []item) {
	var blocks []claudeBlock
	for _, it := range items {
		if it.kind != result {
			blocks = append(blocks, claudeContent(it)...)
			continue
		}
		b := claudeBlock{Type: "tool_result", CallID: it.id, Content: encode(it.text), IsError: it.failed}
		if len(it.images) > 0 {
			b.Content = encode(claudeContent(it))
		}
		blocks = append(blocks, b)
	}
	content := encode(blocks)
	if len(blocks) == 1 && blocks[0].Type == "text" {
		content = encode(blocks[0].Text)
	}
	c.write(when, claudeLine{Type: "user", Message: userMessage(content)})
}

func (c *claudeWriter) assistant(when time.Time, items []item) {
	m := struct {
		ID           string        `json:"id"`
		Type         string        `json:"type"`
		Role         string        `json:"role"`
		Model        string        `json:"model"`
		Content      []claudeBlock `json:"content"`
		StopReason   string        `json:"stop_reason"`
		StopSequence *string       `json:"stop_sequence"`
		Usage        claudeUsage   `json:"usage"`
	}{ID: "msg_" + strings.ReplaceAll(newUUID(), "-", ""), Type: "message", Role: "assistant", Model: "unknown", StopReason: "end_turn"}
	for _, it := range items {
		if it.kind != call {
			m.Content = append(m.Content, claudeContent(it)...)
			continue
		}
		input := rawValue(strings.NewReplacer("\n", " ", "\r", " ").Replace(strings.TrimSpace(it.input)))
		if !json.Valid([]byte(it.input)) || input[0] != '{' { // its input must be an object
			input = encode(struct {
				Input string `json:"input,omitempty"`
			}{it.input})
		}
		m.Content, m.StopReason = append(m.Content, claudeBlock{Type: "tool_use", ID: it.id, Name: it.name, Input: input}), "tool_use"
	}
	c.write(when, claudeLine{Type: "assistant", Message: encode(m)})
}

func (c *claudeWriter) compact(when time.Time, digest string) {
	c.write(when, claudeLine{Type: "system", Subtype: "compact_boundary", Content: "Conversation compacted", Compaction: rawValue(`{"trigger":"auto","preTokens":0}`)})
	c.write(when, claudeLine{Type: "user", Digest: true, Message: userMessage(encode(digest))})
}

func (c *claudeWriter) finish(title string) {
	if title != "" {
		writeLine(c.w, encode(struct {
			Type    string `json:"type"`
			Title   string `json:"aiTitle"`
			Session string `json:"sessionId"`
		}{"ai-title", title, c.place.ID}))
	}
}
