package product_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/product"
)

// Any process on the machine can reach a product's port.
func FuzzGreeting(f *testing.F) {
	var served atomic.Bool
	dir := home.Dir(f.TempDir())
	server, err := product.Listen(product.Settings{Home: dir, Name: "notes", Kinds: []string{"notes"}}, func(context.Context, *product.Call) error {
		served.Store(true)
		return nil
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { server.Close() })
	var receipt proto.Receipt
	data, err := os.ReadFile(dir.Path("products", "notes.json"))
	if err := errors.Join(err, json.Unmarshal(data, &receipt)); err != nil {
		f.Fatal(err)
	}
	const call = `"call":{"target":"notes:todo","caps":["view"]}}` + "\n"
	for _, seed := range []string{`{"nonce":"n"}` + "\n" + `{"proof":"",` + call, "{}\n{" + call, "{" + call, "GET / HTTP/1.1\r\n\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		conn, err := net.Dial("tcp", receipt.Endpoint)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.(*net.TCPConn).SetLinger(0) // or a long run would use up the ports
		_, _ = conn.Write(said)              // it may have hung up already
		_ = conn.(*net.TCPConn).CloseWrite()
		heard, _ := io.ReadAll(conn)
		if served.Load() || len(heard) > 0 && json.Unmarshal(heard, new(proto.ProductGreeting)) != nil {
			t.Fatalf("a stranger was served (%t), or told more than a greeting: %q", served.Load(), heard)
		}
	})
}
