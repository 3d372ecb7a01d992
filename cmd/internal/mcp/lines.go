package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	exact "github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

// request is a JSON-RPC message from the client. One without an id wants no answer.
type request struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	// Result and Error are only in an answer, which this server never asks for.
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// JSON-RPC's error codes, and one of MCP's.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeNoVersion      = -32022
)

// refusal is a JSON-RPC error.
type refusal struct {
	Code    int          `json:"code"`
	Message string       `json:"message"`
	Data    *versionsGap `json:"data,omitempty"`
}

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// readRequest reads a line, which gives no method if it is blank or an answer. A line that is refused gives only its id, if
// that can be found. The last line may come with an error.
func readRequest(in *bufio.Reader) (r request, no *refusal, err error) {
	var line []byte
	var top outline
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = in.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		if top.add(part); len(line) <= proto.MaxRequest { // of a longer one, only enough is kept to tell that it is
			line = append(line, part...)
		}
	}
	if r, no = decode(line); no != nil {
		r = request{ID: top.id()}
	}
	return r, no, err
}

func decode(line []byte) (r request, _ *refusal) {
	switch {
	case len(line) > proto.MaxRequest:
		return r, refuse(codeInvalidRequest, "the request is over the limit of %d MiB, so nothing was done; split the text over several calls", proto.MaxRequest>>20)
	case len(bytes.TrimSpace(line)) == 0:
		return r, nil
	case !utf8.Valid(line): // decoding would change those bytes, and a pane be typed what nobody sent
		return r, refuse(codeParse, "the line is not UTF-8 text; encode it as that")
	}
	var value json.RawMessage
	if err := json.Unmarshal(line, &value); err != nil {
		return r, refuse(codeParse, "the line is not JSON (%v); write one whole message on each line", err)
	} else if value[0] != '{' {
		return r, refuse(codeInvalidRequest, "the line is not a JSON object; write one message on each line, and no batches")
	}
	if unmarshal(value, &r) != nil || r.Version != "2.0" || r.Method == "" && r.Result == nil && r.Error == nil || r.Method != "" && r.ID != nil && !isID(r.ID) {
		return r, refuse(codeInvalidRequest, `the line is not a JSON-RPC 2.0 message; give it "jsonrpc":"2.0", a method, and a string or a number as its id`)
	}
	return r, nil
}

// unmarshal tells "name" from "Name", as whatever approved the request on its way here will have.
func unmarshal(data json.RawMessage, v any) error {
	_, err := exact.Parse(data, v, exact.DontMatchCaseInsensitiveStructFields)
	return err
}

func isID(id json.RawMessage) bool {
	return len(id) > 0 && utf8.Valid(id) && bytes.ContainsAny(id[:1], `"-0123456789`)
}

// outline is a JSON object with nothing inside the objects and arrays that it holds. It finds the id of
// a request that is too long to keep, which some clients write last, and wait for an answer under.
type outline struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

const maxOutline = 4 << 10

func (o *outline) add(part []byte) {
	for _, c := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case o.quoted:
			o.quoted, o.escaped = c != '"', c == '\\'
		case c == '"':
			o.quoted = true
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

// id returns nil unless there is one, and it is a string or a number.
func (o *outline) id() json.RawMessage {
	var top struct {
		ID json.RawMessage `json:"id"`
	}
	if json.Unmarshal(o.text, &top) != nil || !isID(top.ID) {
		return nil
	}
	return top.ID
}
