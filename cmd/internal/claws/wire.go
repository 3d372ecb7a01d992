package claws

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

const (
	protocolName = "claws/1"
	// maxRequest bounds a line, without its ending.
	maxRequest = 1 << 20
	// maxEcho bounds a word of a request that an error repeats.
	maxEcho = 256
)

// request is what every command has. The rest of its line is read by args.
type request struct {
	// ID names the request, and for a command that takes one, the terminal too.
	ID       value `json:"id"`
	Cmd      value `json:"cmd"`
	Protocol value `json:"protocol"`

	line []byte
}

// value is a field of any type, as it was written. It is empty if the field was left out.
type value = json.RawMessage

func given(v value) bool { return len(v) > 0 && string(v) != "null" }

// text returns a value as the extension's JavaScript would print it, so that 3, 3.0 and "3" are one id.
func text(v value) string {
	var s string
	if len(v) == 0 {
		return "undefined"
	} else if n, err := strconv.ParseFloat(string(v), 64); err == nil {
		s = strconv.FormatFloat(n, 'f', -1, 64)
	} else if v[0] != '"' || json.Unmarshal(v, &s) != nil {
		s = string(v)
	}
	return strings.ToValidUTF8(s[:min(len(s), maxEcho)], "")
}

// parse reads a line that is not blank, and keeps it. If it fails, the request has what could be read.
func parse(line []byte) (r request, err error) {
	switch {
	case !utf8.Valid(line): // the decoder would put other characters there, and they would be typed
		return r, worded(proto.CodeInvalid, "bad json", "the line is not UTF-8")
	case line[0] != '{':
		return r, worded(proto.CodeInvalid, "bad json", "a request is one JSON object on one line")
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, worded(proto.CodeInvalid, "bad json", err.Error())
	} else if given(r.Protocol) && text(r.Protocol) != protocolName {
		return r, worded(proto.CodeProtocol, "incompatible protocol version", "this server speaks "+protocolName)
	}
	r.line = bytes.Clone(line)
	return r, nil
}

// args reads a command's own fields into v, over the defaults that it holds.
func (r request) args(v any) error {
	err := json.Unmarshal(r.line, v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[reflect.Kind]string{reflect.Bool: "true or false", reflect.String: "a string", reflect.Map: "an object"}[wrong.Type.Kind()]
		return proto.Errorf(proto.CodeInvalid, "%s has a JSON %s where it takes %s", wrong.Field, proto.Clean(wrong.Value, maxEcho), cmp.Or(want, "a count"))
	}
	return err
}

// count is a number that is not negative. JavaScript and Python write one as 1500, 1500.0 or 1.5e3.
type count int64

func (c *count) UnmarshalJSON(data []byte) error {
	var n float64
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	} else if n < 0 {
		return &json.UnmarshalTypeError{Value: "number below 0", Type: reflect.TypeFor[count]()}
	}
	*c = count(min(n, 1<<53))
	return nil
}

// upTo returns the count within a bound, for which 0 also stands.
func (c count) upTo(bound int) int { return int(min(cmp.Or(c, count(bound)), count(bound))) }

// reply is a struct that embeds a header. With an error, there may be none.
type reply interface{ head() *header }

// header is what every reply has. Code and Detail are Purser's own.
type header struct {
	// ID is the request's, unless the reply gives it another meaning. RID is always the request's.
	ID       value      `json:"id,omitempty"`
	RID      value      `json:"rid,omitempty"`
	Protocol string     `json:"protocol"`
	OK       bool       `json:"ok"`
	Error    string     `json:"error,omitempty"`
	Code     proto.Code `json:"code,omitempty"`
	Detail   string     `json:"detail,omitempty"`
}

func (h *header) head() *header { return h }

// wordedError is one whose words the protocol fixes, and scripts compare. What else there is to say goes beside them.
type wordedError struct {
	cause  *proto.Error
	detail string
}

func worded(code proto.Code, words, detail string) error {
	return wordedError{&proto.Error{Code: code, Message: words}, detail}
}

func (e wordedError) Error() string { return e.cause.Message }
func (e wordedError) Unwrap() error { return e.cause }

// encode returns the line that answers a request.
func encode(r request, body reply, err error) []byte {
	if body == nil {
		body = new(header)
	}
	h := body.head()
	if h.RID, h.Protocol, h.OK = r.ID, protocolName, err == nil; h.ID == nil {
		h.ID = r.ID
	}
	if fixed, ok := errors.AsType[wordedError](err); ok {
		h.Error, h.Code, h.Detail = err.Error(), proto.CodeOf(err), fixed.detail
	} else if err != nil { // the daemon's advice names flags, which here are fields
		h.Error, h.Code = strings.NewReplacer(" --strict", " strict", " --cwd", " cwd").Replace(err.Error()), proto.CodeOf(err)
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a reply has nothing that cannot be
	return line.Bytes()
}

// nullable is a string that is written as null when it is empty.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
