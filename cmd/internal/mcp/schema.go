package mcp

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// schema is as much of JSON Schema as the tools' arguments and results need.
type schema struct {
	Type        jsonType      `json:"type"`
	Description string        `json:"description,omitempty"`
	Enum        []proto.State `json:"enum,omitempty"`
	Minimum     *float64      `json:"minimum,omitempty"`
	Maximum     *float64      `json:"maximum,omitempty"`
	Items       *schema       `json:"items,omitempty"`
	Properties  properties    `json:"properties,omitempty"`
	Required    []string      `json:"required,omitempty"`
	Others      *bool         `json:"additionalProperties,omitempty"`
}

type jsonType struct {
	name   string
	orNull bool
}

func (t jsonType) MarshalJSON() ([]byte, error) {
	if t.orNull {
		return json.Marshal([]string{"null", t.name})
	}
	return json.Marshal(t.name)
}

// properties are written in the order of their fields, since a model tends to fill them in as it reads them.
type properties []property

type property struct {
	name string
	*schema
}

func (all properties) MarshalJSON() ([]byte, error) {
	var members []string
	for _, p := range all {
		value, err := json.Marshal(p.schema)
		if err != nil {
			return nil, err
		}
		members = append(members, strconv.Quote(p.name)+":"+string(value))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func (all properties) named(name string) *schema {
	if at := slices.IndexFunc(all, func(p property) bool { return p.name == name }); at >= 0 {
		return all[at].schema
	}
	return nil
}

// schemaOf describes a type. A field is required unless it is omitempty, and its jsonschema tag says what it is for.
func schemaOf(t reflect.Type) *schema {
	switch t.Kind() {
	case reflect.String:
		return &schema{Type: jsonType{name: "string"}}
	case reflect.Bool:
		return &schema{Type: jsonType{name: "boolean"}}
	case reflect.Int, reflect.Int64:
		return &schema{Type: jsonType{name: "integer"}}
	case reflect.Float64:
		return &schema{Type: jsonType{name: "number"}}
	case reflect.Slice:
		return &schema{Type: jsonType{"array", true}, Items: schemaOf(t.Elem())}
	case reflect.Pointer:
		s := schemaOf(t.Elem())
		s.Type.orNull = true
		return s
	case reflect.Struct:
		s := &schema{Type: jsonType{name: "object"}, Others: new(false)}
		for field := range t.Fields() {
			name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
			p := property{name, schemaOf(field.Type)}
			if p.Description, s.Properties = field.Tag.Get("jsonschema"), append(s.Properties, p); !optional {
				s.Required = append(s.Required, name)
			}
		}
		return s
	}
	panic("no schema describes " + t.String()) // the type is at fault, not any input
}

// bound narrows what an argument's type allows.
type bound func(*schema)

func between(least, most float64) bound {
	return func(s *schema) { s.Minimum, s.Maximum = &least, &most }
}

func oneOf(states ...proto.State) bound {
	return func(s *schema) {
		if s.Items != nil {
			s = s.Items
		}
		s.Enum = states
	}
}
