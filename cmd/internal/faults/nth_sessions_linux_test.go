//go:build amd64 || arm64

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// transcripts writes sessions as Claude Code does.
type transcripts struct {
	t     *testing.T
	dir   string
	count int
}

// begin writes a new session in which a word was said, and returns its file.
func (s *transcripts) begin(word string) string {
	s.count++
	path := filepath.Join(s.dir, fmt.Sprintf("11111111-2222-4333-8444-%012d.jsonl", s.count))
	s.add(path, word)
	return path
}

func (s *transcripts) add(path, word string) {
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer file.Close()
	must(fmt.Fprintf(file, `{"type":"user","sessionId":%q,"uuid":%q,"cwd":%q,"timestamp":"2026-01-02T03:04:05Z","message":{"role":"user","content":"hello\nit is %[2]s"}}`+"\n",
		filepath.Base(path)[:36], word, s.dir))
}

// saying lists the sessions in which a word was said.
func (f *frail) saying(word string) []proto.Session {
	return must(f.MachineSessions(f.t.Context(), "", proto.SessionQuery{Text: word})).Sessions
}

func TestEachWriteOfTheIndexOfSessionsFails(t *testing.T) {
	f := newFrail(t, roomy)
	captured := transcripts{t: t, dir: filepath.Join(f.work, "captured")}
	check(t, os.Mkdir(captured.dir, 0o700))
	growing := captured.begin("first")
	must(f.Capture(t.Context(), proto.CaptureArgs{Folder: captured.dir}))
	write := func(name string) {
		captured.add(growing, name+"more")
		captured.begin(name + "new")
		fleettest.Until(t, "both to be read, or the disk to fail", func() (bool, any) {
			return len(f.saying(name+"more"))+len(f.saying(name+"new")) == 2 || f.disk.lasts(), f.status().Problems
		})
	}
	found := func(name string) bool {
		fleettest.Until(t, "all to be found", func() (bool, any) {
			counts := [...]int{len(f.saying("first")), len(f.saying(name + "more")), len(f.saying(name + "new")), len(f.saying("hello"))}
			return counts == [...]int{1, 1, 1, captured.count}, counts
		})
		return true
	}
	f.eachWrite("indexing", `^sessions/`, func(name string) change {
		return change{do: func() error { write(name); return nil }, stored: func() bool { return found(name) }}
	})
	// With no crash to help, the daemon catches up by itself.
	for n, struck := 1, true; struck; n++ {
		name := fmt.Sprint("live", n)
		f.crash() // after which the index is written whole
		f.disk.arm(fault{regexp.MustCompile(`^sessions/`), n, true})
		write(name)
		struck = f.disk.repair() != ""
		found(name)
		f.awaitNoProblem()
	}
}

func TestEachWriteOfAnImportedOrContinuedSessionFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	outside := transcripts{t: t, dir: f.work}
	whole := func(name string) (n int) {
		for _, s := range f.saying(name) {
			if n++; s.Messages != 2 {
				t.Fatalf("a part of a session was kept: %+v", s)
			}
		}
		return n
	}
	source := func(name string) string {
		path := outside.begin(name)
		outside.add(path, "end")
		return path
	}
	f.eachWrite("importing", `sessions`, func(name string) change {
		path := source(name)
		return change{do: func() error { return errOf(f.ImportSession(ctx, path)) }, stored: func() bool { return whole(name) == 1 }}
	})
	args := proto.ContinueArgs{NoOpen: true, BaseEnv: []string{"HOME=" + f.work, "CLAUDE_CONFIG_DIR=" + f.home.Path("claude")}}
	f.eachWrite("continuing", `sessions|^claude`, func(name string) change {
		from := must(f.ImportSession(ctx, source(name)))
		return change{do: func() error { return errOf(f.Continue(ctx, from, "", args)) }, stored: func() bool {
			copies := whole(name) - 1
			if copies != 0 && copies != 1 {
				t.Fatalf("beside the source, there are %d sessions", copies)
			}
			return copies == 1
		}}
	})
}
