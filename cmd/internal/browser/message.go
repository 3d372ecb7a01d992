package browser

import (
	"encoding/json"
	"strconv"
	"strings"
)

// message is a command, an answer or an event of the DevTools protocol.
type message struct {
	ID      *int64          `json:"id"`
	Method  string          `json:"method"`
	Session string          `json:"sessionId"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

// The codes of the protocol's errors.
const (
	codeParse     = -32700
	codeRequest   = -32600
	codeServer    = -32000
	codeNoSession = -32001
)

type protocolError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// targetParams holds what the commands, answers and events about targets and sessions carry.
type targetParams struct {
	TargetID string `json:"targetId,omitempty"`
	Session  string `json:"sessionId,omitempty"`
	Flatten  bool   `json:"flatten,omitempty"`
	URL      string `json:"url,omitempty"`
}

// toJSON is for strings and this package's structs, which always encode.
func toJSON(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// failure is the answer to m that it failed.
func (m message) failure(code int, text string) message {
	return message{ID: m.ID, Session: m.Session, Error: toJSON(protocolError{code, text})}
}

// complaint returns an answer's error, or "".
func (m message) complaint() string {
	if m.Error == nil {
		return ""
	}
	var e protocolError
	if json.Unmarshal(m.Error, &e) != nil || e.Message == "" {
		return "it gave no reason"
	}
	return e.Message
}

// encode is not json.Marshal, which would scan a screenshot's megabytes once more.
func (m message) encode() string {
	var b strings.Builder
	b.Grow(len(m.Params) + len(m.Result) + 256)
	b.WriteByte('{')
	field := func(name string, value []byte) {
		if len(value) == 0 {
			return
		} else if b.Len() > 1 {
			b.WriteByte(',')
		}
		b.WriteString(`"` + name + `":`)
		b.Write(value)
	}
	if m.ID != nil {
		field("id", strconv.AppendInt(nil, *m.ID, 10))
	}
	if m.Method != "" {
		field("method", toJSON(m.Method))
	}
	field("params", m.Params)
	field("result", m.Result)
	field("error", m.Error)
	if m.Session != "" {
		field("sessionId", toJSON(m.Session))
	}
	b.WriteByte('}')
	return b.String()
}
