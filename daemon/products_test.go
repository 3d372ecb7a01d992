package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/product"
)

const openTodo = `{"target":"notes:todo"}`

func init() {
	prepare := func(b *bench) (string, string, access.Target) {
		b.product("notes", echoProduct)
		return "", openTodo, "notes:todo"
	}
	targetCases[proto.OpProductOpen] = targetCase{admits: "view observe interact control files ports operate", prepare: prepare}
	targetCases[proto.OpProductList] = targetCase{listing: true, prepare: prepare}
}

// product serves the kind notes: those names, or any.
func (b *bench) product(name string, handle product.Handler, names ...string) *product.Server {
	b.t.Helper()
	server, err := product.Listen(product.Settings{Home: b.settings.Home, Name: name, Kinds: []string{"notes"}, Names: names}, handle)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { server.Close() })
	return server
}

// echoProduct sends each message back, after what the caller holds.
func echoProduct(ctx context.Context, call *product.Call) error {
	err := call.Accept(access.View)
	for err == nil {
		var message string
		if message, err = call.Receive(ctx); err == nil {
			err = call.Send(call.Caps().Strongest().String() + " " + message)
		}
	}
	return err
}

// waitingProduct accepts a call, takes nothing, and reports why it ended.
func waitingProduct(ended chan<- error) product.Handler {
	return func(ctx context.Context, call *product.Call) error {
		if err := call.Accept(access.View); err != nil {
			return err
		}
		<-ctx.Done()
		ended <- context.Cause(ctx)
		return nil
	}
}

func (b *bench) openAsGuest(args string) *link.Stream {
	b.t.Helper()
	stream, err := b.relay("guest", proto.OpProductOpen, "", args)
	if err != nil {
		b.t.Fatal(err)
	}
	return stream
}

func wantFrame(t *testing.T, stream *link.Stream, kind proto.FrameKind, payload string) {
	t.Helper()
	if gotKind, got, err := stream.ReadFrame(proto.MaxMessage); err != nil || gotKind != kind || string(got) != payload {
		t.Fatalf("got frame %d, %.80q, %v; want %d, %q", gotKind, got, err, kind, payload)
	}
}

func sendMessage(t *testing.T, stream *link.Stream, message string) {
	t.Helper()
	if err := stream.WriteFrame(proto.FrameData, []byte(message)); err != nil {
		t.Fatal(err)
	}
}

func TestAProductIsToldWhoCallsAndWhatTheyHold(t *testing.T) {
	b := newBench(t)
	b.product("notes", func(_ context.Context, call *product.Call) error {
		return errors.Join(call.Accept(access.View), call.Send(fmt.Sprintf("%s %+v %s %s", call.Target, call.Principal, call.Caps(), call.Params)))
	})
	// Nothing that the caller sends can stand in for what the daemon says.
	const args = `{"target":"Notes:todo","params":{"page":2},"caps":["control"],"local":true,"principal":{"name":"alice"}}`
	for grant, caps := range map[access.Grant]string{
		{Caps: access.Interact, On: "notes:todo"}:  "view,observe,interact",
		{Caps: access.Files, On: "notes:*"}:        "view,observe,files",
		{Caps: access.Operate, On: access.Machine}: "view",
	} {
		b.grant(grant)
		stream := b.openAsGuest(args)
		wantFrame(t, stream, proto.FrameData, `notes:todo {ID:guest Name:guest Device: Guest:false Watching:false Delegate:false Local:false Agent:false} `+caps+` {"page":2}`)
		if code := ending(t, stream); code != proto.CodeClosed {
			t.Errorf("a product that has finished: %s", code)
		}
	}
	local, err := b.client.OpenProduct(t.Context(), "", proto.ProductArgs{Target: "notes:todo"})
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	if got, _ := local.Receive(); !strings.HasSuffix(got, "Local:true Agent:false} view,observe,interact,control,files,ports ") || local.Caps().Has(access.Operate) {
		t.Errorf("a local caller: %q", got)
	} else if _, err := local.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestAHiddenProductIsNotDialledAndLooksLikeAMissingOne(t *testing.T) {
	b := newBench(t)
	b.grant(access.Grant{Caps: access.View, On: "notes:todo"})
	_, missing := b.relay("guest", proto.OpProductOpen, "", openTodo)
	b.product("notes", func(context.Context, *product.Call) error {
		t.Error("the product heard of a caller who was not admitted")
		return nil
	})
	b.grant(access.Grant{Caps: access.Control, On: "notes:other"})
	if _, hidden := b.relay("guest", proto.OpProductOpen, "", openTodo); missing == nil || hidden == nil || *hidden != *missing ||
		missing.Code != proto.CodeNotFound || !strings.Contains(missing.Message, "not served on this machine") {
		t.Errorf("missing: %v; hidden: %v", missing, hidden)
	}
}

func TestOnlyOneTargetOfAProductsCanBeOpened(t *testing.T) {
	b := newBench(t)
	b.product("notes", echoProduct)
	for _, target := range []access.Target{"", "*", "notes", "notes:*", "notes:a\x1b", "pane:x", "runtime:x", "root:/", "port:x/80"} {
		if _, err := b.client.OpenProduct(t.Context(), "", proto.ProductArgs{Target: target}); proto.CodeOf(err) != proto.CodeInvalid {
			t.Errorf("%q: %v", target, err)
		}
	}
	params := json.RawMessage(`"` + strings.Repeat("x", proto.MaxProductParams) + `"`)
	if _, err := b.client.OpenProduct(t.Context(), "", proto.ProductArgs{Target: "notes:x", Params: params}); proto.CodeOf(err) != proto.CodeTooLarge {
		t.Errorf("long parameters: %v", err)
	}
}

func TestAProductsRefusalReachesTheCaller(t *testing.T) {
	b := newBench(t)
	b.product("notes", func(_ context.Context, call *product.Call) error {
		if call.Target == "notes:todo" {
			return call.Accept(access.Control)
		}
		return proto.Errorf(proto.CodeBusy, "not \x1b[2Jnow")
	})
	b.grant(access.Grant{Caps: access.Observe, On: "notes:*"})
	if _, err := b.relay("guest", proto.OpProductOpen, "", openTodo); err == nil || err.Code != proto.CodeDenied || !strings.Contains(err.Message, "--on 'notes:todo' --caps control") {
		t.Errorf("without control: %v", err)
	}
	if _, err := b.relay("guest", proto.OpProductOpen, "", `{"target":"notes:x"}`); err == nil || *err != (proto.Error{Code: proto.CodeBusy, Message: "not [2Jnow"}) {
		t.Errorf("the product's own refusal: %v", err)
	}
}

func TestWiderCapabilitiesReachAProductInPlace(t *testing.T) {
	b := newBench(t)
	b.product("notes", echoProduct)
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: "notes:todo"})
	stream := b.openAsGuest(openTodo)
	sendMessage(t, stream, "one")
	wantFrame(t, stream, proto.FrameData, "observe one")
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: "notes:todo"})
	wantFrame(t, stream, proto.FrameStatus, `{"caps":["view","observe","interact","control"]}`)
	sendMessage(t, stream, "two")
	wantFrame(t, stream, proto.FrameData, "control two")

	b.grant(access.Grant{ID: "other", Caps: access.Control, On: "notes:*"}) // the same, by another way
	sendMessage(t, stream, "three")
	wantFrame(t, stream, proto.FrameData, "control three")
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: "notes:todo"}) // what it began with is now narrower
	if code := ending(t, stream); code != proto.CodeAccessRevoked {
		t.Errorf("ended with %s", code)
	}
}

func TestNarrowerCapabilitiesEndAProductsStream(t *testing.T) {
	control := access.Grant{ID: "control", Caps: access.Control, On: "notes:todo", Expires: time.Now().Add(time.Hour)}
	view := access.Grant{ID: "view", Caps: access.View, On: access.Machine}
	ranOut := func(g access.Grant, id string) access.Grant {
		g.ID, g.Expires = id, time.Now().Add(-time.Second)
		return g
	}
	for name, c := range map[string]struct {
		change func(*bench)
		want   proto.Code
	}{
		"all revoked":     {func(b *bench) { b.grant() }, proto.CodeAccessRevoked},
		"view left":       {func(b *bench) { b.grant(view) }, proto.CodeAccessRevoked},
		"exchanged":       {func(b *bench) { b.grant(access.Grant{Caps: access.Files, On: "notes:todo"}) }, proto.CodeAccessRevoked},
		"expired":         {func(b *bench) { b.grant(view, ranOut(control, "control")) }, proto.CodeAccessExpired},
		"another expired": {func(b *bench) { b.grant(view, ranOut(control, "older")) }, proto.CodeAccessRevoked},
		"under a ceiling": {func(b *bench) { b.configure(func(c *Config) { c.Ceiling = access.Observe }) }, proto.CodeAccessRevoked},
		"the policy lapsing": {func(b *bench) {
			b.skew.Store(int64(proto.PolicyLapse))
			b.configure(func(c *Config) { c.Ceiling = access.Control })
		}, proto.CodeUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			b, ended := newBench(t), make(chan error, 1)
			b.product("notes", waitingProduct(ended))
			b.grant(control, view)
			stream := b.openAsGuest(openTodo)
			c.change(b)
			if caller, product := ending(t, stream), <-ended; caller != c.want || proto.CodeOf(product) != c.want {
				t.Errorf("the caller heard %s, and the product %v; want %s", caller, product, c.want)
			}
		})
	}
}

// The clock passes the grant's end, and no timer has told anyone yet.
func TestEachMessageToOrFromAProductIsDecidedAgain(t *testing.T) {
	for _, from := range []string{"caller", "product"} {
		t.Run(from, func(t *testing.T) {
			b, speak, heard := newBench(t), make(chan struct{}), make(chan string, 1)
			b.product("notes", func(ctx context.Context, call *product.Call) error {
				err := call.Accept(access.View)
				if from == "product" {
					<-speak
					err = errors.Join(err, call.Send("late"))
				}
				message, _ := call.Receive(ctx)
				heard <- message
				return err
			})
			b.grant(access.Grant{Caps: access.Control, On: "notes:todo", Expires: time.Now().Add(proto.PolicyLapse - 10*time.Second)})
			stream := b.openAsGuest(openTodo)
			b.skew.Store(int64(proto.PolicyLapse - 10*time.Second + time.Millisecond))
			if close(speak); from == "caller" {
				sendMessage(t, stream, "late")
			}
			if kind, payload, _ := stream.ReadFrame(proto.MaxMessage); kind != proto.FrameEnd || <-heard != "" {
				t.Errorf("a message went through; the caller got frame %d, %s", kind, payload)
			}
		})
	}
}

func TestAProductThatTakesNoInputCannotPutOffARevocation(t *testing.T) {
	b, ended := newBench(t), make(chan error, 1)
	b.product("notes", waitingProduct(ended))
	view := access.Grant{Caps: access.View, On: access.Machine}
	b.grant(access.Grant{Caps: access.Control, On: "notes:todo"}, view)
	stream := b.openAsGuest(openTodo)
	message := strings.Repeat("x", proto.MaxProductMessage)
	sendMessage(t, stream, message)
	sendMessage(t, stream, message) // the daemon reads this only once the first has gone to the product
	flooded := make(chan struct{})
	go func() {
		defer close(flooded)
		for range 256 {
			if stream.WriteFrame(proto.FrameData, []byte(message)) != nil {
				return
			}
		}
		t.Error("the daemon took input without bound")
	}()
	b.grant(view)
	if code := ending(t, stream); code != proto.CodeAccessRevoked {
		t.Errorf("ended with %s", code)
	}
	if <-ended == nil { // which comes though the stream's end is behind input that it never took
		t.Error("the product was given no reason")
	}
	<-flooded
}

func TestAProductsMessagesAreTextWithinTheLimit(t *testing.T) {
	b := newBench(t)
	b.product("notes", echoProduct)
	b.grant(access.Grant{Caps: access.View, On: "notes:todo"})
	stream := b.openAsGuest(openTodo)
	for _, message := range []string{"", "two\nlines \x00 漢", strings.Repeat("x", proto.MaxProductMessage-len("view "))} {
		sendMessage(t, stream, message)
		wantFrame(t, stream, proto.FrameData, "view "+message)
	}
	for message, want := range map[string]proto.Code{
		"\xff": proto.CodeInvalid,
		strings.Repeat("x", proto.MaxProductMessage):   proto.CodeTooLarge, // once it is echoed
		strings.Repeat("x", proto.MaxProductMessage+1): proto.CodeTooLarge,
	} {
		stream, sent := b.openAsGuest(openTodo), make(chan struct{})
		go func() {
			defer close(sent)
			_ = stream.WriteFrame(proto.FrameData, []byte(message)) // the stream may end under it
		}()
		if code := ending(t, stream); code != want {
			t.Errorf("%d bytes: ended with %s, want %s", len(message), code, want)
		}
		<-sent
	}
}

func TestAProductsLastMessagesOutliveIt(t *testing.T) {
	const count = 64
	b, message := newBench(t), strings.Repeat("x", 256<<10)
	b.product("notes", func(_ context.Context, call *product.Call) error {
		err := call.Accept(access.View)
		for range count {
			err = errors.Join(err, call.Send(message))
		}
		return err
	})
	stream, err := b.client.OpenProduct(t.Context(), "", proto.ProductArgs{Target: "notes:todo"})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	for i := range count {
		_ = stream.Send("which the product never reads") // the stream may have ended, with messages still to read
		if got, err := stream.Receive(); got != message {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	if _, err := stream.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestProductsAreListedByWhatTheCallerHolds(t *testing.T) {
	b := newBench(t)
	list := func(grants ...access.Grant) string {
		t.Helper()
		b.grant(grants...)
		c := &call{d: b.Daemon, who: access.Principal{ID: "guest"}}
		served, err := c.served(t.Context())
		kinds, _ := c.servedKinds(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for i := range served {
			served[i].Caps = served[i].Caps.Strongest()
		}
		return fmt.Sprint(served, kinds)
	}
	check := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	some := b.product("some", echoProduct, "a", "b")
	check(list(access.Grant{Caps: access.Operate, On: access.Machine}), "[{notes:a some view} {notes:b some view}] [notes]")
	check(list(access.Grant{Caps: access.Control, On: "notes:b"}, access.Grant{Caps: access.Control, On: "notes:c"}), "[{notes:b some control}] [notes]")
	check(list(access.Grant{Caps: access.Control, On: access.AllPanes}), "[] []")
	some.Close()
	b.product("any", echoProduct)
	check(list(access.Grant{Caps: access.Control, On: "notes:c"}), "[{notes:c any control}] [notes]")
	check(list(access.Grant{Caps: access.Observe, On: "notes:*"}, access.Grant{Caps: access.Control, On: "notes:c"}, access.Grant{Caps: access.View, On: "notes:d"}),
		"[{notes:* any observe} {notes:c any control}] [notes]")
}

func TestProductsAndTheirCallersAreInTheAuditLog(t *testing.T) {
	b, ended := newBench(t), make(chan error, 1)
	logged := func(want string) {
		t.Helper()
		b.until(want, func() bool {
			entries, _ := b.audit.Read(t.Context(), audit.Query{})
			return slices.ContainsFunc(entries, func(e audit.Entry) bool { return fmt.Sprint(e.Event, "|", e.Who, "|", e.Summary()) == want })
		})
	}
	server := b.product("memo", waitingProduct(ended), "todo")
	logged("product.up||on notes:todo memo")
	if kinds := b.facts().Kinds; !slices.Equal(kinds, []string{"notes"}) {
		t.Errorf("the server would be told %q", kinds)
	}
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: "notes:*"})
	b.openAsGuest(`{"target":"notes:todo","params":"secret"}`).Close()
	if reason := <-ended; proto.CodeOf(reason) != proto.CodeDetached {
		t.Errorf("the product heard %v", reason)
	}
	logged("product.open|guest|control on notes:todo memo (g)")
	logged("product.close|guest|on notes:todo memo: detached")
	server.Close()
	logged("product.down||on notes:todo memo")
	_, _ = b.relay("guest", proto.OpProductOpen, "", openTodo)
	logged("refuse|guest|product.open on notes:todo notes:todo is not served on this machine")
}

func TestACallerCannotBuryOneProductsOpeningUnderAnothers(t *testing.T) {
	b := newBench(t)
	b.product("dull", echoProduct, "todo")
	b.product("vault", echoProduct, "keys")
	b.grant(access.Grant{Caps: access.Control, On: "notes:*"})
	for _, args := range append(slices.Repeat([]string{openTodo}, 5), `{"target":"notes:keys"}`, openTodo) {
		b.openAsGuest(args).Close()
	}
	entries, err := b.audit.Read(t.Context(), audit.Query{})
	if !slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Event == audit.ProductOpened && e.On == "notes:keys" }) {
		t.Errorf("the log has %+v: %v", entries, err)
	}
}

func TestAProductThatBreaksTheRulesEndsItsStream(t *testing.T) {
	b := newBench(t)
	b.grant(access.Grant{Caps: access.View, On: "notes:todo"})
	const accept = `{"accept":true}` + "\n"
	for says, want := range map[string]string{
		`{"needs":["contrl"]}` + "\n":           "refused: the product gave no reason",
		"nonsense\n":                            "unreachable: the product raw did not answer (it speaks another protocol)",
		accept:                                  "unreachable: the product raw has gone",
		accept + "\x20\x00\x00\x00\x01\xff":     "failed: the product raw sent a message that is not UTF-8",
		accept + "\x20\x00\x10\x00\x01":         "too_large: the product raw sent a message over the limit",
		accept + "\x06\x00\x00\x00\x01x":        "unreachable: the product raw has gone", // and the caller's clipboard is left alone
		accept + "\x01\x00\x00\x00\x04\"no\"\n": "failed: the product gave no reason",
	} {
		stop := b.rawProduct(says)
		stream, got := b.relay("guest", proto.OpProductOpen, "", openTodo)
		if got == nil {
			kind, payload, err := stream.ReadFrame(proto.MaxMessage)
			if err != nil || kind != proto.FrameEnd || json.Unmarshal(payload, &got) != nil {
				t.Fatalf("%q: frame %d, %v", says, kind, err)
			}
		}
		if !strings.HasPrefix(string(got.Code)+": "+got.Message, want) {
			t.Errorf("%q: got %s: %s", says, got.Code, got.Message)
		}
		stop()
	}
}

// rawProduct proves itself, writes says to each caller, and hangs up.
func (b *bench) rawProduct(says string) (stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.t.Fatal(err)
	}
	receipt := proto.Receipt{Format: 1, Kinds: []string{"notes"}, Endpoint: listener.Addr().String(), Token: strings.Repeat("t", 32)}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var greeting proto.ProductGreeting
			if stream := link.NewStream(conn); stream.ReadLine(&greeting, proto.MaxRequest) == nil {
				proof, _ := receipt.Proofs(greeting.Nonce, "n")
				if stream.WriteLine(proto.ProductGreeting{Nonce: "n", Proof: proof}) == nil && stream.ReadLine(&greeting, proto.MaxRequest) == nil {
					_, _ = io.WriteString(conn, says)
				}
			}
			conn.Close()
		}
	})
	data, _ := json.Marshal(receipt)
	dir := b.settings.Home.Path(proto.ReceiptDir)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/raw.json", data, 0o600)); err != nil {
		b.t.Fatal(err)
	}
	return func() {
		listener.Close()
		serving.Wait()
	}
}
