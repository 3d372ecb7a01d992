package fleet

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func panes(n int, message string) []proto.Pane {
	list := make([]proto.Pane, n)
	for i := range list {
		list[i] = proto.Pane{ID: proto.NewID('p'), Message: message}
	}
	return list
}

func TestASummaryIsBounded(t *testing.T) {
	list := panes(maxPanes+5, "")
	full, dropped := summary{}.with(proto.PaneUpdate{Set: list})
	if len(full.byID) != maxPanes || dropped != 5 {
		t.Fatalf("kept %d and dropped %d", len(full.byID), dropped)
	}
	swapped, dropped := full.with(proto.PaneUpdate{Set: []proto.Pane{list[1], list[maxPanes]}, Gone: []string{list[0].ID}})
	if set, gone := swapped.since(full); dropped != 0 || len(set) != 1 || len(gone) != 1 {
		t.Fatalf("a swap dropped %d, set %d and removed %d", dropped, len(set), len(gone))
	}
	heavy, dropped := full.with(proto.PaneUpdate{Reset: true, Set: panes(700, strings.Repeat("<", proto.MaxAlert))})
	if heavy.bytes > maxSummaryBytes || dropped == 0 || len(heavy.byID)+dropped != 700 {
		t.Fatalf("kept %d bytes and dropped %d", heavy.bytes, dropped)
	}
}

func TestAReportStopsDecodingPastTheLimit(t *testing.T) {
	var r report
	check(t, json.Unmarshal([]byte(`{"panes":{"reset":true,"set":[`+strings.Repeat("{},", 3*maxPanes)+`{}]}}`), &r))
	if !r.Panes.Reset || len(r.Panes.Set) != maxPanes+1 {
		t.Fatalf("decoded %d panes", len(r.Panes.Set))
	}
}

func TestAPaneThatCannotBeEncodedIsDropped(t *testing.T) {
	list := panes(1, "")
	check(t, list[0].Since.UnmarshalJSON([]byte(`"9999-12-31T23:59:59-12:00"`)))
	if s, dropped := (summary{}).with(proto.PaneUpdate{Set: list}); len(s.byID) != 0 || dropped != 1 {
		t.Fatal("it was kept, and would break every watcher")
	}
}

// withFleet runs test in virtual time, with one machine whose only pane it can retitle.
func withFleet(t *testing.T, test func(t *testing.T, f *Fleet, who team.Caller, retitle func(string))) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "team.db"))
		check(t, err)
		defer s.Close()
		log := slog.New(slog.DiscardHandler)
		rules, err := team.Open(t.Context(), s, clock.System{}, log)
		check(t, err)
		f, err := Open(t.Context(), s, rules, "", clock.System{}, log)
		check(t, err)
		defer func() { check(t, f.Close()) }()
		secret, err := rules.Announce(t.Context(), proto.Endpoint{}, "")
		check(t, err)
		joined, err := rules.Join(t.Context(), proto.JoinRequest{Secret: secret, As: "ann", Machine: "desk"})
		check(t, err)
		who, list := team.Caller{Member: *joined.Member, Device: joined.Device.ID}, panes(1, "")
		test(t, f, who, func(title string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			m := f.machines[joined.Machine.ID]
			m.own, list[0].Title = true, title
			m.panes, _ = m.panes.with(proto.PaneUpdate{Set: list})
			f.summaryChanged(m)
		})
	})
}

func TestAStalledWatcherGetsOnlyTheLatest(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet, who team.Caller, retitle func(string)) {
		w, err := f.Watch(who, func() {})
		check(t, err)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		sent := make(chan proto.FleetUpdate)
		go w.Run(ctx, func(u proto.FleetUpdate) error { sent <- u; return nil })
		synctest.Wait()
		for i := range 1000 {
			retitle(strconv.Itoa(i))
		}
		began := time.Now()
		<-sent
		if set := (<-sent).Panes[f.Machines(who)[0].ID].Set; len(set) != 1 || set[0].Title != "999" || time.Since(began) != 0 {
			t.Errorf("got %+v after %v", set, time.Since(began))
		}
		check(t, w.Close())
		if len(f.watchers)+len(f.watches) != 0 {
			t.Error("a closed watcher still counts")
		}
	})
}

func TestAnchorsAreSavedAtOnceAndThenInBatches(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet, who team.Caller, _ func(string)) {
		id := f.Machines(who)[0].ID
		in := &reader{fleet: f, machine: f.machines[id]}
		storedAfter := func(seq uint64, d time.Duration) (stored uint64) {
			check(t, in.anchor(t.Context(), audit.Head{Seq: seq, Hash: strings.Repeat("0", 64)}))
			time.Sleep(d)
			synctest.Wait()
			check(t, f.store.View(t.Context(), func(tx store.Tx) error {
				summaries, err := tx.Summaries()
				stored = summaries[id].Anchors[0].Seq
				return err
			}))
			return stored
		}
		if got := [...]uint64{storedAfter(1, 0), storedAfter(2, 0), storedAfter(3, anchorPause)}; got != [...]uint64{1, 1, 3} {
			t.Errorf("the store held %v", got)
		}
	})
}

func TestSummariesAreSavedInBatches(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet, who team.Caller, retitle func(string)) {
		storedAfter := func(d time.Duration) (panes []proto.Pane) {
			time.Sleep(d)
			synctest.Wait()
			check(t, f.store.View(t.Context(), func(tx store.Tx) error {
				summaries, err := tx.Summaries()
				panes = summaries[f.Machines(who)[0].ID].Panes
				return err
			}))
			return panes
		}
		retitle("first")
		if got := storedAfter(saveDelay / 2); len(got) != 0 {
			t.Errorf("saved %+v at once", got)
		}
		retitle("second")
		if got := storedAfter(saveDelay / 2); len(got) != 1 || got[0].Title != "second" {
			t.Errorf("saved %+v", got)
		}
	})
}
