package native

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/daemon/internal/mask"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
)

const (
	// maxShown bounds the text of one line's records. The native file has the rest.
	maxShown = 1 << 20
	// maxPage bounds the text of a page, and maxItems the records of a line.
	maxPage  = 4 << 20
	maxItems = 1000
	// lookBack is how much of a file is first read for a page that ends somewhere.
	lookBack = 1 << 20
)

// records returns a line's neutral records, with at most so much text. A record's Seq is its line's offset and
// its place in that, so it is known without reading what comes before.
func (l line) records(offset int64, room int) (records []proto.ChatRecord) {
	if l.sidechain {
		return nil
	}
	fit := func(text string) string {
		if room -= len(text); room >= 0 {
			return text
		}
		kept := max(len(text)+room, min(len(text), proto.MaxTitle))
		if room = 0; kept == len(text) {
			return text
		}
		return fmt.Sprintf("%s\n… (%d more bytes are in the native file)", strings.ToValidUTF8(text[:kept], ""), len(text)-kept)
	}
	for i, it := range l.items[:min(len(l.items), maxItems)] {
		r := proto.ChatRecord{Seq: uint64(offset) + uint64(i) + 1, Time: l.time.UTC(), Starts: true}
		if r.Time.Year() > 9999 || r.Time.Year() < 0 {
			r.Time = r.Time.AddDate(1-r.Time.Year(), 0, 0)
		}
		text := fit(proto.Unstyled(it.text)) + strings.Repeat("\n[image]", len(it.images))
		if it.text == "" {
			text = strings.TrimSpace(text)
		}
		switch r.Text = text; it.kind {
		case prompt:
			r.Kind, r.Author = proto.RecordPrompt, &proto.Author{Name: "user"}
		case answer:
			r.Kind = proto.RecordMessage
		case thought:
			r.Kind = proto.RecordThought
		case digest:
			r.Kind, r.Text, r.Detail = proto.RecordNotice, "the conversation was compacted", text
		case foreign:
			r.Kind, r.Text = proto.RecordNotice, "content of the type "+it.name+" is in the native file"
		case call:
			r.Kind, r.Tool = proto.RecordTool, toolOf(it)
			r.Tool.Input = fit(r.Tool.Input)
		case result:
			r.Kind, r.Text, r.Tool = proto.RecordTool, "", &proto.Tool{ID: it.id, Status: "completed", Output: text}
			if it.failed {
				r.Tool.Status = "failed"
			}
		case injected:
		}
		if r.Text != "" || r.Tool != nil {
			records = append(records, r)
		}
	}
	return records
}

// toolOf shows a call's input as text, a field a line, so that its words are not run together by escapes.
func toolOf(it item) *proto.Tool {
	t := &proto.Tool{ID: it.id, Title: it.name, Status: "pending", Input: it.input}
	var lines []string
	var subject string
	err := eachField([]byte(it.input), func(name string, value json.RawMessage, _ int) {
		switch text := textOf(value); {
		case (name == "command" || name == "cmd") && t.Kind == "":
			t.Kind, lines = "execute", slices.Insert(lines, 0, text)
		case slices.Contains([]string{"file_path", "path", "pattern", "url", "query", "description"}, name):
			subject = cmp.Or(subject, text)
			fallthrough
		default:
			lines = append(lines, name+": "+text)
		}
	})
	if err == nil {
		t.Input = strings.Join(lines, "\n")
	}
	if t.Kind == "" && subject != "" {
		t.Title += " " + proto.Clean(subject, proto.MaxTitle)
	}
	return t
}

// own returns the records of the line that f is at, whose text is given, in memory of their own.
func (e Extent) own(f *File, text []byte) (records []proto.ChatRecord) {
	if e.repeated(f.Start) {
		return nil
	}
	l, err := parse(slices.Clone(text))
	if err != nil {
		return []proto.ChatRecord{{Seq: uint64(f.Start) + 1, Kind: proto.RecordNotice, Text: fmt.Sprintf("a broken line is here, at byte %d of the file", f.Start)}}
	}
	for _, r := range l.records(f.Start, maxShown) {
		records = append(records, r.Inert())
	}
	return records
}

// Page returns a run of the file's records. Limit is set.
func (e Extent) Page(f *File, args proto.ChatPageArgs) (page proto.ChatPage, err error) {
	page.Records = []proto.ChatRecord{}
	size := 0
	if args.After != nil {
		err = e.scan(f, f.lineStart(int64(min(*args.After, uint64(e.Mark.Offset)))-1), e.Mark.Offset, func(r proto.ChatRecord) bool {
			if page.More = r.Seq > *args.After && (len(page.Records) == args.Limit || size > maxPage); r.Seq > *args.After && !page.More {
				page.Records, size = append(page.Records, r), size+r.Size()
			}
			return !page.More
		})
		return page, err
	}
	before := min(cmp.Or(args.Before, uint64(e.Mark.Offset)+1), uint64(e.Mark.Offset)+1)
	for reach := int64(lookBack); ; reach *= 4 {
		from := f.lineStart(max(int64(before)-reach, 0))
		page.Records, size = page.Records[:0], 0
		err = e.scan(f, from, int64(before)-1, func(r proto.ChatRecord) bool {
			if r.Seq < before {
				page.Records, size = append(page.Records, r), size+r.Size()
			}
			for len(page.Records) > args.Limit || size > maxPage && len(page.Records) > 1 {
				page.Records, size, page.More = page.Records[1:], size-page.Records[0].Size(), true
			}
			return true
		})
		if err != nil || page.More || from == 0 {
			return page, err
		}
	}
}

// scan passes on the records of the lines that start from one offset and before another.
func (e Extent) scan(f *File, from, to int64, more func(proto.ChatRecord) bool) error {
	if err := f.Jump(proto.Mark{Offset: from}); err != nil {
		return err
	}
	for f.Mark.Offset < to && f.Next() {
		for _, r := range e.own(f, f.Line()) {
			if !more(r) {
				return nil
			}
		}
	}
	return f.Err()
}

// Record returns the record with a Seq, with all of its text.
func Record(f *File, seq uint64) (found proto.ChatRecord) {
	if f.Jump(proto.Mark{Offset: f.lineStart(int64(seq) - 1)}) != nil {
		return found
	}
	for f.Mark.Offset < int64(seq) && f.Next() {
		if f.Mark.Offset >= int64(seq) {
			l, _ := parse(f.Line()) // a broken one has no records
			for _, r := range l.records(f.Start, proto.MaxSessionLine) {
				if r.Seq == seq {
					found = r
				}
			}
		}
	}
	return found
}

// Run is some lines of a file with their secrets masked, and those lines' records.
type Run struct {
	Lines []byte
	// Rest has the different words of each line whose records were cut, so that a search finds them.
	Records, Rest []proto.ChatRecord
	Masked        int
}

// Run reads on from where f is, until it has about so many bytes or is at the extent's end.
func (e Extent) Run(f *File, size int) (run Run, err error) {
	for len(run.Lines) < size && f.Mark.Offset < e.Mark.Offset && f.Next() {
		text, masked := mask.Secrets(f.Line())
		run.Lines, run.Records, run.Masked = append(append(run.Lines, text...), '\n'), append(run.Records, e.own(f, text)...), run.Masked+masked
		if len(text) > maxShown {
			l, _ := parse(text) // a broken one has no records
			for _, r := range l.records(f.Start, len(text)) {
				all := words.Load(nil)
				all.Add(r)
				run.Rest = append(run.Rest, proto.ChatRecord{Seq: r.Seq, Text: string(words.List(all.Take()))})
			}
		}
	}
	return run, f.Err()
}
