package native

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

// Report says what became of a session that was written anew.
type Report struct {
	Dropped []proto.Loss
	Notes   []string
	// Partial says that some of the conversation itself is among what was dropped.
	Partial bool
}

// Drop counts something that was left out.
func (r *Report) Drop(what string, count int, ofConversation bool) {
	if count == 0 {
		return
	}
	i := slices.IndexFunc(r.Dropped, func(l proto.Loss) bool { return l.What == what })
	if i < 0 {
		i, r.Dropped = len(r.Dropped), append(r.Dropped, proto.Loss{What: what})
	}
	r.Dropped[i].Count, r.Partial = r.Dropped[i].Count+count, r.Partial || ofConversation
}

func (r *Report) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Write writes the session in f, of which from is the summary, as a new one for a place.
func Write(to io.Writer, f *File, from Summary, place Place) (report Report, err error) {
	w := bufio.NewWriterSize(to, readSize)
	if err := f.Jump(proto.Mark{}); err != nil {
		return report, err
	}
	report.Drop("broken lines", from.Broken, true)
	switch {
	case from.Harness != place.Harness:
		err = convert(w, f, from, place, &report)
	case place.Harness == proto.Claude:
		copyClaude(w, f, from, place)
	default:
		copyCodex(w, f, from, place)
	}
	return report, cmp.Or(err, f.Err(), w.Flush())
}

// writeLine leaves a failure for Flush to report.
func writeLine(w *bufio.Writer, line []byte) {
	_, _ = w.Write(line)
	_ = w.WriteByte('\n')
}

// rebase returns the JSON of a folder that is moved with the session's, or nil if it is not under that.
func rebase(value json.RawMessage, from Summary, place Place) []byte {
	if dir := textOf(value); from.Dir != "" && Within(dir, from.Dir) {
		return encode(cmp.Or(strings.TrimSuffix(strings.TrimSuffix(place.Dir, "/")+dir[len(strings.TrimRight(from.Dir, "/")):], "/"), "/"))
	}
	return nil
}

// copyClaude changes each record's session and folder. A record whose parent was on a broken line is hung on the
// record before, since Claude Code would lose all that precedes the gap.
func copyClaude(w *bufio.Writer, f *File, from Summary, place Place) {
	seen, last := map[string]bool{}, ""
	for f.Next() {
		l, err := parse(f.Line())
		if err != nil {
			continue
		}
		writeLine(w, edit(f.Line(), func(name string, value json.RawMessage) []byte {
			switch {
			case name == "sessionId":
				return encode(place.ID)
			case name == "cwd":
				return rebase(value, from, place)
			case name == "parentUuid" && from.Broken > 0 && last != "" && value[0] == '"' && !seen[textOf(value)]:
				return encode(last)
			}
			return nil
		}))
		if l.uuid != "" && from.Broken > 0 {
			if seen[strings.Clone(l.uuid)] = true; !l.sidechain {
				last = strings.Clone(l.uuid)
			}
		}
	}
}

// copyCodex changes the session's id, provider and folder wherever a record that is not conversation has them.
// Codex refuses a file whose ordinals have a gap, or that does not start with its session_meta.
func copyCodex(w *bufio.Writer, f *File, from Summary, place Place) {
	oldDir, newDir := bytes.TrimSuffix(encode(from.Dir), []byte(`"`)), bytes.TrimSuffix(encode(place.Dir), []byte(`"`))
	var settle func(name string, value json.RawMessage) []byte
	settle = func(name string, value json.RawMessage) []byte {
		switch {
		case (name == "id" || name == "session_id" || name == "thread_id") && textOf(value) == from.Session:
			return encode(place.ID)
		case name == "model_provider" || name == "model_provider_id":
			return encode(place.provider)
		case name == "thread_settings":
			return edit(value, settle)
		case len(from.Dir) > 1 && (name == "cwd" || strings.HasSuffix(name, "workspace_roots") || strings.Contains(name, "permission") || strings.Contains(name, "sandbox")):
			for _, end := range []string{`"`, "/"} {
				value = bytes.ReplaceAll(value, slices.Concat(oldDir, []byte(end)), slices.Concat([]byte{0}, []byte(end)))
			}
			return bytes.ReplaceAll(value, []byte{0}, newDir)
		}
		return nil
	}
	for written := 0; f.Next(); {
		l, err := parse(f.Line())
		if err != nil {
			continue
		} else if written == 0 && l.kind != "session_meta" {
			writeLine(w, codexMeta(place, cmp.Or(from.Started, place.now)))
			written++
		}
		writeLine(w, edit(f.Line(), func(name string, value json.RawMessage) []byte {
			switch {
			case name == "ordinal" && from.Broken > 0:
				return encode(written)
			case name != "payload" || l.kind == "response_item":
				return nil
			case written == 0:
				value = withField(withField(value, "model_provider", encode(place.provider)), "cwd", encode(from.Dir))
				if value = edit(value, settle); len(from.Dir) <= 1 {
					value = withField(value, "cwd", encode(place.Dir))
				}
				return value
			}
			return edit(value, settle)
		}))
		written++
	}
}

// Within reports whether dir is folder, or is under it.
func Within(dir, folder string) bool {
	rest, ok := strings.CutPrefix(dir, strings.TrimRight(folder, "/"))
	return ok && dir != "" && (rest == "" || rest[0] == '/')
}
