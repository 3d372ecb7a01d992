package golden

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purserhq/purser/cmd/internal/mcp"
	"github.com/purserhq/purser/cmd/internal/source"
)

// tools asks the MCP server what it offers. A tool's required arguments share a line, so that one more is a break.
func tools(t *testing.T, _ *source.Module) (lines []string) {
	near, far := net.Pipe()
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = new(mcp.Server).Serve(t.Context(), far, far) // a failure fails the client
	}()
	defer func() {
		near.Close()
		<-served
	}()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "golden"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: near, Writer: near}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for tool, err := range session.Tools(t.Context(), nil) {
		var schemas struct{ InputSchema, OutputSchema *jsonschema.Schema }
		if text, _ := json.Marshal(tool); err != nil || json.Unmarshal(text, &schemas) != nil {
			t.Fatalf("listing the tools: %v: %s", err, text)
		}
		lines = append(lines, fmt.Sprintf("%s requires %v", tool.Name, slices.Sorted(slices.Values(schemas.InputSchema.Required))))
		lines = slices.Concat(lines, properties(tool.Name+" takes ", schemas.InputSchema), properties(tool.Name+" gives ", schemas.OutputSchema))
	}
	return lines
}

func properties(path string, s *jsonschema.Schema) (lines []string) {
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprintf("%s may be %v", path, value))
	}
	if s.Items != nil {
		lines = append(append(lines, path+"[] "+schemaType(s.Items)), properties(path+"[]", s.Items)...)
	}
	for name, p := range s.Properties {
		lines = append(append(lines, path+"."+name+" "+schemaType(p)), properties(path+"."+name, p)...)
	}
	return lines
}

func schemaType(s *jsonschema.Schema) string { return s.Type + strings.Join(s.Types, " or ") }
