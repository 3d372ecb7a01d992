package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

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

// offer is a tool as a client is told of it, and the means to call it.
type offer struct {
	Name        string  `json:"name"`
	Title       string  `json:"title"`
	Description string  `json:"description"`
	Input       *schema `json:"inputSchema"`
	Output      *schema `json:"outputSchema"`
	Hints       hints   `json:"annotations"`
	run         func(ctx context.Context, checked json.RawMessage) (any, error)
}

type hints struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Idempotent  bool `json:"idempotentHint"`
	Destructive bool `json:"destructiveHint"`
	OpenWorld   bool `json:"openWorldHint"`
}

func offered[In, Out any](t tool, run func(context.Context, In) (Out, error)) offer {
	input := schemaOf(reflect.TypeFor[In]())
	for _, argument := range input.Properties {
		argument.Type.orNull = false // not every model's API takes a list of types
	}
	for name, narrow := range t.bounds {
		narrow(input.Properties.named(name))
	}
	return offer{
		Name: t.name, Title: t.title, Description: t.description, Input: input, Output: schemaOf(reflect.TypeFor[Out]()),
		Hints: hints{ReadOnly: t.effect == looks, Idempotent: t.effect != runs, Destructive: t.effect >= ends, OpenWorld: t.effect == runs},
		run: func(ctx context.Context, checked json.RawMessage) (any, error) {
			var in In
			if err := json.Unmarshal(checked, &in); err != nil {
				return nil, err
			}
			return run(ctx, in)
		},
	}
}

// outcome is what a call of a tool gives. A failure is one too, so that the model gets to read it.
type outcome struct {
	Content    []content `json:"content"`
	Structured any       `json:"structuredContent,omitempty"`
	IsError    bool      `json:"isError,omitempty"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (o offer) call(ctx context.Context, arguments json.RawMessage) *outcome {
	var result any
	checked, err := o.Input.checkArguments(arguments)
	if err == nil {
		result, err = o.run(ctx, checked)
	}
	if err != nil {
		return &outcome{IsError: true, Content: asText(struct {
			Error failure `json:"error"`
		}{explain(proto.AsError(err))})}
	}
	return &outcome{Content: asText(result), Structured: result}
}

// asText is JSON for a model to read, so a program's < is not spelled \u003c.
func asText(v any) []content {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // results hold only text, numbers and truths
	return []content{{"text", strings.TrimSuffix(b.String(), "\n")}}
}
