package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	panes "github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/product"
)

func errOf[T any](_ T, err error) error { return err }

// limit is tried at its most, which must work, and with one more, whose refusal must say so.
type limit struct {
	most int
	says string
	try  func(n int) error
}

func checkLimits(t *testing.T, limits ...limit) {
	for _, limit := range limits {
		if err := limit.try(limit.most); err != nil {
			t.Errorf("at the limit of %s: %v", limit.says, err)
		}
		if err := limit.try(limit.most + 1); err == nil || !strings.Contains(err.Error(), limit.says) {
			t.Errorf("past the limit of %s: %v", limit.says, err)
		}
	}
}

// upTo adds things until there are n, or one is refused.
func upTo(add func(i int) error) func(n int) error {
	have := 0
	return func(n int) (err error) {
		for ; have < n && err == nil; have++ {
			err = add(have)
		}
		return err
	}
}

func long(n int) string { return strings.Repeat("x", n) }

// asError keeps a nil pointer from becoming an error.
func asError[T any](_ T, err *proto.Error) error {
	if err == nil {
		return nil
	}
	return err
}

func TestWhatIsPastALimitIsRefusedByName(t *testing.T) {
	b := newBench(t)
	ctx, c, pane := t.Context(), b.client, b.pane("exec cat")
	raw, _ := b.probe()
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
	dir := proto.Path(t.TempDir())
	carry := func(size int) error { // it is refused before any of it is sent
		from := proto.Session{Harness: proto.Claude, Dir: string(dir), Bytes: int64(size)}
		_, _, err := b.planContinue(ctx, proto.ContinueArgs{From: from, NoOpen: true, BaseEnv: []string{"HOME=" + from.Dir}})
		return err
	}
	checkLimits(t, []limit{
		{4 << 30, "4 GiB", carry},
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
		{32, "32 folders", upTo(func(int) error { return errOf(c.Capture(ctx, proto.CaptureArgs{Folder: t.TempDir()})) })},
		{256, "256 folders", func(n int) error {
			return b.sessions.Choose(ctx, "team", proto.SyncChoice{Exclude: slices.Repeat([]string{"/srv"}, n)})
		}},
		{4096, "4096 bytes", func(n int) error {
			return errOf(c.Stat(ctx, "", proto.PathArgs{Path: dir + proto.Path(strings.Repeat("/", n-len(dir)))}))
		}},
		{4000, "4000 bytes", func(n int) error {
			p, err := c.Notify(ctx, raw, proto.NotifyArgs{State: proto.NeedsYou})
			return cmp.Or(err, errOf(c.Answer(ctx, raw, proto.AnswerArgs{Item: p.Item, Text: long(n)})))
		}},
		{4095, "4095", func(n int) error { return errOf(c.Send(ctx, pane, client.Input{Text: []byte(long(n)), Enter: true})) }},
	}...)
	huge := filepath.Join(string(dir), "huge.jsonl")
	if err := errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, 4<<30+1)); err != nil {
		t.Fatal(err)
	} else if _, err := c.ImportSession(ctx, huge); err == nil || !strings.Contains(err.Error(), "4 GiB") {
		t.Errorf("importing a huge file: %v", err)
	}
}

func TestFilesBesideASessionCountOnlyWhenTheyAreCarried(t *testing.T) {
	const id = "11111111-2222-4333-8444-555555555555"
	b := newBench(t)
	ctx, c, folder := t.Context(), b.client, t.TempDir()
	path, results := filepath.Join(folder, id+".jsonl"), filepath.Join(folder, id, "tool-results")
	line := `{"type":"user","sessionId":"` + id + `","uuid":"u1","cwd":"/","timestamp":"2026-01-02T03:04:05Z","message":{"role":"user","content":"hello"}}` + "\n"
	err := errors.Join(os.WriteFile(path, []byte(line), 0o600), os.MkdirAll(results, 0o700), errOf(c.Capture(ctx, proto.CaptureArgs{Folder: folder})))
	captured, lost := b.sessions.Get(ctx, id)
	for i := range 10_001 { // after it was read
		err = errors.Join(err, os.Link(path, filepath.Join(results, fmt.Sprint(i, ".txt"))))
	}
	if err = errors.Join(err, lost); err != nil {
		t.Fatal(err)
	}
	carry := func(s proto.Session) (proto.Continued, error) {
		return c.Continue(ctx, s, "", proto.ContinueArgs{NoOpen: true, BaseEnv: []string{"HOME=" + t.TempDir()}})
	}
	if _, err := carry(captured); err == nil || !strings.Contains(err.Error(), "10000 files") {
		t.Errorf("with a file too many: %v", err)
	}
	imported, err := c.ImportSession(ctx, path)
	if err = errors.Join(err, os.Rename(results, results+".old")); err != nil {
		t.Fatal(err)
	} else if made, err := carry(captured); err != nil || made.Fidelity != proto.FidelityExact {
		t.Errorf("with those gone: %+v, %v", made, err)
	}
	if err := errOf(c.Capture(ctx, proto.CaptureArgs{Folder: folder, Off: true})); err != nil {
		t.Fatal(err)
	} else if made, err := carry(imported); err != nil || !strings.Contains(made.Losses(), "10001") {
		t.Errorf("from an import, which has none of them: %+v, %v", made, err)
	}
}

func TestViewersAndWorkPanesAreBounded(t *testing.T) {
	b := newBench(t)
	ctx, pane := t.Context(), b.pane("exec cat")
	b.configure(func(c *Config) { c.Attachments = 1000 })
	b.grant(access.Grant{Caps: access.Observe, On: access.Pane(pane)})
	watch := func(int) error { return asError(b.relay("guest", proto.OpAttach, pane, `{"watch":true}`)) }
	b.browser = "one"
	checkLimits(t, limit{192, "192 viewers", upTo(watch)})
	b.browser = ""
	checkLimits(t, limit{256 - 192, "256 viewers", upTo(watch)},
		limit{16, "16 work panes", upTo(func(int) error {
			x, _, err := b.panes.Work(ctx, proto.NewArgs{BaseEnv: append(os.Environ(), "SHELL=/bin/sh")}, panes.Maker{})
			if err == nil {
				t.Cleanup(x.Release)
			}
			return err
		})})
}

func TestChatsAndAgentsAreBounded(t *testing.T) {
	b := newBench(t)
	ctx, c, dir := t.Context(), b.client, t.TempDir()
	chat := b.chat()
	var crowd access.Rules
	for i := range 17 {
		crowd.Grants = append(crowd.Grants, access.Grant{ID: proto.NewID('g'), To: fmt.Sprint("u", i), Caps: access.Operate, On: access.Machine})
	}
	b.push(crowd, time.Now())
	text := func(who, op string, n int) error { // a client would check the length itself
		return asError(b.relay(who, op, chat.ID, `{"text":"`+long(n)+`"}`))
	}
	checkLimits(t,
		limit{128 << 10, "128 KiB", func(n int) error { return text("u0", proto.OpChatDraft, n) }},
		limit{16, "16 people", upTo(func(i int) error { return text(fmt.Sprint("u", i), proto.OpChatDraft, 1) })})
	b.say(chat.ID, "please ask") // which holds up the turn
	checkLimits(t,
		limit{128 << 10, "128 KiB", func(n int) error { return text("u0", proto.OpChatPrompt, n) }},
		limit{32 - 1, "32 prompts", upTo(func(int) error { return errOf(c.Prompt(ctx, chat.ID, "more")) })},
		limit{128 - 1, "128 chats", upTo(func(int) error {
			return errOf(c.NewChat(ctx, "", proto.NewChatArgs{Command: []string{"true"}, BaseEnv: os.Environ(), Dir: dir}))
		})},
		limit{128, "128 agents", upTo(func(i int) error {
			return errOf(c.NewAgent(ctx, "", proto.AgentArgs{Name: fmt.Sprint("a", i), Reference: dir}))
		})},
		limit{1 << 20, "1 MiB", func(n int) error {
			briefs, _ := filepath.Glob(b.settings.Home.Path("*/a0/AGENTS.md")) // the pattern is sound
			return cmp.Or(os.Truncate(briefs[0], int64(n)), errOf(c.Brief(ctx, "", "a0")))
		}})
}

func TestAPermissionRequestTooManyIsCancelledByName(t *testing.T) {
	b := newBench(t)
	chat := b.chat()
	b.say(chat.ID, "please nag")
	var asks int
	var notices []string
	b.until("the agent to hear that two were cancelled", func() bool {
		page, err := b.client.ChatPage(t.Context(), chat.ID, proto.ChatPageArgs{})
		if err != nil {
			t.Fatal(err)
		}
		var said string
		asks, notices = 0, nil
		for _, r := range page.Records {
			if said += r.Text; r.Kind == proto.RecordAsk {
				asks++
			} else if r.Kind == proto.RecordNotice {
				notices = append(notices, r.Text)
			}
		}
		return strings.Count(said, "I was refused") == 2
	})
	if asks != 32 || len(notices) != 1 || !strings.Contains(notices[0], "32 permission requests") {
		t.Errorf("of 34 requests %d wait, and the notices are %q", asks, notices)
	}
}

func TestWhatAProductDeclaresAndIsSentIsBounded(t *testing.T) {
	b := newBench(t)
	words := func(n int) (all []string) {
		for i := range n {
			all = append(all, fmt.Sprint("w", i))
		}
		return all
	}
	listen := func(kinds, names int) error {
		server, err := product.Listen(product.Settings{Home: b.settings.Home, Name: "wide", Kinds: words(kinds), Names: words(names)}, echoProduct)
		if err == nil {
			server.Close()
		}
		return err
	}
	b.product("notes", echoProduct)
	stream, err := b.client.OpenProduct(t.Context(), "", proto.ProductArgs{Target: "notes:todo"})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	checkLimits(t,
		limit{16, "16 kinds", func(n int) error { return listen(n, 0) }},
		limit{256, "256 names", func(n int) error { return listen(1, n) }},
		limit{1 << 20, "1024 KiB", func(n int) error { return stream.Send(long(n)) }})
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
