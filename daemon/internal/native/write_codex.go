package native

import (
	"bufio"
	"cmp"
	"time"
)

// codexWriter writes each message twice: as an item, which the model is given, and as an event, which the person sees.
type codexWriter struct{ w *bufio.Writer }

type codexPayload struct {
	Type      string         `json:"type,omitempty"`
	Role      string         `json:"role,omitempty"`
	Content   []codexContent `json:"content,omitempty"`
	Name      string         `json:"name,omitempty"`
	Arguments string         `json:"arguments,omitempty"`
	CallID    string         `json:"call_id,omitempty"`
	Output    rawValue       `json:"output,omitempty"`
	Message   *string        `json:"message,omitempty"`
	History   []codexPayload `json:"replacement_history,omitempty"`
}

type codexContent struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
}

func codexLine[T any](when time.Time, kind string, payload T) []byte {
	return encode(struct {
		Timestamp string `json:"timestamp"`
		Type      string `json:"type"`
		Payload   T      `json:"payload"`
	}{stamp(when), kind, payload})
}

func codexMeta(place Place, started time.Time) []byte {
	return codexLine(started, "session_meta", struct {
		ID         string `json:"id"`
		Timestamp  string `json:"timestamp"`
		Dir        string `json:"cwd"`
		Originator string `json:"originator"`
		Version    string `json:"cli_version"`
		Source     string `json:"source"`
		Provider   string `json:"model_provider"`
	}{place.ID, stamp(started), place.Dir, "purser", "0.0.0", "cli", place.provider})
}

func newCodexWriter(w *bufio.Writer, place Place, started time.Time) codexWriter {
	writeLine(w, codexMeta(place, started))
	return codexWriter{w}
}

func (c codexWriter) item(when time.Time, p codexPayload) {
	writeLine(c.w, codexLine(when, "response_item", p))
}

func (c codexWriter) event(when time.Time, kind, text string) {
	writeLine(c.w, codexLine(when, "event_msg", codexPayload{Type: kind, Message: &text}))
}

func codexInput(it item) (content []codexContent) {
	if it.text != "" {
		content = append(content, codexContent{Type: "input_text", Text: it.text})
	}
	for _, url := range it.images {
		content = append(content, codexContent{Type: "input_image", ImageURL: url})
	}
	return content
}

func (c codexWriter) user(when time.Time, items []item) {
	message, shown := codexPayload{Type: "message", Role: "user"}, ""
	for _, it := range items {
		if it.kind != result {
			if message.Content = append(message.Content, codexInput(it)...); shown != "" {
				shown += "\n"
			}
			shown += cmp.Or(it.text, "[image]")
			continue
		} else if it.failed { // Codex has no field for that
			it.text = "[error] " + it.text
		}
		output := encode(it.text)
		if len(it.images) > 0 {
			output = encode(codexInput(it))
		}
		c.item(when, codexPayload{Type: "function_call_output", CallID: it.id, Output: output})
	}
	if len(message.Content) > 0 {
		c.item(when, message)
		c.event(when, "user_message", shown)
	}
}

func (c codexWriter) assistant(when time.Time, items []item) {
	for _, it := range items {
		if it.kind == call {
			c.item(when, codexPayload{Type: "function_call", Name: it.name, Arguments: cmp.Or(it.input, "{}"), CallID: it.id})
			continue
		}
		c.item(when, codexPayload{Type: "message", Role: "assistant", Content: []codexContent{{Type: "output_text", Text: it.text}}})
		c.event(when, "agent_message", it.text)
	}
}

func (c codexWriter) compact(when time.Time, digest string) {
	history := []codexPayload{{Type: "message", Role: "user", Content: codexInput(item{text: digest})}}
	writeLine(c.w, codexLine(when, "compacted", codexPayload{Message: &digest, History: history}))
}

func (codexWriter) finish(string) {}
