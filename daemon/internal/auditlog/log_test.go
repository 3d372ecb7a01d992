package auditlog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

func openLog(t *testing.T, dir string, limits Limits) *Log {
	t.Helper()
	l, err := Open(dir, limits, time.Now, func() {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func verify(l *Log) (v *audit.Verifier, err error) {
	var all []byte
	if err := l.Export(func(head audit.Head) error {
		v = audit.NewVerifier(head)
		return nil
	}, func(part proto.AuditPart) error {
		all = append(all, part.Data...)
		return nil
	}); err != nil {
		return nil, err
	}
	for line := range bytes.Lines(all) {
		if err := v.Line(line); err != nil {
			return v, err
		}
	}
	return v, v.End()
}

func TestTheChainHoldsThroughRotationsAndRestarts(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	limits := Limits{MaxSize: 3 * block / 2, Keep: 2}
	l := openLog(t, dir, limits)
	for step := range 60 {
		for range random.IntN(6) {
			l.Record(audit.Entry{Event: audit.Launched, Detail: strings.Repeat("x", random.IntN(40<<10))})
		}
		if step%7 == 0 {
			l.Close()
			limits.Keep = 1 + random.IntN(3)
			l = openLog(t, dir, limits)
		}
		v, err := verify(l)
		if err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
		entries, err := l.Read(t.Context(), audit.Query{})
		for i, e := range entries {
			if e.Seq != v.First+uint64(i) {
				t.Fatalf("step %d: entry %d of the reading is number %d", step, i, e.Seq)
			}
		}
		if rotated, _ := l.rotated(); err != nil || len(rotated) > 3 || v.First > 0 && entries[len(entries)-1].Seq != v.Head.Seq {
			t.Fatalf("step %d: %d rotated files, %d entries, %v", step, len(rotated), len(entries), err)
		}
	}
	if v, _ := verify(l); v.First == 1 {
		t.Error("nothing was ever rotated away")
	}
}

func TestALaterRotationDoesNotExcuseADeletedFile(t *testing.T) {
	l := openLog(t, t.TempDir(), Limits{MaxSize: 1, Keep: 8})
	l.Record(make([]audit.Entry, 3)...)
	if err := os.Remove(l.path("log-000000000001.jsonl")); err != nil {
		t.Fatal(err)
	}
	l.Record(make([]audit.Entry, 2)...)
	if _, err := verify(l); err == nil || !strings.Contains(err.Error(), "entry 1 is missing") {
		t.Errorf("got %v", err)
	}
}

func events(t *testing.T, l *Log) (got []audit.Event, last audit.Entry) {
	t.Helper()
	entries, err := l.Read(t.Context(), audit.Query{})
	if _, broken := verify(l); err != nil || broken != nil {
		t.Fatal(err, broken)
	}
	for _, last = range entries {
		got = append(got, last.Event)
	}
	return got, last
}

func TestACrashLeavesASoundLog(t *testing.T) {
	dir, limits := t.TempDir(), Limits{MaxSize: 1 << 20, Keep: 1}
	l := openLog(t, dir, limits)
	l.Record(audit.Entry{Event: audit.Launched})
	l.Close()
	// What a crash leaves: a line after the mark, and half of another.
	whole, head, _ := l.Durable().Append(audit.Entry{Event: audit.Attached})
	torn, _, _ := head.Append(audit.Entry{Event: audit.Closed})
	before, _ := os.ReadFile(l.path(currentFile))
	if err := os.WriteFile(l.path(currentFile), slices.Concat(before, whole, torn[:30]), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, last := events(t, openLog(t, dir, limits)); !slices.Equal(got, []audit.Event{audit.Launched, audit.Attached, audit.Gap}) || last.Bytes != 30 {
		t.Errorf("got %v, ending with %+v", got, last)
	}
}

func TestAFullDiskLeavesAMarkedGap(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full")
	}
	l := openLog(t, t.TempDir(), Limits{MaxSize: 1 << 20, Keep: 1})
	l.Record(audit.Entry{Event: audit.Launched})
	l.Flush()
	if os.Rename(l.path(currentFile), l.path("aside")) != nil || os.Symlink("/dev/full", l.path(currentFile)) != nil {
		t.Fatal("cannot fill the disk")
	}
	if l.Record(make([]audit.Entry, 3)...); l.Fault() == nil || os.Rename(l.path("aside"), l.path(currentFile)) != nil {
		t.Fatal("the fault is not reported")
	}
	l.Record(audit.Entry{Event: audit.Closed})
	entries, _ := l.Read(t.Context(), audit.Query{Before: 3, Limit: 1})
	if got, _ := events(t, l); !slices.Equal(got, []audit.Event{audit.Launched, audit.Gap, audit.Closed}) || entries[0].Count != 3 || l.Fault() != nil {
		t.Errorf("got %v, with the gap %+v", got, entries)
	}
}
