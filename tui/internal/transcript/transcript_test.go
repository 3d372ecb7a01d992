package transcript

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/purserhq/purser/proto"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil { // the command line overrides these
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func plain(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func pieces(text string, size int) (records []proto.ChatRecord) {
	for piece := range slices.Chunk([]rune(text), size) {
		records = append(records, proto.ChatRecord{Seq: uint64(len(records) + 1), Kind: proto.RecordMessage, Text: string(piece)})
	}
	return records
}

func TestMarkdownIsDrawn(t *testing.T) {
	var l Log
	l.Append(pieces("# Title\n\nSome **bold** `code` and [a link](https://example.com/x).\n\n1. one\n   - [x] inner\n2. two\n\n> quoted\n\n| a | b |\n|---|---|\n| 1 | 22 |\n\n```go\n\tstill open", 3))
	want := `
  Title
  
  Some bold code and a link
  (https://example.com/x).
  
  1. one
     ✓ inner
  2. two
  
  ┃ quoted
  
  a  b
  ─  ──
  1  22
  
  │     still open`
	if got := plain(l.Render(32, 50)); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestNoTextEscapesItsLinesOrTheirWidth(t *testing.T) {
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	parts := []string{"\x1b[41m", "&#27;[41m", "&#x9b;", "\a", "\u202e", "\n", "\n\n", "> ", "- ", "1. ", "```", "**", "`", "[x](", ")", "<b>", "|a|b|\n|-|-|\n", "|", "漢字", "word ", "\t", strings.Repeat("w", 70)}
	rapid.Check(t, func(t *rapid.T) {
		text, width := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 40).Draw(t, "text"), ""), rapid.IntRange(24, 90).Draw(t, "width")
		l := Log{Full: true, Agent: text}
		l.Append([]proto.ChatRecord{
			{Kind: proto.RecordPrompt, Author: &proto.Author{Name: text}, Text: text}, {Kind: proto.RecordThought, Text: text}, {Kind: proto.RecordMessage, Text: text},
			{Kind: proto.RecordTool, Tool: &proto.Tool{Title: text, Input: text, Output: text, Diffs: []proto.Diff{{Path: text, Hunks: text}}}},
			{Kind: proto.RecordPlan, Plan: []proto.PlanStep{{Text: text}}}, {Kind: proto.RecordAsk, Ask: &proto.Ask{Title: text, Input: text}}, {Kind: proto.RecordNotice, Text: text, Detail: text},
		})
		for _, line := range l.Render(width, 10_000) {
			if bare := styles.ReplaceAllString(line, ""); strings.Contains(line, "\x1b[41m") || bare != proto.CleanText(bare, len(bare)) || strings.ContainsAny(bare, "\n\t") || ansi.StringWidth(line) > width+2 {
				t.Fatalf("a line is %q", line)
			}
		}
	})
}

func TestALongMessageReadsTheSameInParts(t *testing.T) {
	var text strings.Builder
	for i := range 900 {
		fmt.Fprintf(&text, "Paragraph %d.\n\n", i)
	}
	text.WriteString("```\n" + strings.Repeat("# code\n\n", 9000) + "```\n\nend")
	var l Log
	l.Append(pieces(text.String(), 500))
	got := plain(l.Render(60, 100_000))
	if len(l.blocks) < 4 || strings.Count(got, "│ # code") != 9000 || strings.Count(got, ".\n  \n  Paragraph")+strings.Count(got, ".\n\n  Paragraph") != 899 || !strings.HasSuffix(got, "\n  end") {
		t.Errorf("in %d parts, it has %d lines of code, and ends %q", len(l.blocks), strings.Count(got, "│ # code"), got[len(got)-40:])
	}
}

func TestTheViewHoldsStillWhileRecordsComeAtEitherEnd(t *testing.T) {
	prompts := func(from, to int) (records []proto.ChatRecord) {
		for i := from; i <= to; i++ {
			records = append(records, proto.ChatRecord{Seq: uint64(i), Kind: proto.RecordPrompt, Author: &proto.Author{Name: "ann"}, Text: fmt.Sprint("number ", i)})
		}
		return records
	}
	l := Log{Older: true}
	l.Append(prompts(101, 200))
	if l.Render(40, 10); l.WantsOlder() {
		t.Error("older records are wanted far from them")
	}
	l.Scroll(-280)
	before := plain(l.Render(40, 10))
	if !l.WantsOlder() {
		t.Error("older records are not wanted near them")
	}
	l.Prepend(proto.ChatPage{Records: prompts(1, 100)})
	l.Append(prompts(201, 210))
	if after := plain(l.Render(40, 10)); after != before || !strings.Contains(before, "number 105") {
		t.Errorf("it showed\n%s\nand then\n%s", before, after)
	}
	if l.Scroll(-10_000); !strings.Contains(plain(l.Render(40, 10)), "number 1\n") {
		t.Error("the top is out of reach")
	} else if l.Scroll(10_000); l.Scrolled() || !strings.HasSuffix(plain(l.Render(40, 10)), "number 210") {
		t.Error("the end is not followed")
	}
}

func TestAVastTableIsDrawnAsText(t *testing.T) {
	var log Log
	log.Append(pieces(strings.Repeat("|a", 2000)+"\n"+strings.Repeat("|-", 2000)+"\n"+strings.Repeat("|x\n", 2000), 1<<20))
	if got := plain(log.Render(80, 2)); got != "  |x\n  |x" {
		t.Errorf("it ends in %q", got)
	}
}
