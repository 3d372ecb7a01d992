package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

// The protocol's own client calls every tool in every version, and each result is held to the tool's schema.
func TestMCPServesTheSDKsClient(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
		session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: h.Command("mcp")}, &sdk.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		t.Cleanup(func() { session.Close() })
		if hello := session.InitializeResult(); hello.ProtocolVersion != version || hello.ServerInfo.Name != "purser" || hello.Capabilities.Tools == nil || hello.Instructions == "" {
			t.Errorf("asked for %s, it says %+v", version, hello)
		}
		unused := map[string]*jsonschema.Resolved{}
		for tool, err := range session.Tools(t.Context(), nil) {
			var schema jsonschema.Schema
			if err != nil {
				t.Fatal(err)
			} else if published, err := json.Marshal(tool.OutputSchema); err != nil || json.Unmarshal(published, &schema) != nil {
				t.Fatalf("%s's schema is %s (%v)", tool.Name, published, err)
			} else if unused[tool.Name], err = schema.Resolve(nil); err != nil {
				t.Fatal(err)
			}
		}
		for _, step := range []struct {
			tool string
			args object
			says string
		}{
			{"create", object{"name": "p", "command": []string{"sh"}}, `"pane":"p"`},
			{"exec", object{"pane": "p", "command": "echo $((6*7))"}, `"output":"42\n"`},
			{"send", object{"pane": "p", "text": "echo $((7*8))", "enter": true}, `"offset":`},
			{"wait", object{"pane": "p", "match": "(56)"}, `"groups":["56"]`},
			{"read", object{"pane": "p"}, `42\n`},
			{"screen", object{"pane": "p"}, "56"},
			{"notify", object{"pane": "p", "text": "look"}, "needs-you"},
			{"list", nil, `"message":"look"`},
			{"close", object{"pane": "p"}, `"pane":"p"`},
		} {
			got, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: step.tool, Arguments: step.args})
			if err != nil {
				t.Fatalf("%s, %s: %v", version, step.tool, err)
			}
			var result any // the client keeps numbers as text, which the validator takes for strings
			if structured, err := json.Marshal(got.StructuredContent); err != nil || json.Unmarshal(structured, &result) != nil {
				t.Fatalf("%s, %s gave %s (%v)", version, step.tool, structured, err)
			} else if text := got.Content[0].(*sdk.TextContent).Text; got.IsError || !strings.Contains(text, step.says) {
				t.Fatalf("%s, %s gave %s", version, step.tool, text)
			} else if err := unused[step.tool].Validate(result); err != nil {
				t.Errorf("%s, %s gave %s: %v", version, step.tool, text, err)
			}
			delete(unused, step.tool)
		}
		if got, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "screen", Arguments: object{"pane": "p"}}); err != nil || !got.IsError {
			t.Errorf("%s: a closed pane's screen is %+v (%v)", version, got, err)
		}
		if err := session.Close(); err != nil || len(unused) > 0 {
			t.Errorf("%s ended with %v, and these not called: %v", version, err, unused)
		}
	}
}

func TestMCPAnswersEachVersionInItsOwnTerms(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe, c := h.Probe("p", ""), startMCP(t, h.Command("mcp"))
	const version, capabilities = "io.modelcontextprotocol/protocolVersion", "io.modelcontextprotocol/clientCapabilities"
	modern := object{"_meta": object{version: "2026-07-28", capabilities: object{}}}
	for _, bad := range []struct {
		method string
		params object
		code   int
		text   string
	}{
		{"tools/list", object{"_meta": object{version: "2099-01-01", capabilities: object{}}}, -32022, "use one of 2026-07-28"},
		{"tools/list", object{"_meta": object{version: "2026-07-28"}}, -32602, "clientCapabilities"},
		{"tools/list", object{"cursor": "2"}, -32602, "second page"},
		{"tools/call", object{"name": 1}, -32602, "params"},
		{"tools/call", object{"name": "Send"}, -32602, `no tool "Send"`},
		{"tools/call", object{"Name": "send", "arguments": object{"pane": "p", "text": "x"}}, -32602, `no tool ""`},
		{"initialize", modern, -32601, "initialize"},
		{"ping", modern, -32601, "ping"},
		{"server/discover", nil, -32601, "server/discover"},
	} {
		if r := c.reply(c.begin(bad.method, bad.params)); r.Error == nil || r.Error.Code != bad.code || !strings.Contains(r.Error.Message, bad.text) {
			t.Errorf("%s %v gives %s, or %+v", bad.method, bad.params, r.Result, r.Error)
		}
	}
	c.fails("invalid", `no argument "Text"`, "send", object{"pane": "p", "Text": "x"})
	c.fails("invalid", "pane is missing", "send", object{"pane": nil, "text": "x"})
	probe.ExpectNothing()
	c.call("send", object{"pane": "p", "text": "y", "keys": nil, "enter": nil})
	probe.Expect("y")
	c.call("screen", object{"pane": "p", "max_bytes": json.Number("3.0e2")})

	var hello struct{ ProtocolVersion string }
	if c.request("initialize", object{"protocolVersion": "2099-01-01"}, &hello); hello.ProtocolVersion != "2025-11-25" {
		t.Errorf("to a handshake of the future it offers %s", hello.ProtocolVersion)
	}
	for method, list := range map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"} {
		var got map[string]json.RawMessage
		if c.request(method, modern, &got); string(got[list]) != "[]" || string(got["resultType"]) != `"complete"` {
			t.Errorf("%s gives %s", method, got)
		}
	}
	id := c.begin("subscriptions/listen", modern)
	line, err := c.readLine()
	if slices.ContainsFunc([]string{"notifications/subscriptions/acknowledged", `subscriptionId":` + id}, func(want string) bool { return !strings.Contains(string(line), want) }) {
		t.Errorf("a subscription starts with %s (%v)", line, err)
	} else if r := c.reply(id); r.Error != nil {
		t.Errorf("a subscription ends with %+v", r.Error)
	}
	c.finish()
}
