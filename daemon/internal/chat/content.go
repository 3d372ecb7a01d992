package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/proto"
)

const (
	// maxToolText bounds a tool call's input, its output, and its diffs together.
	maxToolText = 64 << 10
	maxDiffs    = 100
)

// blockText returns a block's text, or words for what a terminal cannot show.
func blockText(b acp.Block) string {
	switch b.Type {
	case "text", "":
		return b.Text
	case "resource_link", "resource":
		return "[" + proto.Clean(cmp.Or(b.Name, b.URI, b.Resource.URI), proto.MaxTitle) + "]"
	}
	return "[" + proto.Clean(b.Type+" "+b.MimeType, proto.MaxName) + "]"
}

// callOf returns what an update says of a tool call. dir is the chat's.
func callOf(u acp.Update, dir string) call {
	t := proto.Tool{ID: proto.Clean(u.ToolCallID, proto.MaxTitle), Title: proto.Clean(u.Title, proto.MaxAlert), Kind: u.Kind, Status: u.Status}
	var output []string
	room := maxToolText
	for _, part := range u.ToolContent() {
		if part.Type == "content" {
			output = append(output, blockText(part.Content))
		} else if part.Type == "diff" && len(t.Diffs) < maxDiffs {
			d := diffOf(part, dir)
			d.Hunks = shorten(d.Hunks, max(room, 0))
			t.Diffs, room = append(t.Diffs, d), room-len(d.Hunks)
		}
	}
	content, options := slices.Clone(output), ""
	for _, d := range t.Diffs {
		content = append(content, d.Path, d.Hunks)
	}
	if len(t.Diffs) == 0 { // or it would say the same again
		t.Input, options = shorten(rawText(u.RawInput, "command", "cmd"), maxToolText), optionsOf(u.RawInput, dir)
	}
	if piece := u.Meta.Output.Data + u.Meta.OutputDelta.Data; piece != "" && len(output) == 0 {
		output, t.Follows = []string{piece}, true
	} else if len(output)+len(t.Diffs) == 0 {
		output = []string{rawText(u.RawOutput, "formatted_output", "aggregated_output", "output", "stdout")}
	}
	t.Output = shorten(ansi.Strip(strings.Join(output, "\n")), maxToolText)
	return call{Tool: t, options: shorten(options, maxToolText), content: shorten(ansi.Strip(strings.Join(content, "\n")), 2*maxToolText)}
}

// optionsOf returns what a command's input has besides the command, a field a line. It leaves out what only
// names the call, and a folder that is the chat's.
func optionsOf(raw json.RawMessage, dir string) string {
	var object map[string]json.RawMessage
	if json.Unmarshal(raw, &object) != nil || object["command"] == nil && object["cmd"] == nil {
		return ""
	}
	var lines []string
	for _, field := range slices.Sorted(maps.Keys(object)) {
		value := rawText(object[field])
		if value != "" && value != dir && field != "command" && (field != "cmd" || object["command"] != nil) && !strings.HasSuffix(field, "_id") {
			lines = append(lines, field+": "+value)
		}
	}
	return strings.Join(lines, "\n")
}

// rawText returns a tool's own input or output: the first of some fields that it has, or else all of it.
func rawText(raw json.RawMessage, fields ...string) string {
	var object map[string]json.RawMessage
	if json.Unmarshal(raw, &object) == nil && len(object) == 0 {
		return ""
	}
	if _, coded := object["exit_code"]; coded && len(object) == 1 { // the call's status says that
		return ""
	}
	for _, field := range fields {
		if value, ok := object[field]; ok {
			raw = value
			break
		}
	}
	var text string
	var words []string
	if json.Unmarshal(raw, &text) == nil {
		return text
	} else if json.Unmarshal(raw, &words) == nil {
		for i, word := range words {
			words[i] = proto.Quote(word)
		}
		return strings.Join(words, " ")
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw) // there may be none
	return compact.String()
}

// shorten keeps the start of a long text, and says how much it leaves out.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s\n… (%d more bytes are not kept)", proto.CleanText(text[:limit], limit), len(text)-limit)
}

func diffOf(part acp.ToolContent, dir string) proto.Diff {
	d := proto.Diff{Path: part.Path}
	if inside, err := filepath.Rel(dir, part.Path); err == nil && filepath.IsLocal(inside) {
		d.Path = inside
	}
	whole := func(text string) []byte { // an edit is often of part of a line
		if text == "" {
			return nil
		}
		return []byte(strings.TrimSuffix(text, "\n") + "\n")
	}
	if _, hunks, changed := bytes.Cut(diff.Diff("", whole(part.OldText), "", whole(part.NewText)), []byte("\n@@")); changed {
		d.Hunks = "@@" + string(hunks)
	}
	d.Added, d.Removed = strings.Count(d.Hunks, "\n+"), strings.Count(d.Hunks, "\n-")
	return d
}
