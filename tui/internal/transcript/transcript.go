// Package transcript folds a chat's records into what a person reads, and scrolls through that. It draws
// only what is in view.
package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
)

const (
	// A message is drawn again for each piece, so a long one is divided: at a paragraph past softPart bytes, and anywhere past hardPart.
	softPart, hardPart = 4 << 10, 32 << 10
	// maxRecords and maxBytes bound what is held while the end is in view.
	maxRecords, maxBytes = 20_000, 16 << 20
)

// block is a prompt, a message or part of one, a tool call, a plan, or a line about the chat.
type block struct {
	proto.ChatRecord
	// leads says that it is the first of the agent's after someone else's, and continues that it is more of the message before.
	leads, continues bool
	// lines were drawn for look.
	lines []string
	look  look
}

type look struct {
	width int
	full  bool
}

// Log is part of a transcript, up to its end. The zero Log is empty.
type Log struct {
	// Agent is what to call the agent. Full shows all of thoughts, and of tools' input and output.
	Agent string
	Full  bool
	// Older says that there are records before these.
	Older bool

	records []proto.ChatRecord
	bytes   int
	blocks  []*block
	tools   map[string]*block
	// streaming is the block that the next piece of a message joins.
	streaming *block
	// While scrolled, the view starts at that line of that block.
	scrolled      bool
	top, topLine  int
	width, height int
}

// First returns the number of the oldest record, or 0.
func (l *Log) First() uint64 {
	if len(l.records) == 0 {
		return 0
	}
	return l.records[0].Seq
}

// Append adds the records that follow.
func (l *Log) Append(records []proto.ChatRecord) {
	l.records = append(l.records, records...)
	for _, r := range records {
		l.fold(r)
	}
	if !l.scrolled && (len(l.records) > maxRecords || l.bytes > maxBytes) {
		l.refold(slices.Clone(l.records[len(l.records)/2:]))
		l.Older = true
	}
}

// Prepend adds the page that comes before, and leaves the view where it is.
func (l *Log) Prepend(page proto.ChatPage) {
	fromEnd := len(l.blocks) - l.top
	l.refold(slices.Concat(page.Records, l.records))
	l.Older, l.top = page.More, max(len(l.blocks)-fromEnd, 0)
}

// Reset forgets every record.
func (l *Log) Reset() {
	l.refold(nil)
	l.Older, l.scrolled = false, false
}

func (l *Log) refold(records []proto.ChatRecord) {
	l.records, l.bytes, l.blocks, l.tools, l.streaming = records, 0, nil, nil, nil
	for _, r := range records {
		l.fold(r)
	}
}

func byAgent(kind proto.RecordKind) bool {
	return slices.Contains([]proto.RecordKind{proto.RecordMessage, proto.RecordThought, proto.RecordTool, proto.RecordPlan, proto.RecordAsk, proto.RecordAnswer}, kind)
}

func (l *Log) add(r proto.ChatRecord) *block {
	b := &block{ChatRecord: r, leads: byAgent(r.Kind) && (len(l.blocks) == 0 || !byAgent(l.blocks[len(l.blocks)-1].Kind))}
	l.blocks = append(l.blocks, b)
	return b
}

func (l *Log) fold(r proto.ChatRecord) {
	open := l.streaming
	l.streaming, l.bytes = nil, l.bytes+len(r.Text)
	switch {
	case r.Kind == proto.RecordMessage || r.Kind == proto.RecordThought || r.Kind == proto.RecordPrompt && r.Author == nil:
		if open == nil || open.Kind != r.Kind || r.Starts {
			open = l.add(r)
		} else {
			open.Text, open.lines = open.Text+r.Text, nil
		}
		for head, rest, ok := divide(open.Text); ok; head, rest, ok = divide(open.Text) {
			open.Text, r.Text = head, rest
			open = l.add(r)
			open.continues = true
		}
		l.streaming = open
	case r.Tool != nil:
		l.foldTool(r, open)
	case r.Kind == proto.RecordPlan && len(l.blocks) > 0 && l.blocks[len(l.blocks)-1].Kind == r.Kind:
		last := l.blocks[len(l.blocks)-1]
		last.Plan, last.lines = r.Plan, nil
	case r.Kind == proto.RecordEnd:
		for _, b := range l.tools {
			if b.Turn == r.Turn {
				b.Stop, b.lines = r.Stop, nil
			}
		}
		if r.Stop != proto.StopDropped {
			l.tools = nil
		}
		fallthrough
	default:
		if r.Kind == proto.RecordPrompt || len(r.Plan) > 0 || r.Ask != nil || r.Says() != "" {
			l.add(r)
		}
	}
}

// foldTool changes a call where it stands, so a message that it interrupted goes on.
func (l *Log) foldTool(r proto.ChatRecord, open *block) {
	t := *r.Tool
	l.bytes += len(t.Input) + len(t.Output)
	if b := l.tools[t.ID]; b != nil {
		if t.Follows {
			t.Output = b.Tool.Output + t.Output
		}
		t.Title, t.Kind = cmp.Or(t.Title, b.Tool.Title), cmp.Or(t.Kind, b.Tool.Kind)
		if t.Input, t.Output = cmp.Or(t.Input, b.Tool.Input), cmp.Or(t.Output, b.Tool.Output); t.Diffs == nil {
			t.Diffs = b.Tool.Diffs
		}
		b.Tool, b.lines, l.streaming = &t, nil, open
		return
	} else if l.tools == nil {
		l.tools = map[string]*block{}
	}
	l.tools[t.ID] = l.add(r)
}

// divide splits a long message where both parts still read as they did.
func divide(text string) (head, rest string, ok bool) {
	if len(text) < softPart {
		return "", "", false
	}
	at, fence, blank := 0, "", false
	for line := range strings.Lines(text) {
		if at >= softPart && fence == "" && blank && strings.HasSuffix(line, "\n") && !strings.ContainsAny(line[:1], " \t\n-*+0123456789") {
			return text[:at], "\n" + text[at:], true
		} else if at+len(line) > hardPart {
			if at < softPart {
				at = len(strings.ToValidUTF8(text[:hardPart], ""))
			}
			return text[:at], strings.TrimPrefix(fence+"\n", "\n") + text[at:], true
		}
		trimmed := strings.TrimSpace(line)
		if blank = trimmed == ""; fence != "" && strings.HasPrefix(trimmed, fence) {
			fence = ""
		} else if fence == "" && (strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~")) {
			fence = trimmed[:min(len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1])), 16)]
		}
		at += len(line)
	}
	return "", "", false
}

func (l *Log) linesOf(i int) []string {
	b := l.blocks[i]
	if now := (look{l.width, l.Full}); b.lines == nil || b.look != now {
		b.lines, b.look = append([]string{}, l.draw(b)...), now
	}
	return b.lines
}

// tail returns where the view starts when the end is in it.
func (l *Log) tail() (top, line int) {
	for need, i := l.height, len(l.blocks)-1; i >= 0; i-- {
		if need -= len(l.linesOf(i)); need <= 0 {
			return i, -need
		}
	}
	return 0, 0
}

// Scroll moves the view down by so many lines, or up. At the end it follows again.
func (l *Log) Scroll(lines int) {
	endTop, endLine := l.tail()
	if !l.scrolled {
		l.top, l.topLine = endTop, endLine
	}
	for l.topLine += lines; l.topLine < 0 && l.top > 0; l.topLine += len(l.linesOf(l.top)) {
		l.top--
	}
	for l.topLine = max(l.topLine, 0); l.top < endTop && l.topLine >= len(l.linesOf(l.top)); l.top++ {
		l.topLine -= len(l.linesOf(l.top))
	}
	l.scrolled = l.top < endTop || l.top == endTop && l.topLine < endLine
}

// Hold keeps the view where it is when records are added. In an empty log that is their start.
func (l *Log) Hold() {
	if !l.scrolled {
		l.top, l.topLine = l.tail()
		l.scrolled = true
	}
}

// Follow shows the end, and keeps it in view.
func (l *Log) Follow() { l.scrolled = false }

// Scrolled reports whether the end is out of view.
func (l *Log) Scrolled() bool { return l.scrolled }

// WantsOlder reports whether the view is within a few screens of the oldest record, and there are older ones.
func (l *Log) WantsOlder() bool {
	top, above := l.top, l.topLine
	if !l.Older || l.height == 0 {
		return false
	} else if !l.scrolled {
		top, above = l.tail()
	}
	for ; top > 0 && above < 2*l.height; top-- {
		above += len(l.linesOf(top - 1))
	}
	return above < 2*l.height && len(l.records) < maxRecords/2 || l.scrolled && above < 2*l.height
}

// Render returns at most height lines.
func (l *Log) Render(width, height int) (lines []string) {
	if l.width, l.height = max(width, 8), max(height, 0); l.scrolled {
		l.Scroll(0) // the size may have changed
	}
	top, skip := l.top, l.topLine
	if !l.scrolled {
		top, skip = l.tail()
	}
	for ; top < len(l.blocks) && len(lines) < height; top, skip = top+1, 0 {
		drawn := l.linesOf(top)
		lines = append(lines, drawn[min(skip, len(drawn)):min(skip+height-len(lines), len(drawn))]...)
	}
	return lines
}
