package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Codex has its servers in the tables mcp_servers.NAME.
const serversTable = "mcp_servers"

// tomlSettings is TOML text that is edited in place.
type tomlSettings struct {
	text  string
	agent Agent
	place place
	// values is what the text says, and spans where it says something of Purser's server.
	values tomlTable
	spans  []tomlSpan
}

// tomlTable is untyped, since a value of the wrong type is the agent's to complain of.
type tomlTable map[string]any

func (t tomlTable) table(name string) tomlTable {
	inner, _ := t[name].(map[string]any)
	return inner
}

// tomlSpan is a table's header, or a key with its value. path is all the way from the root.
type tomlSpan struct {
	path       []string
	start, end int
	header     bool
	value      unstable.Range
}

func (s *tomlSettings) String() string { return s.text }

// set takes what the agent would, and otherwise names the line.
func (s *tomlSettings) set(text string) error {
	s.text, s.values, s.spans = text, nil, nil
	if err := toml.Unmarshal([]byte(text), &s.values); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return fmt.Errorf("line %d: %s", line, cause)
		}
		return errors.New(cause)
	}
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		e := parser.Expression()
		span := tomlSpan{header: e.Kind != unstable.KeyValue}
		for keys := e.Key(); keys.Next(); {
			k := keys.Node()
			span.path, span.start, span.end = append(span.path, string(k.Data)), int(k.Raw.Offset), int(k.Raw.Offset+k.Raw.Length)
		}
		if span.header {
			table = span.path
		} else {
			span.path, span.end, span.value = slices.Concat(table, span.path), int(e.Raw.Offset+e.Raw.Length), e.Value().Raw
		}
		if len(span.path) >= 2 && span.path[0] == serversTable && span.path[1] == serverName {
			s.spans = append(s.spans, span)
		}
	}
	return parser.Error()
}

func (s *tomlSettings) entry() tomlTable { return s.values.table(serversTable).table(serverName) }

// command returns the binary of Purser's entry and where it is written, or nothing if there is no such entry.
func (s *tomlSettings) command() (binary string, at unstable.Range) {
	entry := s.entry()
	binary, _ = entry["command"].(string)
	list, _ := entry["args"].([]any)
	args := make([]string, len(list))
	for i, arg := range list {
		args[i], _ = arg.(string)
	}
	i := slices.IndexFunc(s.spans, func(span tomlSpan) bool { return slices.Equal(span.path[2:], []string{"command"}) })
	if i < 0 || !s.agent.wroteEntry(binary, args, func(name string) bool { return entry[name] != nil }) {
		return "", at
	}
	return binary, s.spans[i].value
}

func (s *tomlSettings) inspect(status *Status) {
	binary, _ := s.command()
	if status.OwnServer = binary == "" && s.entry() != nil; binary != "" {
		status.Server.Binaries = []string{binary}
	}
	if s.entry()["enabled"] == false {
		status.Server.OffBy = "mcp_servers.purser.enabled in " + s.place.path
	}
	if s.values.table("features")["hooks"] == false {
		status.Hooks.OffBy = "features.hooks in " + s.place.path
	}
}

func (s *tomlSettings) install(binary string, _ map[string]string) error {
	if old, at := s.command(); old != "" && old != binary {
		return s.set(s.text[:at.Offset] + quote(binary) + s.text[at.Offset+at.Length:])
	} else if s.entry() != nil {
		return nil
	}
	newline := "\n"
	if strings.Contains(s.text, "\r\n") {
		newline = "\r\n"
	}
	table := "[" + serversTable + "." + serverName + "]"
	for _, k := range s.agent.entry(binary) {
		table += newline + k.name + " = " + k.value
	}
	switch {
	case s.text == "":
		table += newline
	case strings.HasSuffix(s.text, "\n"):
		table = newline + table + newline
	default: // its last line stays without an end, by which uninstall knows that it had none
		table = newline + newline + table
	}
	if s.set(s.text+table) != nil || s.entry() == nil {
		return errors.New("mcp_servers: another can be added only if each server is a table of its own, as in [mcp_servers.NAME]")
	}
	return nil
}

// uninstall takes out the lines of the entry and of the tables that the agent has put under it, each
// table with the blank line above it. Comments on lines of their own stay.
func (s *tomlSettings) uninstall(map[string]string) error {
	if binary, _ := s.command(); binary == "" {
		return nil
	}
	text := s.text
	for _, span := range slices.Backward(s.spans) {
		before := text[:strings.LastIndexByte(text[:span.start], '\n')+1]
		_, after, ended := strings.Cut(text[span.end:], "\n")
		if above := withoutLineEnd(before); span.header && (above == "" || strings.HasSuffix(above, "\n")) {
			before = above
		}
		if !ended {
			before = withoutLineEnd(before)
		}
		text = before + after
	}
	return s.set(text)
}

func withoutLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
