package native

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/proto"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil { // the command line overrides these
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample(harness string) string {
	return string(must(os.ReadFile("testdata/" + harness + ".jsonl")))
}

func opened(t *testing.T, text string) *File {
	path := filepath.Join(t.TempDir(), "s.jsonl")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	f := must(Open(path, new(atomic.Int64)))
	t.Cleanup(func() { f.Close() })
	return f
}

func always() bool { return true }

func digested(t *testing.T, text string) (Summary, *File) {
	f, d := opened(t, text), NewDigest(0)
	must(0, d.Read(f, always))
	return d.Summary(), f
}

func said(t *testing.T, text string) (lines []string) {
	s, f := digested(t, text)
	for _, r := range must(s.Page(f, proto.ChatPageArgs{Limit: 1000})).Records {
		if r.Tool != nil {
			r.Text = r.Tool.Title + r.Tool.Input + r.Tool.Output
		}
		lines = append(lines, fmt.Sprintf("%s %.200s", r.Kind, r.Text+r.Detail))
	}
	return lines
}

func TestSummaries(t *testing.T) {
	for harness, want := range map[string]string{
		proto.Claude: "Fix the checkout's retry loop|/srv/shop|claude-test-1|6|[{  claude-test-1 2026-12-28 0 {40 97 400 20 0 0}}]|{0 [] 0 1 false}",
		proto.Codex:  "Rename the invoice table.|/srv/api|gpt-test|2|[{  gpt-test 2026-12-28 0 {110 16 140 0 0 0}}]|{0 [] 0 0 false}",
	} {
		text := sample(harness)
		packer := must(zstd.NewWriter(nil))
		for name, variant := range map[string]string{
			"clean": text, "crlf": strings.ReplaceAll(text, "\n", "\r\n"), "bom": "\ufeff" + text, "blank": "\n" + strings.ReplaceAll(text, "\n", "\n \n"),
			"loose":   strings.NewReplacer(`"output_tokens":40`, `"output_tokens":"40"`, `"output_tokens":16`, `"output_tokens":16.0`, `"input_tokens":10,"output_tokens":1,`, `"input_tokens":"n/a",`).Replace(text),
			"unended": strings.TrimSpace(text), "packed": string(packer.EncodeAll([]byte(text), nil)),
		} {
			s, _ := digested(t, variant)
			if got := fmt.Sprintf("%s|%s|%s|%d|%v|%v", s.Title, s.Dir, s.Model, s.Messages, s.Spend, s.Flaws); got != want || s.Harness != harness {
				t.Errorf("%s, %s: %s", harness, name, got)
			}
			if got := said(t, variant); !slices.Equal(got, said(t, text)) || len(got) < 7 {
				t.Errorf("%s, %s: %q", harness, name, got)
			}
		}
	}
}

func TestBrokenLinesAreCountedAndNamed(t *testing.T) {
	lines := strings.SplitAfter(sample(proto.Claude), "\n")
	huge := `{"type":"user","message":{"content":"` + strings.Repeat("x ", 10<<20) + `needle"}}` + "\n"
	text := lines[1] + "\n{\"type\":\"us\n" + huge + "[1]\n" + `{"a":` + strings.Repeat("[", 2<<20) + "\n" + `{"type":"user","uuid":7}` + "\n" + lines[3] + lines[4][:50]
	s, _ := digested(t, text)
	if want := (proto.Flaws{Broken: 4, BrokenLines: []int64{3, 5, 6, 9}, Unfinished: 9, Unknown: 1}); !reflect.DeepEqual(s.Flaws, want) || s.Messages != 3 {
		t.Errorf("%d messages, and %+v", s.Messages, s.Flaws)
	}
	if got := said(t, text); len(got) != 6 || !strings.Contains(got[1], "broken line") {
		t.Errorf("it shows %q", got)
	}
	if s, _ = digested(t, `{"a":"`+strings.Repeat("x", proto.MaxSessionLine)+"\"}\n"+lines[1]); !slices.Equal(s.BrokenLines, []int64{1}) || s.Messages != 1 {
		t.Errorf("past the limit: %+v", s)
	}
}

func TestReadingAsItGrowsIsReadingItWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.jsonl")
	for _, text := range []string{sample(proto.Claude) + "oops\r\n" + sample(proto.Claude), sample(proto.Codex)} {
		whole, _ := digested(t, text)
		rapid.Check(t, func(t *rapid.T) {
			d := NewDigest(0)
			cuts := rapid.SliceOfN(rapid.IntRange(0, len(text)), 0, 6).Draw(t, "cuts")
			for _, cut := range cuts {
				cuts = append(cuts, cut+max(strings.IndexByte(text[cut:], '\n'), 0)) // a whole record, without its end
			}
			for _, cut := range append(slices.Sorted(slices.Values(cuts)), len(text)) {
				must(0, os.WriteFile(path, []byte(text[:cut]), 0o600))
				f := must(Open(path, new(atomic.Int64)))
				must(0, d.Read(f, always))
				f.Close()
			}
			got := d.Summary()
			if got.Repeats, whole.Repeats = nil, nil; !reflect.DeepEqual(got, whole) {
				t.Fatalf("got %+v, want %+v", got, whole)
			}
		})
	}
	if twice := said(t, sample(proto.Claude)+sample(proto.Claude)); !slices.Equal(twice, said(t, sample(proto.Claude))) {
		t.Errorf("records that come again show as %q", twice)
	}
}

func TestASummaryOutlastsTheLinesThatItCameFrom(t *testing.T) {
	s, _ := digested(t, `{"type":"user","sessionId":"s1","cwd":"/first","gitBranch":"topic","message":{"content":"Word"}}
{"type":"assistant","cwd":"/second","message":{"model":"m1","content":[],"usage":{"input_tokens":1}}}
`+strings.Repeat(`{"padding":"`+strings.Repeat("x", 1000)+`"}`+"\n", 1000))
	got := append([]string{s.Session, s.Dir, s.Branch, s.Title, s.Model}, s.Visited...)
	for _, row := range s.Spend {
		got = append(got, row.Model)
	}
	if want := []string{"s1", "/first", "topic", "Word", "m1", "/second", "m1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPagesJoinUpInBothDirections(t *testing.T) {
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, `{"type":"assistant","message":{"content":[{"type":"text","text":"a%d"},{"type":"text","text":"%s"}]}}`+"\n", i, strings.Repeat("b", 1+i*2000))
	}
	s, f := digested(t, text.String())
	seqs := func(records []proto.ChatRecord) (all []uint64) {
		for _, r := range records {
			all = append(all, r.Seq)
		}
		return all
	}
	want := seqs(must(s.Page(f, proto.ChatPageArgs{Limit: 1000})).Records)
	for _, limit := range []int{3, 50} {
		var forward, backward []uint64
		for page, after := (proto.ChatPage{More: true}), uint64(0); page.More; after = forward[len(forward)-1] {
			page = must(s.Page(f, proto.ChatPageArgs{After: &after, Limit: limit}))
			forward = append(forward, seqs(page.Records)...)
		}
		for page, before := (proto.ChatPage{More: true}), uint64(0); page.More; before = backward[0] {
			page = must(s.Page(f, proto.ChatPageArgs{Before: before, Limit: limit}))
			backward = append(seqs(page.Records), backward...)
		}
		if len(want) != 120 || !slices.Equal(forward, want) || !slices.Equal(backward, want) {
			t.Errorf("by %d: %v forward and %v backward, of %v", limit, forward, backward, want)
		}
	}
}

func written(t *testing.T, text, as string) (string, Report, Place) {
	home := t.TempDir()
	must(0, os.WriteFile(home+"/config.toml", []byte("\ufeffmodel_provider = 'other'\r\nprofile = 'p'\r\n[profiles.p]\r\nmodel_provider = 'here'\r\n"), 0o600))
	s, f := digested(t, text)
	place := NewPlace(as, "/new/wörk", environ.List{"HOME=/h", "CODEX_HOME=" + home}, time.Unix(1e9, 0))
	var out bytes.Buffer
	report := must(Write(&out, f, s, place))
	for line := range bytes.Lines(out.Bytes()) {
		if !json.Valid(line) || line[len(line)-1] != '\n' {
			t.Fatalf("it wrote %q", line)
		}
	}
	return out.String(), report, place
}

func TestWithinAHarnessOnlyIdsAndPlacesChange(t *testing.T) {
	text := sample(proto.Claude)
	got, report, place := written(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), proto.Claude)
	want := strings.NewReplacer("0b7c5c1e-6f0a-4c53-9d55-3f1d2a9e7c01", place.ID, `"cwd":"/srv/shop",`, `"cwd":"/new/wörk",`).Replace(text)
	if got != want || len(report.Dropped) > 0 || place.Path != "/h/.claude/projects/-new-w-rk/"+place.ID+".jsonl" {
		t.Errorf("at %s, dropping %v:\n%s", place.Path, report.Dropped, got)
	}
	text = sample(proto.Codex)
	got, report, place = written(t, text, proto.Codex)
	want = strings.NewReplacer("01a2c24e-0e0d-7ea1-9e35-f59dd735eb56", place.ID, `"/srv/api"`, `"/new/wörk"`, `"/srv/api/`, `"/new/wörk/`, `"elsewhere"`, `"here"`).Replace(text)
	if got != want || len(report.Dropped) > 0 {
		t.Errorf("dropping %v:\n%s", report.Dropped, got)
	}
}

func TestABrokenLineIsReportedAndLeavesNoGap(t *testing.T) {
	got, report, _ := written(t, strings.Replace(sample(proto.Claude), `"uuid":"a2"`, `"uuid":a2`, 1), proto.Claude)
	if !report.Partial || report.Dropped[0] != (proto.Loss{What: "broken lines", Count: 1}) || !strings.Contains(got, `"uuid":"a3","parentUuid":"a1"`) {
		t.Errorf("%+v:\n%s", report, got)
	}
	if got, _, _ = written(t, strings.Replace(sample(proto.Codex), `"ordinal":2`, `"ordinal"`, 1), proto.Codex); !strings.Contains(got, `"ordinal":2,"type":"turn_context"`) {
		t.Errorf("the ordinals have a gap:\n%s", got)
	}
}

func TestAcrossHarnessesEveryMessageCallAndResultIsKept(t *testing.T) {
	for from, c := range map[string]struct{ to, left, dropped string }{
		proto.Claude: {proto.Codex, "an abandoned idea", "[unknown:1 context:1 reasoning:1 subagents:1 abandoned:1]"},
		proto.Codex:  {proto.Claude, "", "[context:2 reasoning:1]"},
	} {
		want := slices.DeleteFunc(said(t, sample(from)), func(line string) bool { return strings.HasPrefix(line, "thought") || line == "prompt "+c.left })
		there, report, _ := written(t, sample(from), c.to)
		back, _, _ := written(t, there, from)
		for _, text := range []string{there, back} {
			got := strings.NewReplacer("[error] ", "", "input: ***", "***").Replace(strings.Join(said(t, text), "\n"))
			if got != strings.Join(want, "\n") || strings.Contains(text, "c2ln") || strings.Contains(text, "iVBOR") != (from == proto.Claude) {
				t.Errorf("from %s:\n%s\nwant\n%s", from, got, strings.Join(want, "\n"))
			}
		}
		var dropped []string
		for _, l := range report.Dropped {
			for _, word := range []string{"unknown", "context", "reasoning", "subagents", "abandoned"} {
				if strings.Contains(l.What, word) {
					dropped = append(dropped, fmt.Sprint(word, ":", l.Count))
				}
			}
		}
		if fmt.Sprint(dropped) != c.dropped || report.Partial {
			t.Errorf("from %s: %+v", from, report)
		}
	}
}

func TestClaudeIsGivenEachCallsResultInTheNextMessage(t *testing.T) {
	steps := []string{
		`{"type":"message","role":"user","content":"p%d"}`, `{"type":"message","role":"assistant","content":"m%d"}`,
		`{"type":"function_call","name":"a b","call_id":"c.%d","arguments":"[1]"}`, `{"type":"function_call_output","call_id":"c.%d","output":"r%[1]d"}`,
	}
	rapid.Check(t, func(r *rapid.T) {
		text, results := "", 0
		for range rapid.IntRange(1, 12).Draw(r, "length") {
			step := rapid.IntRange(0, 3).Draw(r, "step")
			text, results = text+`{"type":"response_item","payload":`+fmt.Sprintf(steps[step], rapid.IntRange(0, 2).Draw(r, "id"))+"}\n", results+step/3
		}
		got, _, _ := written(t, text, proto.Claude)
		var waiting []string
		used, parent := map[string]bool{}, ""
		for line := range strings.Lines(got) {
			l, answers := must(parse([]byte(strings.TrimSpace(line)))), []string(nil)
			for _, it := range l.items {
				if it.kind == result {
					answers = append(answers, it.id)
				}
				if it.kind != call && strings.Contains("\n"+it.text, "\nr") {
					results--
				}
			}
			if slices.Sort(answers); !slices.Equal(answers, waiting) || l.uuid != "" && l.parent != parent {
				r.Fatalf("%v are answered by %v in\n%s", waiting, answers, got)
			}
			waiting, parent = nil, l.uuid
			for _, it := range l.items {
				if it.kind == call && (used[it.id] || strings.ContainsAny(it.id+it.name, ". ") || it.input[0] != '{') {
					r.Fatalf("a call is %+v", it)
				} else if it.kind == call {
					waiting, used[it.id] = append(waiting, it.id), true
				}
			}
			slices.Sort(waiting)
		}
		if len(waiting) > 0 || results != 0 {
			r.Fatalf("%v wait, and %d results are lost:\n%s", waiting, results, got)
		}
	})
}

func TestACompactionIsCarriedOverWithWhatItHides(t *testing.T) {
	text := sample(proto.Claude) + `{"type":"system","subtype":"compact_boundary","uuid":"b","parentUuid":null,"logicalParentUuid":"a6"}
{"type":"user","uuid":"d","parentUuid":"b","isCompactSummary":true,"message":{"content":"So far: a backoff."}}
{"type":"user","uuid":"n","parentUuid":"d","message":{"content":"Next."}}
`
	there, report, _ := written(t, text, proto.Codex)
	back, _, _ := written(t, there, proto.Claude)
	for _, got := range [][]string{said(t, there), said(t, back)} {
		if !strings.Contains(got[0], "Why does") || !strings.HasSuffix(strings.Join(got, "|"), "waits.|notice the conversation was compactedSo far: a backoff.|prompt Next.") || len(report.Notes) != 1 {
			t.Errorf("%q, with %v", got, report.Notes)
		}
	}
}

func TestResume(t *testing.T) {
	const id = "0b7c5c1e-6f0a-4c53-9d55-3f1d2a9e7c01"
	for command, want := range map[string]string{
		"claude": "claude --resume ID", "/opt/claude fix-it --model big": "/opt/claude --model big --resume ID", "claude -c --verbose go": "claude --verbose --resume ID",
		"claude --resume old --fork-session": "claude --resume ID", "claude --add-dir a b --session-id=old": "claude --add-dir a b --resume ID", "claude -p job": "",
		"env A=1 codex --no-daemon -c k=v go": "env A=1 codex resume --no-daemon -c k=v -C /w ID", "codex resume --last": "codex resume -C /w ID",
		"codex resume -C /x old": "codex resume -C /x ID", "codex exec job": "", "codex -- -go": "codex resume -C /w ID", "sh -c claude.sh": "",
	} {
		harness := proto.Claude
		if strings.Contains(command, proto.Codex) {
			harness = proto.Codex
		}
		if got := strings.Join(Resume(strings.Fields(command), harness, id, "/w", false), " "); got != strings.Replace(want, "ID", id, 1) {
			t.Errorf("%s: %s", command, got)
		}
	}
	if got := Resume([]string{"claude"}, proto.Claude, "--dangerously-skip-permissions", "/w", false); got != nil {
		t.Errorf("an id that is a flag gives %s", got)
	}
}

func TestTextOfAgreesWithTheStandardParser(t *testing.T) {
	pieces := rapid.SampledFrom([]string{`\n`, `\"`, `\\`, `\t`, `\/`, `\r`, `\b`, `\u00e9`, "n", "é", "\xff", strings.Repeat("long ", 60)})
	rapid.Check(t, func(t *rapid.T) {
		raw, want := []byte(`"`+strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")+`"`), ""
		if must(0, json.Unmarshal(raw, &want)); textOf(raw) != want {
			t.Fatalf("%s gives %q", raw, textOf(raw))
		}
	})
}

func TestWhatAPersonSaidIsKeptInEveryForm(t *testing.T) {
	item := func(payload string) string { return `{"type":"response_item","payload":{` + payload + "}}\n" }
	for text, want := range map[string]string{
		`{"type":"attachment","attachment":{"type":"queued_command","prompt":"also this"}}
{"type":"system","subtype":"local_command","content":"<command-name>/model</command-name>"}
{"type":"user","message":{"content":"<system-reminder>a</system-reminder> real <system-reminder>b</system-reminder>"}}
{"type":"user","message":{"content":"<system-reminder>a</system-reminder>\n<system-reminder>b</system-reminder>"}}
`: "prompt also this|prompt <command-name>/model</command-name>|prompt <system-reminder>a</system-reminder> real <system-reminder>b</system-reminder>",
		item(`"type":"message","role":"user","content":"<skill> is a tag"`) + item(`"type":"image_generation_call","id":"i","revised_prompt":"a cat","result":"AAAA"`) +
			item(`"type":"function_call","namespace":"mcp__x","name":"y","call_id":"c"`) + item(`"type":"function_call_output","call_id":"c","output":"z"`) +
			item(`"type":"message","role":"user","content":"undone"`) + `{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":1}}`: "prompt <skill> is a tag|tool image_generationinput: a cat|tool [image]|tool mcp__x__y|tool z",
	} {
		to := proto.Codex
		if strings.Contains(text, "payload") {
			to = proto.Claude
		}
		there, _, _ := written(t, text, to)
		if got := strings.Join(said(t, there), "|"); got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestAForkCountsOnlyItsOwnTurns(t *testing.T) {
	const own = `{"type":"assistant","sessionId":"fork","message":{"id":"own","usage":{"output_tokens":5}}}` + "\n"
	for _, text := range []string{
		sample(proto.Claude) + own, `{"type":"assistant","sessionId":"fork","forkedFrom":{"sessionId":"s"},"message":{"usage":{"output_tokens":9}}}` + "\n" + own,
		`{"type":"session_meta","payload":{"id":"fork","forked_from_id":"s"}}
{"type":"event_msg","payload":{"info":{"total_token_usage":{"output_tokens":95},"last_token_usage":{"output_tokens":5}}}}`,
	} {
		if s, _ := digested(t, text); len(s.Spend) != 1 || s.Spend[0].Tokens() != 5 {
			t.Errorf("it spent %+v", s.Spend)
		}
	}
}
