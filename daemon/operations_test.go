package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

// The daemon runs in the test's process, and the keeper in a copy of the test binary.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "keeper" {
		if err := RunKeeper(home.Dir(os.Getenv("PURSER_HOME"))); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/purserhq/purser/daemon/internal/sock.Spawn.func1"))
}

type bench struct {
	*Daemon
	t      *testing.T
	client *client.Client
	// skew moves the daemon's clock.
	skew    atomic.Int64
	version uint64
}

func newBench(t *testing.T) *bench {
	t.Helper()
	dir, err := os.MkdirTemp("", "pt")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", dir)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	b := &bench{t: t, client: client.New(home.Dir(dir), nil)}
	b.Daemon, err = New(t.Context(), Settings{
		Home: home.Dir(dir), Keeper: []string{os.Args[0], "keeper"}, Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.Now().Add(time.Duration(b.skew.Load())) },
	}, DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- b.Serve(context.Background()) }()
	t.Cleanup(func() {
		if err := b.client.Stop(context.Background(), proto.StopArgs{Panes: true}); err != nil {
			t.Fatal(err)
		}
		if err := <-served; err != nil {
			t.Error(err)
		}
		os.RemoveAll(dir)
	})
	return b
}

func (b *bench) pane(script string) string {
	b.t.Helper()
	p, err := b.client.NewPane(b.t.Context(), "", proto.NewArgs{Command: []string{"sh", "-c", script}, BaseEnv: os.Environ()})
	if err != nil {
		b.t.Fatal(err)
	}
	return p.ID
}

// grant replaces the policy, as a server whose clock is ten minutes out would.
func (b *bench) grant(grants ...access.Grant) {
	b.t.Helper()
	const serverSkew = 10 * time.Minute
	for i := range grants {
		if grants[i].To = "guest"; !grants[i].Expires.IsZero() {
			grants[i].Expires = grants[i].Expires.Add(serverSkew)
		}
	}
	b.version++
	push := proto.PolicyPush{Version: b.version, Now: time.Now().Add(serverSkew), Policy: access.Rules{Custodian: "custodian", Grants: grants}}
	if err := (linked{b.Daemon}).ApplyPolicy("m", push); err != nil {
		b.t.Fatal(err)
	}
}

// relay opens a stream as a server that relays anyone would, and returns the reply's error.
func (b *bench) relay(caller, op, pane, args string) (*link.Stream, *proto.Error) {
	b.t.Helper()
	ours, theirs := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { b.serveRelayed(context.Background(), theirs) })
	b.t.Cleanup(func() {
		ours.Close()
		serving.Wait()
	})
	request, _ := json.Marshal(proto.Request{Op: op, Pane: pane, Args: json.RawMessage(args)})
	stream := link.NewStream(ours)
	var reply proto.Reply
	// The opening claims to be local, too, which no door may believe.
	_, err := io.WriteString(ours, fmt.Sprintf(`{"caller":{"id":%q,"name":"x","Local":true,"local":true}}`+"\n%s\n", caller, request))
	if err == nil {
		err = stream.ReadLine(&reply, proto.MaxMessage)
	}
	if err != nil {
		b.t.Fatalf("%s: %v", op, err)
	}
	return stream, reply.Error
}

// refusals says, apart from the table, what each operation needs of a remote caller. Zero is
// nothing that a remote caller can have.
var refusals = map[string]struct {
	need   access.Caps
	onPane bool
}{
	proto.OpStop: {}, proto.OpEnrol: {}, proto.OpHost: {}, proto.OpHostStop: {},
	proto.OpStatus: {need: access.Operate}, proto.OpNew: {need: access.Operate},
	proto.OpList: {need: access.View}, proto.OpWatch: {need: access.View},
	proto.OpGet:    {access.View, true},
	proto.OpAttach: {access.Observe, true}, proto.OpScreen: {access.Observe, true},
	proto.OpHistory: {access.Observe, true}, proto.OpRead: {access.Observe, true},
	proto.OpSeen: {access.Interact, true},
	proto.OpSend: {access.Control, true}, proto.OpTitle: {access.Control, true}, proto.OpSignal: {access.Control, true},
	proto.OpRename: {access.Operate, true}, proto.OpRespawn: {access.Operate, true}, proto.OpClosePane: {access.Operate, true},
}

func TestEveryOperationRefusesWhatItShould(t *testing.T) {
	b := newBench(t)
	if len(operations()) != len(refusals) {
		t.Errorf("the table has %d rows, and there are %d refusal cases", len(operations()), len(refusals))
	}
	other := b.pane("exec cat")
	for _, op := range operations() {
		want, ok := refusals[op.name]
		if !ok {
			t.Errorf("%s has no refusal case", op.name)
			continue
		}
		id := b.pane("exec cat")
		expect := func(who, situation string, refusal proto.Code) {
			t.Helper()
			stream, err := b.relay(who, op.name, id, `{"command":["true"]}`)
			stream.Close()
			got := proto.Code("")
			if err != nil && (err.Code == proto.CodeDenied || err.Code == proto.CodeNotFound) {
				got = err.Code
			}
			if got != refusal {
				t.Errorf("%s, %s: got %v, want the refusal %q", op.name, situation, err, refusal)
			}
		}
		unseen := proto.CodeDenied
		if want.onPane {
			unseen = proto.CodeNotFound
		}
		b.grant(access.Grant{ID: "g", Caps: access.Operate, On: access.Machine})
		expect("stranger", "with someone else's grant", unseen)
		expect("", "with no name", unseen)
		b.grant(access.Grant{ID: "g", Caps: access.Operate, On: access.Machine, Expires: time.Now().Add(-time.Second)})
		expect("guest", "expired", unseen)
		if want.onPane {
			b.grant(access.Grant{ID: "g", Caps: access.Control, On: access.Pane(other)})
			expect("guest", "with another pane", unseen)
		}
		for _, g := range []access.Grant{
			{Caps: access.View, On: access.Machine}, {Caps: access.View, On: access.Pane(id)}, {Caps: access.Observe, On: access.AllPanes},
			{Caps: access.Interact, On: access.Pane(id)}, {Caps: access.Control, On: access.AllPanes}, {Caps: access.Operate, On: access.Machine},
		} {
			refusal := proto.CodeDenied
			if g.Caps.Has(want.need) {
				refusal = ""
			}
			b.grant(g)
			expect("guest", fmt.Sprint("with ", g.Caps, " on ", g.On), refusal)
		}
		if want.need == 0 {
			expect("custodian", "as the custodian, from afar", proto.CodeDenied)
		}
	}
}

// ending reads a stream to its last frame.
func ending(t *testing.T, stream *link.Stream) proto.Code {
	t.Helper()
	for {
		kind, payload, err := stream.ReadFrame(proto.MaxMessage)
		if err != nil {
			t.Fatal(err)
		}
		if kind == proto.FrameEnd {
			var reason proto.Error
			_ = json.Unmarshal(payload, &reason)
			return reason.Code
		}
	}
}

func TestThePolicyLapsesAndNeverGoesBack(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	if _, err := b.relay("custodian", proto.OpList, "", "{}"); err == nil {
		t.Error("a caller was admitted before any policy came")
	}
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: access.AllPanes})
	stream, err := b.relay("guest", proto.OpSend, id, `{"bytes":1}`)
	if err != nil {
		t.Fatal(err)
	}
	b.skew.Store(int64(proto.PolicyLapse))
	if err := stream.WriteFrame(proto.FrameInput, []byte("x")); err != nil || ending(t, stream) != proto.CodeAccessRevoked {
		t.Errorf("input went in under a lapsed policy (%v)", err)
	}
	b.skew.Store(0)
	b.grant()
	old := proto.PolicyPush{Version: b.version - 1, Policy: access.Rules{Grants: []access.Grant{{To: "guest", Caps: access.View, On: access.Machine}}}}
	if err := (linked{b.Daemon}).ApplyPolicy("m", old); err == nil || b.gate.Reaches(access.Principal{ID: "guest"}) {
		t.Error("an older policy was applied")
	}
	if old.Epoch = 1; (linked{b.Daemon}).ApplyPolicy("m", old) != nil {
		t.Error("a restored server's policy was refused")
	}
}

func TestRevokingDropsQueuedInput(t *testing.T) {
	b := newBench(t)
	dir := string(b.settings.Home)
	id := b.pane("stty raw -echo; echo up; until [ -e " + dir + "/go ]; do sleep 0.01; done; stty min 0 time 5; cat >" + dir + "/got")
	awaitScreen := func(done func(proto.Pane, proto.Screen) bool) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if p := b.panes.Find(id); done(p.Info(), p.Screen(0, 0)) {
				return
			}
		}
		t.Fatal("timed out")
	}
	awaitScreen(func(_ proto.Pane, s proto.Screen) bool { return len(s.Lines[0]) > 0 })
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: access.Pane(id)})
	stream, refusal := b.relay("guest", proto.OpAttach, id, "{}")
	if refusal != nil {
		t.Fatal(refusal)
	}
	const size = 512 << 10
	// The pipe has no buffer, so the second write returns only once the first frame has been dealt with.
	if stream.WriteFrame(proto.FrameInput, make([]byte, size)) != nil || stream.WriteFrame(proto.FrameAck, nil) != nil {
		t.Fatal("the stream closed")
	}
	b.grant()
	if code := ending(t, stream); code != proto.CodeAccessRevoked {
		t.Errorf("the stream ended with %s", code)
	}
	if err := os.WriteFile(dir+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitScreen(func(p proto.Pane, _ proto.Screen) bool { return p.ExitCode != nil })
	if got, _ := os.ReadFile(dir + "/got"); len(got) == 0 || len(got) >= size {
		t.Errorf("the program read %d of the %d bytes", len(got), size)
	}
}

func TestFramesWaitForAcknowledgements(t *testing.T) {
	b := newBench(t)
	id := b.pane("read x; i=0; while [ $i -lt 100 ]; do echo $i; sleep 0.01; i=$((i+1)); done")
	viewer, err := b.client.Attach(t.Context(), id, proto.AttachArgs{})
	if err == nil {
		defer viewer.Close()
		err = viewer.Type([]byte("\r"))
	}
	frames := 0
	for err == nil {
		var event client.Event
		if event, err = viewer.Next(); event.Kind == proto.FrameScreen {
			frames++
		}
	}
	// The last screen is sent regardless.
	if last := viewer.Screen.Lines[22].Text(); proto.CodeOf(err) != proto.CodeExited || frames > proto.WindowFrames+1 || last != "99" {
		t.Errorf("got %d frames, the last showing %q, and then %v", frames, last, err)
	}
}

func TestASynchronizedUpdateIsShownWhole(t *testing.T) {
	b := newBench(t)
	id := b.pane(`stty -echo; read x; for i in 1 2 3 4 5 6 7 8 9; do printf '\033[?2026h\033[H%s' $i; printf '\033[2H%s\033[?2026l' $i; done; ` +
		`printf '\033[?2026h\033[Hx\033[2Hx'; exec cat`)
	viewer, err := b.client.Attach(t.Context(), id, proto.AttachArgs{})
	if err == nil {
		defer viewer.Close()
		err = viewer.Type([]byte("\r"))
	}
	if err != nil {
		t.Fatal(err)
	}
	for top := ""; top != "x"; { // an update that is never ended is shown in the end
		var event client.Event
		if event, err = viewer.Next(); err != nil {
			t.Fatal(err)
		} else if event.Kind != proto.FrameScreen {
			continue
		}
		if top = viewer.Screen.Lines[0].Text(); viewer.Screen.Lines[1].Text() != top || viewer.Ack() != nil {
			t.Fatalf("a frame shows %q over %q", top, viewer.Screen.Lines[1].Text())
		}
	}
}
