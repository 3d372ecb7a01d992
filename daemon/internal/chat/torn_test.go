package chat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/purserhq/purser/proto"
)

func TestATranscriptTornAtAnyByte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t")
	// write adds messages to what is there, and returns the file.
	write := func(texts ...string) []byte {
		log := mustOpen(t, path)
		for _, text := range texts {
			log.add(proto.ChatRecord{Kind: proto.RecordMessage, Text: text})
		}
		log.file.Close()
		data, _ := os.ReadFile(path)
		return data
	}
	first, whole := write("first"), write(`tørn {"seq":9}`)
	for size := range len(whole) + 1 {
		if err := os.WriteFile(path, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		write("next")
		want := []string{"next"}
		if size >= len(whole)-1 {
			want = []string{"first", `tørn {"seq":9}`, "next"}
		} else if size >= len(first)-1 {
			want = []string{"first", "next"}
		}
		log := mustOpen(t, path)
		for _, args := range []proto.ChatPageArgs{{Limit: 9}, {Limit: 9, After: new(uint64(0))}} {
			page, err := log.page(0, args)
			if err != nil || !slices.EqualFunc(page.Records, want, func(r proto.ChatRecord, text string) bool {
				return r.Text == text && r.Seq == uint64(slices.Index(want, text)+1)
			}) {
				t.Fatalf("cut to %d bytes: %+v, %v", size, page.Records, err)
			}
		}
		log.file.Close()
	}
}
