package product_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/product"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, dir home.Dir, handle product.Handler) (*product.Server, proto.Receipt) {
	t.Helper()
	server, err := product.Listen(product.Settings{Home: dir, Name: "notes", Kinds: []string{"notes"}}, handle)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	var receipt proto.Receipt
	data, err := os.ReadFile(dir.Path("products", "notes.json"))
	if err := errors.Join(err, json.Unmarshal(data, &receipt)); err != nil {
		t.Fatal(err)
	}
	return server, receipt
}

// call goes through the handshake as a daemon would, but with the proof that prove makes from the product's line.
func call(t *testing.T, r proto.Receipt, prove func(theirs proto.ProductGreeting) string) (stream *link.Stream, answer proto.ProductAnswer, err error) {
	t.Helper()
	conn, err := net.Dial("tcp", r.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	stream = link.NewStream(conn)
	var theirs proto.ProductGreeting
	if err := errors.Join(stream.WriteLine(proto.ProductGreeting{Nonce: "n"}), stream.ReadLine(&theirs, proto.MaxRequest),
		stream.WriteLine(proto.ProductGreeting{Proof: prove(theirs), Call: &proto.ProductCall{Target: "notes:todo", Caps: access.View}})); err != nil {
		t.Fatal(err)
	}
	err = stream.ReadLine(&answer, proto.MaxRequest)
	return stream, answer, err
}

func honestly(r proto.Receipt) func(proto.ProductGreeting) string {
	return func(theirs proto.ProductGreeting) string {
		_, proof := r.Proofs("n", theirs.Nonce)
		return proof
	}
}

func accept(_ context.Context, call *product.Call) error { return call.Accept(access.View) }

func TestOnlyTheHolderOfTheTokenIsServed(t *testing.T) {
	_, receipt := listen(t, home.Dir(t.TempDir()), accept)
	var used string
	if _, answer, err := call(t, receipt, func(theirs proto.ProductGreeting) string {
		used = honestly(receipt)(theirs)
		return used
	}); !answer.Accept {
		t.Fatalf("the daemon was refused: %v", err)
	}
	for name, prove := range map[string]func(proto.ProductGreeting) string{
		"none":          func(proto.ProductGreeting) string { return "" },
		"reflected":     func(theirs proto.ProductGreeting) string { return theirs.Proof },
		"replayed":      func(proto.ProductGreeting) string { return used },
		"another token": honestly(proto.Receipt{Endpoint: receipt.Endpoint, Token: "other"}),
		"another port":  honestly(proto.Receipt{Endpoint: "127.0.0.1:1", Token: receipt.Token}),
	} {
		if _, answer, err := call(t, receipt, prove); err == nil {
			t.Errorf("%s: the product answered %+v", name, answer)
		}
	}
}

func TestAReceiptIsPrivateAndGoesWithItsOwnProduct(t *testing.T) {
	dir := home.Dir(t.TempDir())
	path := dir.Path("products", "notes.json")
	first, _ := listen(t, dir, accept)
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	second, _ := listen(t, dir, accept)
	err := first.Close()
	if info, statErr := os.Stat(path); errors.Join(err, statErr) != nil || info.Mode() != 0o600 {
		t.Fatalf("the second product's receipt: %v, %v", info, errors.Join(err, statErr))
	}
	err = second.Close()
	if _, statErr := os.Stat(path); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
		t.Errorf("after closing: %v, %v", err, statErr)
	}
}

func TestListenRefusesWhatTheDaemonWouldIgnore(t *testing.T) {
	dir := home.Dir(t.TempDir())
	for want, settings := range map[string]product.Settings{
		"cannot name a product": {Name: "../notes", Kinds: []string{"notes"}},
		"no product can serve":  {Name: "notes", Kinds: []string{"pane"}},
		"1 to 16 kinds":         {Name: "notes"},
	} {
		settings.Home = dir
		if _, err := product.Listen(settings, accept); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", settings, err)
		}
	}
}

func TestAHandlerCannotSendBeforeItAccepts(t *testing.T) {
	_, receipt := listen(t, home.Dir(t.TempDir()), func(_ context.Context, call *product.Call) error {
		_ = call.Accept(access.Control) // the slip that is being tested
		return call.Send("secret")
	})
	if _, answer, err := call(t, receipt, honestly(receipt)); err != nil || answer.Accept || answer.Error == nil {
		t.Errorf("%+v, %v", answer, err)
	}
}

func TestClosingEndsEveryStreamWithAReason(t *testing.T) {
	server, receipt := listen(t, home.Dir(t.TempDir()), func(ctx context.Context, call *product.Call) error {
		if err := call.Accept(access.View); err != nil {
			return err
		}
		_, err := call.Receive(ctx)
		return err
	})
	stream, _, err := call(t, receipt, honestly(receipt))
	if err := errors.Join(err, server.Close()); err != nil {
		t.Fatal(err)
	}
	if kind, payload, err := stream.ReadFrame(proto.MaxRequest); kind != proto.FrameEnd || !strings.Contains(string(payload), `"code":"stopped"`) {
		t.Errorf("frame %d, %s, %v", kind, payload, err)
	}
}
