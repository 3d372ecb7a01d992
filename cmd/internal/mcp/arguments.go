package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// checkArguments returns them as their struct will take them. A null is as good as leaving one out.
func (s *schema) checkArguments(arguments json.RawMessage) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	if arguments != nil && json.Unmarshal(arguments, &given) != nil {
		return nil, invalid("the arguments are not an object; give them by name, as the tool's input schema describes them")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		argument := s.Properties.named(name)
		if argument == nil {
			var names []string
			for _, p := range s.Properties {
				names = append(names, p.name)
			}
			return nil, invalid("there is no argument %.100q; this tool takes %s", name, strings.Join(names, ", "))
		} else if string(given[name]) == "null" {
			delete(given, name)
		} else if value, ok := argument.check(given[name]); ok {
			given[name] = value
		} else {
			return nil, invalid("%s cannot be %.100s; give %s", name, given[name], argument.wanted())
		}
	}
	for _, name := range s.Required {
		if given[name] == nil {
			return nil, invalid("%s is missing; give it as %s", name, s.Properties.named(name).wanted())
		}
	}
	return json.Marshal(given)
}

// maxExact is the size up to which every JSON reader holds a whole number exactly.
const maxExact = 1 << 53

// check reports whether a value fits. It writes 300.0 as 300, since JSON Schema takes both as an integer, and Go only one.
func (s *schema) check(value json.RawMessage) (json.RawMessage, bool) {
	switch s.Type.name {
	case "string":
		var text proto.State
		return value, value[0] == '"' && (s.Enum == nil || json.Unmarshal(value, &text) == nil && slices.Contains(s.Enum, text))
	case "boolean":
		return value, string(value) == "true" || string(value) == "false"
	case "array":
		var items []json.RawMessage
		return value, json.Unmarshal(value, &items) == nil && !slices.ContainsFunc(items, func(item json.RawMessage) bool {
			_, ok := s.Items.check(item)
			return !ok
		})
	}
	n, err := strconv.ParseFloat(string(value), 64)
	return json.RawMessage(number(n)), err == nil && math.Abs(n) <= maxExact && (s.Type.name == "number" || n == math.Trunc(n)) &&
		(s.Minimum == nil || *s.Minimum <= n && n <= *s.Maximum)
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// wanted says what would fit.
func (s *schema) wanted() string {
	kind := map[string]string{"string": "a string", "boolean": "true or false", "integer": "a whole number", "number": "a number"}[s.Type.name]
	switch {
	case s.Items != nil:
		return "a list, in which each is " + s.Items.wanted()
	case s.Enum != nil:
		return "one of " + strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Enum), "[]"), " ", ", ")
	case s.Minimum != nil:
		return kind + " from " + number(*s.Minimum) + " to " + number(*s.Maximum)
	}
	return kind
}
