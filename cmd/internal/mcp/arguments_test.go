package mcp

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// A client may hold a call to the schema that it was given, so a validator that shares no code with ours must agree on every value.
func TestArgumentsAreHeldToTheSchemaThatClientsAreGiven(t *testing.T) {
	t.Parallel()
	values := strings.Fields(`"" "x" "1" "true" "done" "Done" "d\u006fne" "exited" "needs-you" true false {} {"a":1}
		[] ["x"] ["done"] ["done","x"] ["done",null] [1] [["done"]] [true]
		0 -0 1 -1 2 0.05 0.1 1.5 2.0 3e2 255 256 300.0 600 600.5 1000 1001 2000 2001 65536 65537 1073741824 1073741825 9007199254740992`)
	for _, tool := range new(Server).tools() {
		var theirs jsonschema.Schema
		if published, err := json.Marshal(tool.Input); err != nil || json.Unmarshal(published, &theirs) != nil {
			t.Fatalf("%s's schema is %s (%v)", tool.Name, published, err)
		}
		validator, err := theirs.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		agree := func(given map[string]json.RawMessage) bool {
			t.Helper()
			var decoded any
			arguments, err := json.Marshal(given)
			if err != nil || json.Unmarshal(arguments, &decoded) != nil {
				t.Fatal(given, err)
			}
			_, ours := tool.Input.checkArguments(arguments)
			if other := validator.Validate(decoded); (ours == nil) != (other == nil) {
				t.Errorf("%s %s: we say %v, and the validator %v", tool.Name, arguments, ours, other)
			}
			return ours == nil
		}
		least := map[string]json.RawMessage{}
		for _, name := range tool.Input.Required {
			agree(least)
			least[name] = json.RawMessage(`"x"`)
		}
		for _, argument := range tool.Input.Properties {
			taken := 0
			for _, value := range values {
				for _, name := range []string{argument.name, strings.ToUpper(argument.name)} {
					given := maps.Clone(least)
					if given[name] = json.RawMessage(value); agree(given) {
						taken++
					}
				}
			}
			if taken == 0 {
				t.Errorf("%s takes none of the values as %s", tool.Name, argument.name)
			}
		}
	}
}
