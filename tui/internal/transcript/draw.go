package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/markdown"
	"github.com/purserhq/purser/tui/internal/theme"
)

// How many lines of each are shown, unless the log is Full.
const briefThought, briefOutput, briefDiff = 2, 4, 14

// draw returns a block's lines. Only a speaker's name starts at the margin, so no text can pass for one.
func (l *Log) draw(b *block) []string {
	var head, body []string
	width := l.width - 2
	name := func(who string, tone theme.Tone, more string) []string {
		when := b.Time.Local().Format("2 Jan 15:04")
		if b.Time.IsZero() {
			when = ""
		} else if time.Since(b.Time) < 20*time.Hour {
			when = when[len(when)-len("15:04"):]
		}
		return []string{"", theme.Cut(tone.Render(theme.Clean(who))+theme.Dim.Render(more+"  "+when), l.width)}
	}
	if b.leads {
		head = name(cmp.Or(l.Agent, "agent"), theme.Good, "")
	} else if !b.continues && b.Tool == nil && b.Ask == nil || b.continues && strings.HasPrefix(b.Text, "\n") {
		head = []string{""}
	}
	switch {
	case b.Kind == proto.RecordPrompt:
		if b.Author == nil && !b.continues {
			head = name("earlier prompt", theme.Accent, "")
		} else if b.Author != nil && b.Author.Teammate {
			head = name(b.Author.Name, theme.Warn, " (teammate)")
		} else if b.Author != nil {
			head = name(b.Author.Name, theme.Accent, "")
		}
		body = markdown.Prose(b.Text, width, theme.Plain)
	case b.Kind == proto.RecordMessage:
		body = markdown.Render(b.Text, width)
	case b.Kind == proto.RecordThought:
		if b.continues && !l.Full {
			return nil
		}
		body = markdown.Hang(theme.Dim.Render("· "), l.brief(markdown.Prose(b.Text, width-2, theme.Dim), briefThought))
	case b.Tool != nil:
		body = l.tool(b, width)
	case b.Kind == proto.RecordPlan:
		body = plan(b.Plan, width)
	case b.Kind == proto.RecordAsk && b.Ask != nil:
		if body = markdown.Hang(theme.Warn.Render("▲ "), theme.Plain.Wrap("asks permission: "+b.Ask.Title, width-2)); l.Full && b.Ask.Input != "" {
			body = append(body, markdown.Margin("  ", Changes(b.Ask.Input, width-2))...)
		}
	case b.Kind == proto.RecordAnswer:
		body = markdown.Margin("  ", theme.Dim.Wrap(b.Says(), width-2))
	default:
		tone := theme.Dim
		if b.Stop == proto.StopFailed {
			tone = theme.Bad
		}
		if body = markdown.Hang(tone.Render("─ "), tone.Wrap(b.Says(), width-2)); b.Detail != "" {
			body = append(body, markdown.Margin("  ", markdown.Prose(b.Detail, width-2, theme.Dim))...)
		}
	}
	return append(head, markdown.Margin("  ", body)...)
}

// brief keeps the first lines, and says how many more there are.
func (l *Log) brief(lines []string, most int) []string {
	if l.Full || len(lines) <= most+1 {
		return lines
	}
	return append(lines[:most], theme.Dim.Render("… "+theme.Count(len(lines)-most, "more line")))
}

func (l *Log) tool(b *block, width int) []string {
	t, glyph, tone := b.Tool, "○ ", theme.Dim
	switch {
	case t.Status == "completed":
		glyph, tone = "✓ ", theme.Good
	case t.Status == "failed":
		glyph, tone = "✗ ", theme.Bad
	case b.Stop != "": // its turn has ended without it
		glyph = "- "
	case t.Status == "in_progress":
		glyph, tone = "● ", theme.Busy
	}
	var more []string
	if t.Input != "" && !strings.Contains(t.Title, t.Input) && (l.Full || t.Kind == "execute") {
		more = l.brief(markdown.Verbatim(t.Input, width-2, theme.Busy), briefOutput)
	}
	for _, d := range t.Diffs {
		counts := theme.Good.Render(fmt.Sprintf(" +%d", d.Added)) + theme.Bad.Render(fmt.Sprintf(" -%d", d.Removed))
		more = slices.Concat(more, []string{theme.Cut(theme.Clean(d.Path)+counts, width-2)}, l.brief(Changes(d.Hunks, width-2), briefDiff))
	}
	if output := unfenced(t.Output); output != "" {
		more = append(more, l.brief(markdown.Verbatim(output, width-2, theme.Dim), briefOutput)...)
	}
	return append(markdown.Hang(tone.Render(glyph), l.brief(theme.Strong.Wrap(t.Title, width-2), briefThought)), markdown.Margin("  ", more)...)
}

// unfenced returns the text of a lone code block, as which many agents give a command's output.
func unfenced(text string) string {
	text = strings.Trim(text, "\n")
	if first, rest, ok := strings.Cut(text, "\n"); ok && strings.HasPrefix(first, "```") && strings.HasSuffix(rest, "```") {
		return strings.TrimRight(rest, "`\n")
	}
	return text
}

// Changes draws text, and colours the lines of any diff in it.
func Changes(text string, width int) (lines []string) {
	inDiff := false
	for line := range strings.Lines(text) {
		tone := theme.Plain
		switch {
		case strings.HasPrefix(line, "@@"):
			tone, inDiff = theme.Dim, true
		case inDiff && line[0] == '+':
			tone = theme.Good
		case inDiff && line[0] == '-':
			tone = theme.Bad
		}
		lines = append(lines, markdown.Verbatim(line, width, tone)...)
	}
	return lines
}

func plan(steps []proto.PlanStep, width int) []string {
	lines := []string{theme.Strong.Render("Plan")}
	for _, step := range steps {
		glyph, tone := "○ ", theme.Plain
		switch step.Status {
		case "completed":
			glyph, tone = theme.Good.Render("✓ "), theme.Dim
		case "in_progress":
			glyph = theme.Busy.Render("● ")
		}
		lines = append(lines, markdown.Hang(glyph, tone.Wrap(step.Text, width-2))...)
	}
	return lines
}
