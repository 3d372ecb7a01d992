package sessions

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

func onlyFile(t *testing.T, folder string) (string, os.FileInfo) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.jsonl")) // the pattern is sound
	info, err := os.Stat(files[0])
	check(t, err)
	return files[0], info
}

// take has the session at a path arrive, as if its source had said that it was small.
func (a *arrival) take(t *testing.T, path string) error {
	near, far := net.Pipe()
	var sending sync.WaitGroup
	defer sending.Wait()
	defer near.Close()
	sending.Go(func() { _ = Export(proto.Session{Path: path}, link.NewStream(far)) }) // a refusal cuts it short
	a.dir = t.TempDir()
	if err := a.receive(link.NewStream(near)); err != nil {
		return err
	}
	f, err := native.Open(filepath.Join(a.dir, "session"), new(atomic.Int64))
	check(t, err)
	defer f.Close()
	_, err = a.summarise(t.Context(), f)
	return err
}

func TestASessionThatIsLargerThanItsSourceSaidIsRefusedByName(t *testing.T) {
	path, _ := onlyFile(t, folderWithASession(t))
	lines, err := os.ReadFile(path)
	lines = bytes.Repeat(lines, 100) // which pack to far less
	result := filepath.Join(strings.TrimSuffix(path, ".jsonl"), "tool-results", "long.txt")
	check(t, cmp.Or(err, os.WriteFile(path, lines, 0o600), os.MkdirAll(filepath.Dir(result), 0o700), os.WriteFile(result, make([]byte, 100), 0o600)))
	size := int64(len(lines))
	for what, c := range map[string]struct {
		arrival
		says string
	}{
		"at both limits":     {arrival{most: size, beside: make([]string, 9_999)}, "<nil>"},
		"a file too many":    {arrival{most: size, beside: make([]string, 10_000)}, "10000 files"},
		"too long, unpacked": {arrival{most: size - 1}, "4 GiB"},
		"too long, packed":   {arrival{most: 101}, "4 GiB"},
	} {
		if err := c.take(t, path); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestACapturedFileTooManyIsReportedByName(t *testing.T) {
	capturing(t, home.Dir(t.TempDir()), t.TempDir(), func(s *Store) {
		s.mu.Lock()
		s.entries = make(map[string]*entry, 250_000)
		for i, e := 1, new(entry); i < 250_000; i++ {
			s.entries[strconv.Itoa(i)] = e
		}
		s.mu.Unlock()
		for _, says := range []string{"[]", "more than 250000 files"} {
			path, info := onlyFile(t, folderWithASession(t))
			if s.visit(t.Context(), path, info); !strings.Contains(fmt.Sprint(s.Problems()), says) || len(s.entries) != 250_000 {
				t.Errorf("with %d files, the problems are %q", len(s.entries), s.Problems())
			}
		}
	})
}
