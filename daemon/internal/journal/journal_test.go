package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

func open(t *testing.T, path string) *Journal {
	t.Helper()
	j, err := Open(path, 5, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.Close)
	return j
}

func TestNumbersGoOnAfterAFileIsCutAnywhere(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	j := open(t, path)
	for range 13 {
		j.Record(proto.Event{Kind: proto.EventState})
	}
	whole, _ := os.ReadFile(path)
	if lines := strings.Count(string(whole), "\n"); lines > 11 {
		t.Errorf("the file has %d lines for 5 events", lines)
	}
	for cut := len(whole); cut > len(whole)-400; cut -= 37 {
		if err := os.WriteFile(path, whole[:cut], 0o600); err != nil {
			t.Fatal(err)
		}
		want := uint64(14 - strings.Count(string(whole[cut:]), "}"))
		open(t, path).Record(proto.Event{Kind: proto.EventClosed})
		run := open(t, path).After(0)
		if last := run.Events[len(run.Events)-1]; last.Seq != want || last.Kind != proto.EventClosed || run.Dropped != run.Events[0].Seq-1 {
			t.Fatalf("cut at %d: %+v; want to end with %d", cut, run, want)
		}
	}
}

func TestACommandThatIsHeardTwiceIsRecordedOnce(t *testing.T) {
	j := open(t, filepath.Join(t.TempDir(), "events"))
	for _, end := range []int64{10, 20, 10, 20, 30} {
		j.Record(proto.Event{Kind: proto.EventCommand, Pane: "p", NextOffset: end})
	}
	if run := j.After(0); len(run.Events) != 3 {
		t.Errorf("%+v", run.Events)
	}
}

func TestEventsOutlastADiskThatFailsForAWhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "events")
	j := open(t, path)
	if j.Record(proto.Event{}); j.Fault() == nil || j.After(0).Last != 1 {
		t.Fatalf("with nowhere to write: %v, %+v", j.Fault(), j.After(0))
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if j.Close(); open(t, path).After(0).Last != 1 {
		t.Error("the event was lost")
	}
	if err := os.WriteFile(path, []byte(`{"format":2}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	} else if _, err := Open(path, 5, time.Now); err == nil {
		t.Error("a newer format was opened")
	}
}
