// Package native reads and writes the files in which Claude Code and Codex keep their sessions. Neither format
// is published, so it takes what it knows from a line and passes over the rest.
package native

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

// kind says what an item is.
type kind uint8

const (
	prompt kind = iota
	answer
	thought
	call
	result
	// injected is what a harness adds in the user's name, and adds again by itself.
	injected
	// digest stands, for the model, for all that came before it.
	digest
	// foreign is content that the other harness has no form for.
	foreign
)

// item is one piece of a conversation, in either harness.
type item struct {
	kind kind
	text string
	// images are data: URLs, or others.
	images []string
	// A call has all three, and its result the id. input is JSON, or any text.
	id, name, input string
	failed          bool
	// untitled marks a prompt that says nothing of what the session is about.
	untitled bool
	// time is set only while it is converted.
	time time.Time
}

// A better source of a title outranks a worse.
const (
	titledByPrompt = iota + 1
	titledBySummary
	titledByModel
	titledByPerson
)

// line is what is known of one record. harness is empty if its type is unknown.
type line struct {
	harness, kind               string
	time                        time.Time
	session, dir, branch, model string
	title                       string
	titleRank                   int
	items                       []item

	// Claude Code's records form a tree. One answer is several records with the same reply, which repeat its usage.
	uuid, parent, reply string
	sidechain           bool
	// copied marks a record of another session's, and forked the start of a session that was made from one.
	copied, forked bool
	// undoes is how many turns were taken back.
	undoes int
	// compacts marks where the model's context starts afresh.
	compacts bool
	// usage is that of the reply, or in Codex a running total; then last is the part that is new.
	usage, last *proto.Usage
}

// envelope has the fields of both formats.
type envelope struct {
	Type      string          `json:"type"`
	Timestamp json.RawMessage `json:"timestamp"`
	Payload   json.RawMessage `json:"payload"`
	claudeRecord
}

var errBroken = errors.New("the line is not a JSON object")

// decode leaves v's strings and raw values pointing into data.
func decode[T any](data []byte, v *T) error {
	rest, err := json.Parse(data, v, json.ZeroCopy)
	if err == nil && len(rest) > 0 {
		return errBroken
	}
	return err
}

// parse reads one line, without its end. The strings of the result are valid only as long as data is.
func parse(data []byte) (l line, err error) {
	var e envelope
	if data[0] != '{' {
		return l, errBroken
	} else if decode(data, &e) != nil {
		if !json.Valid(data) {
			return l, errBroken
		}
		return l, nil
	}
	l.kind = e.Type
	l.time, _ = time.Parse(time.RFC3339Nano, textOf(e.Timestamp)) // some records have none
	if len(e.Payload) > 0 {
		l.readCodex(e.Payload)
	} else {
		l.readClaude(e.claudeRecord)
	}
	return l, nil
}

// textOf returns a string's text, and any other value as it is written.
func textOf(raw json.RawMessage) (text string) {
	if plain, ok := unescape(raw); ok {
		return plain
	} else if decode(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// unescape reads a string that is sound and has only short escapes, as most output is, several times as fast as the parser.
func unescape(raw []byte) (string, bool) {
	if len(raw) < 256 || raw[0] != '"' || !utf8.Valid(raw) {
		return "", false
	}
	var b strings.Builder
	b.Grow(len(raw))
	for rest := raw[1 : len(raw)-1]; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			b.Write(rest)
			return b.String(), true
		}
		kind := strings.IndexByte(`n"\t/r`, rest[at+1])
		if b.Write(rest[:at]); kind < 0 {
			return "", false
		}
		b.WriteByte("\n\"\\\t/\r"[kind])
		rest = rest[at+2:]
	}
}

// tokens is a count. One that is no number counts for nothing, and does not cost its record.
type tokens int64

func (t *tokens) UnmarshalJSON(text []byte) error {
	if n, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64); err == nil && n > 0 && n < maxTokens {
		*t = tokens(n)
	}
	return nil
}

// block is a piece of content in either format.
type block struct {
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Thinking string          `json:"thinking"`
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Input    json.RawMessage `json:"input"`
	CallID   string          `json:"tool_use_id"`
	Content  json.RawMessage `json:"content"`
	IsError  bool            `json:"is_error"`
	ImageURL string          `json:"image_url"`
	Source   struct {
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
		URL       string `json:"url"`
	} `json:"source"`
}

// blocksOf reads content that is a string or a list of blocks. A block of an unexpected shape has a type that is none.
func blocksOf(raw json.RawMessage) (blocks []block) {
	var loose []json.RawMessage
	switch {
	case len(raw) == 0 || string(raw) == "null":
	case raw[0] != '[':
		return []block{{Type: "text", Text: textOf(raw)}}
	case decode(raw, &blocks) != nil && decode(raw, &loose) == nil:
		blocks = make([]block, len(loose))
		for i := range loose {
			if decode(loose[i], &blocks[i]) != nil {
				blocks[i] = block{Type: "unreadable"}
			}
		}
	}
	return blocks
}

func (b block) isText() bool { return b.Type == "text" || strings.HasSuffix(b.Type, "_text") }

// image returns a picture's URL, or "".
func (b block) image() string {
	if b.Type == "image" && b.Source.Data != "" {
		return "data:" + b.Source.MediaType + ";base64," + b.Source.Data
	} else if b.Type == "image" || b.Type == "input_image" {
		return b.Source.URL + b.ImageURL
	}
	return ""
}

// resultOf makes the item of a tool's output. Output of a kind that has no form in common is kept as its JSON.
func resultOf(id string, content json.RawMessage) item {
	it := item{kind: result, id: id}
	var texts []string
	for _, b := range blocksOf(content) {
		if url := b.image(); url != "" {
			it.images = append(it.images, url)
		} else if b.isText() {
			texts = append(texts, b.Text)
		} else {
			return item{kind: result, id: id, text: string(content)}
		}
	}
	it.text = strings.Join(texts, "\n")
	return it
}

func startsWithAny(text string, starts ...string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	for _, start := range starts {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}

// onlyIn reports whether there is nothing to a text but elements with some names.
func onlyIn(text string, names ...string) bool {
	for text = strings.TrimSpace(text); ; {
		name, _, _ := strings.Cut(strings.TrimPrefix(text[:min(len(text), 64)], "<"), ">")
		if !strings.HasPrefix(text, "<") || !slices.Contains(names, name) {
			return false
		}
		_, rest, closed := strings.Cut(text, "</"+name+">")
		if text = strings.TrimSpace(rest); text == "" {
			return closed
		}
	}
}

// trim takes off a line what is not its record.
func trim(raw []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(raw, []byte("\ufeff")), " \t\r\n")
}
