package chat

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/purserhq/purser/proto"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil { // the command line overrides these
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func mustOpen(t rapid.TB, path string) *transcript {
	t.Helper()
	log, err := openTranscript(path)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func numbers(t rapid.TB, log *transcript, first uint64, args proto.ChatPageArgs) (seqs []uint64, more bool) {
	t.Helper()
	page, err := log.page(first, args)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range page.Records {
		seqs = append(seqs, r.Seq)
	}
	return seqs, page.More
}

// Whatever is in memory, on disk, torn or not a record at all, a page is what a plain list would give.
func TestPagesAreThoseOfAList(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path := filepath.Join(dir, "t")
		os.Remove(path)
		log, count := mustOpen(t, path), uint64(0)
		defer func() { log.file.Close() }()
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{-2, -1, 0, 1, 1, 1, 300, 9000}), 0, 40).Draw(t, "steps") {
			if size >= 0 {
				log.add(proto.ChatRecord{Kind: proto.RecordMessage, Text: strings.Repeat(`{"seq":1}`, size), Author: &proto.Author{Name: "a"}})
				count++
				continue
			}
			if size == -2 {
				_, _ = log.file.WriteAt([]byte("\r\n\nnonsense\n"+`{"seq":99999,"text":"torn`), log.size)
			}
			log.file.Close()
			log = mustOpen(t, path)
		}
		pick := rapid.Uint64Range(0, count+2)
		first, args := pick.Draw(t, "first"), proto.ChatPageArgs{Before: pick.Draw(t, "before"), Limit: rapid.IntRange(1, 8).Draw(t, "limit")}
		if rapid.Bool().Draw(t, "forward") {
			args.After = new(pick.Draw(t, "after"))
		}
		var want []uint64
		for seq := max(first, 1); seq <= count; seq++ {
			if (args.Before == 0 || seq < args.Before) && (args.After == nil || seq > *args.After) {
				want = append(want, seq)
			}
		}
		wantMore := len(want) > args.Limit
		if wantMore && args.After != nil {
			want = want[:args.Limit]
		} else if wantMore {
			want = want[len(want)-args.Limit:]
		}
		if got, more := numbers(t, log, first, args); !slices.Equal(got, want) || more != wantMore {
			t.Fatalf("got %v (more: %t), want %v (%t)", got, more, want, wantMore)
		}
	})
}

func TestRecordsWaitInMemoryWhileTheDiskRefusesThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t")
	log := mustOpen(t, path)
	log.add(proto.ChatRecord{Text: "stored"})
	writable := log.file
	log.file, _ = os.Open(path)
	for log.full() == nil {
		log.add(proto.ChatRecord{Text: strings.Repeat("x", maxPage/8)})
	}
	last, fault := log.state()
	if got, _ := numbers(t, log, 0, proto.ChatPageArgs{After: new(uint64(0)), Limit: 3}); fault == nil || log.sync() == nil || !slices.Equal(got, []uint64{1, 2, 3}) {
		t.Fatalf("the fault is %v, and the first records %v", fault, got)
	}
	log.file.Close()
	log.file = writable
	if err := log.close(); err != nil {
		t.Fatal(err)
	}
	log = mustOpen(t, path)
	defer log.file.Close()
	count := uint64(0)
	if err := log.after(0, func(sized) bool { count++; return true }); err != nil || count != last {
		t.Errorf("%d of %d records were stored: %v", count, last, err)
	}
}

func TestANewerTranscriptIsLeftAlone(t *testing.T) {
	const newer = "{\"format\":2}\ntorn"
	path := filepath.Join(t.TempDir(), "t")
	if err := os.WriteFile(path, []byte(newer), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := openTranscript(path)
	if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "upgrade purser") || string(left) != newer {
		t.Errorf("got %v, and it holds %q", err, left)
	}
}

func TestAFullTranscriptTakesNoPrompt(t *testing.T) {
	log := mustOpen(t, filepath.Join(t.TempDir(), "t"))
	defer log.file.Close()
	log.size = 1 << 30
	last := log.full()
	log.size++
	if past := log.full(); last != nil || proto.CodeOf(past) != proto.CodeTooLarge || !strings.Contains(past.Error(), "1 GiB") {
		t.Errorf("at the limit: %v; past it: %v", last, past)
	}
}
