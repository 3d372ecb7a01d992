package sessions

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// capturing runs a store that captures a folder, for the length of use.
func capturing(t *testing.T, dir home.Dir, folder string, use func(*Store)) {
	s := Open(Settings{Home: dir, Now: time.Now, Log: slog.New(slog.DiscardHandler), Wrote: func() {}}, nil)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	defer running.Wait()
	defer stop()
	check(t, s.Capture(ctx, proto.CaptureArgs{Folder: folder}))
	use(s)
}

func folderWithASession(t *testing.T) string {
	const id = "11111111-2222-4333-8444-555555555555"
	folder := t.TempDir()
	line := `{"type":"user","sessionId":"` + id + `","uuid":"u1","cwd":"/srv","timestamp":"2026-01-02T03:04:05Z","message":{"role":"user","content":"hello"}}` + "\n" +
		`{"type":"user","sessionId":"` + id + `","uuid":"u2","parentUuid":"u1","timestamp":"2026-01-02T03:04:06Z","message":{"role":"user","content":"zebra"}}` + "\n"
	check(t, os.WriteFile(filepath.Join(folder, id+".jsonl"), []byte(line), 0o600))
	return folder
}

func findsIt(t *testing.T, s *Store) bool {
	page, err := s.List(t.Context(), proto.SessionQuery{Text: "zebra"})
	check(t, err)
	return len(page.Sessions) == 1
}

func TestAnIndexTornAtAnyByteYieldsNoPartOfAnEntry(t *testing.T) {
	dir := home.Dir(t.TempDir())
	capturing(t, dir, folderWithASession(t), func(*Store) {})
	x := &index{path: dir.Path("sessions", "index.jsonl")}
	whole, err := os.ReadFile(x.path)
	check(t, err)
	for size := len(whole); size >= 0; size-- {
		check(t, os.Truncate(x.path, int64(size)))
		if entries, err := x.load(); err != nil || (len(entries) == 1) != (size >= len(whole)-1) {
			t.Fatalf("cut to %d of %d bytes: %v, %v", size, len(whole), entries, err)
		}
	}
}

func TestASessionIsReadAgainIfItsEntryOrItsWordsAreTorn(t *testing.T) {
	dir, folder := home.Dir(t.TempDir()), folderWithASession(t)
	capturing(t, dir, folder, func(*Store) {})
	for pattern, stride := range map[string]int{"index.jsonl": 100, wordsDir + "/*": 1} {
		for size := 0; ; size += stride {
			files, _ := filepath.Glob(dir.Path("sessions", pattern))
			if len(files) != 1 {
				t.Fatalf("%s is %q", pattern, files)
			}
			whole, err := os.ReadFile(files[0])
			if check(t, err); size >= len(bytes.TrimSpace(whole)) {
				break
			}
			check(t, os.Truncate(files[0], int64(size)))
			capturing(t, dir, folder, func(s *Store) {
				if !findsIt(t, s) || len(s.Problems()) > 0 {
					t.Fatalf("with %s cut to %d bytes, the session is not found; problems: %q", pattern, size, s.Problems())
				}
			})
		}
	}
}

func TestWordsThatTheDiskRefusedAreStoredLater(t *testing.T) {
	dir := home.Dir(t.TempDir())
	obstacle := dir.Path("sessions", wordsDir) // a file in a folder's place fails the writes, even for root
	check(t, errors.Join(os.Mkdir(filepath.Dir(obstacle), 0o700), os.WriteFile(obstacle, nil, 0o600)))
	capturing(t, dir, folderWithASession(t), func(s *Store) {
		if len(s.Problems()) == 0 {
			t.Fatal("the fault is not reported")
		}
		check(t, os.Remove(obstacle))
		for giveUp := time.Now().Add(time.Minute); len(s.Problems()) > 0; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(giveUp) {
				t.Fatal(s.Problems())
			}
		}
		if !findsIt(t, s) {
			t.Error("the session is not found")
		}
	})
}
