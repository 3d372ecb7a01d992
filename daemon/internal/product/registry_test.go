package product

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
	public "github.com/purserhq/purser/proto/product"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type bench struct {
	*Registry
	t    *testing.T
	home home.Dir
	log  bytes.Buffer
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, home: home.Dir(t.TempDir())}
	b.Registry = New(b.home.Path(proto.ReceiptDir), slog.New(slog.NewTextHandler(&b.log, nil)), func(Product, bool) {})
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) path(name string) string { return b.home.Path(proto.ReceiptDir, name+".json") }

// serve starts a real product, and returns it with its receipt.
func (b *bench) serve(name string, names ...string) (*public.Server, proto.Receipt) {
	b.t.Helper()
	server, err := public.Listen(public.Settings{Home: b.home, Name: name, Kinds: []string{"notes"}, Names: names},
		func(_ context.Context, call *public.Call) error { return call.Accept(access.View) })
	b.must(err)
	b.t.Cleanup(func() { server.Close() })
	receipt, err := readReceipt(b.path(name))
	b.must(err)
	return server, receipt
}

func (b *bench) write(name string, receipt proto.Receipt) {
	b.t.Helper()
	data, err := json.Marshal(receipt)
	b.must(errors.Join(err, os.WriteFile(b.path(name), data, 0o600)))
}

func (b *bench) age(name string, by time.Duration) {
	b.must(os.Chtimes(b.path(name), time.Time{}, time.Now().Add(-by)))
}

// reached returns the name of the product that a call for the target gets to, or "".
func (b *bench) reached(target access.Target) string {
	b.t.Helper()
	conn, answer, err := b.Dial(b.t.Context(), proto.ProductCall{Target: target, Principal: access.Principal{Name: "bob"}, Caps: access.View})
	if errors.Is(err, ErrNotServed) {
		return ""
	} else if err != nil || !answer.Accept {
		b.t.Fatalf("%+v, %v", answer, err)
	}
	conn.Close()
	return conn.Name
}

// listen serves each connection to a new port with handle, until the returned function is called.
func (b *bench) listen(handle func(net.Conn)) (endpoint string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handle(conn)
			conn.Close()
		}
	})
	return listener.Addr().String(), func() {
		listener.Close()
		serving.Wait()
	}
}

func TestTheNewestLiveReceiptThatServesTheTargetIsDialled(t *testing.T) {
	b := newBench(t)
	b.serve("a-old")
	b.serve("b-oldest")
	newer, receipt := b.serve("c-newer")
	b.serve("d-named", "todo")
	b.age("b-oldest", 3*time.Hour)
	b.age("a-old", 2*time.Hour)
	b.age("c-newer", time.Hour)
	for target, want := range map[access.Target]string{"notes:todo": "d-named", "notes:other": "c-newer", "vm:todo": ""} {
		if got := b.reached(target); got != want {
			t.Errorf("%s reached %q, want %q", target, got, want)
		}
	}
	b.must(newer.Close())
	b.write("c-newer", receipt) // as if it had been killed
	for range 2 {
		if got := b.reached("notes:other"); got != "a-old" {
			t.Errorf("past a stale receipt, reached %q", got)
		}
		if live, err := b.Survey(t.Context()); len(live) != 3 || err != nil {
			t.Errorf("%d are live: %v", len(live), err)
		}
	}
	if log := b.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "c-newer.json") || !strings.Contains(log, "stale") {
		t.Errorf("want one line about the stale receipt:\n%s", log)
	}
}

func TestABadReceiptIsIgnoredWithOneLineInTheLog(t *testing.T) {
	edit := func(change func(*proto.Receipt)) func(*bench, proto.Receipt) {
		return func(b *bench, r proto.Receipt) {
			change(&r)
			b.write("p", r)
		}
	}
	text := func(text string) func(*bench, proto.Receipt) {
		return func(b *bench, _ proto.Receipt) { b.must(os.WriteFile(b.path("p"), []byte(text), 0o600)) }
	}
	kind := func(kind string) func(*bench, proto.Receipt) {
		return edit(func(r *proto.Receipt) { r.Kinds = append(r.Kinds, kind) })
	}
	for name, c := range map[string]struct {
		spoil func(*bench, proto.Receipt)
		why   string
	}{
		"empty":       {text(""), "malformed"},
		"cut short":   {text(`{"format":1,"kinds":["no`), "malformed"},
		"wrong type":  {text(`{"format":1,"kinds":"notes"}`), "malformed"},
		"huge":        {text(strings.Repeat(" ", maxReceiptSize+1)), "over 2 MiB"},
		"later":       {text(`{"format":2,"endpoint":{}}`), "upgrade purser"},
		"no format":   {edit(func(r *proto.Receipt) { r.Format = 0 }), "no format"},
		"weak token":  {edit(func(r *proto.Receipt) { r.Token = "secret" }), "could be guessed"},
		"wrong token": {edit(func(r *proto.Receipt) { r.Token += "x" }), "its proof is wrong"},
		"no kinds":    {edit(func(r *proto.Receipt) { r.Kinds = nil }), "1 to 16 kinds"},
		"a pattern":   {edit(func(r *proto.Receipt) { r.Names = []string{"todo", "*"} }), "cannot name a target"},
		"pane":        {kind("pane"), "no product can serve"},
		"runtime":     {kind("runtime"), "no product can serve"},
		"root":        {kind("root"), "no product can serve"},
		"port":        {kind("port"), "no product can serve"},
		"capitals":    {kind("PANE"), "no product can serve"},
		"shared":      {func(b *bench, _ proto.Receipt) { b.must(os.Chmod(b.path("p"), 0o640)) }, "0640"},
		"writable":    {func(b *bench, _ proto.Receipt) { b.must(os.Chmod(b.path("p"), 0o602)) }, "0602"},
		"another's": {func(b *bench, _ proto.Receipt) {
			if os.Getuid() == 0 {
				b.must(os.Chown(b.path("p"), 1, 1))
			} else { // only root can give a file away, or open one that is another's
				b.must(os.Chmod(b.path("p"), 0))
			}
		}, map[bool]string{true: "another user's", false: "permission denied"}[os.Getuid() == 0]},
		"a link": {func(b *bench, _ proto.Receipt) {
			b.must(errors.Join(os.Rename(b.path("p"), b.home.Path("moved")), os.Symlink(b.home.Path("moved"), b.path("p"))))
		}, "not a regular file"},
		"a FIFO": {func(b *bench, _ proto.Receipt) {
			b.must(errors.Join(os.Remove(b.path("p")), syscall.Mkfifo(b.path("p"), 0o600)))
			b.t.Cleanup(func() { os.Remove(b.path("p")) })
		}, "not a regular file"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			_, receipt := b.serve("p")
			c.spoil(b, receipt)
			live, err := b.Survey(t.Context())
			if got := b.reached("notes:todo"); got != "" || len(live)+len(b.Kinds()) != 0 || err != nil {
				t.Errorf("reached %q, with %d live: %v", got, len(live), err)
			}
			if log := b.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, c.why) || strings.Contains(log, receipt.Token) {
				t.Errorf("want one line with %q, and no token:\n%s", c.why, log)
			}
		})
	}
}

// Nothing is dialled here, whatever Check says.
func TestAnEndpointIsALoopbackAddress(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"127.0.0.1:4100": true, "[::1]:4100": true,
		"192.0.2.1:4100": false, "0.0.0.0:4100": false, "localhost:4100": false, ":4100": false, "127.0.0.1": false, "127.0.0.1:0": false, "": false,
	} {
		r := proto.Receipt{Format: 1, Kinds: []string{"notes"}, Endpoint: endpoint, Token: strings.Repeat("t", 32)}
		if err := r.Check(); (err == nil) != want {
			t.Errorf("%q: %v", endpoint, err)
		}
	}
}

func TestAReceiptReadsTheSameAsWindowsWritesIt(t *testing.T) {
	b := newBench(t)
	b.serve("p")
	clean, err := os.ReadFile(b.path("p"))
	b.must(err)
	crlf := strings.ReplaceAll(string(clean), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	b.must(err)
	for _, text := range []string{crlf, "\ufeff" + crlf, wide, strings.Replace(crlf, "{", `{"pid":7,`, 1)} {
		if b.must(os.WriteFile(b.path("p"), []byte(text), 0o600)); b.reached("notes:todo") != "p" {
			t.Errorf("%.20q: %s", text, &b.log)
		}
	}
}

// The product has moved to another port and kept its token, and a stranger has taken the port in its old receipt.
func TestAnImpostorHearsOnlyANonce(t *testing.T) {
	for name, answer := range map[string]func(b *bench, nonce, live string) proto.ProductGreeting{
		"guessing": func(*bench, string, string) proto.ProductGreeting { return proto.ProductGreeting{Nonce: "n"} },
		"relaying": func(b *bench, nonce, live string) (theirs proto.ProductGreeting) {
			conn, err := net.Dial("tcp", live)
			if err == nil {
				defer conn.Close()
				stream := link.NewStream(conn)
				err = errors.Join(stream.WriteLine(proto.ProductGreeting{Nonce: nonce}), stream.ReadLine(&theirs, maxGreeting))
			}
			if err != nil || theirs.Proof == "" {
				b.t.Errorf("the real product gave no proof to relay: %v", err)
			}
			return theirs
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			_, receipt := b.serve("real")
			b.age("real", time.Hour)
			var heard bytes.Buffer
			endpoint, stop := b.listen(func(conn net.Conn) {
				var greeting proto.ProductGreeting
				_ = json.NewDecoder(io.TeeReader(conn, &heard)).Decode(&greeting) // what was heard is checked below
				_ = json.NewEncoder(conn).Encode(answer(b, greeting.Nonce, receipt.Endpoint))
				_, _ = io.Copy(&heard, conn)
			})
			old := receipt
			old.Endpoint = endpoint
			b.write("old", old)
			got := b.reached("notes:todo")
			stop()
			var only proto.ProductGreeting
			if err := json.Unmarshal(heard.Bytes(), &only); err != nil || got != "real" || only != (proto.ProductGreeting{Nonce: only.Nonce}) || len(only.Nonce) < proto.MinNonce {
				t.Errorf("reached %q, and the impostor heard %s", got, &heard)
			}
		})
	}
}

func TestAProofCannotBeUsedTwice(t *testing.T) {
	b := newBench(t)
	server, receipt := b.serve("p")
	b.must(server.Close())
	var recorded string
	endpoint, stop := b.listen(func(conn net.Conn) {
		var greeting proto.ProductGreeting
		stream := link.NewStream(conn)
		if stream.ReadLine(&greeting, maxGreeting) == nil && recorded == "" {
			recorded, _ = proto.Receipt{Endpoint: conn.LocalAddr().String(), Token: receipt.Token}.Proofs(greeting.Nonce, "n")
		}
		_ = stream.WriteLine(proto.ProductGreeting{Nonce: "n", Proof: recorded}) // the survey says how it went
	})
	defer stop()
	copied := receipt
	copied.Endpoint = endpoint
	b.write("p", copied)
	for _, want := range []int{1, 0} {
		if live, err := b.Survey(t.Context()); len(live) != want || err != nil {
			t.Errorf("%d are live, want %d: %v", len(live), want, err)
		}
	}
}
