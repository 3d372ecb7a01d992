package daemon

import (
	"cmp"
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
		if err := RunKeeper(home.Dir(os.Getenv("PURSER_HOME")), "test"); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	} else if len(os.Args) == 2 && os.Args[1] == "agent" {
		serveAgent()
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/purserhq/purser/daemon/internal/sock.Spawn.func1"))
}

type bench struct {
	// browser, if set, makes callers guests from outside the team, in that browser.
	browser string
	*Daemon
	t      testing.TB
	client *client.Client
	// skew moves the daemon's clock.
	skew    atomic.Int64
	version uint64
}

func newBench(t testing.TB) *bench {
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
		if grants[i].To, grants[i].ID = "guest", cmp.Or(grants[i].ID, proto.NewID('g')); !grants[i].Expires.IsZero() {
			grants[i].Expires = grants[i].Expires.Add(serverSkew)
		}
	}
	b.push(access.Rules{Grants: grants}, time.Now().Add(serverSkew))
}

func (b *bench) push(rules access.Rules, serverNow time.Time) {
	b.t.Helper()
	b.version++
	rules.Custodian = "custodian"
	push := proto.PolicyPush{Version: b.version, Now: serverNow, Policy: rules}
	if err := (linked{b.Daemon}).ApplyPolicy("m", push); err != nil {
		b.t.Fatal(err)
	}
}

// relay opens a stream as a server that relays anyone would, and returns the reply's error.
func (b *bench) relay(caller, op, pane, args string) (*link.Stream, *proto.Error) {
	b.t.Helper()
	return b.relayFor(new(json.RawMessage), caller, op, pane, args)
}

// relayFor is relay, and decodes the result.
func (b *bench) relayFor(result any, caller, op, pane, args string) (*link.Stream, *proto.Error) {
	b.t.Helper()
	ours, theirs := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { b.serveRelayed(context.Background(), theirs) })
	b.t.Cleanup(func() {
		ours.Close()
		serving.Wait()
	})
	request, _ := json.Marshal(proto.Request{Op: op, Pane: pane, Chat: pane, Args: json.RawMessage(args)})
	stream := link.NewStream(ours)
	var reply proto.Reply
	// The opening claims to be local, too, which no door may believe.
	_, err := io.WriteString(ours, fmt.Sprintf(`{"caller":{"id":%q,"name":%[1]q,"guest":%[3]t,"device":%[4]q,"Local":true,"local":true}}`+"\n%[2]s\n", caller, request, b.browser != "", b.browser))
	if err == nil {
		err = stream.ReadLine(&reply, proto.MaxMessage)
	}
	if err == nil && len(reply.Result) > 0 {
		err = json.Unmarshal(reply.Result, result)
	}
	if err != nil {
		b.t.Fatalf("%s: %v", op, err)
	}
	return stream, reply.Error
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

func (b *bench) configure(change func(*Config)) {
	config := DefaultConfig()
	change(&config)
	b.Configure(config)
}

// until waits for something that another goroutine or process brings about.
func (b *bench) until(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("timed out waiting for " + what)
		}
	}
}

// probe starts a pane that records what it is typed, and returns its id and what reads that.
func (b *bench) probe() (id string, read func() string) {
	b.t.Helper()
	path := b.settings.Home.Path(proto.NewID('f'))
	id = b.pane(`stty raw -echo; printf '\033[?2004hup'; exec cat >` + path)
	b.until("the probe", func() bool { return len(b.panes.Find(id).Screen(0, 0).Lines[0]) > 0 })
	return id, func() string {
		got, _ := os.ReadFile(path) // it may not be there yet
		return string(got)
	}
}

// guest is a remote viewer that sends whatever it is told to, as no client of ours would.
type guest struct {
	t      testing.TB
	stream *link.Stream
	status atomic.Pointer[proto.Attachment]
	ended  chan proto.Code
}

func (b *bench) attach(who, pane, args string) *guest {
	b.t.Helper()
	stream, err := b.relay(who, proto.OpAttach, pane, args)
	if err != nil {
		b.t.Fatalf("%s attaching: %v", who, err)
	}
	g := &guest{t: b.t, stream: stream, ended: make(chan proto.Code, 1)}
	g.status.Store(new(proto.Attachment))
	go func() {
		var reason proto.Error
		for {
			kind, payload, err := stream.ReadFrame(proto.MaxMessage)
			if status := new(proto.Attachment); kind == proto.FrameStatus && json.Unmarshal(payload, status) == nil {
				g.status.Store(status)
			} else if err != nil || kind == proto.FrameEnd && json.Unmarshal(payload, &reason) == nil {
				g.ended <- reason.Code
				return
			}
		}
	}()
	return g
}

// send returns once the daemon has dealt with the frame: the pipe has no buffer, and a second frame follows.
func (g *guest) send(kind proto.FrameKind, payload string) {
	g.t.Helper()
	if g.stream.WriteFrame(kind, []byte(payload)) != nil || g.stream.WriteFrame(proto.FrameAck, nil) != nil {
		g.t.Fatal("the stream closed")
	}
}

func (g *guest) keys(text string) { g.send(proto.FrameInput, text) }

func (g *guest) move(m proto.KeyboardMove) { g.send(proto.FrameKeyboard, string(m)) }

func clientLine(text string) client.Input {
	return client.Input{Text: []byte(text), Enter: true, Force: true}
}
