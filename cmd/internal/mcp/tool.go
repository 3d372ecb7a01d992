package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purserhq/purser/proto"
)

// effect is what a tool can do, by which an agent decides whether to ask its user first.
type effect int

const (
	looks effect = iota
	tells
	// ends is for a tool that destroys something, and runs for one that can do whatever a program can.
	ends
	runs
)

// tool describes a tool. Its arguments and result are described by their types.
type tool struct {
	name, title, description string
	effect                   effect
	// bounds narrow the arguments of those names.
	bounds map[string]bound
}

// bound narrows what an argument's type allows.
type bound func(*jsonschema.Schema)

func between(least, most float64) bound {
	return func(s *jsonschema.Schema) { s.Minimum, s.Maximum = &least, &most }
}

func oneOf(states ...proto.State) bound {
	return func(s *jsonschema.Schema) {
		if s.Items != nil {
			s = s.Items
		}
		for _, state := range states {
			s.Enum = append(s.Enum, string(state))
		}
	}
}

func add[In, Out any](server *sdk.Server, t tool, run func(context.Context, In) (Out, error)) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // as the SDK does: the type is at fault, not the input
	}
	for name, argument := range schema.Properties {
		if types := argument.Types; len(types) == 2 { // "null" and another; not every model's API takes a list
			argument.Type, argument.Types = types[1], nil
		}
		if narrow := t.bounds[name]; narrow != nil {
			narrow(argument)
		}
	}
	sdk.AddTool(server, &sdk.Tool{
		Name: t.name, Title: t.title, Description: t.description, InputSchema: schema,
		Annotations: &sdk.ToolAnnotations{
			ReadOnlyHint: t.effect == looks, IdempotentHint: t.effect != runs,
			DestructiveHint: new(t.effect >= ends), OpenWorldHint: new(t.effect == runs),
		},
	}, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, Out, error) {
		out, err := run(ctx, in)
		if err != nil {
			return nil, out, proto.AsError(err)
		}
		return &sdk.CallToolResult{Content: asText(out)}, out, nil
	})
}

// asText is JSON for a model to read. The SDK's own would have \u003c for each < in a program's output.
func asText(v any) []sdk.Content {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // results hold only text, numbers and truths
	return []sdk.Content{&sdk.TextContent{Text: strings.TrimSuffix(b.String(), "\n")}}
}

// failure is what a tool's error says.
type failure struct {
	Code    proto.Code `json:"code"`
	Message string     `json:"message"`
	Fix     string     `json:"fix,omitempty"`
}

// explainFailures gives one form to the tools' errors and to the SDK's, which are about arguments.
func explainFailures(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		if called, ok := result.(*sdk.CallToolResult); ok && err == nil && called.GetError() != nil {
			called.Content = asText(struct {
				Error failure `json:"error"`
			}{explain(called.GetError())})
		}
		return result, err
	}
}

func explain(err error) failure {
	ours, ok := errors.AsType[*proto.Error](err)
	if !ok {
		cause := strings.NewReplacer(`validating "arguments": `, "", "validating root: ", "", "validating /properties/", "").Replace(err.Error())
		cause = regexp.MustCompile(`(\d)(/1|\.0+)\b`).ReplaceAllString(cause, "$1") // it writes whole numbers as fractions
		return failure{proto.CodeInvalid, proto.Clean(cause, proto.MaxAlert), "give the arguments as the tool's input schema describes them"}
	}
	cause, fix := ours.Message, ""
	if at := fixAt(cause); at >= 0 {
		cause, fix = cause[:at], cause[at+len("; "):]
	}
	// A daemon words its fixes for the command line. Those that a tool can carry out are given its words.
	fix = strings.NewReplacer(
		"`purser ls`", "`list`", "`purser ls --fleet`", "`list`", "`purser new", "`create", "`purser close --exited`", "`close`",
		"`purser close", "`close", "`purser send", "`send", "`purser wait", "`wait", "`purser read", "`read", "`purser screen --history`", "`screen` with history", "`purser screen", "`screen",
		" --json`", "`", "--until", "until", "--match", "match", "--key", "keys", "--cwd", "cwd", "--force", "force",
		"-- sh -c 'LINE'", `the command ["sh", "-c", "LINE"]`,
	).Replace(fix)
	return failure{ours.Code, proto.Clean(cause, proto.MaxAlert), proto.Clean(fix, proto.MaxAlert)}
}

// fixAt finds the semicolon after which, by custom, a message has its fix. One in a quoted command or pattern is not it.
func fixAt(message string) int {
	var quote byte
	for i := 0; i < len(message); i++ {
		switch c := message[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '`'):
			quote = c
		case quote == 0 && strings.HasPrefix(message[i:], "; "):
			return i
		}
	}
	return -1
}

func invalid(format string, args ...any) error {
	return proto.Errorf(proto.CodeInvalid, format, args...)
}
