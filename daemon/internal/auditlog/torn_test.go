package auditlog

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/purserhq/purser/proto/audit"
)

func TestALastLineTornAtAnyByte(t *testing.T) {
	first, head, _ := audit.Head{}.Append(audit.Entry{Event: audit.Launched})
	last, _, _ := head.Append(audit.Entry{Event: audit.Attached, Who: "zoë"})
	for name, whole := range map[string]string{"after another": currentFile, "alone in its file": "log-000000000001.jsonl"} {
		for size := range len(last) + 1 {
			dir, files := t.TempDir(), map[string][]byte{whole: first}
			files[currentFile] = slices.Concat(files[currentFile], last[:size])
			for file, data := range files {
				if err := os.WriteFile(filepath.Join(dir, file), data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want := []audit.Event{audit.Launched, audit.Gap, audit.Closed}
			if size == 0 {
				want = []audit.Event{audit.Launched, audit.Closed}
			} else if size >= len(last)-1 { // it lacks at most its line break
				want[1] = audit.Attached
			}
			l := openLog(t, dir, Limits{MaxSize: 1 << 20, Keep: 1})
			l.Record(audit.Entry{Event: audit.Closed})
			if got, _ := events(t, l); !slices.Equal(got, want) {
				t.Fatalf("%s, and cut to %d bytes: %v", name, size, got)
			}
			l.Close()
		}
	}
}
