package outlog

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type fixture struct {
	*Log
	t   *testing.T
	now time.Time
}

func newFixture(t *testing.T, limits Limits) *fixture {
	f := &fixture{t: t, now: time.Now(), Log: &Log{dir: t.TempDir(), limits: limits}}
	f.reopen()
	return f
}

// reopen is a crash: what was not flushed is lost.
func (f *fixture) reopen() {
	f.t.Helper()
	f.closeFile()
	var err error
	if f.Log, err = Open(f.dir, f.limits, func() time.Time { return f.now }); err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(f.Rest)
}

func (f *fixture) print(text string) {
	f.now = f.now.Add(time.Second)
	f.Append(f.End(), []byte(text))
	f.Flush()
}

// replay describes what a restart would see.
func (f *fixture) replay(trust bool) string {
	var steps []string
	for r := range f.Replay(func(state []byte) bool {
		steps = append(steps, "["+string(state)+"]")
		return trust
	}) {
		if r.Kind == Resize {
			steps = append(steps, fmt.Sprint(r.Cols, "x", r.Rows))
		} else if len(r.Data) > 0 {
			steps = append(steps, string(r.Data))
		}
	}
	return strings.Join(steps, " ")
}

var roomy = Limits{MaxSize: 1 << 30, MaxAge: 1000 * time.Hour}

func TestAnyOffsetReadsBackThroughPackingAndRestarts(t *testing.T) {
	f, random := newFixture(t, Limits{MaxSize: 4 << 20, MaxAge: roomy.MaxAge}), rand.New(rand.NewPCG(1, 1))
	var all []byte
	for i := 0; len(all) < 3<<20; i++ {
		chunk := bytes.Repeat(fmt.Appendf(nil, "line %d\n", i), 1+random.IntN(1<<random.IntN(13)))
		f.now = f.now.Add(time.Duration(random.IntN(15)) * time.Millisecond)
		f.Append(int64(len(all)), chunk)
		switch all = append(all, chunk...); random.IntN(100) {
		case 0:
			f.Flush()
			f.reopen()
		case 1:
			f.Resize(80, 24)
		case 2:
			if err := f.Pack(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		from, limit := random.IntN(len(all)), 1+random.IntN(100<<10)
		if i%10 != 0 {
			continue
		}
		if got, start, _ := f.Read(int64(from), limit); start != int64(from) || !bytes.Equal(got, all[from:min(from+limit, len(all))]) {
			t.Fatalf("reading %d at %d gave %d at %d", limit, from, len(got), start)
		}
	}
	if err := f.Pack(t.Context()); err != nil || f.size() > int64(len(all))/4 || len(f.segments) < 5 {
		t.Errorf("%d bytes take %d in %d segments (%v)", len(all), f.size(), len(f.segments), err)
	}
}

func TestRecordsCarryTheirTime(t *testing.T) {
	f := newFixture(t, roomy)
	began := f.now.Truncate(time.Millisecond)
	f.print("one")
	f.print("two")
	var after []time.Duration
	for r := range f.Records(0) {
		after = append(after, r.Time.Sub(began))
	}
	if fmt.Sprint(after) != "[1s 2s]" {
		t.Errorf("the records came after %v", after)
	}
}

func TestReplayTakesUpExactlyWhereTheCheckpointWas(t *testing.T) {
	f := newFixture(t, roomy)
	f.print("one")
	f.Resize(1, 1)
	if err := f.Checkpoint([]byte("state")); err != nil {
		t.Fatal(err)
	}
	f.reopen()
	f.Resize(2, 2)
	f.print("two")
	f.Resize(3, 3)
	f.reopen()
	if got := f.replay(true); got != "[state] 2x2 two 3x3" {
		t.Errorf("the replay is %q", got)
	}
	if got := f.replay(false); got != "[state] one 1x1 2x2 two 3x3" {
		t.Errorf("without the checkpoint it is %q", got)
	}
}

func TestATornRecordIsCutOff(t *testing.T) {
	f := newFixture(t, roomy)
	f.print("one")
	f.print("two")
	path := f.path(f.segments[0])
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for size := range len(whole) {
		if err := os.WriteFile(path, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		f.reopen()
		f.print("next")
		f.reopen()
		want := "next"
		if size >= len(whole)-headerSize-len("two") {
			want = "one next"
		}
		if got := f.replay(true); got != want {
			t.Fatalf("cut to %d bytes, the log holds %q", size, got)
		}
	}
}

func TestAFailedWriteLeavesAGap(t *testing.T) {
	f := newFixture(t, roomy)
	f.print("kept")
	f.file.Close() // as a full disk would, this fails the next write
	if f.print("lost"); f.Fault() == nil || f.End() != 8 {
		t.Fatalf("the fault is %v, at %d", f.Fault(), f.End())
	}
	f.Rest()
	f.print("again")
	f.reopen()
	first, _, _ := f.Read(0, 100)
	if second, start, _ := f.Read(4, 100); string(first) != "kept" || string(second) != "again" || start != 8 {
		t.Errorf("the log holds %q, and %q at %d", first, second, start)
	}
}

func TestTrimmingKeepsWhatAReplayNeeds(t *testing.T) {
	f := newFixture(t, Limits{MaxSize: 8000, MaxAge: time.Hour})
	for range 20 {
		f.print(strings.Repeat("x", 1000))
	}
	if f.Trim() || f.size() < 20000 {
		t.Fatal("segments were dropped with no checkpoint")
	}
	if err := f.Checkpoint([]byte("state")); err != nil || !f.Trim() || f.size() > 8000 || f.size() < 6000 {
		t.Fatalf("%d bytes are left (%v)", f.size(), err)
	}
	f.now = f.now.Add(2 * time.Hour)
	f.Trim()
	f.reopen()
	if left, _ := filepath.Glob(filepath.Join(f.dir, "*log")); len(left) > 0 || f.End() != 20000 || f.replay(true) != "[state]" {
		t.Errorf("after its age, the log ends at %d and holds %v", f.End(), left)
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "0000000000000000.log")
	if err := os.WriteFile(path, []byte("purser-log 2\nfuture"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(dir, roomy, time.Now)
	if kept, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "upgrade") || !bytes.HasSuffix(kept, []byte("future")) {
		t.Errorf("opening gave %v, and left %q", err, kept)
	}
}
