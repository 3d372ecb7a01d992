package daemon

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func errOf[T any](_ T, err error) error { return err }

func TestWhatIsPastALimitIsRefusedByName(t *testing.T) {
	b := newBench(t)
	ctx, c, pane, long := t.Context(), b.client, b.pane("exec cat"), func(n int) string { return strings.Repeat("x", n) }
	newPane := func(args proto.NewArgs) error {
		args.Command, args.BaseEnv = []string{"cat"}, os.Environ()
		return errOf(c.NewPane(ctx, "", args))
	}
	grep := func(args proto.SearchArgs) error {
		return errOf(c.Search(ctx, "", args, func(proto.Pane, []proto.Found) error { return nil }))
	}
	waiting := func() {
		if _, err := c.Notify(ctx, pane, proto.NotifyArgs{State: proto.Done}); err != nil {
			t.Fatal(err)
		}
	}
	dir, captured := proto.Path(t.TempDir()), 0
	for _, limit := range []struct {
		most int
		says string
		try  func(n int) error
	}{
		{64, "64 characters", func(n int) error { return newPane(proto.NewArgs{Name: long(n)}) }},
		{1000, "1000x500", func(n int) error { return newPane(proto.NewArgs{Size: proto.Size{Cols: n, Rows: 1}}) }},
		{500, "1000x500", func(n int) error { return newPane(proto.NewArgs{Size: proto.Size{Cols: 2, Rows: n}}) }},
		{256, "256 bytes", func(n int) error { return errOf(c.SetTitle(ctx, pane, long(n))) }},
		{30, "30d", func(n int) error { waiting(); return errOf(c.Snooze(ctx, pane, time.Duration(n)*24*time.Hour)) }},
		{4096, "4096 bytes", func(n int) error { return grep(proto.SearchArgs{Pattern: long(n)}) }},
		{100, "100 lines", func(n int) error { return grep(proto.SearchArgs{Pattern: "x", Before: n}) }},
		{10_000, "10000 entries", func(n int) error { return errOf(c.ListDir(ctx, "", proto.ListDirArgs{Path: dir, Limit: n})) }},
		{100_000, "100000 matches", func(n int) error {
			return errOf(c.Find(ctx, "", proto.FindArgs{Path: dir, Pattern: "x", Limit: n}, func([]proto.Match) error { return nil }))
		}},
		{1000, "1000 sessions", func(n int) error { return errOf(c.MachineSessions(ctx, "", proto.SessionQuery{Limit: n})) }},
		{16, "16 words", func(n int) error {
			var text string
			for i := range n {
				text += long(i+2) + " "
			}
			return errOf(c.MachineSessions(ctx, "", proto.SessionQuery{Text: text}))
		}},
		{32, "32 folders", func(n int) (err error) {
			for ; captured < n; captured++ {
				err = errOf(c.Capture(ctx, proto.CaptureArgs{Folder: t.TempDir()}))
			}
			return err
		}},
		{4095, "4095", func(n int) error { return errOf(c.Send(ctx, pane, client.Input{Text: []byte(long(n)), Enter: true})) }},
	} {
		if err := limit.try(limit.most); err != nil {
			t.Errorf("at the limit of %s: %v", limit.says, err)
		}
		if err := limit.try(limit.most + 1); err == nil || !strings.Contains(err.Error(), limit.says) {
			t.Errorf("past the limit of %s: %v", limit.says, err)
		}
	}
}

func TestARequestTooManyIsToldTheLimit(t *testing.T) {
	b := newBench(t)
	for range maxLocalStreams - 1 {
		b.local.slots <- struct{}{}
	}
	_, last := b.client.Status(t.Context())
	b.local.slots <- struct{}{}
	_, past := b.client.Status(t.Context())
	for range maxLocalStreams {
		<-b.local.slots
	}
	if last != nil || proto.CodeOf(past) != proto.CodeTooLarge || !strings.Contains(past.Error(), "4096 requests") {
		t.Errorf("the last request got %v, and the next %v", last, past)
	}
}
