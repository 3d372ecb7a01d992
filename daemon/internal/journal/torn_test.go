package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/purserhq/purser/proto"
)

func TestALastLineTornAtAnyByte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	j := open(t, path)
	j.Record(proto.Event{Message: "first"})
	j.Record(proto.Event{Message: "tørn"})
	whole, _ := os.ReadFile(path)
	for size := bytes.LastIndexByte(whole[:len(whole)-1], '\n') + 1; size <= len(whole); size++ {
		if err := os.WriteFile(path, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		j := open(t, path)
		j.Record(proto.Event{Message: "next"})
		j.Close()
		j = open(t, path)
		j.Close()
		want, got := []string{"first", "next"}, []string{}
		if size >= len(whole)-1 {
			want = []string{"first", "tørn", "next"}
		}
		for _, e := range j.After(0).Events {
			got = append(got, e.Message)
		}
		if !slices.Equal(got, want) || j.After(0).Last != uint64(len(want)) {
			t.Fatalf("cut to %d bytes: %+v", size, j.After(0))
		}
	}
}
