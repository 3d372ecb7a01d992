package sessions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
	"github.com/purserhq/purser/tui/internal/markdown"
	"github.com/purserhq/purser/tui/internal/theme"
)

// Detail implements [view.Detailed].
func (v *View) Detail(width int) (string, []string) {
	s, selected := v.table.Selected()
	if !selected || v.section > 0 {
		return "", nil
	}
	const margin = 9
	width = max(width, margin+8)
	var lines []string
	add := func(label, text string, tone theme.Tone) {
		if text != "" {
			lines = append(lines, markdown.Hang(theme.Dim.Render(theme.Fit(label, margin)), tone.Wrap(text, width-margin))...)
		}
	}
	if s.Snippet != "" {
		lines = append(highlighted(s.Snippet, v.shown.text, width), "")
	}
	add("where", strings.TrimSuffix(strings.TrimSuffix(s.Person+"@"+s.Machine, "@")+":"+s.Dir, ":"), theme.Plain)
	add("agent", strings.Join(slices.DeleteFunc([]string{s.Harness, s.Model, s.Branch, s.RanIn}, func(part string) bool { return part == "" }), " · "), theme.Plain)
	add("began", s.Started.Local().Format("2 Jan 2006 15:04")+" · "+theme.Count(s.Messages, "message"), theme.Plain)
	for _, h := range s.Shared {
		add("shared", h.To+": "+h.Access+", "+v.env.Left(h.Until), theme.Busy)
	}
	add("catalog", standing(s), theme.Dim)
	add("flaws", strings.Join(s.Warnings(), "; "), theme.Warn)
	most := max(s.InputTokens, s.OutputTokens, s.CacheReadTokens+s.CacheWriteTokens)
	for i, n := range [...]int64{s.InputTokens, s.OutputTokens, s.CacheReadTokens + s.CacheWriteTokens} {
		if most > 0 {
			add([...]string{"input", "output", "cached"}[i], bar(n, most, min(width-margin-7, barWidth))+" "+proto.FormatCount(n), theme.Busy)
		}
	}
	add("cost", s.Cost(), theme.Plain)
	add("id", s.ID, theme.Dim)
	return title(s), lines
}

func standing(s proto.Session) string {
	held := s.Holds
	if s.Path != "" {
		held = s.Synced
	}
	text := cmp.Or(map[proto.Holding]string{
		proto.HoldsTranscript: "has its transcript", proto.HoldsSummary: "has only its summary", proto.HoldsTelemetry: "has only telemetry, so it cannot be resumed",
	}[held], "does not have it")
	if s.Masked > 0 {
		text += fmt.Sprintf(", with %s masked", theme.Count(s.Masked, "secret"))
	}
	return text
}

func highlighted(snippet, search string, width int) []string {
	terms, _ := words.Parse(search) // it has found something
	lines := theme.Break(theme.Clean(snippet), width)
	for i, line := range lines {
		for _, span := range slices.Backward(words.Spans(line, terms)) {
			line = line[:span[0]] + theme.Accent.Render(line[span[0]:span[1]]) + line[span[1]:]
		}
		lines[i] = line
	}
	return lines
}
